package state

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

// Why explains the first of the waiting jobs that ref names, from passes of the planner that change nothing.
func (s *State) Why(ref api.Ref, caller api.User, now api.Time, responding func(node string) bool) (api.Explanation, error) {
	records := s.named(ref)
	if records = slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.State != api.Pending }); len(records) == 0 {
		return api.Explanation{}, wire.Errorf(wire.Finished, "Job is no longer pending execution")
	}
	r := slices.MinFunc(records, func(a, b *record) int { return plan.Compare(&a.Job, &b.Job) })
	site, queue := s.busySite(responding), s.queue()
	result := s.Plan(now, responding)
	reasons := result.Waits.Reasons(now)
	job := r.view(now, reasons)
	e := api.Explanation{Now: now, Job: shown(job, caller, false), Because: s.because(&job, now, reasons)}
	e.Start, e.Where = job.Forecast.Start, job.Forecast.Where
	if r.class == nil || slices.Contains([]string{"", plan.BeginTime, plan.ArrayTaskLimit, plan.Reservation, plan.ReservationDeleted,
		plan.ReservationAccess, plan.PartitionDown, plan.PartitionInactive}, job.Reason) {
		return e, nil // no node and no smaller request comes into it
	}
	if shut := s.shutOut(&r.Job, now); shut != "" {
		e.Because = sentence(shut)
	}
	e.Obstacles = s.obstacles(plan.Obstacles(site, queue, r.class, now))
	if reasons(r.class).Detail == "" { // under a limit, room on the nodes does not bring its turn
		prospect := plan.Foresee(site, queue, r.class, &r.Job, now)
		for _, ahead := range prospect.Ahead {
			e.Ahead = append(e.Ahead, shown(ahead, api.User{}, false))
		}
		e.AheadCount = prospect.Count
		if e.Where == nil || prospect.Count > 0 && prospect.Where != nil { // a booking leaves out the jobs ahead that have none
			e.Start, e.Where = prospect.Start, prospect.Where
		}
	}
	e.Tried, e.Instead = true, (&shrinker{s, site, queue, r, now}).alternatives()
	return e, nil
}

// obstacles gathers the nodes of which the same is said.
func (s *State) obstacles(phrases []string) (all []api.Obstacle) {
	place := map[string]int{}
	for i, why := range phrases {
		n := s.nodeOrder[i]
		if why == "" {
			continue
		}
		if why == plan.OutOfService {
			why += ": " + cmp.Or(s.status(n).Reason, "it does not answer")
		}
		if _, known := place[why]; !known {
			place[why], all = len(all), append(all, api.Obstacle{Why: why})
		}
		all[place[why]].Nodes = append(all[place[why]].Nodes, n.Name)
	}
	return all
}

// Rooms lists the largest jobs that could start now. It makes a pass.
func (s *State) Rooms(now api.Time, responding func(node string) bool) []api.Room {
	return plan.Rooms(s.busySite(responding), s.queue(), now)
}
