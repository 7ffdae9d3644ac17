package runner

import (
	"fmt"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/notify"
	"sitebox/internal/units"
	"sitebox/node/proc"
	"sitebox/node/step/foreman"
	"sitebox/node/supervisor"
	"sitebox/node/usage"
)

// job is one attempt on this node.
type job struct {
	r          *Runner
	attempt    api.Attempt
	name       string    // of its directories and its cgroup
	dir        string    // in the spool
	first      bool      // this is the job's first node
	ordered    time.Time // when this agent heard of it
	wake       notify.Bell
	crew       crew
	foreman    *foreman.Foreman // on the first node, once ready is set
	gauge      *usage.Gauge     // once ready is set
	gaugeSaved time.Duration
	dismissing sync.Mutex
	// laneKind is set while the job's cgroups may yet serve another: see lanes.go.
	laneKind string
	// keepsGroup means that they are empty, and wait for that.
	keepsGroup bool
	// recordSize is that of the file, if this agent may add to it.
	recordSize int

	// The record belongs to the job's own goroutine. Once ready is set, others
	// may read the fields from Account to KillWait, which no longer change.
	record

	// Guarded by r.mu.
	order     *api.Job // the latest
	signals   []api.Signal
	verdict   *verdict
	forgotten bool
	hurried   bool // to be killed with no time to tidy up
	ready     bool
	closing   bool       // it has an Ending
	steps     []api.Step // by id, the script's before the rest
	newSteps  map[api.StepID]bool
	end       *api.End
}

// newJob adds a job to r.jobs. The caller holds r.mu, or is alone.
func (r *Runner) newJob(saved record) *job {
	order := saved.Job
	j := &job{
		r: r, record: saved, order: &order, attempt: order.Attempt(), name: fmt.Sprint(order.ID),
		first:   len(order.Shares) > 0 && order.Shares[0].Node == r.cfg.Node,
		ordered: time.Now(), wake: notify.NewBell(), newSteps: map[api.StepID]bool{},
	}
	if order.Restarts > 0 {
		j.name += fmt.Sprint("-", order.Restarts)
	}
	j.dir = filepath.Join(r.cfg.Dir.Spool(), j.name)
	j.crew.path, j.crew.admit, j.crew.members = j.path, j.admit, map[string]*supervisor.Process{}
	r.jobs[j.attempt] = j
	return j
}

func (j *job) runsScript() bool { return j.first && !j.Job.Spec.Interactive }

// tell changes what others know of the job.
func (j *job) tell(change func()) {
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	change()
	j.r.announce(j)
}

// live takes the job from wherever it is to being forgotten, or until the runner closes.
func (j *job) live(launch *api.Launch) {
	if launch != nil && j.End == nil {
		j.begin(launch)
	}
	switch {
	case j.End == nil:
		j.resume()
		if j.first {
			defer j.foreman.Close(false)
		}
		if j.watch(); j.Ending == nil || !j.windDown() {
			j.saveGauge()
			return
		}
	case j.Stuck:
		j.reportSteps(j.LastSteps...)
	case j.r.ctx.Err() != nil || !j.clearAway(units.Unlimited):
		return
	}
	if j.Stuck && !j.outlast() || !j.seeOff() {
		return
	}
	j.tell(func() { j.end = j.End })
	j.awaitForgetting()
}

// resume makes a job that has been begun, by this agent or an earlier one, ready for steps.
func (j *job) resume() {
	if j.runsScript() {
		j.reportScript()
	}
	if j.gauge == nil {
		j.openGauge()
	}
	j.openSteps()
	if j.Ending != nil {
		j.closeDoors()
	}
	j.tell(func() { j.ready = true })
}

