#!/bin/sh
# Cleans up after a parent that could not, because it was interrupted or killed. The parent writes
# "+ PID" and "- PID" as process groups come and go; its death closes the pipe. $1 is its scratch folder.
trap '' INT HUP TERM
groups=' '
while read -r change pid; do
  case $change in
    +) groups="$groups$pid " ;;
    -) groups="${groups%% "$pid" *} ${groups#* "$pid" }" ;;
  esac
done
for pid in $groups; do kill -s KILL -- "-$pid"; done
rm -rf "$1" || { sleep 1 && rm -rf "$1"; }
