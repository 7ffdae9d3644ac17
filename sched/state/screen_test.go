package state

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
	"sitebox/sched/plan"
)

// A pass that leaves classes out starts the same jobs in the same places as one that tries them all, and gives the same reasons.
func TestLeavingClassesOutChangesNothing(t *testing.T) {
	kinds, compared, leftOut := book.Kinds(), 0, 0
	for seed := range len(kinds) + 6 {
		dice := rand.New(rand.NewPCG(uint64(seed), 3))
		var s *simulation
		if seed < len(kinds) {
			s, _ = sharedSite(t, dice, kinds[seed])
		} else {
			s = randomSite(t, dice)
		}
		s.set("priority.age", "0") // or classes whose points differ by less than one may change places
		s.set("priority.short", "0")
		for range 150 {
			spec := randomSpec(dice)
			_, _ = s.sbatch(api.User{Name: pick(dice, "ada", "bob", "dee")}, api.Submission{Spec: spec, Array: pick(dice, "", "", "", "0-3%2")})
		}
		for step := 0; step < 25 && len(s.classes) > 0; step++ {
			got := s.Plan(s.now, always)
			site, queue := s.busySite(always), s.queue()
			queue.Classes = 0 // so few that each is tried
			want := plan.Plan(site, queue, s.now)
			if diff := difference(&got, &want, s.now); diff != "" {
				t.Fatalf("seed %d at %s: %s", seed, clock(s.now), diff)
			}
			compared, leftOut = compared+len(want.Starts), leftOut+len(want.Waits.Tried)-len(got.Waits.Tried)
			s.now = s.catchUp()
			for _, r := range inOrder(s.running) {
				if at, end := due(&r.Job); at <= s.now {
					for _, node := range r.Busy {
						s.commit(Command{Report: &Reports{Node: node, Reports: []api.Report{{Attempt: r.Attempt(), End: &end}}}})
					}
				}
			}
		}
	}
	if compared < 300 || leftOut < 5000 {
		t.Errorf("too little was tried: %d starts were compared, and %d classes left out", compared, leftOut)
	}
}

func difference(got, want *plan.Result, now api.Time) string {
	for _, result := range []*plan.Result{got, want} {
		if len(result.Starts) > 0 {
			result.Starts[0].Overtakes = nil // of a run of classes that are left out, only the first is in question
		}
	}
	if !reflect.DeepEqual(got.Starts, want.Starts) {
		return fmt.Sprintf("it starts\n%+v, want\n%+v", got.Starts, want.Starts)
	}
	reasons := got.Waits.Reasons(now)
	for class, wait := range want.Waits.Tried {
		// A limit's reason may come of where a job would be put, or of the place that is kept for another.
		if said := reasons(class); len(want.Starts) == 0 && said.Reason != wait.Reason && (said.Reason != plan.Priority || wait.Detail == "") && said.Detail == "" {
			return fmt.Sprintf("job %d waits for %+v, want %+v", wait.First, said, wait)
		}
	}
	return ""
}

// A limit that holds a whole deep queue costs a pass next to nothing, and each job still says which it is.
func TestJobsThatAreLeftOutHaveTheirOwnReasons(t *testing.T) {
	s := oneNode(t)
	s.allowTwoJobs("ada")
	config := s.Config
	config.Settings.Partitions = slices.Clone(config.Settings.Partitions)
	config.Settings.Partitions[0].MaxTime = settings.Span(500 * time.Minute)
	s.commit(Command{Configure: &config})
	for minutes := range time.Duration(600) {
		s.mustSubmit(ada, api.Submission{Spec: api.Spec{TimeLimit: (1 + minutes) * time.Minute, Comment: "1m"}})
	}
	s.advance(0, func() {})
	reasons := map[string]int{}
	for _, job := range s.queueNow() {
		reasons[job.Reason]++
	}
	if reasons["AssocMaxJobsLimit"] != 598 || len(s.waits.Tried) > 5 {
		t.Errorf("%d classes were tried, and the reasons are %v", len(s.waits.Tried), reasons)
	}
	s.advance(24*time.Hour, func() {})
	for _, job := range s.queueNow() {
		if job.State == api.Pending && job.Reason != plan.PartitionTimeLimit {
			t.Fatalf("a job of %s waits for %q", job.TimeLimit, job.Reason)
		}
	}
	if len(s.history) != 500 || len(s.waits.Tried) > 5 {
		t.Errorf("%d jobs ran, and %d classes were tried", len(s.history), len(s.waits.Tried))
	}
}

// However a family's classes come and go, a pass finds the one that fits, and squeue has a reason for each of the others.
func TestTheOneJobThatFitsIsFoundAmongThousands(t *testing.T) {
	p := newPlant(t, 1, api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, Memory: 10_000})
	submit := func(memory int, limit time.Duration) api.JobID {
		return p.submit("ada", api.Submission{Spec: api.Spec{TimeLimit: limit, Need: api.Need{Memory: api.MiB(memory), MemoryPer: api.PerNode}}})
	}
	submit(6000, time.Hour)
	p.fill()
	dice := rand.New(rand.NewPCG(1, 4))
	var small api.JobID
	for i, more := range dice.Perm(3000) {
		if id := submit(7000+more, time.Hour); i == 2000 {
			small = submit(100, time.Hour)
		} else if dice.IntN(3) == 0 {
			p.apply(Command{User: root, Control: &api.JobControl{Action: api.Cancel, Filter: api.Filter{Jobs: []api.Ref{{ID: id - api.JobID(dice.IntN(min(i+1, 500)))}}}}})
			if small != 0 && p.jobs[small].State != api.Pending {
				small = submit(100, time.Hour)
			}
		}
	}
	waits := p.fill()
	if p.jobs[small].State != api.Running || len(waits.Tried) > 40 {
		t.Errorf("the small job is %s, and %d classes were tried", p.jobs[small].State, len(waits.Tried))
	}
	jobs, _ := p.Jobs(&api.JobQuery{Filter: api.Filter{States: []api.State{api.Pending}}}, root, p.now, waits)
	for i, job := range jobs {
		if want := map[bool]string{true: plan.Resources, false: plan.Priority}[i == 0]; job.Reason != want {
			t.Fatalf("job %d waits for %q, want %s", job.ID, job.Reason, want)
		}
	}
}
