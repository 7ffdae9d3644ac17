// Package plan decides which waiting jobs start, where, and why the others wait.
//
// It is a function of its input: it reads no clock and changes nothing. Jobs
// come in classes of like jobs. If the first of a class cannot start, neither
// can the rest. Classes come in families, of which a pass tries only those that
// might get somewhere. So it costs by the number of families and of starts, however
// deep the queue, and a blocked class hides no other. Package policy says in
// which order the classes go, and what the limits allow.
package plan

import (
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/sched/policy"
)

const (
	// bookings is how many blocked jobs have resources kept for them in one pass. One that is overdue,
	// or first for its nodes, always has: a crowd that waits for other nodes must not cost it its place.
	bookings = 32
	// idleBookings is how many have, where they can keep no other job out: see mayBook.
	idleBookings = 4
	// maxStarts bounds one pass. Its starts are an event, which brings on the next.
	maxStarts = 1024
)

// Plan makes one pass over the queue.
//
// Starting whatever fits would starve large jobs, and starting strictly in turn
// would idle the machines while a large job waits. So each blocked job, in turn,
// books the earliest time at which the running jobs' limits leave it room, and a
// later job starts only if it fits around every booking for its whole limit.
func Plan(site *Site, queue Queue, now api.Time) Result {
	p := run(site, queue, now, nil)
	p.calendar.release()
	return p.Result
}

// Trial says when and where one more job would start, if it took its turn among those that wait now.
func Trial(site *Site, queue Queue, class *Class, now api.Time) Wait {
	job := class.Jobs[0]
	queue.With = []*Class{class}
	p := run(site, queue, now, nil)
	if i := slices.IndexFunc(p.Starts, func(s Start) bool { return s.Job.ID == job.ID }); i >= 0 {
		return Wait{First: job.ID, Start: now, Where: (&api.Job{Shares: p.Starts[i].Shares}).Nodes(), Partition: p.Starts[i].Partition}
	}
	wait := p.Waits.Tried[class]
	p.calendar.ends = append(p.calendar.ends, now)
	for t := p.newTurn(class); wait.Where == nil && len(t.ranks) > 0; t.ranks = t.ranks[1:] { // it was too far back, or has yet to begin
		asks, _ := p.permitted(t)
		p.book(t, p.open(t, asks), now, &wait)
	}
	wait.Start = max(wait.Start, job.Spec.Begin)
	return wait
}

// run makes a pass, or as much of one as comes before the first turn of a class.
func run(site *Site, queue Queue, now api.Time, before *Class) *pass {
	p := newPass(site, queue, now)
	if before != nil { // so that it has a turn, whatever its chances
		p.queue.With, p.queue.Without = []*Class{before}, before
	}
	p.Waits.Tried = make(map[*Class]Wait, min(queue.Classes, p.calendar.spare.tried))
	line := p.newLine(true)
	for t := line.first(); t != nil && t.class != before && len(p.Starts) < maxStarts; t = line.first() {
		if p.try(t) {
			line.served()
		} else {
			line.blocked()
		}
	}
	p.noteOvertaken()
	p.calendar.spare.tried = len(p.Waits.Tried)
	return p
}

func newPass(site *Site, queue Queue, now api.Time) *pass {
	return &pass{
		site: site, queue: queue, now: now, calendar: newCalendar(site, now), judge: policy.NewJudge(site.Policy, now),
		contested: make([]bool, len(site.Nodes)), noticed: map[*api.Job]*api.Preemption{}, grounds: map[groundKey][]*ground{},
	}
}

type pass struct {
	Result
	site     *Site
	queue    Queue
	now      api.Time
	calendar *calendar
	judge    *policy.Judge
	// booked and hunted count the jobs for which room has been booked, and looked for by preemption.
	booked, hunted int
	// stuck means that it is known that no more jobs can start.
	stuck bool
	// contested marks the nodes that an earlier job is waiting for.
	contested []bool
	// noticed holds the jobs that this pass preempts.
	noticed map[*api.Job]*api.Preemption
	// hindered lists the jobs that wait only because others run, and latest is the highest id to have started.
	hindered []*api.Job
	latest   api.JobID
	// leftOut has the first of each run of classes that were not worth a try.
	leftOut []*Class
	grounds map[groundKey][]*ground
	screen  screen
}

