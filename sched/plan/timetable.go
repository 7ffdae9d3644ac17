package plan

import (
	"sitebox/internal/api"
	"sitebox/sched/policy"
)

const (
	// A timetable books room for foresight jobs, of which heldBack may be over a limit, and looks at no more than twice as many.
	foresight = 200
	heldBack  = 32
)

// Estimate is when and where a job is expected to start, if jobs run to their limits. It is zero if nobody can tell.
type Estimate struct {
	// Start is that of an array's first task, and Last that of its last.
	Start, Last api.Time
	Where       []string
	// Rough means that Start comes of sums, and not of a booking.
	Rough bool
}

// Waiting is a job with its class.
type Waiting struct {
	*api.Job
	Class *Class
}

// Estimates says when some jobs should start. Those near the head of the queue are booked, each
// in its turn, and the rest get a rough time. One that could not start however long it waited has none.
func Estimates(site *Site, queue Queue, jobs []Waiting, now api.Time) map[api.JobID]Estimate {
	p := newPass(site, queue, now)
	defer p.calendar.release()
	table := p.timetable()
	var further []Waiting
	for _, job := range jobs {
		if table[job.ID].Last == 0 {
			further = append(further, job)
		}
	}
	if further != nil {
		p.reckon(further, table)
	}
	return table
}

// timetable books room for the jobs at the head of the queue in their present order, and counts each against the limits.
func (p *pass) timetable() map[api.JobID]Estimate {
	table, line, held := map[api.JobID]Estimate{}, p.newLine(false), 0
	for t, seen := line.first(), 0; t != nil && p.booked <= foresight && seen < 2*foresight; t, seen = line.first(), seen+1 {
		options, limited := p.sooner(t)
		if limited {
			held++
		}
		var wait Wait
		if job := t.jobs[0]; options != nil && t.room > 0 && (!limited || held <= heldBack) {
			from := max(p.now, job.Spec.Begin)
			p.calendar.ends = append(p.calendar.ends, from)
			if ask := p.book(t, options, from, &wait); wait.Where != nil {
				p.judge.Expect(ask, wait.Start)
			}
		}
		if wait.Where == nil {
			line.blocked()
			continue
		}
		e := table[t.jobs[0].ID]
		if e.Where == nil {
			e.Start, e.Where = wait.Start, wait.Where
		}
		if t.tasks.Len() <= 1 {
			e.Last = wait.Start
		}
		table[t.jobs[0].ID] = e
		line.passed()
	}
	return table
}

// sooner returns the ways in which a job could run sooner or later, and whether it must wait for others to leave room under a limit.
func (p *pass) sooner(t *turn) (options []option, limited bool) {
	asks, refusal := p.permitted(t)
	if limited = asks == nil && !refusal.Lasting; limited {
		asks = []policy.Ask{t.refused}
	}
	return p.open(t, asks), limited
}
