# scancel fails for a step that never was and for an unknown signal, and the job goes on.
job=$(submit -o /dev/null --wrap 'sleep 600')
await "$job" RUNNING
refused scancel "$job.9"
try scancel -s NOSUCH "$job"
squeue -h -j "$job" -o %T
scancel "$job"
finish "$job"
scancel -v "$job" 2>&1 | grep error | mask "$job"
