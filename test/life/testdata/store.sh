#!/bin/bash
# Usage: store.sh SITEBOX FILE.tar.gz
#
# Stores a small node as that release leaves it after SIGKILL, for format_test.go. Run it as root, once for each new
# format, and never again for an old one. The keys in it belong to no other cluster.
set -euo pipefail
out=$(realpath "$2")
dir=$(mktemp -d /tmp/stored.XXXXXX)
trap 'rm -rf "$dir"' EXIT
cp "$1" "$dir/sitebox"
cd /
run() { env -i PATH=/usr/bin:/bin SITEBOX_DIR="$dir/node" CODE=7 "$dir/sitebox" "$@"; }
submit() { run sbatch -Q -o /dev/null --mem=10 "$@"; }

run init --node old --cluster stored --address 127.0.0.1 --port 17817 >/dev/null
run config set log_entries 16
run config set partition.main.max_time 3d
run config set licenses.matlab 2
run scontrol update NodeName=old Comment=kept
run sacctmgr -i add account physics FairShare=3 GrpTRES=cpu=64 >/dev/null
run sacctmgr -i add qos urgent Priority=10 MaxJobsPerUser=5 >/dev/null
run sacctmgr -i add user root Account=physics QOS=normal,urgent >/dev/null
run scontrol create reservation ReservationName=lab StartTime=2099-03-03T09:00 Duration=3:00:00 NodeCnt=1 Accounts=physics Flags=WEEKLY >/dev/null
# shellcheck disable=SC2016
{
  submit -H -J early -A physics -q urgent --wrap 'exit $CODE'
  submit --wait -J past -a 1-12 --wrap 'exit $((SLURM_ARRAY_TASK_ID % 2))' || true
  until compgen -G "$dir/node/private/replica/snapshots/*[0-9]/state.bin" >/dev/null; do sleep 0.1; done
  run config set log_entries 8192
  submit --wait -J stepped -A physics -q urgent --wrap 'srun true'
  submit -J after -a 1-2 -d afternotok:1 -L matlab --wrap 'exit $((CODE + SLURM_ARRAY_TASK_ID))'
}
pid=$(cat "$dir/node/agent.pid")
kill -KILL "$pid"
while [[ -e /proc/$pid/fd/0 ]]; do sleep 0.1; done
tar -C "$dir/node" --owner=0 --group=0 --sort=name --exclude='*-shm' --exclude=deputies -czf "$out" node.toml private
run stop --jobs
