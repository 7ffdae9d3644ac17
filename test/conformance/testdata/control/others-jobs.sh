# Slurm has one text for changing what is not yours, and another for ending it.
job=$(as user2 sbatch --parsable -H --wrap true)
denied() { try as user1 "$@" 2>&1 | mask "$job"; }
denied scontrol hold "$job"
denied scontrol release "$job"
denied scontrol update JobId="$job" TimeLimit=1
denied scontrol requeue "$job"
denied scontrol update NodeName=n1 State=DRAIN Reason=mine
denied scontrol update PartitionName=ps State=DOWN
denied scontrol create PartitionName=mine
denied scontrol delete PartitionName=pg
denied sbatch --nice=-1 --wrap true
