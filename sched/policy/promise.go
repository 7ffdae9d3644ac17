package policy

import (
	"fmt"
	"iter"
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

// Horizon stands in for no time limit.
const Horizon = 365 * units.Day

// Expect counts a job against the limits from now until it has started at some time, and run to its limit.
func (j *Judge) Expect(a Ask, start api.Time) {
	a.wait = start.Sub(j.now)
	j.Claim(a)
}

// Lifts returns the first time, from one on, at which the limits allow a job if the others run to theirs. It is zero if there is none.
func (j *Judge) Lifts(a Ask, from api.Time) api.Time {
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if refusal := j.check(r, a); refusal == nil {
			continue
		} else if refusal.Lasting || r.kind.Measure == book.Spent {
			return 0
		}
		from = max(from, j.now.Add(j.clears(r, a)))
	}
	return from
}

// clears returns how long it is until enough jobs have ended for a rule to admit one more.
func (j *Judge) clears(r rule, a Ask) time.Duration {
	var ends []time.Duration
	for other := range j.under(r) {
		if other.Limit != units.Unlimited {
			ends = append(ends, max(time.Millisecond, other.left(j.now)))
		}
	}
	slices.Sort(ends)
	first := sort.Search(len(ends), func(i int) bool { return j.admits(j.tallyLater(r, ends[i]).copy(), r, a) })
	return append(ends, Horizon)[first]
}

// Drains returns how many minutes some work of jobs like one would take, as fast as the limits on running jobs let it go.
func (j *Judge) Drains(a Ask, work api.Use) (minutes int64) {
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if r.kind.Measure == book.Held && r.kind.Scope > book.PerNode && r.Of != book.Nodes && a.amount(r.Of) > 0 {
			minutes = max(minutes, work.Of(r.Of)/max(1, r.Value))
		}
	}
	return minutes
}

// Crowded reports whether a job is over a limit only because later ones run, which have time limits.
func (j *Judge) Crowded(a Ask) (crowded bool) {
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if j.check(r, a) == nil {
			continue
		}
		if r.kind.Scope <= book.PerNode || r.kind.Measure == book.Spent {
			return false
		}
		earlier := j.newTally(r)
		for other := range j.under(r) {
			if other.Job.Ref().ID <= a.Job.Ref().ID || other.Limit == units.Unlimited {
				j.count(earlier, r, other, 0)
			}
		}
		if crowded = j.admits(earlier, r, a); !crowded {
			return false
		}
	}
	return crowded
}

// under yields the jobs that count against a rule which has been tallied.
func (j *Judge) under(r rule) iter.Seq[Ask] {
	return func(yield func(Ask) bool) {
		for _, a := range j.tallies.byUser[r.holder.User] {
			if j.covers(r.holder, PayerOf(a.Job), a.Partition) && !yield(a) {
				return
			}
		}
	}
}
