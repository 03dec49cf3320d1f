# The package without systemd running: its files, its account, and who finds its cluster. See .ci/package.
set -eux
. /run/steps.sh

dpkg --path-include='*' --install /run/creel.deb
[ "$(stat -c '%U %a' /var/lib/creel)" = 'creel 711' ]
[ -z "$(systemd-analyze verify creel-manager.service creel-agent.service 2>&1)" ]
[ "$(systemctl is-enabled creel-manager creel-agent | sort -u)" = disabled ]
creel check /etc/creel/creel.toml
[ -f /usr/share/doc/creel/docs/install.md ]

man creel | grep -q '^FILES'
man creel run | grep -q 'CREEL_TASK_INDEX'
man creel-admin-drain | grep -q -e --deadline
not man -w creel-attached-agent
bash -c '. /usr/share/bash-completion/completions/creel; complete -p creel'
zsh -fc 'autoload compinit; compinit -D; [[ $_comps[creel] == _creel ]]'
fish -c 'complete -C "creel run --each"' | grep -q -e --each-line

export CREEL_DIR=/var/lib/creel
setpriv --reuid creel --regid creel --clear-groups creel manager &
manager=$!
unset CREEL_DIR
eventually 'creel queues'
creel agent &
agent=$!
eventually 'creel nodes | grep -q running'
[ "$(alice creel run -- id -un)" = alice ]
kill $agent && wait $agent
kill $manager && wait $manager

# No job runs beside a cluster that is down.
alice creel run -- true 2>&1 | grep -q 'systemctl start creel-manager'
creel run -- true 2>&1 | grep -q 'systemctl start creel-manager'
[ ! -e /home/alice/.local ]

dpkg --remove creel
[ -f /var/lib/creel/manager.state ]
[ -f /etc/creel/creel.toml ]
dpkg --purge creel
[ ! -e /var/lib/creel ]
[ ! -e /etc/creel ]
