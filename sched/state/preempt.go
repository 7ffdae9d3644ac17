package state

import (
	"cmp"
	"fmt"
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/plan"
)

// preempt gives jobs their notice, and ends those whose grace time is over.
func (s *State) preempt(notices []plan.Preemption) {
	for _, p := range notices {
		r := s.jobs[p.Victim.Job]
		if r == nil || r.Attempt() != p.Victim || !r.active() {
			continue
		}
		if r.Preemption == nil {
			s.change(r, func() { r.Preemption = new(p.Notice) })
		}
		if r.Preemption.At <= s.now {
			s.makeWay(r)
		}
	}
}

func (s *State) makeWay(r *record) {
	r.MadeWayFor = r.Preemption.For
	s.end(r, api.Preempted, func() {
		r.SystemComment, r.Again = fmt.Sprintf("it had to make way for job %d", r.Preemption.For), !r.Preemption.Cancel && r.requeueable()
	})
}

// cutShort reports whether a job that ends by itself may have done so because of its notice. A script that saves
// its work and exits with 0 has not finished. One that the notice's signal never reached has.
func (r *record) cutShort(end *api.End) bool {
	signalled := r.Spec.Warning.Signal != 0 || slices.ContainsFunc(r.Steps, func(step api.Step) bool { return step.ID != api.BatchStep && step.ID != api.ExternStep })
	return r.Preemption != nil && end.Cause == api.Exited && signalled
}

// endGraceTimes adds the jobs whose grace time is over to a plan, and has the planner woken for the others.
func (s *State) endGraceTimes(result *plan.Result, now api.Time) {
	for _, r := range s.noticed {
		switch notice := r.Preemption; {
		case notice.At <= now:
			result.Preempt = append(result.Preempt, plan.Preemption{Victim: r.Attempt(), Notice: *notice})
		case result.Wake == 0 || notice.At < result.Wake:
			result.Wake = notice.At
		}
	}
	slices.SortFunc(result.Preempt, func(a, b plan.Preemption) int { return cmp.Compare(a.Victim.Job, b.Victim.Job) })
}

// Warned returns a job that is in its grace time.
func (s *State) Warned(attempt api.Attempt) (api.Job, bool) {
	if r := s.jobs[attempt.Job]; r != nil && r.Attempt() == attempt && r.active() && r.Preemption != nil {
		return r.Job, true
	}
	return api.Job{}, false
}
