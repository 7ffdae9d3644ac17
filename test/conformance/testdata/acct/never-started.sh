# A job that is cancelled as it waits has no start, and one that failed has no reason.
waiting=$(submit -t 8-0 --wrap true)
failed=$(submit -o /dev/null --wrap 'exit 3')
eventually shows PENDING sacct -nP -j "$waiting" -o State
scancel "$waiting"
settle "$waiting" "$failed"
sacct -nPX -j "$waiting" -o State,Start,End,Elapsed | mask
sacct -nPX -j "$failed" -o State,Reason
