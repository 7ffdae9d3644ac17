# Values that templates and habit leave behind are accepted, and those that contradict each other are not.
shown() { local job; job=$(submit -H "$@" --wrap true) && squeue -h -j "$job" -o '%l %f %K'; }
shown --mail-type=START,END
shown --gpus=
shown -t 1-
shown -C intel,fast
shown -a '1, 2'
try sbatch --mail-type=START --wrap true
try sbatch --time-min=5 -t 2 --wrap true
refused sbatch --mem-per-gpu=1G --wrap true
