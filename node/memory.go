package node

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/notify"
	"sitebox/internal/rawfile"
)

const (
	// mostThreads is how many run Go code at once. Each costs memory and wake-ups, and the cores are for jobs.
	mostThreads = 8
	// The heap may grow by leastSlack between collections or, if that is more, by slackPercent. At Go's default
	// a small agent would collect every few jobs, and a deep queue would take twice the memory that it needs.
	leastSlack, slackPercent = 32 << 20, 25
	// An agent is at rest if it allocates less than restGarbage in restTime.
	restTime, restGarbage = 5 * time.Second, 2 << 20
	// mostMapped is how much of files, its program above all, an agent at rest keeps in memory. What it runs now and then would bring in nearly all of that.
	mostMapped = 16 << 20
)

// keepLean sets the pace of the garbage collector. At rest, it gives memory back to the machine, and keeps to one thread, so that each timer wakes no second.
func keepLean(ctx context.Context) {
	threads, collected := min(runtime.GOMAXPROCS(0), mostThreads), notify.NewBell()
	watch := func() { runtime.AddCleanup(new([32]byte), notify.Bell.Ring, collected) }
	var freedAt uint64
	var resting bool
	for watch(); ; {
		live, allocated := heap()
		debug.SetGCPercent(int(max(slackPercent, 100*leastSlack/max(live, 4<<20))))
		if resting {
			runtime.GOMAXPROCS(1)
		} else {
			runtime.GOMAXPROCS(threads)
		}
		var timeUp bool
		select {
		case <-ctx.Done():
			return
		case <-collected:
			watch()
		case <-time.After(restTime):
			timeUp = true
		}
		_, now := heap()
		if resting = now-allocated < restGarbage && (timeUp || resting); resting && now-freedAt > max(2*restGarbage, live/16) {
			debug.FreeOSMemory()
			freedAt = now
		}
		if resting && mappedBytes() > mostMapped {
			unmapProgram()
		}
	}
}

// heap returns the bytes that were in use at the last collection, and all that have ever been allocated.
func heap() (live, allocated uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}

// mappedBytes returns how much of the process's memory is pages of files.
func mappedBytes() int {
	var size, resident, shared int
	figures, _ := rawfile.Read("/proc/self/statm")
	_, _ = fmt.Sscan(string(figures), &size, &resident, &shared) // failing that, it is none
	return shared * os.Getpagesize()
}

// unmapProgram lets go of the program's own pages, few of which an agent at rest needs. They stay in the page cache for as long as there is room.
func unmapProgram() {
	program, _ := os.Readlink("/proc/self/exe")
	mappings, _ := rawfile.Read("/proc/self/smaps") // without it, the pages stay
	var start, end uintptr
	var readOnly bool
	for line := range strings.Lines(string(mappings)) {
		var rights string
		switch fields := strings.Fields(line); {
		case strings.Contains(fields[0], "-"):
			_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &rights)
			readOnly = err == nil && !strings.Contains(rights, "w") && program != "" && strings.HasSuffix(line, " "+program+"\n")
		case (fields[0] == "Anonymous:" || fields[0] == "Swap:") && fields[1] != "0":
			readOnly = false // the loader has written to it
		case readOnly && fields[0] == "VmFlags:": // its last line
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
