package state

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

// lateReport is how much later than a node's own time of ending its report must come for that time to be believed.
const lateReport = 2 * time.Second

// Reports is news from one node.
type Reports struct {
	Node    string       `cbor:"1,keyasint"`
	Reports []api.Report `cbor:"2,keyasint"`
}

func (s *State) submit(sub *Submission) *wire.Error {
	r := &record{Job: sub.Job, Args: sub.Args}
	if !r.Spec.Interactive {
		var held bool
		if r.Script, r.Context, held = s.blobsOf(sub); !held {
			return ErrNotLike
		}
	}
	r.shareWith(s.jobs[cmp.Or(sub.Like, s.NextJob-1)])
	r.ID, r.Submitted = s.newID(), s.now
	if len(r.Array.Tasks) > 0 {
		r.Array.ID = r.ID
		s.addArray(&array{ID: r.ID, All: r.Array.Tasks})
	}
	s.markEligible(r)
	s.index(r)
	s.effects.Job = r.ID
	s.review(r)
	return nil
}

// markEligible notes from when a waiting job could start.
func (s *State) markEligible(r *record) {
	switch {
	case r.State != api.Pending:
	case !r.ready():
		r.Eligible, r.Overtaken = 0, 0
	case r.Eligible == 0 || r.Eligible > s.now || r.Spec.Begin > s.now:
		r.Eligible = max(s.now, r.Spec.Begin)
	}
}

// startAll carries out a plan, less the parts that commands ahead of it in the log have overtaken.
func (s *State) startAll(starts []plan.Start) {
	for _, start := range starts {
		s.noteOvertaken(start.Overtakes)
		r := s.jobs[start.Job.ID]
		if r == nil || !r.ready() || r.Spec.Begin > s.now || !slices.Contains(r.Spec.Partitions, start.Partition) || !s.hasRoom(r, start.Shares) {
			continue
		}
		if slices.ContainsFunc(start.Shares, func(share api.Share) bool { return !s.nodes[share.Node].lends(&r.Spec.Need, &share) }) {
			continue
		}
		r.Overtaken = 0 // the tasks that go on waiting start afresh
		if r = s.narrow(r, start.Job); r == nil {
			continue
		}
		s.change(r, func() {
			r.State, r.Started, r.Lost, r.SystemComment = api.Running, s.now, nil, ""
			r.Partition, r.TimeLimit, r.Shares = start.Partition, start.TimeLimit, start.Shares
			r.Busy, r.Points, r.Priority = r.Nodes(), start.Points, r.Priority+start.Points.Sum()
		})
		if a := s.arrays[r.Array.ID]; a != nil {
			a.Started = a.Started.Union(r.Array.Tasks)
		}
		s.tellOnce(r, Began)
		s.notifyDependents(r)
	}
}

func (s *State) noteOvertaken(ids []api.JobID) {
	for _, id := range ids {
		if r := s.jobs[id]; r != nil && r.ready() && r.Overtaken == 0 {
			s.change(r, func() { r.Overtaken = s.now })
		}
	}
}

// hasRoom is the last word on whether something would be given out twice.
func (s *State) hasRoom(r *record, shares []api.Share) bool {
	if r.Array.Throttle > 0 && s.arrays[r.Array.ID].running >= r.Array.Throttle {
		return false
	}
	for _, share := range shares {
		if n := s.nodes[share.Node]; n == nil || !n.hasRoom(&r.Spec.Need, &share) {
			return false
		}
	}
	for name, count := range r.licenses() {
		if s.licenses[name]+count > s.Config.Settings.Licenses[name] {
			return false
		}
	}
	return true
}

func (s *State) missDeadlines(ids []api.JobID) {
	for _, id := range ids {
		if r := s.jobs[id]; r != nil && r.State == api.Pending && r.Spec.Deadline != 0 {
			s.end(r, api.Deadline, func() { r.Reason = "DeadLine" })
		}
	}
}

func (s *State) report(news *Reports) {
	for _, report := range news.Reports {
		r := s.jobs[report.Attempt.Job]
		if r == nil || r.Attempt() != report.Attempt || !slices.Contains(r.Busy, news.Node) {
			continue
		}
		r.Steps = mergeSteps(r.Steps, report.Steps)
		if report.End == nil {
			continue
		}
		r.Trace = r.Trace.Plus(report.End.Trace)
		if report.End.Cause == api.NodeFault {
			s.setFault(s.nodes[news.Node], report.End.Detail)
		}
		if r.active() {
			s.endAsReported(r, news.Node, report.End)
		}
		s.release(r, news.Node)
	}
}

// mergeSteps returns steps with the news put in, in the order of their ids.
func mergeSteps(steps, news []api.Step) []api.Step {
	if len(news) > 0 {
		steps = slices.Clone(steps)
	}
	for _, step := range news {
		at, known := slices.BinarySearchFunc(steps, step, func(a, b api.Step) int { return cmp.Compare(a.ID, b.ID) })
		switch {
		case !known:
			steps = slices.Insert(steps, at, step)
		case step.ID == api.ExternStep:
			steps[at] = steps[at].With(step)
		default:
			steps[at] = step
		}
	}
	return steps
}

