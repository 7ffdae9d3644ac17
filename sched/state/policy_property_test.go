package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

// bound is a limit of a random site, and what has it. It is checked without package policy.
type bound struct {
	book.Limit
	holder string
}

// The holders: two accounts, ada's association, and the QOS that every partition has.
const dept, lab, adaInLab, everyone = "dept", "lab", "ada in lab", "all"

// randomBound returns a limit of one kind that is tight enough to bite, and loose enough to let most jobs run in the end.
func randomBound(dice *rand.Rand, kind book.Kind) bound {
	b := bound{book.Limit{Name: kind.Name}, pick(dice, dept, lab, adaInLab, everyone)}
	if kind.OnlyQOS {
		b.holder = everyone
	}
	resources := []string{book.CPUs, book.Memory, book.GPUs, book.Nodes, book.GPUs + ":t4", book.Licenses + "matlab"}
	switch {
	case !kind.ByResource:
	case kind.Measure == book.Least:
		b.Of = book.CPUs
	case kind.Scope == book.PerNode:
		b.Of = pick(dice, resources[:3]...)
	case kind.Measure == book.Spent:
		b.Of = pick(dice, resources[:4]...)
	default:
		b.Of = pick(dice, resources...)
	}
	b.Value = (1 + dice.Int64N(2)) * max(1, map[string]int64{book.CPUs: 4, book.Memory: 2000}[b.Of])
	b.Value *= map[book.Measure]int64{book.Held: 1, book.Submitted: 8, book.Promised: 40, book.Spent: 200}[kind.Measure]
	if kind.Measure == book.Least {
		b.Value = 2
	}
	return b
}

// sharedSite has ada and bob in lab, cy in its parent dept, and dee in no account. Jobs in the
// partition fast and those of the QOS normal preempt those of the QOS guest.
func sharedSite(t *testing.T, dice *rand.Rand, kinds ...book.Kind) (s *simulation, bounds []bound) {
	s = randomSite(t, dice)
	limits := map[string]book.Limits{}
	for _, kind := range kinds {
		b := randomBound(dice, kind)
		bounds, limits[b.holder] = append(bounds, b), limits[b.holder].With(b.Limit)
	}
	err := s.editBook(root, func(k *book.Book) {
		k.QOS.Put(book.QOS{Name: "guest", GraceTime: time.Duration(dice.IntN(3)) * time.Minute})
		k.QOS.Put(book.QOS{Name: everyone, Limits: limits[everyone]})
		k.QOS.Get(book.Normal).Preempt = []string{"guest"}
		k.Accounts.Get(book.Root).QOS = []string{"guest", book.Normal}
		k.Accounts.Put(book.Account{Name: dept, Parent: book.Root, Terms: book.Terms{Limits: limits[dept]}})
		k.Accounts.Put(book.Account{Name: lab, Parent: dept, Terms: book.Terms{Limits: limits[lab]}})
		for user, account := range map[string]string{"ada": lab, "bob": lab, "cy": dept} {
			k.Members.Put(book.Member{User: user, Account: account, Terms: book.Terms{Limits: limits[user+" in "+account]}})
			k.Users.Put(book.User{Name: user, DefaultAccount: account})
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	config := s.Config
	config.Settings.Priority.HalfLife = 0
	config.Settings.Partitions = []settings.Partition{
		{Name: "main", Default: true, Nodes: settings.AllNodes, State: settings.Up, QOS: everyone, PreemptMode: settings.PreemptRequeue},
		{Name: "fast", Nodes: "n0", State: settings.Up, QOS: everyone, PriorityTier: new(2)},
	}
	s.commit(Command{Configure: &config})
	return s, bounds
}

func (b bound) covers(j *api.Job) bool {
	return slices.Contains([]string{everyone, j.Spec.Account, j.User.Name + " in " + j.Spec.Account}, b.holder) || b.holder == dept && j.Spec.Account == lab
}

// amount returns how much of the resource a job has in one of its shares. What is the whole job's is in the first.
func (b bound) amount(s *simulation, j *api.Job, i int) (n int64) {
	share := j.Shares[i]
	for gpu := range share.GPUs.All() {
		if b.Of == book.GPUs || b.Of == book.GPUs+":"+s.nodes[share.Node].Hardware.GPUs[gpu].Type {
			n++
		}
	}
	whole := map[string]int64{"": 1, book.Licenses + "matlab": map[string]int64{"matlab": 1, "matlab:2": 2}[j.Spec.Need.Licenses]}
	if i == 0 {
		n += whole[b.Of]
	}
	return n + map[string]int64{book.CPUs: int64(share.CPUs.Len()), book.Memory: share.Memory, book.Nodes: 1}[b.Of]
}

// minutes returns what a job's amount is multiplied by.
func (b bound) minutes(j *api.Job, now api.Time) int64 {
	switch kind := b.Kind(); {
	case kind.Measure == book.Spent:
		return int64(j.Elapsed(now).Minutes())
	case kind.Measure != book.Promised:
		return 1
	case j.State.Ended():
		return 0
	}
	return int64((j.TimeLimit - j.Elapsed(now)).Minutes())
}

func (b bound) check(s *simulation) {
	kind, sums, nodes := b.Kind(), map[string]int64{}, map[string]bool{}
	var jobs []*api.Job
	for _, r := range s.jobs {
		if r.Busy != nil || kind.Measure == book.Submitted && !r.settled() {
			jobs = append(jobs, &r.Job)
		}
	}
	for i := 0; kind.Measure == book.Spent && i < len(s.history); i++ {
		jobs = append(jobs, &s.history[i])
	}
	for _, j := range slices.DeleteFunc(jobs, func(j *api.Job) bool { return !b.covers(j) }) {
		who := map[book.Scope]string{book.PerJob: j.Ref().String(), book.PerUser: j.User.Name, book.PerAccount: j.Spec.Account}[kind.Scope]
		if kind.Measure == book.Submitted {
			sums[who] += int64(max(1, j.Array.Tasks.Len()))
			continue
		}
		for i, share := range j.Shares {
			if kind.Scope == book.PerNode {
				who = j.Ref().String() + " on " + share.Node
			}
			if b.Of != book.Nodes || kind.Timed() || !nodes[who+share.Node] { // jobs that share a node hold one between them
				sums[who], nodes[who+share.Node] = sums[who]+b.amount(s, j, i)*b.minutes(j, s.now), true
			}
		}
	}
	for who, sum := range sums {
		if least := kind.Measure == book.Least; least && sum < b.Value || !least && sum > b.Value {
			s.t.Fatalf("%q has %d under %+v", who, sum, b)
		}
	}
}

// Under every kind of limit, and preemption, nothing is given out twice, no limit is exceeded, a replica
// that restarts at random stays the same, and in the end only jobs wait that a limit rules out.
func TestRandomSharing(t *testing.T) {
	kinds, preempted, bitten := book.Kinds(), 0, map[string]bool{}
	for seed := range 3 * len(kinds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(uint64(seed), 2))
			s, bounds := sharedSite(t, dice, kinds[seed%len(kinds)], kinds[(seed+1+dice.IntN(len(kinds)-1))%len(kinds)])
			s.afterEach = func() {
				checkHoldings(s)
				for _, b := range bounds {
					b.check(s)
				}
			}
			bites := func(said string) {
				for _, b := range bounds {
					bitten[b.Name] = bitten[b.Name] || said == b.Reason(b.holder == everyone)
				}
			}
			for range 50 {
				spec := randomSpec(dice)
				spec.QOS, spec.Partitions = pick(dice, "", "guest"), pick(dice, nil, nil, []string{"fast"}, []string{"main", "fast"})
				if _, err := s.sbatch(api.User{Name: pick(dice, "ada", "bob", "cy", "dee")}, api.Submission{Spec: spec, Array: pick(dice, "", "", "0-2")}); err != nil {
					bites(wire.AsError(err).Lead)
				}
				if s.advance(time.Duration(dice.IntN(8))*time.Minute, func() {}); dice.IntN(20) == 0 {
					s.restartTwin()
				}
				for _, wait := range s.waits.Tried {
					bites(wait.Reason)
				}
			}
			s.advance(30*24*time.Hour, func() {})
			if dump(t, s.State) != dump(t, s.twin) {
				t.Fatal("the replicas differ")
			}
			for class, wait := range s.waits.Tried {
				if wait.Detail == "" || wait.Reason == plan.Priority || len(s.running) > 0 {
					t.Errorf("job %d still waits for %s", class.Jobs[0].ID, wait.Reason)
				}
			}
			for _, j := range s.history {
				if j.State == api.Preempted {
					if preempted++; j.Spec.QOS != "guest" && j.Partition != "main" {
						t.Errorf("job %d was preempted in %s, under %s", j.ID, j.Partition, j.Spec.QOS)
					}
				}
			}
		})
	}
	for _, kind := range kinds {
		if !bitten[kind.Name] || preempted < 20 {
			t.Errorf("too little was tried: there were %d preemptions, and %s held a job back: %v", preempted, kind.Name, bitten[kind.Name])
		}
	}
}

