package book

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sitebox/internal/settings"
)

// Bounds on a book.
const (
	MaxDepth   = 32 // accounts above any one
	maxEntries = 20_000
	maxQOS     = 256
	maxName    = 128
	maxText    = 1024
	maxNumber  = 1<<32 - 1
)

func checkName(kind, name string) error {
	odd := func(c rune) bool {
		return !unicode.IsPrint(c) || strings.ContainsRune(`,|="'`, c) || c == ' ' && kind != "user"
	}
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, odd) {
		return fmt.Errorf("%.40q cannot be the name of this %s: use up to %d characters, without spaces, commas, bars, quotes or =", name, kind, maxName)
	}
	return nil
}

// Check finds the first thing that is wrong with a book.
func (b *Book) Check() error {
	switch {
	case max(len(b.Accounts), len(b.Members), len(b.Users)) > maxEntries || len(b.QOS) > maxQOS:
		return fmt.Errorf("a site may have %d accounts, users and associations each, and %d QOS", maxEntries, maxQOS)
	case !b.Accounts.ordered() || !b.Members.ordered() || !b.Users.ordered() || !b.QOS.ordered():
		return errors.New("the entries are out of order")
	case b.Accounts.Get(Root) == nil || b.QOS.Get(Normal) == nil:
		return fmt.Errorf("the account %s and the QOS %s cannot be deleted", Root, Normal)
	}
	return cmp.Or(checkEach(b.QOS, "QOS", b.checkQOS), checkEach(b.Accounts, "account", b.checkAccount),
		checkEach(b.Members, "user", b.checkMember), checkEach(b.Users, "user", b.checkUser), b.checkPreemption())
}

func checkEach[E Entry](list List[E], kind string, check func(E) error) error {
	for _, e := range list {
		name, _, _ := strings.Cut(e.Key(), "\x00")
		if err := checkName(kind, name); err != nil {
			return err
		}
		if err := check(e); err != nil {
			return fmt.Errorf("%s %s: %w", kind, name, err)
		}
	}
	return nil
}

func (b *Book) checkAccount(a Account) error {
	line := b.Line(a.Name)
	switch {
	case a.Name != Root && b.Accounts.Get(a.Parent) == nil:
		return fmt.Errorf("its parent, %.40q, is not an account", a.Parent)
	case line[len(line)-1].Parent != "":
		return fmt.Errorf("it would lie beneath itself, or beneath more than %d others", MaxDepth)
	case len(a.Description)+len(a.Organization) > maxText:
		return fmt.Errorf("its description and organization may take %d bytes", maxText)
	case a.Name == Root && len(a.QOS) == 0:
		return errors.New("it must keep at least one QOS")
	}
	for _, user := range a.Coordinators {
		if err := checkName("user", user); err != nil {
			return err
		}
	}
	return b.checkTerms(a.Terms, a.Name)
}

func (b *Book) checkMember(m Member) error {
	if b.Accounts.Get(m.Account) == nil {
		return fmt.Errorf("there is no account %.40q", m.Account)
	}
	return cmp.Or(checkName("user", m.User), b.checkTerms(m.Terms, m.Account))
}

func (b *Book) checkTerms(t Terms, account string) error {
	if t.RawShares() < ParentShares || t.RawShares() > maxNumber {
		return fmt.Errorf("shares must be from 0 to %d", maxNumber)
	}
	if t.DefaultQOS != "" && !slices.Contains(b.Inherit(t, account).QOS, t.DefaultQOS) {
		return fmt.Errorf("the default QOS, %.40q, is not among those granted in account %s: add it with QOS+=", t.DefaultQOS, account)
	}
	return cmp.Or(b.checkKnown(t.QOS), checkLimits(t.Limits, false))
}

func (b *Book) checkUser(u User) error {
	if _, belongs := b.Member(u.Name, u.DefaultAccount); u.DefaultAccount != "" && !belongs {
		return fmt.Errorf("the default account, %.40q, is not one of theirs: add them to it first", u.DefaultAccount)
	}
	if !slices.Contains([]Level{"", Operator, Administrator}, u.Level) {
		return fmt.Errorf("%.40q is not None, Operator or Administrator", u.Level)
	}
	return nil
}

func (b *Book) checkQOS(q QOS) error {
	switch {
	case min(q.Priority, q.Thousandths()) < 0 || max(q.Priority, q.Thousandths()) > maxNumber || min(q.GraceTime, q.ExemptTime) < 0:
		return errors.New("a number is out of range")
	case len(q.Description) > maxText:
		return fmt.Errorf("its description may take %d bytes", maxText)
	case !q.PreemptMode.On() && cmp.Or(q.PreemptMode, settings.PreemptOff) != settings.PreemptOff:
		return fmt.Errorf("PreemptMode %.40q is not supported: use requeue, cancel, off or cluster", q.PreemptMode)
	}
	for _, f := range q.Flags {
		if !slices.Contains([]Flag{DenyOnLimit, NoDecay, OverPartQOS}, f) {
			return fmt.Errorf("the flag %.40q is not supported: there are %s, %s and %s", f, DenyOnLimit, NoDecay, OverPartQOS)
		}
	}
	return cmp.Or(b.checkKnown(q.Preempt), checkLimits(q.Limits, true))
}

func (b *Book) checkKnown(qos []string) error {
	if i := slices.IndexFunc(qos, func(name string) bool { return b.QOS.Get(name) == nil }); i >= 0 {
		return fmt.Errorf("there is no QOS %.40q: `sacctmgr show qos` lists them", qos[i])
	}
	return nil
}

func checkLimits(limits Limits, ofQOS bool) error {
	if !slices.IsSortedFunc(limits, compareLimits) {
		return errors.New("its limits are out of order")
	}
	for _, l := range limits {
		if err := l.check(ofQOS); err != nil {
			return err
		}
	}
	return nil
}

func (b *Book) checkPreemption() error {
	for name, height := range b.Heights() {
		if height >= len(b.QOS) {
			return fmt.Errorf("QOS %s: jobs would preempt each other in a circle", name)
		}
	}
	return nil
}

// Heights gives each QOS that preempts others a number above all of theirs. With a circle, some reach the count of QOS.
func (b *Book) Heights() map[string]int {
	heights := map[string]int{}
	for risen := true; risen; {
		risen = false
		for _, q := range b.QOS {
			for _, prey := range q.Preempt {
				if height := min(heights[prey]+1, len(b.QOS)); height > heights[q.Name] {
					heights[q.Name], risen = height, true
				}
			}
		}
	}
	return heights
}
