# scontrol top puts a waiting job ahead of its owner's others. It is for administrators.
blocker=$(submit -N3 --exclusive -t 10 -o /dev/null --wrap 'sleep 600')
await "$blocker" RUNNING
first=$(as user1 sbatch --parsable -J first --nice=10 -t 5 -o /dev/null --wrap true)
last=$(as user1 sbatch --parsable -J last --nice=20 -t 5 -o /dev/null --wrap true)
held=$(submit -H --wrap true)
{
  try as user1 scontrol top "$last"
  squeue -h -j "$first,$last" -S -Q -o %j
  try scontrol top "$last"
  squeue -h -j "$first,$last" -S -Q -o %j
  try scontrol top "$held"
} 2>&1 | mask "$last" "$held"
