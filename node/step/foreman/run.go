package foreman

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/wire"
	"sitebox/node/step"
)

// run is a step that has not ended.
type run struct {
	f     *Foreman
	entry // its Step is guarded by f.mu
	parts []*part

	started chan struct{} // closed once every node has answered
	ended   chan struct{}
}

// part is the foreman's dealings with one node of a step.
type part struct {
	to       api.StepTarget
	node     wire.Caller
	memory   api.MiB
	commands chan *api.HostCommand
	failure  error // to start
	result   step.Result
}

// start sets about a step that is in the journal. The caller holds f.mu.
func (f *Foreman) start(e entry) *run {
	r := &run{f: f, entry: e, started: make(chan struct{}), ended: make(chan struct{})}
	for _, on := range e.Layout.Parts {
		r.parts = append(r.parts, &part{
			to:   api.StepTarget{Target: api.Target{Node: on.Node, Attempt: f.Job.Attempt()}, Step: e.Layout.Step},
			node: f.Node(on.Node), memory: on.Memory, commands: make(chan *api.HostCommand, 16), result: step.Result{Cut: true},
		})
	}
	if e.Step.CancelledBy != nil {
		r.command(&api.HostCommand{Stop: true, Now: true})
	}
	f.live[e.Key] = r
	f.working.Go(r.follow)
	return r
}

func (r *run) follow() {
	ctx := r.f.ctx
	var answered atomic.Int64
	r.onEach(func(p *part) { // a node that is away must not keep commands from the others
		if p.start(ctx, r.Layout); p.failure != nil {
			r.command(nil)
		}
		if answered.Add(1) == int64(len(r.parts)) {
			close(r.started)
		}
		p.await(ctx)
	})
	if ctx.Err() != nil {
		return
	}
	r.conclude()
	r.onEach(func(p *part) { _, _ = DropHost.Call(ctx, p.node, p.to) }) // at worst it goes with the job
}

func (r *run) onEach(do func(*part)) {
	var parts sync.WaitGroup
	for _, p := range r.parts {
		parts.Go(func() { do(p) })
	}
	parts.Wait()
}

// start outlasts a node whose order is still on its way.
func (p *part) start(ctx context.Context, l api.Layout) {
	for {
		_, p.failure = Persist(ctx, StartHost, p.node, HostStart{Target: p.to.Target, Layout: l})
		if !wire.Is(p.failure, wire.NotFound) || len(p.commands) > 0 {
			return
		}
	}
}

// await passes commands on, in order, until the host has gone.
func (p *part) await(ctx context.Context) {
	ctx, done := context.WithCancel(ctx)
	var commanding sync.WaitGroup
	defer commanding.Wait()
	defer done()
	commanding.Go(func() {
		for {
			select {
			case command := <-p.commands:
				_, _ = Persist(ctx, CommandHost, p.node, HostOrder{StepTarget: p.to, Command: command}) // it is refused only by a host that has gone
			case <-ctx.Done():
				return
			}
		}
	})
	if result, err := Persist(ctx, AwaitHost, p.node, HostWait{StepTarget: p.to, Memory: p.memory}); err == nil {
		p.result = result
	}
}

// command queues a command for every node; nil kills the step. A node that is far behind misses signals, but never the end.
func (r *run) command(command *api.HostCommand) {
	for _, p := range r.parts {
		if command == nil || command.Stop || len(p.commands) < cap(p.commands)/2 {
			select {
			case p.commands <- command:
			default:
			}
		}
	}
}

func (r *run) failure() error {
	for _, p := range r.parts {
		if p.failure != nil {
			return fmt.Errorf("%s: %w", p.to.Node, p.failure)
		}
	}
	return nil
}

func (r *run) awaitStart(ctx context.Context) error {
	select {
	case <-r.started:
		if r.f.ctx.Err() != nil { // the next agent will answer, or it is too late
			return api.Unreachable("the job's first node is stopping")
		}
		return r.failure()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// conclude records the end of the step, and frees what it held.
func (r *run) conclude() {
	f := r.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.live[r.Key] != r {
		return
	}
	s := &r.Step
	var cut, timedOut bool
	var used api.Usage
	for _, p := range r.parts {
		s.Exit, used = s.Exit.Worse(p.result.Exit), used.Plus(p.result.Usage)
		f.overMemory = cmp.Or(f.overMemory, p.result.OverJobMemory)
		cut, timedOut = cut || p.result.Cut, timedOut || p.result.TimedOut
	}
	s.Record(used)
	if s.State, s.Ended = s.Exit.StepState(cut), api.At(clock.Now()); timedOut {
		s.State = api.Timeout
	}
	if s.State != api.Cancelled {
		s.CancelledBy = nil
	}
	f.record(entry{Step: *s, OverJobMemory: f.overMemory})
	f.Report(*s)
	delete(f.live, r.Key)
	close(r.ended)
	f.stirred.Changed()
}
