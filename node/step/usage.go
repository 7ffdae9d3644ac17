package step

import (
	"fmt"
	"sync"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/node/usage"
)

// sample reads the meters of the tasks that run, and returns when to do so again.
func (h *host) sample(began time.Time) <-chan time.Time {
	now := time.Now()
	ceiling := sync.OnceValue(h.Cgroup.Resident)
	for _, t := range h.tasks {
		t.mu.Lock()
		if t.metered != nil {
			t.meter.Read(t.metered, ceiling)
		}
		t.mu.Unlock()
	}
	return time.After(usage.Pause(time.Since(began), time.Since(now)))
}

// used sums the tasks as they were last read.
func (h *host) used() (sum api.Usage) {
	for _, t := range h.tasks {
		t.mu.Lock()
		sum = sum.Plus(t.meter.Used.Of(t.rank, h.Node))
		t.mu.Unlock()
	}
	return sum
}

// blameMemory marks a task that died of SIGKILL, or whose shell says that a child did, while the kernel was killing for memory.
func (h *host) blameMemory(t *task) {
	killed := api.Exit{Signal: int(syscall.SIGKILL)}
	if t.result.Exit.Status() == killed.Status() && !h.result.Cut && h.Cgroup.MemoryKills() > 0 {
		t.result.Exit = api.Exit{Signal: api.OverMemorySignal}
	}
}

// OverMemory returns the sentence that tells a user that processes of a step were killed, and what they had.
func OverMemory(kills int, job api.JobID, step, node string, limit api.MiB) string {
	events := "events"
	if kills == 1 {
		events = "event"
	}
	return fmt.Sprintf("Detected %d oom_kill %s in StepId=%d.%s: out of memory. It had %d MB on %s; ask for more with --mem.", kills, events, job, step, limit, node)
}
