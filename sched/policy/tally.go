package policy

import (
	"maps"
	"math"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
)

// tallies counts what jobs hold against the limits. A count is made when a limit first
// needs it, and goes on from where it stopped, so a site without limits pays nothing.
type tallies struct {
	// claims are the jobs that the planner has added. With those that run, they go into byUser, and all under "".
	claims []Ask
	byUser map[string][]Ask
	counts map[tallyKey]*tally
}

type tallyKey struct {
	holder   api.Payer
	resource string
	measure  book.Measure
	hence    time.Duration
}

// tally is in units of the resource or, for a timed limit, in those times milliseconds.
type tally struct {
	counted int
	// spent is what has been used, and taken what is held or promised.
	spent, taken int64
	// nodes has those in use, for a limit on nodes, which jobs may share.
	nodes map[string]bool
}

func (t tally) copy() *tally {
	t.nodes = maps.Clone(t.nodes)
	return &t
}

// Claim counts a job against the limits as if it ran.
func (j *Judge) Claim(a Ask) {
	if j.tallies.byUser == nil {
		j.tallies.claims = append(j.tallies.claims, a)
		return
	}
	for _, key := range []string{"", a.Job.User.Name} {
		j.tallies.byUser[key] = append(j.tallies.byUser[key], a)
	}
}

func (j *Judge) tally(r rule) *tally { return j.tallyLater(r, 0) }

// tallyLater counts what will still be held so long hence, if jobs run to their limits.
func (j *Judge) tallyLater(r rule, hence time.Duration) *tally {
	if j.tallies.byUser == nil {
		j.tallies.byUser, j.tallies.counts = map[string][]Ask{}, map[tallyKey]*tally{}
		for job := range j.Running {
			a := askOf(job)
			a.Licenses = j.Licenses(job)
			j.Claim(a)
		}
		for _, a := range j.tallies.claims {
			j.Claim(a)
		}
	}
	key := tallyKey{r.holder, r.Of, r.kind.Measure, hence}
	t := j.tallies.counts[key]
	if t == nil {
		t = j.newTally(r)
		j.tallies.counts[key] = t
	}
	for asks := j.tallies.byUser[r.holder.User]; t.counted < len(asks); t.counted++ {
		if a := asks[t.counted]; j.covers(r.holder, PayerOf(a.Job), a.Partition) {
			j.count(t, r, a, hence)
		}
	}
	return t
}

func (j *Judge) newTally(r rule) *tally {
	t := &tally{}
	switch {
	case r.kind.Measure == book.Held && r.Of == book.Nodes:
		t.nodes = map[string]bool{}
	case r.kind.Measure == book.Spent:
		for p := range j.Ledger {
			if (p.QOS == "") == (r.holder.QOS == "") && j.covers(r.holder, p) {
				t.spent = plus(t.spent, j.past(p).Of(r.Of))
			}
		}
	}
	return t
}

func (j *Judge) count(t *tally, r rule, a Ask, hence time.Duration) {
	switch {
	case hence > 0 && !a.outlives(j.now, hence):
	case r.kind.Timed():
		t.taken = plus(t.taken, j.cost(r, a, min(a.Limit, max(0, a.left(j.now)-hence))))
		if r.kind.Measure == book.Spent {
			t.spent = plus(t.spent, j.cost(r, a, ran(a.Job, j.now)))
		}
	case t.nodes != nil:
		t.taken += t.further(a)
		for _, share := range a.Shares {
			t.nodes[share.Node] = true
		}
	default:
		t.taken += a.amount(r.Of)
	}
}

// further returns how many nodes a job would add to those in use.
func (t *tally) further(a Ask) (count int64) {
	if a.Shares == nil {
		return max(0, a.amount(book.Nodes)-int64(len(t.nodes)))
	}
	for _, share := range a.Shares {
		if !t.nodes[share.Node] {
			count++
		}
	}
	return count
}

// cost returns what a length of a job's run counts for under a timed rule.
func (j *Judge) cost(r rule, a Ask, length time.Duration) int64 {
	cost := times(a.amount(r.Of), length.Milliseconds())
	if r.kind.Measure == book.Spent {
		return times(cost, int64(j.qos(a.Job.Spec.QOS).Thousandths())) / 1000
	}
	return cost
}

func plus(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