// The job at the head of the queue starts no later than it was first booked for, whatever comes behind it, and whatever limit they share.
func TestBackfillNeverDelaysTheHead(t *testing.T) {
	shared := []book.Limits{nil, nil, {{Name: "GrpJobs", Value: 2}}, {{Name: "GrpTRES", Of: book.GPUs, Value: 3}},
		{{Name: "MaxJobsPerUser", Value: 1}}, {{Name: "GrpTRES", Of: book.Licenses + "matlab", Value: 2}},
		{{Name: "GrpTRES", Of: book.CPUs, Value: 8}}}
	checked := 0
	for _, seed := range append(slices.Collect(ranges.Set{{First: 0, Last: 99}}.All()), 521, 801, 895, 1214) { // the last few are rare cases
		dice := rand.New(rand.NewPCG(uint64(seed), 1))
		s := randomSite(t, dice)
		s.set("priority.short", "0") // so that the oldest job is the head
		s.set("priority.fair_share", "0")
		_ = s.editBook(root, func(b *book.Book) { b.QOS[0].Limits = shared[seed%len(shared)] })
		promised := map[api.JobID]api.Time{}
		note := func() {
			jobs := s.queueNow()
			if i := slices.IndexFunc(jobs, func(j api.Job) bool { return j.State == api.Pending }); i >= 0 && promised[jobs[i].ID] == 0 {
				promised[jobs[i].ID] = jobs[i].Forecast.Start
			}
		}
		for range 50 {
			spec := randomSpec(dice)
			if seed >= 60 && dice.IntN(3) == 0 { // which takes more of a limit than it asks for, by how much its nodes have
				spec.Need.Exclusive = true
			}
			_, _ = s.sbatch(pick(dice, ada, bob, root), api.Submission{Spec: spec}) // those that are too large do not count
			s.advance(time.Duration(dice.IntN(4))*time.Minute, note)
		}
		s.advance(30*24*time.Hour, note)
		for _, j := range s.history {
			if at := promised[j.ID]; at != 0 {
				if checked++; j.Started > at {
					t.Errorf("seed %d: job %d was booked for %s, and started at %s", seed, j.ID, clock(at), clock(j.Started))
				}
			}
		}
	}
	if checked < 250 {
		t.Errorf("only %d jobs ever waited", checked)
	}
}
