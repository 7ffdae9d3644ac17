#!/bin/sh
# Runs in a guest. Each line on the second serial port has a tag and a script, and is answered with the tag,
# the exit status and the output. Script and output are in base64.
exec <>/dev/ttyS1 >&0
stty raw -echo
export HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
unset INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID
echo ready
while read -r tag script; do
  echo "$script" | base64 -d >/run/script
  sh /run/script </dev/null >/run/said 2>&1
  echo "$tag $? $(base64 -w0 /run/said)"
  rm /run/said
done
