package plan

import (
	"iter"

	"sitebox/internal/api"
)

// Booking is when and where a job is expected to start.
type Booking struct {
	Start api.Time
	Where []string
}

// Timetable books room for the jobs at the head of the queue, each in its turn, and says what each has got.
// An array has the booking of its first task. A job that could not start however long it waited has none.
func Timetable(site *Site, queue Queue, now api.Time) map[api.JobID]Booking {
	p, table := newPass(site, queue, now), map[api.JobID]Booking{}
	for t, options := range p.inTurn() {
		var wait Wait
		if p.book(t, options, now, &wait); wait.Where != nil && table[t.jobs[0].ID].Where == nil {
			table[t.jobs[0].ID] = Booking{wait.Start, wait.Where}
		}
		if p.booked > foresight {
			break
		}
	}
	return table
}

// inTurn goes through the queue in its present order, a job or a task at a time, with the ways in which each could run.
// It leaves out those that wait for anything but room.
func (p *pass) inTurn() iter.Seq2[*turn, []option] {
	return func(yield func(*turn, []option) bool) {
		p.calendar.ends = append(p.calendar.ends, p.now)
		known := map[*turn][]option{}
		line := p.newLine(false)
		for t := line.first(); t != nil; t = line.first() {
			if known[t] == nil && t.jobs[0].Spec.Begin <= p.now {
				asks, _ := p.permitted(t)
				known[t] = p.open(t, asks)
			}
			if known[t] == nil || t.room <= 0 {
				line.blocked()
				continue
			}
			if !yield(t, known[t]) {
				return
			}
			more := t.advance()
			if more {
				t.own, t.overdue = p.ownPriority(t.jobs[0]), 0
			}
			line.settle(more)
		}
	}
}
