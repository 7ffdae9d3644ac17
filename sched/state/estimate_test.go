package state

import (
	"math"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
)

// expected returns what the page says of a job, once it has checked that why says the same.
func (s *simulation) expected(id api.JobID) api.FoundJob {
	s.t.Helper()
	found, _ := s.Lookup(id, s.now, s.waits, always)
	e, err := Why(s.lend, found.Job.Ref(), root, s.now, always)
	if err != nil || e.Start != found.Job.Forecast.Start || e.Rough != found.Rough {
		s.t.Errorf("job %d is expected at %s, and by why at %s (%v)", id, clock(found.Job.Forecast.Start), clock(e.Start), err)
	}
	return found
}

func (s *simulation) allowTwoJobs(user string) {
	err := s.editBook(root, func(b *book.Book) {
		b.Members.Put(book.Member{User: user, Account: book.Root, Terms: book.Terms{Limits: book.Limits{{Name: "MaxJobsPerUser", Value: 2}}}})
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// hour is a job of one CPU that runs to its limit.
func hour(dependency, array string) api.Submission {
	return api.Submission{Spec: api.Spec{TimeLimit: time.Hour, Comment: "1h"}, Dependency: dependency, Array: array}
}

func TestJobsThatWaitForOthersOrUnderALimitStartWhenExpected(t *testing.T) {
	s := oneNode(t)
	s.addMachine("n2", server(1, 64, 1, 0))
	s.allowTwoJobs("bob")
	submit := func(user api.User, sub api.Submission) string { return s.mustSubmit(user, sub).String() }
	for range 7 {
		submit(bob, hour("", ""))
	}
	first := submit(ada, hour("", ""))
	second := submit(ada, hour("afterok:"+first, ""))
	third := submit(ada, hour("afterany:"+second+":7", ""))
	submit(ada, hour("after:"+third+"+30", ""))
	submit(ada, hour("afterok:"+third+"?afterok:"+second, ""))
	submit(ada, hour("afterok:"+submit(ada, hour("", "1-6%2")), ""))
	for range 3 {
		named := hour("singleton", "")
		named.Spec.Name = "alone"
		submit(ada, named)
	}
	held := hour("", "")
	held.Hold = true
	last := s.mustSubmit(ada, hour("afterok:"+submit(ada, held), ""))
	s.advance(0, func() {})
	want := map[string]api.Time{}
	for _, job := range s.queueNow() {
		if job.State == api.Pending {
			job.Array.Tasks = job.Array.Tasks.Lowest(1)
			want[job.Ref().String()] = s.expected(job.ID).Job.Forecast.Start
		}
	}
	s.advance(24*time.Hour, func() {})
	for _, job := range s.history {
		if at, waited := want[job.Ref().String()]; waited && at != job.Started {
			t.Errorf("job %s was expected at %s, and started at %s", job.Ref(), clock(at), clock(job.Started))
		}
	}
	if len(want) != 15 || want[last.String()] != 0 {
		t.Errorf("%d jobs waited, and the one behind a held job was expected at %d", len(want), want[last.String()])
	}
}

// Far back, two users take turns, and a third is held to two jobs at a time.
func TestRoughTimesAreNearTheTruth(t *testing.T) {
	s := simulate(t)
	s.addMachine("n1", server(1, 32, 1, 0))
	s.allowTwoJobs("cy")
	var ids []api.JobID
	for _, u := range []struct {
		name string
		jobs int
	}{{"ada", 900}, {"bob", 400}, {"cy", 120}} {
		for i := range u.jobs {
			sub := hour("", "")
			sub.Spec.Need.Memory, sub.Spec.Need.MemoryPer = api.MiB(100+i%50), api.PerNode
			if id := s.mustSubmit(api.User{Name: u.name}, sub).ID; i >= u.jobs/2 && i%20 == 19 {
				ids = append(ids, id)
			}
		}
	}
	s.advance(0, func() {})
	want := map[api.JobID]time.Duration{}
	for _, id := range ids {
		if found, _ := s.Lookup(id, s.now, s.waits, always); found.Rough {
			want[id] = found.Job.Forecast.Start.Sub(epoch)
		}
	}
	if s.advance(100*time.Hour, func() {}); len(want) < 30 || len(s.history) != 1420 {
		t.Fatalf("only %d jobs had a rough time, and %d ran", len(want), len(s.history))
	}
	for _, job := range s.history {
		if wait, ok := want[job.ID]; ok && math.Abs(wait.Hours()/job.Started.Sub(epoch).Hours()-1) > 0.25 {
			t.Errorf("%s's job %d was expected in %s, and started at %s", job.User.Name, job.ID, wait, clock(job.Started))
		}
	}
}
