package foreman

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
	"sitebox/node/step"
)

// site stands in for the nodes, whose hosts run until they are commanded, and for the scheduler.
type site struct {
	mux     wire.Mux
	journal string

	mu    sync.Mutex
	hosts map[api.StepTarget]chan struct{}
	steps map[api.StepID]api.Step
	away  string
}

func newSite(t *testing.T) *site {
	s := &site{journal: filepath.Join(t.TempDir(), "steps"), hosts: map[api.StepTarget]chan struct{}{}, steps: map[api.StepID]api.Step{}}
	host := func(at api.StepTarget) chan struct{} {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.hosts[at] == nil {
			s.hosts[at] = make(chan struct{}, 16)
		}
		return s.hosts[at]
	}
	StartHost.Handle(&s.mux, func(context.Context, wire.Request, HostStart) (wire.None, error) { return wire.None{}, nil })
	CommandHost.Handle(&s.mux, func(_ context.Context, _ wire.Request, o HostOrder) (wire.None, error) {
		host(o.StepTarget) <- struct{}{}
		return wire.None{}, nil
	})
	AwaitHost.Handle(&s.mux, func(ctx context.Context, _ wire.Request, at HostWait) (step.Result, error) {
		select {
		case <-host(at.StepTarget):
			return step.Result{Exit: api.Exit{Code: len(at.Node)}, Usage: api.Usage{UserCPU: 5}}, nil
		case <-ctx.Done():
			return step.Result{}, ctx.Err()
		}
	})
	return s
}

type node struct {
	*site
	name string
}

func (n node) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	if n.away == n.name {
		return nil, errors.New("no route")
	}
	response, err := n.mux.Answer(ctx, req)
	return response.Body, err
}

func (s *site) open(t *testing.T) *Foreman {
	job := &api.Job{Spec: &api.Spec{}, Shares: []api.Share{{Node: "a", CPUs: ranges.Of(0)}, {Node: "bb", CPUs: ranges.Of(0)}}}
	f := Open(t.Context(), Config{
		Job: job, Journal: s.journal, Warn: func(string, error) {},
		Node: func(name string) wire.Caller { return node{s, name} },
		Report: func(steps ...api.Step) {
			for _, step := range steps {
				s.steps[step.ID] = step
			}
		},
	})
	t.Cleanup(func() { f.Close(false) })
	return f
}

func create(t *testing.T, f *Foreman, key string) (api.StepID, error) {
	layout, err := f.Create(t.Context(), api.StepRequest{StepKey: api.StepKey{Key: key}, NoWait: true})
	return layout.Step, err
}

func TestALaterForemanCarriesOnFromATornJournal(t *testing.T) {
	s := newSite(t)
	f := s.open(t)
	if id, err := create(t, f, "first"); id != 0 || err != nil {
		t.Fatal(id, err)
	}
	f.Close(false)
	whole, _ := os.ReadFile(s.journal)
	if err := os.WriteFile(s.journal, append(whole, whole[:9]...), 0o600); err != nil {
		t.Fatal(err)
	}

	f = s.open(t)
	if id, err := create(t, f, "first"); id != 0 || err != nil {
		t.Errorf("the same key gave step %d, %v", id, err)
	}
	if _, err := create(t, f, "second"); !wire.Is(err, wire.Conflict) {
		t.Errorf("beside the first, got %v", err)
	}
	if err := f.End(t.Context(), "first"); err != nil {
		t.Fatal(err)
	}
	f.Close(false)

	clear(s.steps)
	if id, err := create(t, s.open(t), "second"); id != 1 || err != nil {
		t.Errorf("after the first, got step %d, %v", id, err)
	}
	if got := s.steps[0]; got.State != api.Failed || got.Exit.Code != 2 || got.Usage.UserCPU != 10 {
		t.Errorf("the first step is %+v", got)
	}
}

func TestANodeThatIsAwayDoesNotKeepTheJobFromEnding(t *testing.T) {
	s := newSite(t)
	f := s.open(t)
	if _, err := create(t, f, "first"); err != nil {
		t.Fatal(err)
	}
	f.Close(false)
	s.away = "bb"
	f = s.open(t)
	f.Stop("")
	if _, err := create(t, f, "second"); !wire.Is(err, wire.Finished) {
		t.Errorf("once stopped, got %v", err)
	}
	f.Close(true)
	if got := s.steps[0]; got.State != api.Cancelled || got.CancelledBy != nil || got.Ended == 0 {
		t.Errorf("the step is %+v", got)
	}
}
