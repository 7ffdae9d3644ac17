package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sitebox/internal/api"
)

const (
	// busyLoad is the least load, in percent, at which a GPU counts as used.
	busyLoad = 2
	// outsideStep is the unit in which memory outside jobs is reported, and negligible what the driver uses of any idle card.
	outsideStep, negligible api.MiB = 512, 128
)

// tracker remembers of one GPU what a single look cannot tell.
type tracker struct {
	at      time.Time
	holders []api.Attempt
	busyAt  time.Time
	joules  float64
	// unknown are the processes that the driver listed, and that could not be found.
	unknown []int
	// unlisted is the memory that no process accounted for, and outside what was last reported as used outside jobs.
	unlisted, outside api.MiB
}

// follow completes a driver's reading of the GPU with that index, and says who uses it outside the scheduler.
func (t *tracker) follow(r api.GPUReading, index int, jobs *census, now time.Time) (api.GPUReading, api.GPUCondition) {
	// The driver tells of memory and of processes at different moments, so what is left over counts only if it lasts.
	unlisted := r.Memory
	for _, p := range r.Processes {
		unlisted -= p.Memory
	}
	outside := max(0, min(unlisted, t.unlisted))
	t.unlisted = unlisted

	holders := jobs.holding(index)
	for _, h := range holders {
		r.Jobs = append(r.Jobs, h.Job)
	}
	slices.Sort(r.Jobs)
	r.Processes = t.identify(r.Processes, jobs)
	var others []api.GPUProcess
	var inUse bool
	for _, p := range r.Processes {
		if slices.Contains(r.Jobs, p.Job) {
			inUse = true
			continue
		}
		if outside += p.Memory; !p.Display {
			others = append(others, p)
		}
	}
	if r.Load >= 0 { // without it, as under MIG, having a process there must do
		inUse = r.Load >= busyLoad
	}
	r.Idle = t.idle(holders, inUse, now)
	if r.Energy < 0 && r.Power >= 0 {
		t.joules += float64(r.Power) * now.Sub(cmp.Or(t.at, now)).Seconds()
		r.Energy = int64(t.joules)
	}
	t.at, t.outside = now, coarse(outside, t.outside)
	return r, api.GPUCondition{Holder: nameOf(others), Outside: t.outside}
}

// identify says whose each process is. One that cannot be found has most likely just ended, and is left out.
// If it is listed again it is real, and hidden from the agent, as outside its container.
func (t *tracker) identify(listed []api.GPUProcess, jobs *census) (known []api.GPUProcess) {
	var unknown []int
	for _, p := range listed {
		if p.Job = jobs.jobOf(p.PID); !describe(&p) {
			if unknown = append(unknown, p.PID); !slices.Contains(t.unknown, p.PID) {
				continue
			}
		}
		known = append(known, p)
	}
	t.unknown = unknown
	return known
}

// idle returns how long the GPU has been unused, since the last of its holders came.
func (t *tracker) idle(holders []Tenant, inUse bool, now time.Time) time.Duration {
	var attempts []api.Attempt
	for _, h := range holders {
		attempts = append(attempts, h.Attempt)
		inUse = inUse || !slices.Contains(t.holders, h.Attempt)
	}
	if t.holders = attempts; inUse || len(holders) == 0 {
		t.busyAt = now
	}
	return now.Sub(t.busyAt)
}

// coarse rounds memory up. Every change is committed, so it keeps to the last figure until the use has clearly fallen.
func coarse(used, last api.MiB) api.MiB {
	switch {
	case used <= last && used > max(last-outsideStep*3/2, negligible/2):
		return last
	case used < negligible:
		return 0
	}
	return (used + outsideStep - 1) / outsideStep * outsideStep
}

// nameOf names the first of some processes, as "alice (python, pid 4242)".
func nameOf(processes []api.GPUProcess) string {
	if len(processes) == 0 {
		return ""
	}
	p := processes[0]
	name := fmt.Sprintf("%s (%s, pid %d)", p.User, p.Program, p.PID)
	switch {
	case p.User == "":
		name = fmt.Sprintf("a process that the agent cannot see (pid %d)", p.PID)
	case p.Job != 0:
		name += fmt.Sprintf(" of job %d, which was not given it", p.Job)
	}
	if len(processes) > 1 {
		name += " and others"
	}
	return name
}
