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

func (p *pass) mayBook() bool {
	return p.booked < fullBookings || p.booked < bookings && (!p.calendar.full() || p.queue.Classes <= fewClasses)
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
	if t.jobs[0].Overtaken == 0 || !p.mayBook() {
		return
	}
	if from := p.judge.Regains(t.refused); from != 0 {
		p.promise(t, p.book(t, p.open(t, []policy.Ask{t.refused}), from, wait), wait)
	}
}

// promise keeps a booked job's place under the limits. One that is overdue has that already, from hinder.
func (p *pass) promise(t *turn, ask policy.Ask, wait *Wait) {
	if ask.Shares != nil && t.overdue == 0 {
		p.judge.Promise(ask, wait.Start)
	}
}

// book keeps the earliest room that there is for a job from some time on, and returns how much it would hold there.
func (p *pass) book(t *turn, options []option, from api.Time, wait *Wait) policy.Ask {
	d := t.class.Demand
	p.booked++
	var best []seat
	ask := policy.Ask{Job: t.jobs[0], Licenses: d.Licenses}
	for _, o := range options {
		if at, seats := p.calendar.earliest(o.demand, o.nodes, from, o.limit); seats != nil && (best == nil || at < wait.Start) {
			best, wait.Start, wait.Partition = seats, at, o.partition
			ask.Partition, ask.Limit = o.partition, o.limit
		}
	}
	if best != nil {
		p.calendar.book(d, best, wait.Start, End(wait.Start, ask.Limit))
	}
	for _, s := range best {
		n := &p.site.Nodes[s.node]
		share := api.Share{Node: n.Name, CPUs: span(0, s.cpus), Memory: s.memory}
		share.GPUs, share.GPUType = n.gpus(s.gpus)
		wait.Where, ask.Shares = append(wait.Where, n.Name), append(ask.Shares, share)
	}
	return ask
}
