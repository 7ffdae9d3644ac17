#!/bin/bash
# Has answer.sh run a command, and ends as that did. The arguments are the guest's directory and the command.
dir=$1 tag=$$-$RANDOM
shift
# Opened for writing too, a FIFO does not wait for its other end. With that closed again, reading ends when qemu does.
# shellcheck disable=SC2094
exec 3<>"$dir/port.in" 6<>"$dir/port.out" 4<"$dir/port.out" 6>&- 5>"$dir/lock"
flock 5
echo "$tag $(for word; do printf "'%s' " "${word//\'/\'\\\'\'}"; done | base64 -w0)" >&3
while read -r -u 4 answered status said; do
  if [[ $answered == "$tag" ]]; then
    base64 -d <<<"$said"
    exit "$status"
  fi
done
echo "the guest has stopped"
exit 255