// try starts the job whose turn it is or has room made for it, or else records why its class waits.
func (p *pass) try(t *turn) (served bool) {
	job := t.jobs[0]
	wait := Wait{First: job.ID}
	switch {
	case p.late(t):
		return false
	case job.Spec.Begin > p.now:
		wait.Reason, wait.Start = BeginTime, job.Spec.Begin
		p.wakeAt(job.Spec.Begin)
	case t.room <= 0:
		wait.Reason = ArrayTaskLimit
	default:
		if served = p.seat(t, &wait); served && wait.Reason == "" {
			return true
		}
	}
	p.qualify(t, &wait)
	// A class may have several turns. The first speaks for it, unless a later one books an earlier start.
	if old := p.Waits.Tried[t.class]; old.Reason == "" || wait.Where != nil && (old.Where == nil || wait.Start < old.Start) {
		p.Waits.Tried[t.class] = wait
	}
	return served
}

// seat is try for a job that may start as far as its own wishes go.
func (p *pass) seat(t *turn, wait *Wait) (served bool) {
	asks, refusal := p.permitted(t)
	if t.refusal = nil; asks == nil {
		p.refuse(t, refusal, wait)
		return false
	}
	if p.calendar.full() && !p.mayBook() && !p.judge.Preempts(t.jobs[0], asks[0].Partition) {
		wait.Reason = Priority
		p.hinder(t, asks[0])
		return false
	}
	switch options := p.open(t, asks); {
	case options == nil && refusal != nil:
		p.refuse(t, refusal, wait)
	case options == nil:
		wait.Reason = t.unfit // empty if its nodes are in partitions of another rank, whose turn gives the reason
	case p.start(t, options) || p.preempt(t, options, wait):
		return true
	case t.refusal != nil && t.refusal.Reason == Priority:
		p.refuse(t, t.refusal, wait)
	case t.refusal != nil:
		p.holdBack(t, options, wait)
	default:
		p.block(t, options, wait)
		p.hinder(t, asks[0])
	}
	return false
}

// late gives up on a class that can no longer end by its deadline.
func (p *pass) late(t *turn) bool {
	spec := t.jobs[0].Spec
	if spec.Deadline == 0 {
		return false
	}
	last := LastStart(spec)
	if p.now <= last {
		p.wakeAt(last + 1)
		return false
	}
	for _, job := range t.jobs {
		p.Late = append(p.Late, job.ID)
	}
	return true
}

func (p *pass) start(t *turn, options []option) bool {
	job, d := t.jobs[0], t.class.Demand
	for _, o := range options {
		limits := []time.Duration{o.limit}
		if least := job.Spec.TimeMin; least > 0 && least < o.limit {
			limits = append(limits, least)
		}
		for _, limit := range limits {
			if !p.calendar.mayFit(o.ground, sizeOf(d, job.Spec), limit) {
				continue
			}
			seats := p.calendar.fit(o.demand, o.nodes, p.now, End(p.now, limit))
			if seats == nil {
				continue
			}
			ask, allowed := p.placed(t, o, seats, limit)
			if !allowed {
				continue
			}
			start := Start{Job: api.Ref{ID: job.ID}, Partition: o.partition, TimeLimit: ask.Limit, Points: p.judge.Points(job)}
			if job.Array.ID != 0 {
				start.Job.Tasks = ranges.Of(t.tasks.Min())
			}
			start.Shares = p.calendar.take(d, seats, End(p.now, ask.Limit))
			p.Starts, p.latest = append(p.Starts, start), max(p.latest, job.Ref().ID)
			p.judge.Start(ask)
			return true
		}
	}
	return false
}

func (p *pass) wakeAt(t api.Time) {
	if p.Wake == 0 || t < p.Wake {
		p.Wake = t
	}
}
