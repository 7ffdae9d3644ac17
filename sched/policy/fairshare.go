package policy

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/units"
)

// foresight is how much longer each running job is taken to go on. Without it, whoever has
// just filled the cluster would have used nothing yet, and would go on getting every slot.
const foresight = 7 * units.Day

// leastOwn is enough, at the default weights, to put a newcomer ahead of the oldest job of whoever fills their account.
const leastOwn = 1.0 / 7

// tree holds the accounts and members that have used anything, as the book nests them.
//
// Use of an account that the site has not defined counts as use of root, or
// people could start afresh by inventing one.
type tree struct {
	book     *book.Book
	branches map[api.Payer]*branch
}

type branch struct {
	parent *branch
	shares int64
	used   int64
	// rivals sums the shares of the children that have used anything.
	rivals int64
}

func (j *Judge) shares() *tree {
	if j.tree == nil {
		j.tree = &tree{book: j.Book, branches: make(map[api.Payer]*branch, max(len(j.Ledger), len(j.Tenures)))}
		for p := range j.Ledger {
			if p.QOS == "" {
				j.tree.member(p.User, p.Account).add(j.past(p).Cost)
			}
		}
		for p, tenures := range j.Tenures {
			cost, thousandths := int64(0), int64(j.qos(p.QOS).Thousandths())
			for i := range tenures {
				cost = plus(cost, j.standingCost(tenures[i].load, tenures[i].ran(j.now), thousandths))
			}
			j.tree.member(p.User, p.Account).add(cost)
		}
	}
	return j.tree
}

// standingCost returns what a job that has run so long adds to its user's use. Beyond a half-life, fading keeps pace.
func (j *Judge) standingCost(l load, ran time.Duration, thousandths int64) int64 {
	life := cmp.Or(j.weights.HalfLife.Std(), math.MaxInt64)
	return times(l.cost(&j.weights), times((min(ran, life)+min(foresight, life)).Milliseconds(), thousandths)/1000)
}

func (b *branch) add(cost int64) {
	for ; b != nil && cost > 0; b = b.parent {
		if b.used == 0 && b.parent != nil {
			b.parent.rivals += b.shares
		}
		b.used += min(cost, math.MaxInt64-b.used)
	}
}

// member returns a user's branch in an account, which is the account's own if they have its shares.
func (t *tree) member(user, account string) *branch {
	key := api.Payer{User: user, Account: account}
	if t.branches[key] == nil {
		if charged := t.book.Charged(account); charged != account {
			t.branches[key] = t.member(user, charged)
		} else {
			m, _ := t.book.Member(user, account)
			t.branches[key] = sprout(t.account(account), m.Terms)
		}
	}
	return t.branches[key]
}

func (t *tree) account(name string) *branch {
	key := api.Payer{Account: name}
	if t.branches[key] == nil {
		if a := t.book.Accounts.Get(name); a.Parent == "" {
			t.branches[key] = &branch{}
		} else {
			t.branches[key] = sprout(t.account(a.Parent), a.Terms)
		}
	}
	return t.branches[key]
}

func sprout(parent *branch, terms book.Terms) *branch {
	if terms.RawShares() == book.ParentShares {
		return parent
	}
	return &branch{parent: parent, shares: int64(terms.RawShares())}
}

// standing compares a branch with its siblings: 1 for no use, a half for just its share, and towards 0 for more.
func (b *branch) standing() float64 {
	switch {
	case b.shares == 0:
		return 0
	case b.used == 0:
		return 1
	}
	share, use := float64(b.shares)/float64(b.parent.rivals), float64(b.used)/float64(b.parent.used)
	return share / (share + use)
}

// FairShare says from 0 to 1 how far a user is from having had their share of an account.
// Each level of the tree counts twice as much as all those below it, but a user's own use never less than leastOwn.
func (j *Judge) FairShare(user, account string) float64 {
	return j.shares().member(user, account).fairShare()
}

func (b *branch) fairShare() float64 {
	if b.parent == nil {
		return 0.5
	}
	own, weight, accounts := b.standing(), 1.0, 0.0
	for b = b.parent; b.parent != nil; b = b.parent {
		weight, accounts = weight/3, (2*b.standing()+accounts)/3
	}
	if weight < leastOwn {
		weight, accounts = leastOwn, accounts*(1-leastOwn)/(1-weight)
	}
	return accounts + weight*own
}

// Standings describes the book's members, those who have used anything, and some others.
func (j *Judge) Standings(others []api.Payer) []api.Standing {
	all := map[api.Payer]api.Standing{}
	add := func(p api.Payer, used, promised api.Use) {
		s := all[p]
		all[p] = api.Standing{User: p.User, Account: p.Account, Used: s.Used.Plus(used), Promised: s.Promised.Plus(promised),
			FairShare: j.FairShare(p.User, p.Account)}
	}
	for _, m := range j.Book.Members {
		others = append(others, api.Payer{User: m.User, Account: m.Account})
	}
	for _, p := range others {
		add(p, api.Use{}, api.Use{})
	}
	for p := range j.Ledger {
		if p.QOS == "" {
			add(p, j.past(p), api.Use{})
		}
	}
	for job := range j.Running {
		a, p := askOf(job), api.Payer{User: job.User.Name, Account: job.Spec.Account}
		add(p, j.usedBy(a, p), j.over(a, a.left(j.now)))
	}
	return slices.SortedFunc(maps.Values(all), func(a, b api.Standing) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account))
	})
}
