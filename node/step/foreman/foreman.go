// Package foreman runs on a job's first node, where it numbers the job's steps,
// places them, has their hosts started, and learns how they ended.
//
// It never asks the scheduler, so a script goes on starting steps while there is
// none. It writes each step to a journal before acting on it, and every call that
// it makes may be repeated, so a later agent simply goes through them again.
package foreman

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/notify"
	"sitebox/internal/wire"
	"sitebox/node/step/layout"
)

// MaxSteps bounds what one job adds to the queue and the history.
const MaxSteps = 40_000

// Config is what a Foreman needs of its node.
type Config struct {
	Job     *api.Job
	Journal string
	// Node returns the way to an agent's cluster mux.
	Node func(name string) wire.Caller
	// Report is told of each change to a step, and Warn of faults that nobody else will hear of.
	Report func(...api.Step)
	Warn   func(what string, err error)
}

// Foreman has the steps of one attempt.
type Foreman struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu         sync.Mutex
	next       api.StepID
	live       map[string]*run // by key
	closed     bool
	overMemory string
	stirred    notify.All // when a step ends, and on closing
}

// Open takes up the steps in the journal, if there is one. They are watched until ctx ends.
func Open(ctx context.Context, cfg Config) *Foreman {
	f := &Foreman{Config: cfg, live: map[string]*run{}}
	f.ctx, f.cancel = context.WithCancel(ctx)
	entries, err := readJournal(cfg.Journal)
	if err != nil {
		f.Warn("cannot read all of a job's steps", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range entries {
		f.next, f.overMemory = max(f.next, e.Step.ID+1), cmp.Or(f.overMemory, e.OverJobMemory)
		f.Report(e.Step)
		if !e.Step.State.Ended() {
			f.start(e)
		}
	}
	return f
}

// Create makes a step, or finds the one that has the request's key, and returns once its hosts have started.
func (f *Foreman) Create(ctx context.Context, request api.StepRequest) (api.Layout, error) {
	for {
		r, stirred, err := f.admit(ctx, request)
		if err == nil {
			return r.Layout, r.awaitStart(ctx)
		}
		if request.NoWait || !wire.Is(err, wire.Conflict) {
			return api.Layout{}, err
		}
		select {
		case <-stirred:
		case <-ctx.Done():
		}
	}
}

func (f *Foreman) admit(ctx context.Context, request api.StepRequest) (*run, <-chan struct{}, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch r := f.live[request.Key]; {
	case r != nil:
		return r, nil, nil
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	case f.closed:
		return nil, nil, api.TooLate()
	case f.next >= MaxSteps:
		return nil, nil, wire.Errorf(wire.Invalid, "Step limit reached for this job").Hintf("a job may have %d steps", MaxSteps)
	}
	var held []api.Part
	for _, r := range f.live {
		if !r.Overlap {
			held = append(held, r.Layout.Parts...)
		}
		if request.Interactive && r.Layout.Step == api.InteractiveStep {
			return nil, nil, wire.Errorf(wire.Invalid, "the job has a shell already")
		}
	}
	placed, err := layout.Place(f.Job, request.Need, held)
	if err != nil {
		return nil, f.stirred.Next(), err
	}
	if placed.Step = f.next; request.Interactive {
		placed.Step = api.InteractiveStep
	}
	e := entry{Key: request.Key, Overlap: request.Need.Overlap, Layout: placed, Step: f.describe(request.Name, placed)}
	if err := appendTo(f.Journal, e); err != nil {
		return nil, nil, fmt.Errorf("record the step: %w", err)
	}
	f.next = max(f.next, placed.Step+1)
	f.Report(e.Step)
	return f.start(e), nil, nil
}

// describe returns a new step as the scheduler is told of it.
func (f *Foreman) describe(name string, l api.Layout) api.Step {
	const longestName = 1024
	s := api.Step{ID: l.Step, Name: name[:min(len(name), longestName)], State: api.Running, Started: api.At(clock.Now()), Nodes: l.Nodes(), Tasks: l.Tasks()}
	for _, part := range l.Parts {
		s.CPUs, s.GPUs, s.Memory = s.CPUs+part.CPUs.Len(), s.GPUs+part.GPUs.Len(), s.Memory+part.Memory
		if share, _ := f.Job.ShareOn(part.Node); part.Memory == 0 && f.Job.Spec.Need.MemoryPer == api.PerNode {
			s.Memory += share.Memory
		} else if part.Memory == 0 {
			s.Memory += share.Memory * api.MiB(part.CPUs.Len()) / api.MiB(max(1, share.CPUs.Len()))
		}
	}
	return s
}

// End kills what is left of the step with that key, and returns once it has ended.
func (f *Foreman) End(ctx context.Context, key string) error {
	f.mu.Lock()
	r := f.live[key]
	f.mu.Unlock()
	if r == nil {
		return nil
	}
	r.command(nil)
	select {
	case <-r.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Signal signals the tasks of one step or of all, or cancels one step.
func (f *Foreman) Signal(s api.Signal) {
	const kill = 9
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.live {
		switch {
		case s.Step != nil && *s.Step != r.Layout.Step:
		case s.Step != nil && (s.Number == 0 || s.Number == kill):
			r.Step.CancelledBy = &s.By
			f.record(r.entry)
			r.command(&api.HostCommand{Stop: true, Now: true})
		case s.Step != nil || r.Layout.Step != api.InteractiveStep: // salloc's shell stands where a script would
			r.command(&api.HostCommand{Signal: s.Number})
		}
	}
}

// Stop admits no more steps, and stops those that run.
func (f *Foreman) Stop(reason string) {
	f.shut(func(r *run) { r.command(&api.HostCommand{Stop: true, Reason: reason}) })
}

// Kill admits no more steps, and kills those that run.
func (f *Foreman) Kill() { f.shut(func(r *run) { r.command(nil) }) }

func (f *Foreman) shut(each func(*run)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for _, r := range f.live {
		each(r)
	}
	f.stirred.Changed()
}

// OverMemory returns the sentence for the first step that ran out of the job's memory, or "".
func (f *Foreman) OverMemory() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.overMemory
}

// Running returns, for each step that has not ended, a channel that is closed when it does.
func (f *Foreman) Running() (ends []<-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.live {
		ends = append(ends, r.ended)
	}
	return ends
}

// Close stops watching. With giveUp, the steps that some node has not answered for are recorded as cancelled.
func (f *Foreman) Close(giveUp bool) {
	f.mu.Lock()
	f.closed = true
	f.stirred.Changed()
	left := slices.Collect(maps.Values(f.live))
	f.mu.Unlock()
	f.cancel()
	f.working.Wait()
	for _, r := range left {
		if giveUp {
			r.conclude()
		}
	}
}

// record saves a change to a step that has been admitted. The caller holds mu.
func (f *Foreman) record(e entry) {
	if err := appendTo(f.Journal, e); err != nil {
		f.Warn("cannot record a step", err)
	}
}
