#!/bin/bash
# Prints what YARN's commands say of a fresh cluster of two nodes, each with 4 cores and 8 GiB.
# command_line.txt is its output on YARN 3.5.0.

# Hides what differs between two runs: ids, times, ports, the user, usage, and the server's own prose.
mask() {
  sed -E "s/[0-9]{13}/TIME/g; s/(localhost|127\.0\.0\.1):[0-9]+/HOST:PORT/g
    s/[A-Z][a-z]{2} [A-Z][a-z]{2} [0-9 :+]{20,}|[0-9-]{10}T[0-9:.+-]+/DATE/g
    s/(Last-Health-Update :|Resource Utilization by [A-Za-z]+ :).*/\1/
    s/(Allocation : )[1-9][0-9]* MB-seconds, [0-9]+/\1N MB-seconds, N/; s/: 3[0-9]{3}seconds/: Nseconds/
    s/(Diagnostics : )[^n].*/\1TEXT/; s/(User : |\/|YARN\s+)$(id -un)(\s|$)/\1USER\2/
    s/\s+/ /g; s/^ | $//g; /^$/d" |
    awk '/^Unmanaged/ { skip = 0 } !skip; /^Diagnostics : TEXT/ { skip = 1 }'
}

# Rows come in no particular order.
in_order() { awk '/^(application|container)_/ { fflush(); print | "sort"; next } 1'; }

show() {
  echo "\$ yarn $*" | mask
  yarn "$@" 2>>errors | mask | in_order
  echo "exit ${PIPESTATUS[0]}"
}

shell() { yarn jar "$SHELL_JAR" -jar "$SHELL_JAR" -master_memory 1024 "$@" 2>&1; }
await() { until yarn "${@:2}" 2>>errors | grep "$1" >/dev/null; do sleep 0.5; done; }

shell -appname good -container_memory 1024 -shell_command true >/dev/null
shell -appname bad -container_memory 1024 -shell_command false >/dev/null
# Its container is too large to share its master's node.
shell -appname naps -application_tags Red,blue -container_memory 8192 -shell_command 'sleep 900' >/dev/null &
await 'naps.*RUNNING' application -list
app=$(yarn application -list 2>>errors | awk '/naps/ { print $1 }')
cluster=${app%_*} attempt=${app/application/appattempt}_00000 container=${app/application/container}_01_0000
await 'containers :2' container -list "${attempt}1"
node=$(yarn container -status "${container}02" 2>>errors | awk '$1 == "Host" { print $3 }')

show application -list
show application -list -appStates ALL
show application -list -appStates FINISHED -appTypes yarn
show application -list -appTags red
show application -status "$app"
show application -status "${cluster}_0002"
show application -status "${cluster}_0099"
show applicationattempt -list "$app"
show applicationattempt -list "${cluster}_0001"
show applicationattempt -status "${attempt}1"
show applicationattempt -status "${attempt}9"
show container -list "${attempt}1"
show container -status "${container}02"
show container -status "${container}99"
show node -list -all
show node -status "$node"
show queue -status default
show queue -status root
show queue -status nowhere
show queue -list all
show cluster -lnl
show cluster -lna
show application -appId "$app" -updatePriority 0
show application -appId "$app" -updateLifetime 3600
show application -appId "$app" -changeQueue nowhere
show application -status "$app"
show rmadmin -refreshQueues
show rmadmin -refreshNodes
show rmadmin -refreshNodes -g 1 -client
show rmadmin -refreshUserToGroupsMappings
show rmadmin -getGroups daemon
show rmadmin -updateNodeResource "$node" 9216 3
show node -status "$node"
show rmadmin -replaceLabelsOnNode "$node=x"
show applicationattempt -fail "${attempt}1"
await '000002.*RUNNING' applicationattempt -list "$app"
show applicationattempt -list "$app"
show applicationattempt -status "${attempt}1"
show application -kill "$app"
show application -kill "$app"
await 'Aggregation Status : SUCCEEDED' application -status "$app"
show application -status "$app"
show applicationattempt -status "${attempt}2"
wait
