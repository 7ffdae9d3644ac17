package gpu

import (
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
	"sitebox/node/proc"
)

// enforceShares ends the jobs that use more of a GPU than they asked for. Their neighbours cannot wait
// out the usual time to tidy up, so the processes of one that is still over at the next look are killed.
func (w *Watch) enforceShares(v *View, jobs *census) {
	overdraw := map[api.Attempt]bool{}
	for _, t := range jobs.tenants {
		if t.Share.GPUMemory == 0 {
			continue
		}
		used, pids := useBy(v, t)
		if used <= t.Share.GPUMemory {
			continue
		}
		if overdraw[t.Attempt] = true; w.overdraw[t.Attempt] {
			proc.Signal(pids, unix.SIGKILL)
			continue
		}
		w.cfg.End(t.Attempt, api.OverGPUMemory, fmt.Sprintf("the job used %s of GPU memory, and its share is %s: ask for more with --gres=gpumem",
			units.FormatMemory(used), units.FormatMemory(t.Share.GPUMemory)))
	}
	w.overdraw = overdraw
}

// useBy returns the memory that a job uses of its GPUs, and the processes that do.
func useBy(v *View, t Tenant) (used api.MiB, pids []int) {
	for index, reading := range v.Readings {
		for _, p := range reading.Processes {
			if p.Job == t.Job && t.Share.GPUs.Has(index) {
				used, pids = used+p.Memory, append(pids, p.PID)
			}
		}
	}
	return used, pids
}

// strayGrace is the time from SIGTERM to SIGKILL.
const strayGrace = 10 * time.Second

// strays are the processes that compute outside jobs, and when each was told to end: zero for one that has been seen only once.
type strays map[proc.ID]time.Time

// end ends those that are seen for the second time, except on some GPUs, and returns those that are there now.
func (s strays) end(v *View, spared ranges.Set, now time.Time, log *slog.Logger) strays {
	present := strays{}
	for index, reading := range v.Readings {
		for _, p := range reading.Processes {
			id, alive := proc.Identify(p.PID)
			if _, done := present[id]; done || !alive || p.Job != 0 || p.Display || spared.Has(index) {
				continue
			}
			told, seen := s[id]
			if seen && told.IsZero() {
				told = now
				log.Warn("ending a process that computes outside the scheduler", "gpu", index, "user", p.User, "program", p.Program, "pid", p.PID)
				proc.Signal([]int{p.PID}, unix.SIGTERM)
			} else if seen && now.Sub(told) >= strayGrace {
				proc.Signal([]int{p.PID}, unix.SIGKILL)
			}
			present[id] = told
		}
	}
	return present
}
