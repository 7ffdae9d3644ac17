# An unset variable after -j or -u picks no job.
submit -H -J held --wrap true >/dev/null
try squeue -h -o %j -j ''
try squeue -h -o %j -u ''
try squeue -h -o %j -j
