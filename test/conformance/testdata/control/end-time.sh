# EndTime moves the end of a running job, and of no other.
running=$(submit -t 10 -o /dev/null --wrap 'sleep 600')
held=$(submit -H --wrap true)
await "$running" RUNNING
end=$(date -d '2 hours' +%FT%H:%M:00)
{
  try scontrol update JobId="$running" EndTime="$end"
  shows "$end" squeue -h -j "$running" -o %e && echo moved
  try scontrol update JobId="$running" EndTime=now-20minutes
  try scontrol update JobId="$held" EndTime="$end"
} 2>&1 | mask "$running" "$held"
