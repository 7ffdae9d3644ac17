package state

import (
	"cmp"
	"iter"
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

// unsettledOnly reports whether no job that has settled can match.
func (m matcher) unsettledOnly() bool {
	return len(m.States) > 0 && !slices.ContainsFunc(m.States, func(s api.State) bool { return s != api.Completing && s.Ended() })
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

// veil makes jobs fit to be shown to a user. A command line may hold a script and an environment, so that is its owner's alone.
type veil struct {
	caller       api.User
	steps, brief bool
}

// shown is draw for one job.
func shown(j api.Job, to api.User, steps bool) api.Job {
	(&veil{caller: to, steps: steps}).draw(&j)
	return j
}

func (v *veil) draw(j *api.Job) {
	if !v.steps {
		j.Steps, j.Trace = nil, api.Trace{}
	}
	if v.brief {
		j.Command = ""
	}
	if v.brief || !v.caller.May(j.User) {
		j.SubmitLine = ""
	}
}

// A Listing yields jobs in the order of an api.JobList. It makes no copy of them all, so each lasts only as cbor.Series requires.
type Listing = iter.Seq[*api.Job]

// Collect copies the jobs of a listing.
func Collect(listing Listing) (jobs []api.Job) {
	for j := range listing {
		jobs = append(jobs, *j)
	}
	return jobs
}

// over lists some jobs, and changes them.
func (v *veil) over(jobs []*api.Job) Listing {
	return func(yield func(*api.Job) bool) {
		for j := range listed(jobs, func(j *api.Job) *api.Job { return j }) {
			if v.draw(j); !yield(j) {
				return
			}
		}
	}
}

// listed yields some jobs in the order of an api.JobList.
func listed[T any](items []T, jobOf func(T) *api.Job) iter.Seq[T] {
	type place struct {
		family         api.JobID
		task, restarts int32
		item           T
	}
	places := make([]place, len(items))
	for i, item := range items {
		j := jobOf(item)
		if places[i] = (place{j.Ref().ID, 0, int32(j.Restarts), item}); j.Array.ID != 0 {
			places[i].task = int32(j.Array.Tasks.Min())
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.family != b.family {
			return cmp.Compare(a.family, b.family)
		}
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.restarts, b.restarts))
	})
	return func(yield func(T) bool) {
		for _, p := range places {
			if !yield(p.item) {
				return
			}
		}
	}
}
