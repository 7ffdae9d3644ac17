package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

// bounds are the limits of a random site, in a form that is checked without package policy.
type bounds struct{ deptCPUs, labJobs, userGPUs, userNodes, jobMemory, labMinutes, userQueued int64 }

// sharedSite has ada and bob in lab, cy in its parent dept, and dee in no account. Jobs in the
// partition fast and those of the QOS normal preempt those of the QOS guest.
func sharedSite(t *testing.T, dice *rand.Rand) (*simulation, bounds) {
	s := randomSite(t, dice)
	b := bounds{2 + dice.Int64N(12), 1 + dice.Int64N(4), 1 + dice.Int64N(3), 1 + dice.Int64N(3), 1500 + dice.Int64N(6000), 500 + dice.Int64N(3000), 5 + dice.Int64N(20)}
	limit := func(name, of string, value int64) book.Limit { return book.Limit{Name: name, Of: of, Value: value} }
	err := s.editBook(root, func(k *book.Book) {
		k.QOS.Put(book.QOS{Name: "guest", GraceTime: time.Duration(dice.IntN(3)) * time.Minute})
		k.QOS.Put(book.QOS{Name: "all", Limits: book.Limits{}.With(limit("MaxTRESPerUser", book.GPUs, b.userGPUs)).With(limit("MaxTRESPerUser", book.Nodes, b.userNodes)).
			With(limit("MaxTRESPerJob", book.Memory, b.jobMemory)).With(limit("MaxSubmitJobsPerUser", "", b.userQueued))})
		k.QOS.Get(book.Normal).Preempt = []string{"guest"}
		k.Accounts.Get(book.Root).QOS = []string{"guest", book.Normal}
		k.Accounts.Put(book.Account{Name: "dept", Parent: book.Root, Terms: book.Terms{Limits: book.Limits{limit("GrpTRES", book.CPUs, b.deptCPUs)}}})
		k.Accounts.Put(book.Account{Name: "lab", Parent: "dept", Terms: book.Terms{Limits: book.Limits{limit("GrpJobs", "", b.labJobs), limit("GrpTRESMins", book.CPUs, b.labMinutes)}}})
		for user, account := range map[string]string{"ada": "lab", "bob": "lab", "cy": "dept"} {
			k.Members.Put(book.Member{User: user, Account: account})
			k.Users.Put(book.User{Name: user, DefaultAccount: account})
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	config := s.Config
	config.Settings.Priority.HalfLife = 0
	config.Settings.Partitions = []settings.Partition{
		{Name: "main", Default: true, Nodes: settings.AllNodes, State: settings.Up, QOS: "all", PreemptMode: settings.PreemptRequeue},
		{Name: "fast", Nodes: "n0", State: settings.Up, QOS: "all", PriorityTier: new(2)},
	}
	s.commit(Command{Configure: &config})
	return s, b
}

func (b bounds) check(s *simulation) {
	sums, nodes := map[string]int64{}, map[[2]string]bool{}
	within := func(what string, more, bound int64) {
		if sums[what] += more; sums[what] > bound {
			s.t.Fatalf("%s is %d, and may be %d", what, sums[what], bound)
		}
	}
	for _, r := range s.jobs {
		if !r.settled() {
			within("queued by "+r.User.Name, int64(max(1, r.Array.Tasks.Len())), b.userQueued)
		}
	}
	jobs := slices.Clone(s.history)
	for job := range s.RunningJobs() {
		jobs = append(jobs, *job)
	}
	for _, j := range jobs {
		if j.Spec.Account == "lab" && j.Busy != nil {
			within("jobs of lab", 1, b.labJobs)
		}
		for _, share := range j.Shares {
			cpus, user := int64(share.CPUs.Len()), j.User.Name
			if j.Spec.Account == "lab" {
				within("CPU seconds of lab", cpus*int64(j.Elapsed(s.now).Seconds()), 60*b.labMinutes)
			}
			if within(fmt.Sprint("memory of ", j.Attempt()), share.Memory, b.jobMemory); j.Busy == nil {
				continue
			}
			if within("GPUs of "+user, int64(share.GPUs.Len()), b.userGPUs); j.Spec.Account != book.Root {
				within("CPUs of dept", cpus, b.deptCPUs)
			}
			if !nodes[[2]string{user, share.Node}] {
				nodes[[2]string{user, share.Node}] = true
				within("nodes of "+user, 1, b.userNodes)
			}
		}
	}
}

// Under limits and preemption nothing is given out twice, no limit is exceeded, a replica that
// restarts at random stays the same, and in the end only jobs wait that a limit rules out.
func TestRandomSharing(t *testing.T) {
	preempted, limited := 0, map[string]bool{}
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 2))
			s, b := sharedSite(t, dice)
			s.afterEach = func() { checkHoldings(s); b.check(s) }
			for range 80 {
				spec := randomSpec(dice)
				spec.QOS, spec.Partitions = pick(dice, "", "guest"), pick(dice, nil, nil, []string{"fast"}, []string{"main", "fast"})
				_, _ = s.sbatch(api.User{Name: pick(dice, "ada", "bob", "cy", "dee")}, api.Submission{Spec: spec, Array: pick(dice, "", "", "0-2")}) // some are refused
				if s.advance(time.Duration(dice.IntN(8))*time.Minute, func() {}); dice.IntN(20) == 0 {
					s.restartTwin()
				}
			}
			s.advance(30*24*time.Hour, func() {})
			if dump(t, s.State) != dump(t, s.twin) {
				t.Fatal("the replicas differ")
			}
			for class, wait := range s.waits {
				if limited[wait.Reason] = true; wait.Detail == "" || len(s.running) > 0 {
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
	if preempted < 20 || len(limited) < 4 {
		t.Errorf("too little was tried: %d preemptions, and the reasons %v", preempted, limited)
	}
}

// However long light users keep a site busy, a heavy user's job starts, even if it
// needs every machine or all that its account may hold, and even among jobs without a limit.
func TestNoJobStarves(t *testing.T) {
	for seed := range uint64(24) {
		dice := rand.New(rand.NewPCG(seed, 3))
		s, nodes := simulate(t), 1+dice.IntN(3)
		for i := range nodes {
			s.addMachine(fmt.Sprint("n", i), api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, Memory: 4000})
		}
		if seed%2 == 0 { // the account is the bottleneck, and not the machines
			s.addMachine("spare", api.Hardware{Sockets: 1, CoresPerSocket: 64, ThreadsPerCore: 1, Memory: 64000})
			_ = s.editBook(root, func(b *book.Book) {
				b.Accounts.Get(book.Root).Limits = book.Limits{{Name: "GrpTRES", Of: book.CPUs, Value: int64(4 * nodes)}}
			})
		}
		whole := api.Spec{Need: api.Need{Tasks: 4 * nodes}, Comment: "300h"}
		s.mustSubmit(ada, api.Submission{Spec: whole})
		s.advance(300*time.Hour, func() {})
		small := func(user api.User) {
			spec := api.Spec{Comment: fmt.Sprint(120+dice.IntN(360), "m"), TimeLimit: pick(dice, 8*time.Hour, 8*time.Hour, 0)}
			s.mustSubmit(user, api.Submission{Spec: spec})
			s.advance(time.Hour, func() {})
		}
		small(bob)
		large := s.jobs[s.mustSubmit(ada, api.Submission{Spec: whole}).ID]
		for large.State == api.Pending {
			if waited := s.now.Sub(large.Submitted); waited > 48*time.Hour {
				t.Fatalf("seed %d: the large job has waited for %s", seed, waited)
			}
			small(api.User{Name: pick(dice, "bob", "cy", "dee", "ada")})
		}
	}
}

func TestADependencyIsNotJudgedFromAHistoryThatCannotBeRead(t *testing.T) {
	s := oneNode(t)
	req := s.request(ada)
	req.Past = func(api.Ref) (bool, bool, error) { return false, false, api.Unreachable("a gap") }
	for _, dependency := range []string{"afterok:99", "afternotok:99", "afterok:99?singleton"} {
		if _, _, err := s.Admit(&api.Submission{Script: []byte("#!/bin/sh"), Dependency: dependency}, req); !wire.Is(err, wire.Unreachable) {
			t.Errorf("%s gives %v", dependency, err)
		}
	}
	known := s.mustSubmit(ada, api.Submission{Hold: true})
	if _, _, err := s.Admit(&api.Submission{Script: []byte("#!/bin/sh"), Dependency: "afterok:" + known.String()}, req); err != nil {
		t.Errorf("a job in the queue needs no history: %v", err)
	}
}

func TestAJobCannotWaitForASingletonBehindIt(t *testing.T) {
	s := oneNode(t)
	first := s.mustSubmit(ada, api.Submission{Hold: true})
	second := s.mustSubmit(ada, api.Submission{Dependency: "singleton"})
	if failures := s.update(ada, first, api.JobChange{Dependency: new("afterok:" + second.String())}); len(failures) != 1 {
		t.Error("two jobs wait for each other")
	}
}

func TestAnOperatorManagesAJobButCannotActAsItsOwner(t *testing.T) {
	s := oneNode(t)
	s.set("operators", "bob")
	job := s.mustSubmit(ada, api.Submission{Hold: true, Spec: api.Spec{SubmitLine: "sbatch --wrap secret"}})
	if failures := s.update(bob, job, api.JobChange{TimeLimit: new(time.Hour), Nice: new(-5)}); failures != nil {
		t.Errorf("refused: %v", failures[0].Error)
	}
	text := new("/home/ada/.ssh/authorized_keys")
	for _, change := range []api.JobChange{{Stdout: text}, {Stderr: text}, {Stdin: text}, {WorkDir: text}, {Name: text}, {MailUser: text}} {
		if failures := s.update(bob, job, change); len(failures) != 1 || failures[0].Error.Code != wire.Denied {
			t.Errorf("%+v gives %v", change, failures)
		}
	}
	jobs, _ := s.Jobs(&api.JobQuery{}, bob, s.now, nil)
	if _, err := s.ScriptOf(job, bob); !wire.Is(err, wire.Denied) || jobs[0].Spec.SubmitLine != "" {
		t.Errorf("the script gives %v, and the command line %q", err, jobs[0].Spec.SubmitLine)
	}
	if err := s.editBook(bob, func(b *book.Book) { b.Users.Put(book.User{Name: "ada", Level: book.Operator}) }); !wire.Is(err, wire.Denied) {
		t.Errorf("making another operator gives %v", err)
	}
	if s.Operator(api.User{Name: "bob", Local: true}) {
		t.Error("a system account of the same name is an operator")
	}
}

func TestACoordinatorSharesOutOnlyWhatTheAccountHas(t *testing.T) {
	s := oneNode(t)
	jobs := func(n int64) book.Terms { return book.Terms{Limits: book.Limits{{Name: "MaxJobsPerUser", Value: n}}} }
	_ = s.editBook(root, func(b *book.Book) {
		b.QOS.Put(book.QOS{Name: "urgent"})
		b.Accounts.Put(book.Account{Name: "lab", Parent: book.Root, Coordinators: []string{"ada"}, Terms: jobs(5)})
		b.Accounts.Put(book.Account{Name: "other", Parent: book.Root})
	})
	for _, c := range []struct {
		what    string
		allowed bool
		change  func(*book.Book)
	}{
		{"add a user", true, func(b *book.Book) { b.Members.Put(book.Member{User: "bob", Account: "lab", Terms: jobs(2)}) }},
		{"make it their default", true, func(b *book.Book) { b.Users.Put(book.User{Name: "bob", DefaultAccount: "lab"}) }},
		{"add a sub-account", true, func(b *book.Book) { b.Accounts.Put(book.Account{Name: "team", Parent: "lab"}) }},
		{"move it out", false, func(b *book.Book) { b.Accounts.Get("team").Parent = "other" }},
		{"take another in", false, func(b *book.Book) { b.Accounts.Get("other").Parent = "lab" }},
		{"raise a user's limit", false, func(b *book.Book) { b.Members[0].Terms = jobs(6) }},
		{"lift the account's", false, func(b *book.Book) { b.Accounts.Get("lab").Limits = nil }},
		{"grant a QOS", false, func(b *book.Book) { b.Members[0].QOS = []string{"urgent"} }},
		{"change a QOS", false, func(b *book.Book) { b.QOS[0].Priority = 9 }},
		{"join another account", false, func(b *book.Book) { b.Members.Put(book.Member{User: "ada", Account: "other"}) }},
		{"coordinate it", false, func(b *book.Book) { b.Accounts.Get("other").Coordinators = []string{"ada"} }},
		{"add a top account", false, func(b *book.Book) {
			b.Accounts.Put(book.Account{Name: "new", Parent: book.Root, Coordinators: []string{"ada"}})
		}},
		{"become an operator", false, func(b *book.Book) { b.Users.Put(book.User{Name: "ada", Level: book.Operator}) }},
		{"shut a user out of root", false, func(b *book.Book) { b.Users.Put(book.User{Name: "cy", LeftRoot: true}) }},
	} {
		if err := s.editBook(ada, c.change); (err == nil) != c.allowed || err != nil && !wire.Is(err, wire.Denied) {
			t.Errorf("%s: %+v", c.what, wire.AsError(err))
		}
	}
	inside, outside := s.mustSubmit(bob, api.Submission{Hold: true}), s.mustSubmit(bob, api.Submission{Hold: true, Spec: api.Spec{Account: book.Root}})
	if s.scontrol(ada, api.Cancel, inside) != nil || s.scontrol(ada, api.Cancel, outside) == nil {
		t.Error("a coordinator must be able to cancel the account's jobs, and no others")
	}
}

func TestInventedAccountsGiveNoFreshStart(t *testing.T) {
	s := oneNode(t)
	for i := range 100 {
		s.mustSubmit(ada, api.Submission{Spec: api.Spec{Account: fmt.Sprint("a", i), Comment: "1m"}})
	}
	s.advance(time.Hour, func() {})
	if judge := s.judge(s.now); judge.FairShare("ada", "new") >= judge.FairShare("bob", "a1") || len(s.ledger) > 70 {
		t.Errorf("ada has %v and bob %v, in a ledger of %d", judge.FairShare("ada", "new"), judge.FairShare("bob", "a1"), len(s.ledger))
	}
}

// BenchmarkPass plans for 20 users on a full site of 200 nodes. Its cost must not grow with the queue.
func BenchmarkPass(b *testing.B) {
	for _, jobs := range []int{10_000, 100_000} {
		s, _ := crowded(b, 200, jobs)
		b.Run(fmt.Sprint(jobs, " jobs in ", len(s.classes), " classes"), func(b *testing.B) {
			for b.Loop() {
				s.Plan(epoch.Add(time.Hour/2), func(string) bool { return true })
			}
		})
	}
}
