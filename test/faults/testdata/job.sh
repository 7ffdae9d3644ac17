#!/bin/bash
# job.sh MARKS SECONDS STATUS [steps|task]
# Leaves marks of its own run in the directory MARKS, and holds a lock there for each core and GPU that it was given.
marks=$1 seconds=$2 status=$3 role=${4:-script}
cores=2

mark() {
  echo "$1 $SLURM_JOB_NAME ${SLURM_ARRAY_TASK_ID:--} ${SLURM_RESTART_COUNT:-0} $SLURMD_NODENAME ${EPOCHREALTIME/./} $2" >>"$marks/log"
}

# hold takes a lock, which lasts as long as any process of this job does.
hold() {
  local lock
  exec {lock}>>"$marks/$SLURMD_NODENAME.$1"
  flock --nonblock "$lock" || { exec {lock}>&-; return 1; }
}

# hold_core looks more than once, since others come and go while it looks.
hold_core() {
  local try
  for ((try = 0; try < 3 * cores; try++)); do hold "core$((try % cores))" && return; done
  mark clash core
}

[[ $role == task ]] || mark start -
[[ $(id -un) == "$SUBMITTER" ]] || mark stranger "$UID"
echo left behind >"$TMPDIR/litter"
if [[ $role == steps ]]; then
  said=$(srun "$marks/job.sh" "$marks" "$seconds" 0 task) || status=99
  [[ $status == 99 || $said == $'done\ndone' ]] || mark garbled "${#said}"
  [[ $status == 99 ]] || mark saw whole-steps
else
  for ((held = 0; held < SLURM_CPUS_ON_NODE; held++)); do hold_core; done
  ((held == 0)) || mark saw cores-held
  [[ -z $SLURM_JOB_GPUS ]] || mark saw GPUs-held
  for gpu in ${SLURM_JOB_GPUS//,/ }; do hold "gpu$gpu" || mark clash "gpu$gpu"; done
  setsid sleep 1000 </dev/null &>/dev/null & # a daemon, which must not outlive the job
  sleep "$seconds"
fi
if [[ $role == task ]]; then echo "done"; else mark end "$status"; fi
exit "$status"
