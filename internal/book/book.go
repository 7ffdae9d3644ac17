// Package book holds a site's accounts, users and QOS, with their limits.
//
// Nobody needs an entry: every user is in the account root, with the QOS normal,
// until the book says otherwise. A command reads the whole book, edits a copy and
// sends it back, and the scheduler judges the difference.
package book

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/settings"
)

// The account and the QOS that always exist.
const (
	Root   = "root"
	Normal = "normal"
)

// Book is stored under its Go names. Each list is sorted by its entries' keys, so edit them with Put.
type Book struct {
	// Revision counts the changes that it has seen.
	Revision uint64
	Accounts List[Account] `cbor:",omitempty"`
	Members  List[Member]  `cbor:",omitempty"`
	Users    List[User]    `cbor:",omitempty"`
	QOS      List[QOS]     `cbor:",omitempty"`
}

// Account is a group that shares the machines with its siblings, and within its parent's limits.
type Account struct {
	Name string
	// Parent is empty for Root alone.
	Parent       string `cbor:",omitempty"`
	Description  string `cbor:",omitempty"`
	Organization string `cbor:",omitempty"`
	// Coordinators may manage the users, sub-accounts and jobs.
	Coordinators []string `cbor:",omitempty"`
	Terms
}

// Member is a user in an account, which Slurm calls the user's association.
type Member struct {
	User, Account string
	Terms
}

// Terms are what an account or a member is granted.
type Terms struct {
	// Shares is nil for 1, and may be ParentShares.
	Shares *int   `cbor:",omitempty"`
	Limits Limits `cbor:",omitempty"`
	// QOS lists those that may be used. It and DefaultQOS are empty to inherit.
	QOS        []string `cbor:",omitempty"`
	DefaultQOS string   `cbor:",omitempty"`
}

// ParentShares makes an account or member stand in fair share just as its parent does.
const ParentShares = -1

// RawShares returns the shares in force.
func (t Terms) RawShares() int {
	if t.Shares == nil {
		return 1
	}
	return *t.Shares
}

// User is what holds for a person in every account.
type User struct {
	Name           string
	DefaultAccount string `cbor:",omitempty"`
	Level          Level  `cbor:",omitempty"`
	// LeftRoot means that they have been taken out of the account Root.
	LeftRoot bool `cbor:",omitempty"`
}

// Level is a user's standing. Either makes them an operator, and neither makes them root.
type Level string

// The levels above an ordinary user's, which is empty.
const (
	Operator      Level = "Operator"
	Administrator Level = "Administrator"
)

// QOS is a class of service that jobs ask for, or that a partition lends its limits from.
type QOS struct {
	Name        string
	Description string `cbor:",omitempty"`
	Priority    int    `cbor:",omitempty"`
	Limits      Limits `cbor:",omitempty"`
	Flags       []Flag `cbor:",omitempty"`
	// UsageFactor scales what its jobs are charged, in thousandths. It is nil for 1000.
	UsageFactor *int `cbor:",omitempty"`

	// Preempt names the QOS whose jobs make way for this one's. The rest says how its own make way: by requeue, if the mode is empty.
	Preempt     []string             `cbor:",omitempty"`
	PreemptMode settings.PreemptMode `cbor:",omitempty"`
	GraceTime   time.Duration        `cbor:",omitempty"`
	ExemptTime  time.Duration        `cbor:",omitempty"`
}

// Flag changes how a QOS's limits work.
type Flag string

// The flags.
const (
	DenyOnLimit Flag = "DenyOnLimit" // refuse a job that a limit would keep waiting for good
	NoDecay     Flag = "NoDecay"     // use counts against the QOS until it is reset
	OverPartQOS Flag = "OverPartQOS" // its limits take the place of the partition's
)

// Has reports whether a flag is set.
func (q *QOS) Has(f Flag) bool { return slices.Contains(q.Flags, f) }

// Thousandths returns the UsageFactor in force.
func (q *QOS) Thousandths() int {
	if q.UsageFactor == nil {
		return 1000
	}
	return *q.UsageFactor
}

