# salloc names its job "interactive", with a command too.
salloc -Q sh -c 'echo $SLURM_JOB_NAME; squeue -h -j $SLURM_JOB_ID -o %j'
