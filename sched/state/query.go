package state

import (
	"maps"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

// Waits is the planner's last word on the jobs that wait.
type Waits = plan.Waits

// candidates returns the records that refs name or, if there are none, all of some. The caller must not change the map.
func (s *State) candidates(refs []api.Ref, all map[api.JobID]*record) map[api.JobID]*record {
	if len(refs) == 0 {
		return all
	}
	found := map[api.JobID]*record{}
	for _, ref := range refs {
		for _, r := range s.named(ref) {
			found[r.ID] = r
		}
	}
	return found
}

// List answers a query about the queue. The listing reads the state.
func (s *State) List(q *api.JobQuery, caller api.User, now api.Time, waits Waits) (Listing, error) {
	if len(q.Jobs) == 1 && s.jobs[q.Jobs[0].ID] == nil && s.arrays[q.Jobs[0].ID] == nil {
		return nil, api.UnknownJob()
	}
	m, p, all := newMatcher(&q.Filter, caller), newPicker(q.Jobs), s.jobs
	if m.unsettledOnly() {
		all = s.unsettled
	}
	var matches []*record
	for _, r := range s.candidates(q.Jobs, all) {
		if m.matches(&r.Job) {
			matches = append(matches, r)
		}
	}
	views, v := s.viewAll(matches, now, waits), &veil{caller: caller, steps: q.Steps, brief: q.Brief}
	if len(p) > 0 {
		var picked []*api.Job // which may leave the records of an array in another order
		for job := range views {
			if p.pick(job) {
				picked = append(picked, new(*job))
			}
		}
		return v.over(picked), nil
	}
	return func(yield func(*api.Job) bool) {
		views(func(job *api.Job) bool {
			v.draw(job)
			return yield(job)
		})
	}, nil
}

// Unsettled lists the jobs that a query may be about, and that are not yet in the history.
func (s *State) Unsettled(refs []api.Ref, now api.Time, waits Waits) []api.Job {
	var records []*record
	for _, r := range s.candidates(refs, s.unsettled) {
		if !r.settled() {
			records = append(records, r)
		}
	}
	jobs := make([]api.Job, 0, len(records))
	for job := range s.viewAll(records, now, waits) {
		jobs = append(jobs, *job)
	}
	return jobs
}

// viewAll lists the view of each record. A waiting job has the priority that it has now.
func (s *State) viewAll(records []*record, now api.Time, waits Waits) Listing {
	return func(yield func(*api.Job) bool) {
		job, judge, reasons := new(api.Job), s.judge(now), waits.Reasons(now)
		for r := range listed(records, func(r *record) *api.Job { return &r.Job }) {
			if *job = r.Job; r.scriptUnreported(now) {
				job.Steps = mergeSteps(job.Steps, []api.Step{job.ScriptStep(job.Started)})
			} else if job.State == api.Pending {
				r.explain(job, now, reasons)
				job.Points = judge.Points(job)
				job.Priority += job.Points.Sum()
			}
			if !yield(job) {
				return
			}
		}
	}
}

// scriptUnreported reports whether a job's script may be running though its node has not said so, which it does only after a moment.
func (r *record) scriptUnreported(now api.Time) bool {
	const moment = 2 * time.Second
	return r.active() && !r.Spec.Interactive && !r.Spec.Stage && now < r.Started.Add(moment) &&
		!slices.ContainsFunc(r.Steps, func(s api.Step) bool { return s.ID == api.BatchStep })
}

// view returns a job as people see it, with the reason that it waits.
func (r *record) view(now api.Time, reasons plan.Reasons) api.Job {
	job := r.Job
	r.explain(&job, now, reasons)
	return job
}

// explain adds that reason to a copy of the job.
func (r *record) explain(job *api.Job, now api.Time, reasons plan.Reasons) {
	switch {
	case r.State != api.Pending:
	case r.Hold != 0 && r.RequeueHeld:
		job.Reason = "job requeued in held state"
	case r.Hold == api.HeldByUser:
		job.Reason = "JobHeldUser"
	case r.Hold == api.HeldByAdmin:
		job.Reason = "JobHeldAdmin"
	case hopeless(job):
		job.Reason = "DependencyNeverSatisfied"
	case len(r.Depends) > 0:
		job.Reason = "Dependency"
	case r.class == nil:
		job.Reason = plan.BadConstraints
	case r.Spec.Begin > now:
		job.Reason = plan.BeginTime
	case reasons != nil:
		wait := reasons(r.class)
		if job.Reason = wait.ReasonFor(r.ID); wait.First == r.ID {
			job.Forecast.Start, job.Forecast.Where = wait.Start, wait.Where
		}
	}
	if r.State == api.Pending && r.Spec.Begin > now {
		job.Forecast.Start = r.Spec.Begin
	}
}

// Size returns how many records the state holds.
func (s *State) Size() int { return len(s.jobs) }

// Reached reports whether a job has got as far as is waited for. One that has left memory has.
func (s *State) Reached(w api.Wait) bool {
	p := s.progress(w.Job)
	return p.done || w.Start && p.started
}

// FirstRun returns all the records of a plain job that is running for the first time: the history has none. Of any other it returns nothing.
func (s *State) FirstRun(ref api.Ref, caller api.User) []api.Job {
	r := s.jobs[ref.ID]
	if r == nil || r.State != api.Running || r.Restarts > 0 || r.Array.ID != 0 || len(ref.Tasks) > 0 {
		return nil
	}
	return []api.Job{shown(r.Job, caller, true)}
}

// ScriptOf returns the name of a job's script, to a user who may read it.
func (s *State) ScriptOf(ref api.Ref, user api.User) (Hash, error) {
	records := s.named(ref)
	switch {
	case len(records) == 0:
		return Hash{}, api.UnknownJob()
	case !user.May(records[0].User):
		return Hash{}, notYours(true, ref, records[0].User)
	case records[0].Spec.Interactive:
		return Hash{}, wire.Errorf(wire.NotFound, "Job script not specified").Hintf("job %s is interactive", ref)
	}
	return records[0].Script, nil
}

// Assignment is a job that holds part of a node.
type Assignment struct {
	// Job comes without its steps.
	Job             api.Job
	Script, Context Hash
	Args            []string
}

// Assigned lists what a node should know of, by job id.
func (s *State) Assigned(name string) (assigned []Assignment) {
	if n := s.nodes[name]; n != nil {
		for _, r := range inOrder(n.jobs) {
			a := Assignment{r.Job, r.Script, r.Context, r.Args}
			a.Job.Steps = nil
			assigned = append(assigned, a)
		}
	}
	return assigned
}

// Unlost names the nodes that have not been given up for lost.
func (s *State) Unlost() (names []string) {
	for _, n := range s.nodeOrder {
		if n.LostAt == 0 {
			names = append(names, n.Name)
		}
	}
	return names
}

// DownWithJobs reports whether an administrator has taken a node down, and it has yet to say that its jobs have ended.
func (s *State) DownWithJobs(name string) bool {
	n := s.nodes[name]
	return n != nil && n.Down && len(n.jobs) > 0
}

// Configuration returns the settings, with the defaults for those that an older store lacks.
func (s *State) Configuration() api.Configuration {
	config := s.Config
	config.Settings.Priority = config.Settings.Priority.InForce()
	return config
}

// Site describes the site, less what only gossip and the sessions know.
func (s *State) Site(now api.Time) api.SiteInfo {
	info := api.SiteInfo{Now: now, Configuration: s.Configuration(), LicensesUsed: maps.Clone(s.licenses), Running: len(s.running)}
	for _, count := range s.queued {
		info.Waiting += count
	}
	info.Waiting -= info.Running
	for _, a := range s.arrays { // each waiting record has been counted as one task
		ended := a.Succeeded.Union(a.Failed)
		info.Waiting += a.All.Len() - ended.Len() - a.live
	}
	for _, n := range s.nodeOrder {
		info.Nodes = append(info.Nodes, s.status(n))
	}
	info.Reservations = s.reservations(now)
	for _, p := range s.Config.Settings.Partitions {
		for _, i := range s.members(&p) {
			info.Nodes[i].Partitions = append(info.Nodes[i].Partitions, p.Name)
		}
	}
	return info
}
