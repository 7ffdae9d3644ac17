package state

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
)

// Accounting answers a query from the unsettled jobs and from rows of the history, which may be far more than it asks for.
type Accounting struct {
	query   *api.HistoryQuery
	matcher matcher
	picker  picker
	veil    veil
	// live has the attempt of each unsettled job, and latest that of each job that has had several.
	live, latest map[api.JobID]int
	jobs         []*api.Job
}

// NewAccounting starts an answer with what [State.Unsettled] has returned.
func NewAccounting(q *api.HistoryQuery, caller api.User, unsettled []api.Job) *Accounting {
	a := &Accounting{
		query: q, matcher: newMatcher(&q.Filter, caller), picker: newPicker(q.Jobs), veil: veil{caller: caller, steps: q.Steps, brief: q.Brief},
		live: make(map[api.JobID]int, len(unsettled)), latest: map[api.JobID]int{},
	}
	for i := range unsettled {
		a.live[unsettled[i].ID] = unsettled[i].Restarts
		a.consider(&unsettled[i])
	}
	return a
}

// Add takes a row over, and reports whether it has a use for it.
// A job may have settled between the two readings, and a reinstated one is in both.
func (a *Accounting) Add(row *api.Job) bool {
	restarts, live := a.live[row.ID]
	return (!live || row.Restarts < restarts) && a.consider(row)
}

func (a *Accounting) consider(j *api.Job) bool {
	if j.Restarts > a.latest[j.ID] {
		a.latest[j.ID] = j.Restarts
	}
	if !a.matcher.matchesRequest(j) || !wasThere(j, a.query) || !a.picker.pick(j) {
		return false
	}
	a.jobs = append(a.jobs, j)
	return true
}

// Jobs returns the answer, which can be gone through once.
func (a *Accounting) Jobs() Listing {
	return a.veil.over(slices.DeleteFunc(a.jobs, func(j *api.Job) bool { return !a.query.Duplicates && j.Restarts != a.latest[j.ID] }))
}

// wasThere reports whether a job was in the system, and in one of the states asked for, between a query's times.
func wasThere(j *api.Job, q *api.HistoryQuery) bool {
	// Whole seconds, since that is what people can name.
	overlaps := func(from, until api.Time) bool {
		return from != 0 && (q.To == 0 || from.Unix() <= q.To.Unix()) && (until == 0 || until.Unix() >= q.From.Unix())
	}
	if len(q.States) == 0 {
		return overlaps(j.Submitted, j.Ended)
	}
	return slices.ContainsFunc(q.States, func(state api.State) bool {
		switch {
		case q.From == 0 && q.To == 0:
			return state == j.State
		case state == api.Pending:
			return overlaps(j.Submitted, cmp.Or(j.Started, j.Ended))
		case state == api.Running:
			return overlaps(j.Started, j.Ended)
		}
		return state == j.State && overlaps(cmp.Or(j.Ended, j.SuspendedAt), j.Ended)
	})
}
