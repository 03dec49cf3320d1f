#!/bin/sh
# A topology script that behaves as the node's name says.
case $1 in
padded) printf '\n  /padded \r\n' ;;
unended) printf /unended ;;
chatty) echo /chatty; seq 100000 ;;
latin1) printf '/latin1\ncaf\351\n' ;;
silent) ;;
failing) echo /rack1; exit 3 ;;
slashless) echo rack1 ;;
complaining) echo 'warning: no such host'; echo /rack1 ;;
coloured) printf '/a\033[0m\n' ;;
*/fifo) head -n 1 "$1" ;;
esac
