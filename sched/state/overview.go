package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/sched/plan"
	"sitebox/sched/policy"
)

// Board says who holds what. The caller adds the site and the rooms.
func (s *State) Board() api.Board {
	board := api.Board{Jobs: map[string]int{}, Tenants: map[string][]api.Tenant{}}
	users := map[string]*api.UserLoad{}
	for queued, tasks := range s.tasks {
		users[queued.User] = cmp.Or(users[queued.User], &api.UserLoad{Name: queued.User})
		users[queued.User].Waiting += tasks
	}
	for _, r := range inOrder(s.running) {
		user := users[r.User.Name]
		user.Running, user.Waiting = user.Running+1, user.Waiting-1
		for _, share := range r.Shares {
			if len(r.Busy) < len(r.Shares) && !slices.Contains(r.Busy, share.Node) {
				continue
			}
			user.CPUs, user.GPUs = user.CPUs+share.CPUs.Len(), user.GPUs+share.GPUs.Len()
			if board.Jobs[share.Node]++; len(share.GPUs) > 0 {
				tenant := api.Tenant{ID: r.ID, Ref: r.Ref(), User: r.User.Name, Name: r.Spec.Name, Share: share}
				board.Tenants[share.Node] = append(board.Tenants[share.Node], tenant)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		board.Users = append(board.Users, *users[name])
	}
	return board
}

// EachRunning passes on the jobs that hold nodes, in no order. Look must not change or keep them.
func (s *State) EachRunning(look func(*api.Job)) {
	for _, r := range s.running {
		look(&r.Job)
	}
}

// Search returns a page of the waiting jobs and one of the running jobs. It copies no others, however deep the queue.
func (s *State) Search(q *api.JobSearch, now api.Time, waits Waits) (waiting, running api.JobPage) {
	matches, reasons := Searcher(q), waits.Reasons(now)
	page := func(phase api.Phase, among map[api.JobID]*record, rank func(*api.Job) int64) api.JobPage {
		if q.Phase != "" && q.Phase != phase {
			return api.JobPage{}
		}
		var page api.JobPage
		first := shortlist{size: q.Skip + q.Limit + 1}
		for _, r := range among {
			if (phase == api.PhaseRunning || r.State == api.Pending && len(r.Busy) == 0) && matches(&r.Job) {
				if page.Total += policy.Tasks(&r.Job); q.Text != "" || r.within(first.size) {
					first.offer(ranked{r, rank(&r.Job)})
				}
			}
		}
		jobs := first.sorted()
		page.More = len(jobs) > q.Skip+q.Limit
		for _, j := range jobs[min(q.Skip, len(jobs)):min(q.Skip+q.Limit, len(jobs))] {
			page.Jobs = append(page.Jobs, s.listed(j.record, now, reasons))
		}
		return page
	}
	judge := s.judge(now)
	priority := func(j *api.Job) int64 { return int64(j.Priority + judge.Points(j).Sum()) }
	return page(api.PhaseWaiting, s.jobs, priority), page(api.PhaseRunning, s.running, func(j *api.Job) int64 { return int64(j.Started) })
}

// within reports whether a job is among the first few of its class, if it has one. The rest start after those, and need not be ranked.
func (r *record) within(few int) bool {
	return r.class == nil || len(r.class.Jobs) <= few || plan.Compare(&r.Job, r.class.Jobs[few]) < 0
}

// Expect gives the waiting jobs among those found their expected starts.
func (s *State) Expect(found []api.FoundJob, now api.Time, responding func(node string) bool) {
	var records []*record
	for i := range found {
		if r := s.jobs[found[i].Job.ID]; r != nil {
			records = append(records, r)
		}
	}
	estimates := s.estimates(records, now, responding)
	for i := range found {
		f, e := &found[i].Job.Forecast, estimates[found[i].Job.ID]
		if found[i].Job.Reason != plan.Reservation { // whose start is the reservation's
			f.Start, f.Where, found[i].Rough = e.Start, e.Where, e.Rough
		}
	}
}

// Lookup returns the job with that id, if it is still in memory.
func (s *State) Lookup(id api.JobID, now api.Time, waits Waits, responding func(node string) bool) (api.FoundJob, bool) {
	r := s.jobs[id]
	if r == nil {
		return api.FoundJob{}, false
	}
	found := []api.FoundJob{s.listed(r, now, waits.Reasons(now))}
	s.Expect(found, now, responding)
	return found[0], true
}

func (s *State) listed(r *record, now api.Time, reasons plan.Reasons) api.FoundJob {
	job := r.view(now, reasons)
	return api.FoundJob{Job: shown(job, api.User{}, true), Why: s.because(&job, now, reasons)}
}

// Searcher returns the test that a job must pass to match a search, whatever its phase.
func Searcher(q *api.JobSearch) func(*api.Job) bool {
	text := strings.ToLower(q.Text)
	ref, notID := api.ParseRef(q.Text)
	return func(j *api.Job) bool {
		return (q.User == "" || j.User.Name == q.User) &&
			(q.Node == "" || slices.ContainsFunc(j.Shares, func(share api.Share) bool { return share.Node == q.Node })) &&
			(q.Partition == "" || slices.Contains(partitionsOf(j), q.Partition)) &&
			(text == "" || notID == nil && ref.Matches(j) || strings.Contains(strings.ToLower(j.Spec.Name), text))
	}
}

// ranked is a job in a list. The higher rank comes first, and then the lower id.
type ranked struct {
	*record
	rank int64
}

func (a ranked) compare(b ranked) int {
	if a.rank != b.rank {
		return cmp.Compare(b.rank, a.rank)
	}
	if c := cmp.Compare(a.Ref().ID, b.Ref().ID); c != 0 || a.Array.ID == 0 {
		return c
	}
	return cmp.Compare(a.Array.Tasks.Min(), b.Array.Tasks.Min())
}

// shortlist keeps the first few of the jobs that it is offered.
type shortlist struct {
	size int
	jobs []ranked
	// last is the one that a job must come before, once the list has been full.
	last ranked
}

func (l *shortlist) offer(j ranked) {
	if l.last.record != nil && j.compare(l.last) > 0 {
		return
	}
	if l.jobs = append(l.jobs, j); len(l.jobs) == 2*l.size {
		l.jobs = l.sorted()
		l.last = l.jobs[l.size-1]
	}
}

func (l *shortlist) sorted() []ranked {
	slices.SortFunc(l.jobs, ranked.compare)
	return l.jobs[:min(len(l.jobs), l.size)]
}
