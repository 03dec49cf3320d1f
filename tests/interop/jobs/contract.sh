#!/bin/bash
# The two halves of Contract.java that are not Java: making its resources, and reporting from a container.
set -eu

if [[ $1 == prepare ]]; then
  mkdir -p tree/{bin,lib}
  echo tool >tree/bin/tool
  echo library >tree/lib/library
  echo text >'a b%20.txt'
  jar -cMf tree.jar -C tree .
  ln -s /dev/null tree/outer
  tar -czf tree.TGZ -C tree .
  exit
fi

{
  printf '[%s]\n' "${@:2}" "A=$A" "B=$B" "L=$L"
  echo "container $CONTAINER_ID"
  echo "node $NM_HOST:$NM_PORT $NM_HTTP_PORT"
  echo "user ${USER/#$(id -un)/own} ${LOGNAME/#$(id -un)/own}"
  echo "tokens $HADOOP_TOKEN_FILE_LOCATION $(od -An -tx1 "$HADOOP_TOKEN_FILE_LOCATION" | tr -d ' \n')"
  echo "folder ${LOCAL_DIRS##*/application_}" | tr -d 0-9
  [[ -d $LOCAL_DIRS && -d $LOCAL_USER_DIRS && -d tmp && -x $JAVA_HOME/bin/java ]] && echo "folders exist"
  [[ $JVM_PID == "$PPID" || $JVM_PID == "$$" ]] && echo "JVM_PID is the shell's"
  [[ $NM_AUX_SERVICE_mapreduce_shuffle == AA* ]] && echo "the shuffle has a port"
  ls "$LOG_DIRS"/prelaunch.*
  find -L deep unknown packed tar jar pattern folder tool -type f -perm -u+x ! -perm -u+w ! -name '*.crc' | LC_ALL=C sort
  readlink tar/outer
  cat deep/er/plain
} | sed "s|$PWD|WORK|g; s|$LOG_DIRS|LOGS|g"
