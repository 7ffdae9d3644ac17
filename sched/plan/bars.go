package plan

import (
	"slices"

	"sitebox/internal/api"
)

// Bar is why one job may not run on one node.
type Bar struct {
	// Reason is a word for squeue. Why is a phrase that says, of the node, what is wrong and what would cure it.
	Reason, Why string
}

func (s *Site) barsOf(job *api.Job) map[string]Bar {
	if s.Bars == nil {
		return nil
	}
	return s.Bars(job)
}

// barOn returns the bar on the first of some seats that has one.
func (g *ground) barOn(site *Site, seats []seat) Bar {
	for _, s := range seats {
		if bar, ok := g.bars[site.Nodes[s.node].Name]; ok {
			return bar
		}
	}
	return Bar{}
}

// Barred reports whether only barred nodes could ever run a job that has passed [Check], and returns the bar on one.
func Barred(site *Site, job *api.Job, d *Demand) (bar Bar, barred bool) {
	g := ground{bars: site.barsOf(job)}
	if len(g.bars) == 0 {
		return Bar{}, false
	}
	for _, name := range job.Spec.Partitions {
		part := site.partition(name)
		if part == nil {
			continue
		}
		for _, nodes := range d.candidates(site, part) {
			if d.possible(site, keep(nodes, func(n int) bool { return g.bars[site.Nodes[n].Name] == Bar{} }), atBest) {
				return Bar{}, false
			}
			if !barred {
				bar = g.barOn(site, d.fit(site, nodes, d.idle(site, atBest)))
				barred = bar != Bar{}
			}
		}
	}
	return bar, barred
}

// qualify puts a more telling reason in place of Resources or Priority, where a reservation or a bar is what blocks a job.
func (p *pass) qualify(t *turn, wait *Wait) {
	if wait.Reason == Reservation {
		wait.Start, _ = p.calendar.standing(t.class.Demand.need.Reservation).window(p.now)
	}
	if wait.Reason != Resources && wait.Reason != Priority || len(t.options) == 0 {
		return
	}
	reserved := ""
	for i, o := range t.options {
		until := End(p.now, o.limit)
		if len(o.barred) > 0 {
			if bar := o.barOn(p.site, p.calendar.fit(o.demand, slices.Concat(o.nodes, o.barred), p.now, until)); bar.Reason != "" {
				wait.Reason = bar.Reason
				return
			}
		}
		if i == 0 || reserved != "" {
			reserved = p.calendar.reservedAgainst(&o, until)
		}
	}
	if reserved != "" {
		wait.Reason = reserved
	}
}
