# Rank 0 can read half a megabyte of input while the other ranks, as in an MPI program, read none and wait for it.
head -c 500000 /dev/zero >input
timeout 20 srun -Q -N 2 -n 4 sh -c "if [ \$SLURM_PROCID = 0 ]; then wc -c; touch read; else $(gate read); fi" <input
