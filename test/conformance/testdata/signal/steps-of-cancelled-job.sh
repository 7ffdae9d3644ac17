# The history says who cancelled a job, but does not repeat that for its steps.
job=$(submit -N2 -o out --wrap 'srun sh -c "touch up.\$SLURM_PROCID; sleep 100"')
eventually test -e up.0 -a -e up.1
scancel "$job"
settle "$job"
sacct -nP -j "$job" -o JobID,State | mask "$job"