// watch keeps the job as its orders say, until it has an Ending or the runner closes.
func (j *job) watch() {
	var scriptDone <-chan struct{}
	script := j.crew.find(scriptName)
	if script != nil {
		scriptDone = script.Done()
	}
	alarm := time.NewTimer(units.Unlimited)
	defer alarm.Stop()
	for j.Ending == nil {
		order, leaving := j.latest()
		switch {
		case script != nil && (script.Gone() || script.Peek().Ended != 0): // what it left may never die
			j.endWithScript(script)
		case j.Boot != j.r.boot:
			j.lose(j.r.cfg.Node + " was restarted")
		case j.pressed():
			j.lose(j.r.cfg.Node + " gave the job up")
		case !wanted(order):
			j.endGently(api.Exited, order.State, "")
		case j.sentence() != nil:
			j.endAs(j.sentence())
		case leaving:
			j.endGently(api.Lost, api.NodeFail, j.r.cfg.Node+" was shut down")
		case j.Clock.read() >= limitOf(order):
			j.endGently(api.TimedOut, api.Timeout, "")
		default:
			j.follow(order)
			for _, signal := range j.takeSignals() {
				j.deliver(signal)
			}
			alarm.Reset(min(j.keepTime(), j.measure()))
			select {
			case <-j.wake:
			case <-scriptDone:
			case <-alarm.C:
			case <-j.r.ctx.Done():
				return
			}
		}
	}
}

// latest returns the last order, and whether the node is shutting down.
func (j *job) latest() (order *api.Job, leaving bool) {
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	return j.order, j.r.evacuating
}

func (j *job) takeSignals() (signals []api.Signal) {
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	signals, j.signals = j.signals, nil
	return signals
}

// pressed reports whether the job is to be killed without delay.
func (j *job) pressed() bool {
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	return j.forgotten || j.hurried
}

// follow takes on a new time limit, and stops or continues the processes.
func (j *job) follow(order *api.Job) {
	run := order.State == api.Running
	if run == j.Clock.running() && order.TimeLimit == j.Job.TimeLimit {
		return
	}
	if run != j.Clock.running() {
		j.pause(!run)
		j.Clock.set(run)
	}
	j.Job = *order
	if warningOf(order) <= j.Clock.read() && j.WarnedOf != 0 { // one warning serves for both limits
		j.WarnedOf = order.TimeLimit
	}
	j.update()
}

func (j *job) pause(paused bool) {
	if paused {
		proc.Overtake(j.pids, syscall.SIGSTOP)
	} else {
		proc.Continue(j.pids())
	}
}

func (j *job) pids() (pids []int) {
	for _, member := range j.crew.all() {
		pids = append(pids, member.PIDs()...)
	}
	return pids
}

// keepTime sends the warning if it is due, and returns how long it is until it or the limit is.
func (j *job) keepTime() time.Duration {
	if !j.Clock.running() {
		return units.Unlimited
	}
	now := j.Clock.read()
	if due := warningOf(&j.Job); j.first && j.WarnedOf != j.Job.TimeLimit {
		if due > now {
			return min(due, limitOf(&j.Job)) - now
		}
		j.WarnedOf = j.Job.TimeLimit
		j.update()
		j.deliver(api.Signal{Number: int(j.Job.Spec.Warning.Signal), Batch: j.Job.Spec.Warning.Batch})
	}
	return limitOf(&j.Job) - now
}

func (j *job) deliver(s api.Signal) {
	script, number := j.crew.find(scriptName), syscall.Signal(s.Number)
	toScript := s.Step != nil && *s.Step == api.BatchStep
	switch {
	case script == nil:
	case s.Full && s.Step == nil:
		script.Signal(number)
	case toScript && number == 0:
		script.Signal(syscall.SIGKILL)
	case toScript || s.Batch:
		script.SignalMain(number)
	}
	if j.first && !toScript && (s.Full || !s.Batch) {
		j.foreman.Signal(s)
	}
}

// awaitForgetting removes the job's directory once the scheduler has its end.
func (j *job) awaitForgetting() {
	defer j.passGroupOn(false)
	ifForgotten := func(do func()) bool {
		j.r.mu.Lock()
		defer j.r.mu.Unlock()
		if j.forgotten {
			do()
		}
		return j.forgotten
	}
	for {
		if ifForgotten(func() {}) {
			// The record goes first: beside no status file, it would mean a job that is still to run.
			// So does it before the lane, in which a later agent would kill whatever it found.
			j.passGroupOn(unix.Unlink(j.path(recordName)) == nil)
			if err := j.removeDir(); err != nil {
				j.warn("cannot remove a job's directory", err)
			}
			if ifForgotten(func() { delete(j.r.jobs, j.attempt) }) { // an order may have come meanwhile
				return
			}
		}
		select {
		case <-j.wake:
		case <-j.r.ctx.Done():
			return
		}
	}
}
