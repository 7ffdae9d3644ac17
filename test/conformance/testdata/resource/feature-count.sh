# FEATURE*N asks for that many nodes with the feature.
for constraint in 'intel*2' 'amd*1' '[intel*2]'; do
  sbatch -QW -C "$constraint" -o out --wrap 'echo $SLURM_JOB_NODELIST'
  cat out
done
refused sbatch -C 'intel*x' --wrap true
