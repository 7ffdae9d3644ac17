package policy

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/units"
)

// promise is a job at the head of the queue, for which the planner has booked room so long hence.
type promise struct {
	Ask
	hence time.Duration
}

// Promise keeps a job's place under the limits from the time for which it is booked, as the booking keeps its place on the nodes.
func (j *Judge) Promise(a Ask, from api.Time) {
	j.promises = append(j.promises, promise{a, from.Sub(j.now)})
}

// Delays says whether a job that starts now would leave one that has a promise over a limit that they share.
func (j *Judge) Delays(a Ask) *Refusal {
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if r.kind.Scope <= book.PerNode || r.kind.Measure == book.Submitted || a.amount(r.Of) == 0 {
			continue
		}
		for _, p := range j.promises {
			if p.Job != a.Job && p.amount(r.Of) > 0 && j.covers(r.holder, PayerOf(p.Job), p.Partition) && j.crowds(r, a, p) {
				return &Refusal{Reason: "Priority", Detail: fmt.Sprintf("%s, and it would leave too little of that for job %s, which is ahead", r, p.Job.Ref())}
			}
		}
	}
	return nil
}

func (j *Judge) crowds(r rule, a Ask, p promise) bool {
	if r.kind.Measure == book.Spent {
		p.hence = 0 // minutes do not come back when a job ends
	}
	if !a.outlives(j.now, p.hence) {
		return false
	}
	then := j.tallyLater(r, p.hence).copy()
	j.count(then, r, a, p.hence)
	return !j.admits(then, r, p.Ask)
}

// admits counts a job that starts at the time of a tally, and reports whether the rule still holds.
func (j *Judge) admits(t *tally, r rule, a Ask) bool {
	if j.count(t, r, a, 0); r.kind.Timed() {
		return plus(t.spent, t.taken) <= r.Value*minute
	}
	return t.taken <= r.Value
}

// Regains returns when a job that is over a limit only because later ones run will be within it again.
// It returns zero for any other job, and if those have no time limit.
func (j *Judge) Regains(a Ask) (at api.Time) {
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if j.check(r, a) == nil {
			continue
		}
		if r.kind.Scope <= book.PerNode || r.kind.Measure == book.Spent {
			return 0
		}
		earlier, ends := j.splitAt(r, a.Job.Ref().ID)
		first := sort.Search(len(ends), func(i int) bool { return j.admits(j.tallyLater(r, ends[i]).copy(), r, a) })
		if first == len(ends) || !j.admits(earlier, r, a) {
			return 0
		}
		at = max(at, j.now.Add(ends[first]))
	}
	return at
}

// splitAt tallies a rule's jobs up to an id, and lists in order how long the later ones have left.
func (j *Judge) splitAt(r rule, id api.JobID) (earlier *tally, ends []time.Duration) {
	earlier = j.newTally(r)
	for _, a := range j.tallies.byUser[r.holder.User] {
		switch {
		case !j.covers(r.holder, PayerOf(a.Job), a.Partition):
		case a.Job.Ref().ID <= id:
			j.count(earlier, r, a, 0)
		case a.Limit != units.Unlimited:
			ends = append(ends, max(time.Millisecond, a.left(j.now)))
		}
	}
	slices.Sort(ends)
	return earlier, ends
}
