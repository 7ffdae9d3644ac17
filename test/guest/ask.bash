#!/bin/bash
# Has answer.sh run a command, and ends as that did. The arguments are the guest's directory, qemu's process id, and the command.
dir=$1 qemu=$2 tag=$$-$RANDOM
shift 2
exec 3<>"$dir/port.in" 4<>"$dir/port.out" 5>"$dir/lock"
flock 5
echo "$tag $(for word; do printf "'%s' " "${word//\'/\'\\\'\'}"; done | base64 -w0)" >&3
while kill -0 "$qemu" 2>/dev/null; do
  read -r -t 1 -u 4 -N 1 first || continue
  read -r -t 60 -u 4 rest status said
  if [[ $first$rest == "$tag" ]]; then
    base64 -d <<<"$said"
    exit "$status"
  fi
done
echo "the guest has stopped"
exit 255
