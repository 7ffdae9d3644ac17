package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
	"sitebox/internal/wire"
)

func TestASweepSendsItsScriptOnce(t *testing.T) {
	s := oneNode(t)
	admit := func(env, arg string) *Submission {
		sub := api.Submission{Script: []byte("#!/bin/sh"), Hold: true, Spec: api.Spec{NoRequeue: true}, Context: api.Context{Env: []string{env}, Args: []string{arg}}}
		sub.Command, sub.SubmitLine = "run "+arg, "sbatch run "+arg
		admitted, _, err := s.Admit(&sub, s.request(ada))
		if err != nil {
			t.Fatal(err)
		}
		return admitted
	}
	first := s.jobs[s.commit(Command{Submit: admit("A=1", "one")}).Job]
	if s.Abridged(admit("A=2", "one")) != nil || s.Abridged(admit("A=1", strings.Repeat("long", shortArgs))) != nil {
		t.Error("a job is taken to be like one with another context")
	}
	abridged := s.Abridged(admit("A=1", "two"))
	second := s.jobs[s.commit(Command{Submit: abridged}).Job]
	if len(abridged.Script)+len(abridged.Context) > 0 || second.Script != first.Script || second.Context != first.Context ||
		second.Spec != first.Spec || second.Command != "run two" || !slices.Equal(second.Args, []string{"two"}) || !slices.Equal(first.Args, []string{"one"}) {
		t.Errorf("after %+v comes %+v", first, second)
	}

	whole := admit("A=1", "three")
	abridged = s.Abridged(whole)
	s.scontrol(ada, api.Cancel, api.Ref{ID: abridged.Like}) // which erases its environment
	if refused := s.commit(Command{Key: "k", Submit: abridged}); !errors.Is(refused.Error, ErrNotLike) || len(s.jobs) != 2 {
		t.Fatalf("a job with no environment gets %+v", refused)
	}
	if third := s.jobs[s.commit(Command{Key: "k", Submit: whole}).Job]; third.Context != HashOf(wire.Marshal(api.Context{Env: []string{"A=1"}})) {
		t.Errorf("sent again, it is %+v", third)
	}
}

func TestARequeuedJobKeepsItsCommand(t *testing.T) {
	s := oneNode(t)
	job := s.mustSubmit(ada, api.Submission{Hold: true, Command: "run 1", SubmitLine: "sbatch run 1"})
	s.scontrol(ada, api.Cancel, job)
	s.restart(s.jobs[job.ID])
	if r := s.jobs[job.ID]; r.Restarts != 1 || r.Command != "run 1" || r.SubmitLine != "sbatch run 1" {
		t.Errorf("it comes back as %+v", r.Job)
	}
}

// Go gives an object of up to 760 bytes 768, and a larger one 896.
func TestAWaitingJobStaysSmall(t *testing.T) {
	if r, spec := unsafe.Sizeof(record{}), unsafe.Sizeof(api.Spec{}); r > 760 || spec > 760 {
		t.Errorf("a record has %d bytes and a Spec %d: see what docs/performance.md says of a waiting job's memory", r, spec)
	}
}

func TestAStreamedListVeilsEachJobByItself(t *testing.T) {
	s := oneNode(t)
	owners := []api.User{ada, bob, bob, bob, ada, ada, bob}
	for i, owner := range owners {
		s.mustSubmit(owner, api.Submission{Hold: true, Spec: api.Spec{Name: fmt.Sprint(i)}, Command: "run", SubmitLine: "sbatch run"})
	}
	for _, brief := range []bool{false, true} {
		listing, _ := s.List(&api.JobQuery{Brief: brief}, ada, s.now, Waits{})
		var list api.JobList
		if err := wire.Unmarshal(wire.Marshal(struct{ Jobs wire.Raw }{cbor.Series(listing)}), &list); err != nil || len(list.Jobs) != len(owners) {
			t.Fatalf("%d jobs: %v", len(list.Jobs), err)
		}
		for i, j := range list.Jobs {
			if j.Spec.Name != fmt.Sprint(i) || (j.Command == "") != brief || (j.SubmitLine == "") != (brief || owners[i].Name == bob.Name) {
				t.Errorf("with brief %v, job %d of %s has %+v", brief, i, j.User.Name, j.Spec)
			}
		}
	}
}