func (s *State) endAsReported(r *record, node string, end *api.End) {
	if end.Cause == api.Lost || end.Cause == api.NodeFault {
		s.nodeFailed(r, cmp.Or(end.Detail, "node "+node+" lost the job"))
		if end.Cause == api.NodeFault && node == r.Shares[0].Node {
			r.Again = !r.Spec.Interactive // its script has not begun, so even --no-requeue allows it
		}
		return
	}
	if end.Cause == api.Misplaced {
		s.misplace(r, node, end.Detail)
		return
	}
	if r.cutShort(end) {
		s.makeWay(r)
		return
	}
	if end.Cause == api.Evicted {
		s.end(r, api.Preempted, func() { r.SystemComment, r.Again = end.Detail, r.requeueable() })
		return
	}
	state, reason, exit := outcomeOf(end.Exit)
	switch end.Cause {
	case api.TimedOut:
		state, reason, exit = api.Timeout, "TimeLimit", api.Exit{}
	case api.OverMemory:
		state, reason = api.OutOfMemory, "OutOfMemory"
	case api.OverGPUMemory:
		state, reason, exit = api.OutOfMemory, "OutOfGPUMemory", cmp.Or(exit, api.Exit{Code: 1})
	case api.OverScratch:
		state, reason, exit = api.Failed, "OutOfScratch", cmp.Or(exit, api.Exit{Code: 1})
	case api.NeverStarted:
		state, reason, exit = api.Failed, "JobLaunchFailure", cmp.Or(exit, api.Exit{Code: 1})
	}
	s.end(r, state, func() {
		r.Reason, r.Exit, r.SystemComment = reason, exit, end.Detail
		if r.Started <= end.At && end.At.Add(lateReport) < s.now {
			r.Ended = end.At
		}
	})
}

func outcomeOf(exit api.Exit) (api.State, string, api.Exit) {
	switch {
	case exit.Signal == api.OverMemorySignal:
		return api.OutOfMemory, "OutOfMemory", exit
	case exit.Signal != 0:
		return api.Failed, "RaisedSignal", exit
	case exit.Code != 0:
		return api.Failed, "NonZeroExitCode", exit
	}
	return api.Completed, "", exit
}

// nodeFailed ends an attempt through no fault of its own. The job runs again if it may.
func (s *State) nodeFailed(r *record, why string) {
	s.end(r, api.NodeFail, func() { r.Reason, r.SystemComment, r.Again = "NodeDown", why, r.requeueable() })
}

func (r *record) requeueable() bool { return !r.Spec.Interactive && !r.Spec.NoRequeue }

// end gives an attempt its last state, and lets detail fill in the rest. Its nodes then get orders to end it.
func (s *State) end(r *record, state api.State, detail func()) {
	s.change(r, func() {
		s.stopPause(r)
		r.State, r.Ended, r.Reason = state, cmp.Or(r.Ended, s.now), ""
		detail()
	})
	if r.settled() {
		s.settle(r)
	}
}

func (s *State) stopPause(r *record) {
	if r.SuspendedAt != 0 {
		r.SuspendedFor, r.SuspendedAt = r.SuspendedFor+s.now.Sub(r.SuspendedAt), 0
	}
}

// release notes that nothing of an ended attempt is left on a node.
func (s *State) release(r *record, node string) {
	s.change(r, func() {
		r.Busy = slices.DeleteFunc(slices.Clone(r.Busy), func(name string) bool { return name == node })
	})
	if r.settled() {
		s.settle(r)
	}
}

// settle closes an attempt that has ended and left its nodes.
func (s *State) settle(r *record) {
	r.Busy, r.Steps = nil, slices.Clone(r.Steps)
	for i := range r.Steps {
		if step := &r.Steps[i]; !step.State.Ended() {
			step.State, step.Ended = api.Cancelled, r.Ended
		}
	}
	s.effects.History = append(s.effects.History, r.Job)
	s.judge(s.now).Charge(&r.Job)
	if r.Again {
		s.tellOfEnd(r)
		s.restart(r)
		return
	}
	if r.Lost = nil; !r.requeueable() {
		r.Context, r.Args = Hash{}, nil
	}
	s.Settled = append(s.Settled, settled{Attempt: r.Attempt(), At: s.now})
	if a := s.arrays[r.Array.ID]; a != nil {
		a.Started = a.Started.Union(r.Array.Tasks)
		if r.State == api.Completed {
			a.Succeeded = a.Succeeded.Union(r.Array.Tasks)
		} else {
			a.Failed = a.Failed.Union(r.Array.Tasks)
		}
	}
	s.tellOfEnd(r)
	s.notifyDependents(r)
}

// restart puts a settled job back in the queue as a new attempt.
func (s *State) restart(r *record) {
	s.change(r, func() {
		old := r.Job
		r.Again, r.Job = false, api.Job{
			ID: old.ID, User: old.User, Spec: old.Spec, Command: old.Command, SubmitLine: old.SubmitLine, Array: old.Array, Forecast: old.Forecast,
			Hold: old.Hold, Priority: old.Priority - old.Points.Sum(), Pinned: old.Pinned, TimeLimit: old.TimeLimit, SystemComment: old.SystemComment,
			State: api.Pending, Restarts: old.Restarts + 1, Submitted: s.now,
		}
		s.markEligible(r)
	})
	if a := s.arrays[r.Array.ID]; a != nil {
		a.Succeeded, a.Failed = a.Succeeded.Minus(r.Array.Tasks), a.Failed.Minus(r.Array.Tasks)
	}
	s.notifyDependents(r) // an earlier singleton may have waited only because this one ran
}
