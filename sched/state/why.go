package state

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

// Reader calls a function with the state, which does not change meanwhile.
type Reader func(look func(*State))

// inquiry is about one waiting job. It reads the state afresh for each pass that it makes, so as never to hold up the scheduler for longer.
type inquiry struct {
	read       Reader
	id         api.JobID
	now        api.Time
	responding func(node string) bool
}

// step looks at the job, if it still waits for the planner.
func (q *inquiry) step(look func(*State, *record)) {
	q.read(func(s *State) {
		if r := s.jobs[q.id]; r != nil && r.class != nil {
			look(s, r)
		}
	})
}

// Why explains the first of the waiting jobs that ref names, from passes of the planner that change nothing.
func Why(read Reader, ref api.Ref, caller api.User, now api.Time, responding func(node string) bool) (e api.Explanation, err error) {
	if read(func(s *State) { e, err = s.explain(ref, caller, now, responding) }); err != nil {
		return e, err
	}
	found := []api.FoundJob{{Job: e.Job}}
	read(func(s *State) { s.Expect(found, now, responding) })
	e.Start, e.Where, e.Rough = found[0].Job.Forecast.Start, found[0].Job.Forecast.Where, found[0].Rough
	if !e.Tried {
		return e, nil
	}
	q := &inquiry{read, e.Job.ID, now, responding}
	q.step(func(s *State, r *record) {
		e.Obstacles = s.obstacles(plan.Obstacles(s.busySite(responding), s.queue(), r.class, now))
	})
	if !e.Limited { // under a limit, room on the nodes does not bring its turn
		q.step(func(s *State, r *record) {
			prospect := plan.Foresee(s.busySite(responding), s.queue(), plan.Waiting{Job: &r.Job, Class: r.class}, now)
			for _, ahead := range prospect.Ahead {
				e.Ahead = append(e.Ahead, shown(ahead, api.User{}, false))
			}
			e.AheadCount = prospect.Count
		})
	}
	var job *api.Job
	if q.step(func(_ *State, r *record) { job = new(r.Job) }); job != nil {
		e.Instead = (&shrinker{q, job}).alternatives()
	}
	return e, nil
}

// explain gives the reason, and sets Tried if nodes and smaller requests come into it.
func (s *State) explain(ref api.Ref, caller api.User, now api.Time, responding func(node string) bool) (e api.Explanation, err error) {
	records := slices.DeleteFunc(slices.Clone(s.named(ref)), func(r *record) bool { return r.State != api.Pending })
	if len(records) == 0 {
		return e, wire.Errorf(wire.Finished, "Job is no longer pending execution")
	}
	r := slices.MinFunc(records, func(a, b *record) int { return plan.Compare(&a.Job, &b.Job) })
	waits := s.Plan(now, responding).Waits
	reasons := waits.Reasons(now)
	job := r.view(now, reasons)
	e = api.Explanation{Now: now, Job: shown(job, caller, false), Because: s.because(&job, now, reasons)}
	e.Tried = r.class != nil && !slices.Contains([]string{"", plan.BeginTime, plan.ArrayTaskLimit, plan.Reservation, plan.ReservationDeleted,
		plan.ReservationAccess, plan.PartitionDown, plan.PartitionInactive}, job.Reason)
	if e.Tried {
		e.Because = cmp.Or(sentence(s.shutOut(&r.Job, now)), e.Because)
	}
	e.Limited = reasons(r.class).Detail != ""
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
