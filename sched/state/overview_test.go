package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/sched/plan"
	"sitebox/sched/policy"
)

// crowded returns nodes that are full, and a queue of which every tenth job is an array, with the planner's last word on it.
func crowded(t testing.TB, nodes, jobs int) (*State, Waits) {
	p := newPlant(t, nodes, api.Hardware{Sockets: 1, CoresPerSocket: 16, ThreadsPerCore: 1, Memory: 64 << 10, GPUs: slices.Repeat([]api.GPU{{Type: "a100"}}, 8)})
	dice := rand.New(rand.NewPCG(1, 2))
	for i := range jobs {
		sub := api.Submission{Hold: i%50 == 49}
		sub.Spec = api.Spec{Name: fmt.Sprint("Run-", i%7), TimeLimit: time.Hour, Nice: 3 * i / jobs, Need: api.Need{CPUsPerTask: 2, GPUs: i % 2}}
		if i%10 == 9 {
			sub.Array = "1-5"
		}
		p.submit(fmt.Sprint("user", dice.IntN(20)), sub)
	}
	return p.State, p.fill()
}

func TestPagesOfASearchAddUpToTheQueue(t *testing.T) {
	s, waits := crowded(t, 3, 400)
	for _, c := range []struct {
		api.JobSearch
		api.Filter
	}{
		{},
		{api.JobSearch{User: "user3"}, api.Filter{Users: []string{"user3"}}},
		{api.JobSearch{Text: "rUN-4"}, api.Filter{Names: []string{"Run-4"}}},
		{api.JobSearch{Text: "390"}, api.Filter{Jobs: []api.Ref{{ID: 390}}}},
	} {
		c.States = []api.State{api.Pending}
		all, _ := s.Jobs(&api.JobQuery{Filter: c.Filter}, root, epoch, waits)
		slices.SortFunc(all, func(a, b api.Job) int { return plan.Compare(&a, &b) })
		var want, got []api.JobID
		tasks := 0
		for _, j := range all {
			want, tasks = append(want, j.ID), tasks+policy.Tasks(&j)
		}
		page := api.JobPage{More: true}
		for c.Limit = 7; page.More; c.Skip += c.Limit {
			page, _ = s.Search(&c.JobSearch, epoch, waits)
			for _, found := range page.Jobs {
				got = append(got, found.Job.ID)
			}
		}
		if len(want) == 0 || !slices.Equal(got, want) || page.Total != tasks {
			t.Errorf("%+v finds %d tasks in %v, want %d in %v", c.JobSearch, page.Total, got, tasks, want)
		}
	}
	site, running, waiting := s.Site(epoch), 0, 0
	for _, user := range s.Board().Users {
		running, waiting = running+user.Running, waiting+user.Waiting
	}
	if running != site.Running || waiting != site.Waiting || running == 0 {
		t.Errorf("the users have %d running and %d waiting, and the site %d and %d", running, waiting, site.Running, site.Waiting)
	}
}

func TestEachWaitingJobIsExpectedWhenWhySaysSo(t *testing.T) {
	s, waits := crowded(t, 3, 120)
	page, _ := s.Search(&api.JobSearch{Limit: 100}, epoch, waits)
	s.Expect(page.Jobs, epoch, always)
	starts := map[api.Time]bool{}
	for _, found := range page.Jobs {
		job := found.Job
		why, err := Why(s.lend, api.Ref{ID: job.ID}, root, epoch, always)
		alone, _ := s.Lookup(job.ID, epoch, waits, always)
		if start := job.Forecast.Start; err != nil || (start == 0) != (job.Hold != 0) || start != why.Start || start != alone.Job.Forecast.Start {
			t.Errorf("job %d is expected at %d in the list, %d alone, and %d by why (%v)", job.ID, start, alone.Job.Forecast.Start, why.Start, err)
		}
		starts[job.Forecast.Start] = true
	}
	if len(starts) < 5 {
		t.Errorf("the queue is many rounds deep, but its jobs are expected at only %v", starts)
	}
}

// BenchmarkOverview is the scheduler's part in one refresh of the status page. Each step takes the lock by itself.
func BenchmarkOverview(b *testing.B) {
	s, waits := crowded(b, 200, 100_000)
	waiting, _ := s.Search(&api.JobSearch{Limit: 12}, epoch, waits)
	for _, step := range []struct {
		name string
		take func()
	}{
		{"Site", func() { s.Site(epoch) }},
		{"Board", func() { s.Board(); s.Rooms(epoch, always) }},
		{"Search", func() { s.Search(&api.JobSearch{Limit: 12}, epoch, waits) }},
		{"Expect", func() { s.Expect(waiting.Jobs, epoch, always) }},
		{"ExpectLast", func() { s.Lookup(99_999, epoch, waits, always) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				step.take()
			}
		})
	}
}
