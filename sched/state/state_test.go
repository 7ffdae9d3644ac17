package state

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

var ada, bob = api.User{Name: "ada", UID: 1000}, api.User{Name: "bob", UID: 1001}

func oneNode(t *testing.T) *simulation {
	s := simulate(t)
	s.addMachine("n1", api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, Memory: 4000})
	return s
}

func (s *simulation) mustSubmit(user api.User, sub api.Submission) api.Ref {
	id, err := s.sbatch(user, sub)
	if err != nil {
		s.t.Fatal(err)
	}
	return api.Ref{ID: id}
}

func TestARepeatedCommandTakesEffectOnce(t *testing.T) {
	s := oneNode(t)
	admitted, _, err := s.Admit(&api.Submission{Script: []byte("#!/bin/sh")}, s.request(ada))
	if err != nil {
		t.Fatal(err)
	}
	first := s.commit(Command{Key: "k", Submit: admitted}).Job
	s.restartTwin()
	if again := s.commit(Command{Key: "k", Submit: admitted}).Job; again != first || len(s.jobs) != 1 || len(s.twin.jobs) != 1 {
		t.Errorf("got jobs %d and %d, and %d on a replica", first, again, len(s.twin.jobs))
	}
}

func TestOnlyTheOwnerOrAnAdministratorTouchesAJob(t *testing.T) {
	s := oneNode(t)
	job := s.mustSubmit(ada, api.Submission{Spec: api.Spec{Comment: "1h"}})
	s.catchUp()
	before := dump(t, s.State)
	denied := func(what string, failures api.Failures) {
		if len(failures) != 1 || failures[0].Error.Code != wire.Denied {
			t.Errorf("%s: %+v", what, failures)
		}
	}
	for _, action := range []api.Action{api.Cancel, api.HoldJob, api.HoldForUser, api.Release, api.Requeue, api.RequeueHold, api.Suspend, api.Resume, api.Finish} {
		denied(string(action), s.scontrol(bob, action, job))
		s.commit(Command{User: bob, Control: &api.JobControl{Action: action, Filter: api.Filter{Users: []string{"ada"}}}})
	}
	denied("update", s.update(bob, job, api.JobChange{Name: new("mine")}))
	denied("signal", s.Signal(&api.Filter{Jobs: []api.Ref{job}}, bob, func(string, api.Attempt) *wire.Error { return nil }))
	denied("more time", s.update(ada, job, api.JobChange{TimeLimit: new(time.Hour), Priority: new(9)}))
	denied("suspend", s.scontrol(ada, api.Suspend, job))
	if failures := s.scontrol(ada, api.Finish, job); len(failures) != 1 {
		t.Error("a user gave a batch job a result of their own")
	}
	if _, err := s.ScriptOf(job, bob); !wire.Is(err, wire.Denied) {
		t.Errorf("reading the script gave %v", err)
	}
	if dump(t, s.State) != before {
		t.Error("the state has changed")
	}
}

func TestAnAdministratorsHoldCannotBeTalkedAway(t *testing.T) {
	s := oneNode(t)
	job := s.mustSubmit(ada, api.Submission{Hold: true})
	s.scontrol(root, api.HoldJob, job)
	s.scontrol(ada, api.HoldForUser, job)
	s.update(ada, job, api.JobChange{Priority: new(0), Nice: new(1)})
	if failures := s.scontrol(ada, api.Release, job); len(failures) != 1 || s.jobs[job.ID].Hold != api.HeldByAdmin {
		t.Errorf("the hold is now %d", s.jobs[job.ID].Hold)
	}
}

func TestAnEnvironmentIsDroppedOnceTheJobCannotRunAgain(t *testing.T) {
	s := oneNode(t)
	secret := func(text string) (api.Context, Hash) {
		context := api.Context{Env: []string{text}}
		return context, HashOf(wire.Marshal(context))
	}
	once, onceHash := secret("A=1")
	again, againHash := secret("B=2")
	s.mustSubmit(ada, api.Submission{Spec: api.Spec{NoRequeue: true, Comment: "1m"}, Context: once})
	s.mustSubmit(ada, api.Submission{Spec: api.Spec{Comment: "1m"}, Context: again})
	s.advance(2*time.Minute, func() {})
	if blobs := s.Blobs(); blobs[onceHash] || !blobs[againHash] {
		t.Errorf("just after the end, kept: %v, %v", blobs[onceHash], blobs[againHash])
	}
	s.now = s.NextExpiry()
	if s.commit(Command{}); len(s.Blobs()) > 0 {
		t.Error("blobs outlast their jobs")
	}
}

