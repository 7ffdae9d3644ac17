package state

import (
	"cmp"
	"iter"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/policy"
)

// policy returns what fair share and the limits are judged from.
func (s *State) policy() policy.Site {
	return policy.Site{
		Settings: &s.Config.Settings, Book: &s.Book, Ledger: s.ledger,
		Licenses:   func(j *api.Job) map[string]int { return s.jobs[j.ID].licenses() },
		MadeWayFor: func(j *api.Job) api.JobID { return s.jobs[j.ID].MadeWayFor },
		Running:    s.RunningJobs(), Tenures: s.tenures,
	}
}

// RunningJobs yields the jobs that hold resources, in any order.
func (s *State) RunningJobs() iter.Seq[*api.Job] {
	return func(yield func(*api.Job) bool) {
		for _, r := range s.running {
			if !yield(&r.Job) {
				return
			}
		}
	}
}

func (s *State) judge(now api.Time) *policy.Judge { return policy.NewJudge(s.policy(), now) }

func (s *State) restoreLedger(entries []policy.Entry) {
	for _, e := range entries {
		s.ledger[e.Payer] = e
	}
}

// BookInfo returns the book, with everyone's standing.
func (s *State) BookInfo(caller api.User, now api.Time) api.BookInfo {
	b, judge := s.book(), s.judge(now)
	var others []api.Payer
	for q := range s.tasks {
		others = append(others, api.Payer{User: q.User, Account: q.Account})
	}
	return api.BookInfo{
		Cluster: s.Config.Settings.Cluster, Book: *b, AccountRequired: s.Config.Settings.Rules.RequireAccount, Caller: caller.Name,
		Standings: judge.Standings(others), Newcomer: judge.FairShare("\x00", book.Root),
	}
}

// CheckEdit refuses a book that is unsound, or that a user has no right to make of the site's.
func (s *State) CheckEdit(edit *api.BookEdit, user api.User) error {
	old, next := s.book(), &edit.Book
	if next.Revision != old.Revision {
		return staleBook()
	}
	if err := next.Check(); err != nil {
		return wire.Errorf(wire.Invalid, "%v", err)
	}
	var err error
	switch {
	case user.Admin:
	case s.Operator(user):
		err = old.CheckLevels(next)
	case user.Local || len(edit.Reset) > 0:
		return api.Denied("only an operator may do that")
	default:
		err = cmp.Or(old.CheckLevels(next), old.CheckCoordinator(next, user.Name))
	}
	if err != nil {
		return api.Denied("%v", err)
	}
	return nil
}

func staleBook() *wire.Error {
	return wire.Errorf(wire.Conflict, "the accounts have changed since they were read").Hintf("repeat the change")
}

func (s *State) writeBook(edit *api.BookEdit) *wire.Error {
	old, next := s.book(), &edit.Book
	if next.Revision != old.Revision {
		return staleBook()
	}
	if err := s.checkUnused(old, next); err != nil {
		return err
	}
	s.judge(s.now).Bequeath(func(account string) string { return heir(old, next, account) })
	s.ledger.Reset(func(p api.Payer) bool {
		if p.QOS != "" {
			return next.QOS.Get(p.QOS) == nil || slices.Contains(edit.Reset, p)
		}
		deleted := old.Accounts.Get(p.Account) != nil && next.Accounts.Get(p.Account) == nil
		return deleted || slices.ContainsFunc(edit.Reset, func(r api.Payer) bool {
			return r.User == p.User && r.Account == next.Charged(p.Account) || r.User == "" && r.QOS == "" && next.Within(p.Account, r.Account)
		})
	})
	s.Book = *next
	s.Book.Revision++
	return nil
}

// heir returns, for an account that is being deleted, the nearest above it that stays, unless that is root.
func heir(old, next *book.Book, account string) string {
	if next.Accounts.Get(account) == nil {
		for _, a := range old.Line(account) {
			if a.Name != book.Root && next.Accounts.Get(a.Name) != nil {
				return a.Name
			}
		}
	}
	return ""
}

// checkUnused refuses to delete what a partition or a job in the queue relies on.
func (s *State) checkUnused(old, next *book.Book) *wire.Error {
	qosGone := func(name string) bool { return old.QOS.Get(name) != nil && next.QOS.Get(name) == nil }
	for _, p := range s.Config.Settings.Partitions {
		if qosGone(p.QOS) {
			return wire.Errorf(wire.Invalid, "QOS %s lends its limits to partition %s", p.QOS, p.Name).Hintf("first take it off the partition")
		}
	}
	var users []string
	for q := range s.tasks {
		key := book.Member{User: q.User, Account: q.Account}.Key()
		if qosGone(q.QOS) || old.Accounts.Get(q.Account) != nil && next.Accounts.Get(q.Account) == nil ||
			q.Account != book.Root && old.Members.Get(key) != nil && next.Members.Get(key) == nil {
			users = append(users, q.User)
		}
	}
	if len(users) > 0 {
		return wire.Errorf(wire.Invalid, "Job(s) active, cancel job(s) before remove").Hintf("`squeue -u %s` lists some", slices.Min(users))
	}
	return nil
}

// CheckLenders refuses settings that give a partition a QOS that does not exist, which would limit nothing.
func (s *State) CheckLenders(next *settings.Settings) error {
	for _, p := range next.Partitions {
		if p.QOS != "" && s.book().QOS.Get(p.QOS) == nil {
			return invalid(badQOS, "partition %s names the QOS %.40q: `sacctmgr show qos` lists those that there are", p.Name, p.QOS)
		}
	}
	return nil
}