// InForce returns the book with the account and the QOS that always exist.
func (b Book) InForce() Book {
	if len(b.Accounts) == 0 {
		b.Accounts = List[Account]{{Name: Root, Description: "default root account", Organization: Root, Terms: Terms{QOS: []string{Normal}}}}
	}
	if len(b.QOS) == 0 {
		b.QOS = List[QOS]{{Name: Normal, Description: "Normal QOS default"}}
	}
	return b
}

// Copy returns a book whose entries can be changed, as long as nothing is written through their own slices.
func (b Book) Copy() Book {
	return Book{b.Revision, slices.Clone(b.Accounts), slices.Clone(b.Members), slices.Clone(b.Users), slices.Clone(b.QOS)}
}

// Open reports whether the site has defined no accounts, and so accepts any.
func (b *Book) Open() bool { return len(b.Accounts) <= 1 }

// Charged returns the account whose terms apply to a job that names one: Root, if there is no such account.
func (b *Book) Charged(account string) string {
	if b.Accounts.Get(account) == nil {
		return Root
	}
	return account
}

// Line returns an account and its ancestors, ending with Root.
func (b *Book) Line(account string) (line []*Account) {
	for a := b.Accounts.Get(b.Charged(account)); a != nil && len(line) <= MaxDepth; a = b.Accounts.Get(a.Parent) {
		line = append(line, a)
	}
	return line
}

// Within reports whether an account is one of some others, or lies beneath one.
func (b *Book) Within(account string, others ...string) bool {
	return slices.Contains(others, account) || slices.ContainsFunc(b.Line(account), func(a *Account) bool { return slices.Contains(others, a.Name) })
}

// Coordinates reports whether a user coordinates an account, or one above it.
func (b *Book) Coordinates(user, account string) bool {
	return slices.ContainsFunc(b.Line(account), func(a *Account) bool { return slices.Contains(a.Coordinators, user) })
}

// User returns a user's entry, or what holds for one who has none.
func (b *Book) User(name string) User { return *cmp.Or(b.Users.Get(name), &User{Name: name}) }

// Member returns a user's entry in an account, or what holds without one, and whether they belong there.
func (b *Book) Member(user, account string) (m Member, belongs bool) {
	m = Member{User: user, Account: account}
	if entry := b.Members.Get(m.Key()); entry != nil {
		return *entry, true
	}
	return m, b.Open() || account == Root && !b.User(user).LeftRoot
}

// AccountsOf names the accounts to which a user has been added.
func (b *Book) AccountsOf(user string) (accounts []string) {
	at, _ := b.Members.find(Member{User: user}.Key())
	for ; at < len(b.Members) && b.Members[at].User == user; at++ {
		accounts = append(accounts, b.Members[at].Account)
	}
	return accounts
}

// DefaultAccount returns the account of a user's jobs that name none. If an account
// is required, or they have left Root, it falls back on the first that they are in.
func (b *Book) DefaultAccount(user string, required bool) string {
	u := b.User(user)
	if own := b.AccountsOf(user); u.DefaultAccount == "" && (required || u.LeftRoot) && len(own) > 0 {
		return own[max(0, slices.IndexFunc(own, func(a string) bool { return a != Root }))]
	}
	return cmp.Or(u.DefaultAccount, Root)
}

// Inherit fills in what terms leave open from an account and its ancestors. Limits on a whole group are not passed down.
func (b *Book) Inherit(t Terms, account string) Terms {
	for _, a := range b.Line(account) {
		if len(t.QOS) == 0 {
			t.QOS = a.QOS
		}
		t.DefaultQOS = cmp.Or(t.DefaultQOS, a.DefaultQOS)
		for _, l := range a.Limits {
			if _, own := t.Limits.Get(l.Name, l.Of); !own && l.Kind().Scope != Group {
				t.Limits = t.Limits.With(l)
			}
		}
	}
	return t
}

// FallbackQOS returns the QOS of a job that names none, under inherited terms.
func (t Terms) FallbackQOS() string {
	switch {
	case slices.Contains(t.QOS, t.DefaultQOS):
		return t.DefaultQOS
	case len(t.QOS) == 1:
		return t.QOS[0]
	}
	return Normal
}