func TestLimitsOnASubmission(t *testing.T) {
	s := oneNode(t)
	config := s.Config
	config.Settings.MaxJobsPerUser = 1
	s.commit(Command{Configure: &config})
	s.mustSubmit(ada, api.Submission{Array: "0-100000", Hold: true})
	if len(s.jobs) != 1 || s.Site(s.now).Waiting != 100001 {
		t.Errorf("%d records for %d tasks", len(s.jobs), s.Site(s.now).Waiting)
	}
	script := []byte("#!/bin/sh")
	for want, c := range map[string]struct {
		user api.User
		sub  api.Submission
	}{
		"max_jobs_per_user": {ada, api.Submission{Script: script}},
		"of script":         {bob, api.Submission{Script: make([]byte, api.MaxScript+1)}},
		"of environment":    {bob, api.Submission{Script: script, Context: api.Context{Env: []string{strings.Repeat("x", 2*api.MaxEnvironment)}}}},
		"of options":        {bob, api.Submission{Script: script, Spec: api.Spec{Name: strings.Repeat("x", api.MaxSpec)}}},
		"highest allowed":   {bob, api.Submission{Script: script, Array: "100001"}},
		"not a count":       {bob, api.Submission{Script: script, Spec: api.Spec{Need: api.Need{Tasks: -1}}}},
	} {
		if _, _, err := s.Admit(&c.sub, s.request(c.user)); err == nil || !strings.Contains(wire.AsError(err).Hint, want) {
			t.Errorf("got %+v; want %q", wire.AsError(err), want)
		}
	}
}

func TestACircularDependencyIsRefused(t *testing.T) {
	s := oneNode(t)
	first := s.mustSubmit(ada, api.Submission{Hold: true})
	second := s.mustSubmit(ada, api.Submission{Dependency: "afterok:" + first.String()})
	if failures := s.update(ada, first, api.JobChange{Dependency: new("afterok:" + second.String())}); len(failures) != 1 {
		t.Error("two jobs wait for each other")
	}
}

// Cancelling one task ends a job, which splits the very record that is to be cancelled next.
func TestCancellingTasksThatOtherTasksWaitOn(t *testing.T) {
	s := oneNode(t)
	b := s.mustSubmit(ada, api.Submission{Array: "1-9", Hold: true})
	a := s.mustSubmit(ada, api.Submission{Array: "2", Dependency: "afterok:" + b.String() + "_1", Spec: api.Spec{KillOnInvalidDep: true}})
	rest := api.Ref{ID: b.ID, Tasks: ranges.Set{{First: 2, Last: 9}}}
	s.scontrol(ada, api.HoldJob, rest)
	s.update(ada, rest, api.JobChange{Dependency: new("aftercorr:" + a.String())})
	s.scontrol(ada, api.Cancel, api.Ref{ID: b.ID, Tasks: ranges.Of(1, 2)})
	if failed := s.arrays[b.ID].Failed.String(); failed != "1-2" {
		t.Errorf("the cancelled tasks are %s", failed)
	}
}

func TestASingletonGoesWhenItsNamesakeIsRenamed(t *testing.T) {
	s := oneNode(t)
	first := s.mustSubmit(ada, api.Submission{Hold: true})
	second := s.mustSubmit(ada, api.Submission{Dependency: "singleton"})
	if s.update(ada, first, api.JobChange{Name: new("other")}); !s.jobs[second.ID].ready() {
		t.Error("it waits for nobody")
	}
}

func TestALaterSnapshotIsRefused(t *testing.T) {
	var saved bytes.Buffer
	if err := wire.WriteFrame(&saved, Version+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(&saved); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}
