package plan

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/policy"
)

// block says what a job waits for that could run but for other jobs, and books it room.
func (p *pass) block(t *turn, options []option, wait *Wait) {
	wait.Reason = Resources
	if !p.calendar.licensed(t.class.Demand, p.now, p.now+1) {
		wait.Reason = Licenses
	} else if !p.contest(options) {
		wait.Reason = Priority
	}
	if p.mayBook() || wait.Reason == Resources || t.overdue != 0 {
		if ask := p.book(t, options, p.now, wait); wait.Reason != Priority {
			p.promise(t, ask, wait)
		}
	}
}

// mayBook reports whether one more job may book. Behind a deep queue of which nothing more can start, bookings serve only to give times.
func (p *pass) mayBook() bool {
	return p.booked < idleBookings || p.booked < bookings && (p.queue.Classes <= fewClasses || !p.calendar.full() && !p.stuck)
}

// contest marks a job's nodes as waited for, and reports whether it is the first to wait for all of them.
func (p *pass) contest(options []option) (first bool) {
	first = !slices.ContainsFunc(options, func(o option) bool {
		return slices.ContainsFunc(o.nodes, func(n int) bool { return p.contested[n] })
	})
	for _, o := range options {
		if o.allContested {
			continue
		}
		for _, n := range o.nodes {
			p.contested[n] = true
		}
		o.allContested = len(o.nodes) == len(o.open)
	}
	return first
}

// keepPlace books room for a job that is over a limit only until some that have passed it end.
// Otherwise a job that backfills would cost the head its booking, by using up a limit that they share.
func (p *pass) keepPlace(t *turn, wait *Wait) {
	if t.jobs[0].Overtaken != 0 && p.mayBook() && p.judge.Crowded(t.refused) {
		p.promise(t, p.book(t, p.open(t, []policy.Ask{t.refused}), p.now, wait), wait)
	}
}

// promise keeps a booked job's place under the limits. One that is overdue has that already, from hinder.
func (p *pass) promise(t *turn, ask policy.Ask, wait *Wait) {
	if ask.Shares != nil && t.overdue == 0 {
		p.judge.Promise(ask, wait.Start)
	}
}

// holdBack is block for a job that has room now, but that a limit refuses as it would be placed there.
func (p *pass) holdBack(t *turn, options []option, wait *Wait) {
	if p.mayBook() || t.overdue != 0 {
		p.promise(t, p.book(t, options, p.now, wait), wait)
	}
	if wait.Reason = Resources; wait.Where == nil || !t.refusal.Lasting {
		wait.Reason, wait.Detail = t.refusal.Reason, t.refusal.Detail
	}
	if wait.Where != nil || !t.refusal.Lasting {
		p.hinder(t, t.refused)
	}
}

// book keeps the earliest room that there is for a job from some time on, and returns how much it would hold there.
func (p *pass) book(t *turn, options []option, from api.Time, wait *Wait) (ask policy.Ask) {
	p.booked++
	var best []seat
	for _, o := range options {
		if at, seats, there := p.earliest(t, o, from); seats != nil && (best == nil || at < wait.Start) {
			best, ask, wait.Start, wait.Partition = seats, there, at, o.partition
		}
	}
	if best != nil {
		p.calendar.book(t.class.Demand, best, wait.Start, End(wait.Start, ask.Limit))
		wait.Where = (&api.Job{Shares: ask.Shares}).Nodes()
	}
	if p.booked == idleBookings && p.queue.Classes > fewClasses && !p.calendar.full() {
		p.stuck = p.queue.With == nil && !p.queue.awaiting && !p.anyMayStart()
	}
	return ask
}

// earliest finds room at a time when the limits allow all that a job would hold of it, which may be more than its least size.
func (p *pass) earliest(t *turn, o option, from api.Time) (at api.Time, seats []seat, ask policy.Ask) {
	const tries = 4 // for it may get other nodes at the later time
	for range tries {
		if at, seats = p.calendar.earliest(o.demand, o.nodes, from, o.limit); seats == nil {
			break
		}
		ask = policy.Ask{Job: t.jobs[0], Partition: o.partition, Limit: o.limit, Licenses: t.class.Demand.Licenses, Shares: p.site.sketch(o.demand, seats)}
		if from = p.judge.Lifts(ask, at); from == at {
			return at, seats, ask
		} else if from == 0 {
			break
		}
		p.calendar.ends = append(p.calendar.ends, from)
	}
	return 0, nil, ask
}

// sketch returns shares that are as large as some seats.
func (s *Site) sketch(d *Demand, seats []seat) []api.Share {
	shares := make([]api.Share, len(seats))
	for i, seat := range seats {
		n := &s.Nodes[seat.node]
		shares[i] = api.Share{Node: n.Name, CPUs: span(0, seat.cpus), Memory: seat.memory, GPUMemory: d.slice}
		shares[i].GPUs, shares[i].GPUType = n.gpus(seat.gpus)
	}
	return shares
}
