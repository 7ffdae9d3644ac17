package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// clearAway kills all that is left, and removes the cgroup. It returns false if patience runs out or the runner closes first.
func (j *job) clearAway(patience time.Duration) bool {
	j.crew.close()
	began := time.Now()
	for pause := time.Millisecond; !j.cleared(); pause = min(2*pause, time.Second) {
		if time.Since(began) > patience {
			return false
		}
		j.laneKind = "" // some kernels go on killing whatever is forked into it
		j.Cgroup.Kill()
		for _, member := range j.crew.all() {
			member.Signal(syscall.SIGKILL)
		}
		select {
		case <-time.After(pause):
		case <-j.r.ctx.Done():
			return false
		}
	}
	for name := range j.crew.all() {
		if isHost(name) {
			j.untune(name)
		}
	}
	j.untune(mainGroup)
	return true
}

func (j *job) cleared() bool {
	for _, member := range j.crew.all() {
		if !member.Gone() {
			return false
		}
	}
	j.keepsGroup = j.laneKind != "" && j.leftClean()
	return j.keepsGroup || j.removeGroup() == nil
}

func (j *job) removeGroup() error {
	if err := j.groupOf(scriptName).Remove(); err != nil { // which spares the next a search
		return err
	}
	return j.Cgroup.Remove()
}

// outlast waits, however long that takes, for what is left of a job that is Stuck. The job is over for its
// user meanwhile, and the closure keeps what it held from others. It returns false if the runner closed first.
func (j *job) outlast() bool {
	j.r.setStuck(j, true)
	j.tell(func() { j.end = new(*j.End) })
	if !j.clearAway(units.Unlimited) {
		return false
	}
	j.r.setStuck(j, false)
	return true
}

// giveUpOnStrays notes that the job's processes do not die.
func (j *job) giveUpOnStrays() {
	j.r.cfg.Log.Warn("a job's processes do not die, and the node takes no jobs until they do", "job", j.name, "pids", j.pids())
	j.End.Detail = strings.TrimPrefix(j.End.Detail+"; a process of it could not be killed on "+j.r.cfg.Node, "; ")
	j.Stuck, j.LastSteps = true, j.allSteps()
	j.update()
}

// setStuck closes the node for as long as any job is stuck on it.
func (r *Runner) setStuck(j *job, stuck bool) {
	r.stuckMu.Lock()
	defer r.stuckMu.Unlock()
	if r.stuck[j.attempt] = true; !stuck {
		delete(r.stuck, j.attempt)
	}
	closure := api.Closure{Kind: api.Unkillable}
	if len(r.stuck) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Keys(r.stuck)), func(a, b api.Attempt) int { return int(a.Job) - int(b.Job) })
		closure.Reason = fmt.Sprintf("unkillable process of job %d", first.Job)
	}
	if r.cfg.Close != nil {
		r.cfg.Close(closure)
	}
}
