package state

import (
	"maps"
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/plan"
)

// One question follows dependencies through at most maxFollowed waiting jobs, and asks the planner about maxAsked of them.
const (
	maxFollowed = 20_000
	maxAsked    = 1000
)

// estimator works out when waiting jobs should start, from the planner's times for those that wait for no other.
type estimator struct {
	*State
	now api.Time
	// planned is nil while the jobs to ask about are being gathered.
	planned, known map[api.JobID]plan.Estimate
	asked          []plan.Waiting
}

// estimates returns those of some jobs, and perhaps of others.
func (s *State) estimates(records []*record, now api.Time, responding func(node string) bool) map[api.JobID]plan.Estimate {
	e := &estimator{State: s, now: now}
	goThrough := func() {
		e.known = map[api.JobID]plan.Estimate{}
		for _, r := range records {
			e.of(r)
		}
	}
	if goThrough(); e.asked != nil {
		e.planned = plan.Estimates(s.busySite(responding), s.queue(), e.asked, now)
		goThrough()
	}
	return e.known
}

func (e *estimator) of(r *record) (estimate plan.Estimate) {
	estimate, known := e.known[r.ID]
	if known || r.State != api.Pending || r.Hold != 0 || hopeless(&r.Job) || len(e.known) >= maxFollowed {
		return estimate
	}
	e.known[r.ID] = estimate // against a circle
	switch {
	case len(r.Depends) > 0:
		if met := e.dependsMet(r); met != 0 {
			start := max(met, r.Spec.Begin, e.now)
			estimate = plan.Estimate{Start: start, Last: start, Rough: true}
		}
	case e.planned != nil:
		estimate = e.throttled(r, e.planned[r.ID])
	case r.class != nil && len(e.asked) < maxAsked:
		e.asked = append(e.asked, plan.Waiting{Job: &r.Job, Class: r.class})
	}
	e.known[r.ID] = estimate
	return estimate
}

// throttled allows for an array that may run only so many tasks at once.
func (e *estimator) throttled(r *record, estimate plan.Estimate) plan.Estimate {
	if estimate.Start == 0 || r.Array.Throttle == 0 {
		return estimate
	}
	if e.room(r.class) <= 0 {
		var ends []api.Time
		for _, task := range e.running {
			if task.Array.ID == r.Array.ID {
				ends = append(ends, task.holding().Until)
			}
		}
		estimate.Start = max(estimate.Start, slices.Min(ends))
	}
	rounds := api.Time((r.Array.Tasks.Len() - 1) / r.Array.Throttle)
	estimate.Last = max(estimate.Last, estimate.Start+rounds*plan.End(0, r.TimeLimit))
	return estimate
}

// dependsMet returns when a job's conditions should be met, or zero if that rests on a job with no time.
func (e *estimator) dependsMet(r *record) api.Time {
	var times []api.Time
	for _, d := range r.Depends {
		if at := e.met(r, d); !r.AnyDepends || at != 0 {
			times = append(times, at)
		}
	}
	if len(times) == 0 || slices.Min(times) == 0 {
		return 0
	} else if r.AnyDepends {
		return slices.Min(times)
	}
	return slices.Max(times)
}

func (e *estimator) met(r *record, d api.Dependency) api.Time {
	if d.Failed {
		return 0
	}
	times := []api.Time{e.now}
	for _, other := range e.awaited(r, d) {
		start, end := other.Started, max(other.Ended, other.holding().Until)
		if other.State == api.Pending {
			estimate := e.of(other)
			if start = estimate.Last; d.Kind == afterCorr {
				start = estimate.Start
			}
			end = plan.End(start, other.TimeLimit)
		}
		switch {
		case start == 0 && !other.State.Ended():
			times = append(times, 0)
		case d.Kind == after:
			times = append(times, start.Add(d.Delay))
		default:
			times = append(times, end)
		}
	}
	if slices.Min(times) == 0 {
		return 0
	}
	return slices.Max(times)
}

// awaited lists the records that a condition is about. Of a singleton's namesakes that wait, the last stands for the rest.
func (e *estimator) awaited(r *record, d api.Dependency) (others []*record) {
	if d.Kind != singleton {
		return e.named(d.On)
	}
	for _, id := range slices.Sorted(maps.Keys(e.namesakes[r.nameKey()].begun)) {
		if id != r.Ref().ID {
			others = append(others, e.named(api.Ref{ID: id})...)
		}
	}
	earlier := e.earlierNamesakes(&r.Job)
	return append(others, earlier[max(0, len(earlier)-1):]...)
}
