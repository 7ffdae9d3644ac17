# What is not there is named, and each verb fails in its own words.
job=$(submit -H --array=1-3 --wrap true)
{
  try scontrol show job "${job}_99"
  try scontrol show job 999
  try scontrol hold 999
  try scontrol release 999
  try scontrol requeue 999
  try scontrol update JobId=999 TimeLimit=1
  try scontrol show licenses
} 2>&1 | mask "$job"
