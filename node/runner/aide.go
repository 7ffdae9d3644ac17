package runner

import (
	"context"
	"errors"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/node/account"
	"sitebox/node/supervisor"
	"sitebox/scratch"
)

// Guest is one attempt of a job on this node, as the other parts of the agent see it.
type Guest struct {
	Job api.Job
	// Name is unique on the node, and fit for a file.
	Name string
	// First means that this is the job's first node, where its script runs.
	First   bool
	Account account.Account
	// TmpDir is its directory in Area.
	TmpDir string
	Area   *scratch.Area
	// CanMount says whether a Setting may have Binds.
	CanMount bool
	// PIDs lists its processes, at the time of the call.
	PIDs func() []int
}

// Setting is where a job's processes find themselves.
type Setting struct {
	// Dir, Stdin, Stdout and Stderr are the script's, as absolute paths.
	Dir, Stdin, Stdout, Stderr string
	// Binds and Env are added to those of every process of the job.
	Binds []supervisor.Bind
	Env   []string
	// Offered is Env that gives way to the user's own.
	Offered []string
	// TmpDir is the path by which they know the Guest's.
	TmpDir string
}

// ErrUnfit in an error from Before means that the job should be tried on another node. The aide keeps it off this one.
var ErrUnfit = errors.New("the node is unfit")

// An Aide has work to do around each job, on each of its nodes. Either function may be nil. Both may
// take long, and must return when ctx ends. An agent that is killed amid one calls it again.
type Aide struct {
	// Before comes ahead of any process and of the time limit, and may change the setting.
	// An error ends the job, and is the node's fault if it holds a syscall.Errno.
	Before func(ctx context.Context, g Guest, s *Setting) error
	// After comes once no process is left, and ahead of the report of the end, which it may add to.
	// It comes for a job whose Before failed or was cut short too.
	After func(ctx context.Context, g Guest, end *api.End)
}

func (j *job) guest(order *api.Job) Guest {
	return Guest{
		Job: *order, Name: j.name, First: j.first, Account: j.Account,
		TmpDir: j.r.scratch.Path(j.name), Area: j.r.scratch, CanMount: j.r.canMount, PIDs: j.pids,
	}
}

// Guests lists the jobs that have started here and not ended.
func (r *Runner) Guests() (guests []Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.jobs {
		if j.ready && j.end == nil {
			guests = append(guests, j.guest(j.order))
		}
	}
	return guests
}

// Tenants is Guests with the jobs that are still being set up too. Those have only their Job, and no processes.
func (r *Runner) Tenants() (tenants []Guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.jobs {
		if j.ready && j.end == nil {
			tenants = append(tenants, j.guest(j.order))
		} else if j.end == nil {
			tenants = append(tenants, Guest{Job: *j.order, PIDs: func() []int { return nil }})
		}
	}
	return tenants
}

// verdict is the agent's own decision to end a job.
type verdict struct {
	cause  api.Cause
	detail string
}

// End ends an attempt of the node's own accord. The detail is a sentence for its output and its record.
func (r *Runner) End(a api.Attempt, cause api.Cause, detail string) {
	r.withJob(a, func(j *job) {
		if j.verdict == nil {
			j.verdict = &verdict{cause, detail}
		}
	})
}

func (j *job) sentence() *verdict {
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	return j.verdict
}

// arrange lets the aides prepare for the job.
func (j *job) arrange() (Setting, error) {
	s := Setting{Dir: j.Job.Spec.WorkDir, TmpDir: j.Local.TmpDir}
	s.Stdin, s.Stdout, s.Stderr = jobenv.Streams(&j.Job)
	err := j.interruptibly(func(ctx context.Context) error {
		for _, aide := range j.r.cfg.Aides {
			if aide.Before == nil {
				continue
			}
			if err := aide.Before(ctx, j.guest(&j.Job), &s); err != nil {
				return err
			}
		}
		return nil
	})
	j.Stderr, j.Binds, j.Local.Fixed = s.Stderr, append(j.Binds, s.Binds...), append(j.Local.Fixed, s.Env...)
	j.Local.TmpDir, j.Local.Offered = s.TmpDir, append(j.Local.Offered, s.Offered...)
	return s, err
}

// interruptibly runs work with a context that ends if the job is no longer wanted.
func (j *job) interruptibly(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(j.r.ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	for {
		select {
		case err := <-done:
			if ctx.Err() != nil {
				return errInterrupted
			}
			return err
		case <-j.wake:
			if order, leaving := j.latest(); leaving || !wanted(order) || j.pressed() {
				cancel()
			}
		}
	}
}

// seeOff lets the aides finish with the job, and discards its temporary directory. It returns false if the runner closed first.
func (j *job) seeOff() bool {
	order, _ := j.latest()
	for _, aide := range slices.Backward(j.r.cfg.Aides) {
		if aide.After != nil && j.Account.Name != "" { // without one, the job was never set up
			aide.After(j.r.ctx, j.guest(order), j.End)
		}
	}
	if j.r.ctx.Err() != nil {
		return false
	}
	j.r.scratch.Discard(j.name)
	return true
}
