# What both tests of the package use. They run as root, in a machine that is then thrown away.

# Runs a command as an ordinary user who has set nothing up.
alice() {
    (cd /home/alice && exec setpriv --reuid alice --regid alice --init-groups env -i PATH=/usr/bin:/bin HOME=/home/alice "$@")
}

eventually() {
    for _ in $(seq 600); do
        if eval "$1"; then return; fi
        sleep 0.2
    done
    return 1
}

# `set -e` passes over a command with `!`.
not() {
    if "$@"; then return 1; fi
}

useradd --create-home alice
