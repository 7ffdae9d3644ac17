package state

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/wire"
)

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
	job := s.mustSubmit(ada, api.Submission{Hold: true, SubmitLine: "sbatch --wrap secret"})
	if failures := s.update(bob, job, api.JobChange{TimeLimit: new(time.Hour), Nice: new(-5)}); failures != nil {
		t.Errorf("refused: %v", failures[0].Error)
	}
	text := new("/home/ada/.ssh/authorized_keys")
	for _, change := range []api.JobChange{{Stdout: text}, {Stderr: text}, {Stdin: text}, {WorkDir: text}, {Name: text}, {MailUser: text}} {
		if failures := s.update(bob, job, change); len(failures) != 1 || failures[0].Error.Code != wire.Denied {
			t.Errorf("%+v gives %v", change, failures)
		}
	}
	jobs, _ := s.Jobs(&api.JobQuery{}, bob, s.now, Waits{})
	if _, err := s.ScriptOf(job, bob); !wire.Is(err, wire.Denied) || jobs[0].SubmitLine != "" {
		t.Errorf("the script gives %v, and the command line %q", err, jobs[0].SubmitLine)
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

func TestDeletingASubAccountRefillsNoBudget(t *testing.T) {
	s := oneNode(t)
	s.set("priority.half_life", "none")
	_ = s.editBook(root, func(b *book.Book) {
		budget := book.Terms{Limits: book.Limits{{Name: "GrpTRESMins", Of: book.CPUs, Value: 60}}}
		b.Accounts.Put(book.Account{Name: "lab", Parent: book.Root, Coordinators: []string{"ada"}, Terms: budget})
		b.Accounts.Put(book.Account{Name: "team", Parent: "lab"})
		b.Members = book.List[book.Member]{{User: "ada", Account: "lab"}, {User: "ada", Account: "team"}}
	})
	s.mustSubmit(ada, api.Submission{Spec: api.Spec{Account: "team", TimeLimit: time.Hour, Comment: "1h"}})
	s.advance(2*time.Hour, func() {})
	if err := s.editBook(ada, func(b *book.Book) { b.Accounts, b.Members = b.Accounts[:2], b.Members[:1] }); err != nil || s.Book.Accounts.Get("team") != nil {
		t.Fatalf("the sub-account is still there: %v", err)
	}
	s.mustSubmit(ada, api.Submission{Spec: api.Spec{Account: "lab", TimeLimit: time.Hour, Comment: "1h"}})
	if s.advance(0, func() {}); len(s.running) > 0 {
		t.Error("the budget was spent twice")
	}
}

func TestChangingAJobIsNoWayRoundARule(t *testing.T) {
	s := oneNode(t)
	s.set("rules.interactive_time", "24h")
	_ = s.editBook(root, func(b *book.Book) { b.QOS[0].Limits = book.Limits{{Name: "MaxSubmitJobsPerUser", Value: 1}} })
	ended := s.mustSubmit(ada, api.Submission{})
	s.advance(0, func() {})
	shell := s.mustSubmit(ada, api.Submission{Hold: true, Spec: api.Spec{Interactive: true, TimeLimit: 100 * time.Hour, TimeMin: time.Hour}})
	for _, least := range []time.Duration{0, 99 * time.Hour} {
		if s.update(ada, shell, api.JobChange{TimeMin: &least}) == nil {
			t.Errorf("with TimeMin=%s, an interactive job has more than its day", least)
		}
	}
	if s.scontrol(ada, api.Requeue, ended) == nil {
		t.Error("a job that had ended is back in a full queue")
	}
	if s.scontrol(ada, api.Cancel, shell); s.scontrol(ada, api.Requeue, ended) != nil {
		t.Error("it cannot come back when there is room")
	}
}

// However many kinds of job wait for other nodes, the first to wait for this one keeps its booking.
func TestACrowdElsewhereCostsTheHeadNothing(t *testing.T) {
	s := oneNode(t)
	s.addMachine("n2", s.nodes["n1"].Hardware)
	submit := func(node string, cpus int, limit time.Duration) *record {
		spec := api.Spec{Need: api.Need{Nodes: node, CPUsPerTask: cpus}, TimeLimit: limit, Comment: limit.String()}
		return s.jobs[s.mustSubmit(ada, api.Submission{Spec: spec}).ID]
	}
	for i := range 50 {
		submit("n1", 4, time.Duration(100+i)*time.Hour)
	}
	submit("n2", 1, time.Hour)
	head := submit("n2", 4, time.Hour)
	submit("n2", 1, 10*time.Hour)
	if s.advance(time.Hour, func() {}); head.State != api.Running {
		t.Errorf("the head is %s", head.State)
	}
}
