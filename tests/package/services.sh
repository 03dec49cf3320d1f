# The package's services, under systemd on cgroup v2. See .ci/systemd.
set -eux
. /root/steps.sh

main_pid() { systemctl show --property MainPID --value "$1"; }
scopes() { systemctl list-units --no-legend 'creel-node-*' | wc -l; }
runs_as_alice() { [ "$(alice creel run --cpus 0.1 --mem 64M -- id -un)" = alice ]; }

# Runs a command that must replace a unit's process, and leave the task and the cluster working.
replaces() {
    unit=$1 before=$(main_pid "$1")
    shift
    "$@"
    eventually '[ "$(main_pid $unit)" != $before ] && systemctl --quiet is-active $unit'
    runs_as_alice
    kill -0 "$task"
}

dpkg --install /root/creel.deb
not systemctl is-active creel-manager creel-agent
systemctl enable --now creel-manager creel-agent
eventually 'alice creel nodes | grep cgroup_v2'
runs_as_alice
alice creel run --mem 32M -- sh -c 'x=$(yes | head -c 100000000)' 2>&1 | grep 'out of memory'
[ "$(alice creel run -- sh -c 'ulimit -n')" = 1024 ]
alice creel run --file .profile -- test -s .profile
eventually 'journalctl --unit creel-agent | grep "agent is ready"'

echo '[queues.default]
[queues.added]' >> /etc/creel/creel.toml
systemctl reload creel-manager
alice creel queues | grep root.added

# One task, and the command that is attached to it, outlive all of these.
alice creel run --cpus 0.1 --mem 64M -- sh -c 'echo $$ >> task; until [ -e go ]; do sleep 1; done; echo done' > /root/output &
run=$!
eventually '[ -s /home/alice/task ]'
task=$(cat /home/alice/task)
replaces creel-agent systemctl restart creel-agent
replaces creel-manager systemctl restart creel-manager
replaces creel-agent kill -KILL "$(main_pid creel-agent)"
replaces creel-manager kill -KILL "$(main_pid creel-manager)"
replaces creel-agent dpkg --install /root/creel.deb
[ "$(cat "/sys/fs/cgroup$(cut -d : -f 3 "/proc/$task/cgroup")/memory.max")" = $((64 << 20)) ]
touch /home/alice/go
wait $run
[ "$(cat /root/output)" = done ]
[ "$(cat /home/alice/task)" = "$task" ]
eventually '[ "$(scopes)" = 1 ]'
systemctl --no-pager status creel-agent

# A stop leaves nothing.
alice creel run --detach -- sh -c 'echo $$ > task; exec sleep 1000'
eventually '[ "$(cat /home/alice/task)" != "$task" ]'
systemctl stop creel-agent
not kill -0 "$(cat /home/alice/task)"
eventually '[ "$(scopes)" = 0 ]'
alice creel kill last

# As on another machine, the agent joins with a token.
sed -i 's/^\[manager\]/&\ntls = true/' /etc/creel/creel.toml
systemctl restart creel-manager
set +x
eval "$(creel admin token --agent)-only"
set -x
systemctl start creel-agent
eventually 'creel nodes | grep running'
grep -q agent_login /var/lib/creel/audit.log
runs_as_alice

dpkg --remove creel
not systemctl is-active creel-manager creel-agent
dpkg --install /root/creel.deb
systemctl is-active creel-manager
systemctl is-active creel-agent
alice creel apps | grep -q killed
dpkg --purge creel
[ ! -e /var/lib/creel ]
eventually '[ "$(scopes)" = 0 ]'
