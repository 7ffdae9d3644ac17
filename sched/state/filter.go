package state

import (
	"cmp"
	"slices"
	"strconv"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/sched/plan"
)

// matcher applies all of a filter but its Jobs, by which the candidates are found.
type matcher struct {
	*api.Filter
	caller api.User
}

func newMatcher(filter *api.Filter, caller api.User) matcher { return matcher{filter, caller} }

func (m matcher) matches(j *api.Job) bool {
	return (len(m.States) == 0 || slices.Contains(m.States, j.Shown())) && m.matchesRequest(j)
}

func (m matcher) matchesRequest(j *api.Job) bool {
	return (!m.Mine || m.caller.Is(j.User)) &&
		(len(m.Users) == 0 || among(m.Users, j.User.Name, strconv.Itoa(int(j.User.UID)))) &&
		(len(m.Groups) == 0 || among(m.Groups, j.User.Group, strconv.Itoa(int(j.User.GID)))) &&
		among(m.Names, j.Spec.Name) && among(m.Accounts, j.Spec.Account) && among(m.QOS, j.Spec.QOS) && among(m.WCKeys, j.Spec.WCKey) &&
		among(m.Reservations, j.Spec.Need.Reservation) &&
		(len(m.Partitions) == 0 || among(m.Partitions, partitionsOf(j)...)) &&
		(len(m.Nodes) == 0 || among(m.Nodes, j.Nodes()...)) &&
		(len(m.Licenses) == 0 || m.licensed(j))
}

func (m matcher) licensed(j *api.Job) bool {
	counts, _ := plan.ParseLicenses(j.Spec.Need.Licenses) // checked at submission
	return slices.ContainsFunc(m.Licenses, func(name string) bool { return counts[name] > 0 })
}

// among reports whether one of values is wanted. An empty list wants all.
func among(wanted []string, values ...string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(values, func(v string) bool { return slices.Contains(wanted, v) })
}

// picker keeps the jobs that some references name.
type picker map[api.JobID][]api.Ref

func newPicker(refs []api.Ref) picker {
	p := picker{}
	for _, ref := range refs {
		p[ref.ID] = append(p[ref.ID], ref)
	}
	return p
}

// pick reports whether the job is named, and leaves it only the tasks that are. No references name all.
func (p picker) pick(j *api.Job) bool {
	if len(p) == 0 {
		return true
	}
	var tasks ranges.Set
	for _, ref := range slices.Concat(p[j.ID], p[j.Array.ID]) {
		if len(ref.Tasks) == 0 {
			return true
		}
		if ref.ID == j.Array.ID {
			tasks = tasks.Union(ref.Tasks)
		}
	}
	j.Array.Tasks = j.Array.Tasks.Intersect(tasks)
	return len(j.Array.Tasks) > 0
}

// shown returns a job as a user may see it. Its command line may hold its script and its environment, so that is its owner's alone.
func shown(j api.Job, to api.User, steps bool) api.Job {
	if !steps {
		j.Steps = nil
	}
	if !to.May(j.User) {
		j.Spec = new(*j.Spec)
		j.Spec.SubmitLine = ""
	}
	return j
}

// sortJobs puts jobs in the order of an api.JobList.
func sortJobs(jobs []api.Job) {
	slices.SortFunc(jobs, func(a, b api.Job) int {
		c := cmp.Compare(a.Ref().ID, b.Ref().ID)
		if c == 0 && a.Array.ID != 0 {
			c = cmp.Compare(a.Array.Tasks.Min(), b.Array.Tasks.Min())
		}
		return cmp.Or(c, cmp.Compare(a.Restarts, b.Restarts))
	})
}

// Account answers a query from the unsettled jobs and from rows of the history, which may be more than it asks for.
func Account(q *api.HistoryQuery, caller api.User, unsettled, rows []api.Job) []api.Job {
	// A job may have settled between the two readings, and a reinstated one is in both.
	latest := map[api.JobID]int{}
	for _, j := range unsettled {
		latest[j.ID] = j.Restarts
	}
	rows = slices.DeleteFunc(rows, func(j api.Job) bool {
		restarts, live := latest[j.ID]
		return live && j.Restarts >= restarts
	})
	for _, j := range rows {
		latest[j.ID] = max(latest[j.ID], j.Restarts)
	}
	m, p := newMatcher(&q.Filter, caller), newPicker(q.Jobs)
	var jobs []api.Job
	for _, j := range slices.Concat(rows, unsettled) {
		if (q.Duplicates || j.Restarts == latest[j.ID]) && m.matchesRequest(&j) && wasThere(&j, q) && p.pick(&j) {
			jobs = append(jobs, shown(j, caller, q.Steps))
		}
	}
	sortJobs(jobs)
	return jobs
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
