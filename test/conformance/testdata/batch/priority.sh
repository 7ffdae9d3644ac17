# --priority sets a job's priority outright.
for priority in 5 2000000; do
  job=$(submit --priority=$priority --begin=now+1hour --wrap true)
  squeue -h -j "$job" -o %Q
done
