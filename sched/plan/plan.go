// Package plan decides which waiting jobs start, where, and why the others wait.
//
// It is a function of its input: it reads no clock and changes nothing. Jobs
// come in classes of like jobs. If the first of a class cannot start, neither
// can the rest, so a pass costs by the number of classes and of starts, however
// deep the queue, and a blocked class hides no other.
package plan

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
)

const (
	// bookings is how many blocked jobs have resources kept for them in one pass.
	bookings = 32
	// maxStarts bounds one pass. Its starts are an event, which brings on the next.
	maxStarts = 1024
)

// Slurm's words for why a job waits, as far as the planner decides it.
const (
	Resources          = "Resources"
	Priority           = "Priority"
	BeginTime          = "BeginTime"
	Licenses           = "Licenses"
	ArrayTaskLimit     = "JobArrayTaskLimit"
	PartitionDown      = "PartitionDown"
	PartitionInactive  = "PartitionInactive"
	PartitionTimeLimit = "PartitionTimeLimit"
	PartitionNodeLimit = "PartitionNodeLimit"
	BadConstraints     = "BadConstraints"
	NodeNotAvailable   = "ReqNodeNotAvail"
	NodesDown          = "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions"
)

// Site is what there is to give out.
type Site struct {
	// Nodes are in the order in which a job lists them.
	Nodes      []Node
	Partitions []Partition
	Licenses   map[string]int
	// Running lists what jobs hold now.
	Running []Holding
	// Reservations may include some that have ended.
	Reservations []api.Reservation
	// Bars returns the nodes that a job must keep off, by name. It answers alike for all the jobs of a class.
	Bars func(*api.Job) map[string]Bar
}

// Node is a machine.
type Node struct {
	*api.Node
	// Modules are those of the catalogue that it has, as "cuda/12.4".
	Modules []string
	// Up means that it may be given work.
	Up bool
}

// Partition is a partition with its nodes, as indices into Site.Nodes.
type Partition struct {
	*settings.Partition
	Members []int
}

// Holding is what one job holds, and when its time limit takes it back.
type Holding struct {
	Job      *api.Job
	Shares   []api.Share
	Licenses map[string]int
	Until    api.Time
}

// Class is waiting jobs that differ in nothing that the planner looks at.
type Class struct {
	Demand *Demand
	// Jobs are in the order of [Compare].
	Jobs []*api.Job
}

// Queue is a class as it stands in one pass.
type Queue struct {
	*Class
	// Room is how many of its jobs an array's throttle lets start.
	Room int
}

// Compare orders jobs by their turn.
func Compare(a, b *api.Job) int {
	if c := cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Ref().ID, b.Ref().ID)); c != 0 || a.Array.ID == 0 {
		return c
	}
	return cmp.Compare(a.Array.Tasks.Min(), b.Array.Tasks.Min())
}

// Start gives a job, or one task of an array, its resources.
type Start struct {
	Job       api.Ref       `cbor:"1,keyasint"`
	Partition string        `cbor:"2,keyasint"`
	TimeLimit time.Duration `cbor:"3,keyasint"`
	Shares    []api.Share   `cbor:"4,keyasint"`
}

// Wait says why the jobs of a class wait.
type Wait struct {
	// First is the job whose turn is next. Reason, Start and Where are about it.
	First  api.JobID
	Reason string
	// Detail puts a reason of policy into a sentence, with its figures.
	Detail    string
	Start     api.Time
	Where     []string
	Partition string
}

// ReasonFor returns the reason of one job of the class.
func (w Wait) ReasonFor(id api.JobID) string {
	if w.Reason == Resources && id != w.First {
		return Priority
	}
	return w.Reason
}

// Result is the outcome of a pass.
type Result struct {
	Starts []Start
	// Late lists the jobs that can no longer meet their deadline.
	Late  []api.JobID
	Waits map[*Class]Wait
	// Wake is when time alone will change the outcome, or zero.
	Wake api.Time
}

// Plan makes one pass over the queue.
//
// Starting whatever fits would starve large jobs, and starting strictly in turn
// would idle the machines while a large job waits. So each blocked job, in turn,
// books the earliest time at which the running jobs' limits leave it room, and a
// later job starts only if it fits around every booking for its whole limit.
func Plan(site *Site, queues []Queue, now api.Time) Result { return run(site, queues, now).Result }

// Trial says when and where one more job would start, after all that wait now.
func Trial(site *Site, queues []Queue, class *Class, now api.Time) Wait {
	p := run(site, queues, now)
	t, job := newTurn(Queue{Class: class, Room: 1}), class.Jobs[0]
	var wait Wait
	t.options, wait.Reason = p.options(job, class.Demand)
	p.calendar.ends = append(p.calendar.ends, now)
	p.book(t, &wait)
	wait.Start = max(wait.Start, job.Spec.Begin)
	return wait
}

func run(site *Site, queues []Queue, now api.Time) *pass {
	p := &pass{site: site, now: now, calendar: newCalendar(site, now), contested: make([]bool, len(site.Nodes))}
	p.Waits = make(map[*Class]Wait, len(queues))
	line := make(line, len(queues))
	for i, q := range queues {
		line[i] = newTurn(q)
	}
	heap.Init(&line)
	for len(line) > 0 && len(p.Starts) < maxStarts {
		if t := line[0]; p.try(t) && t.advance() {
			heap.Fix(&line, 0)
		} else {
			heap.Pop(&line)
		}
	}
	return p
}

type pass struct {
	Result
	site     *Site
	now      api.Time
	calendar *calendar
	booked   int
	// contested marks the nodes that an earlier job is waiting for.
	contested []bool
}

// try starts the job whose turn it is, or records why its class waits.
func (p *pass) try(t *turn) bool {
	job, d := t.jobs[0], t.class.Demand
	wait := Wait{First: job.ID}
	switch {
	case p.late(t):
		return false
	case job.Spec.Begin > p.now:
		wait.Reason, wait.Start = BeginTime, job.Spec.Begin
		p.wakeAt(job.Spec.Begin)
	case t.room <= 0:
		wait.Reason = ArrayTaskLimit
	case p.calendar.full() && p.booked >= bookings:
		wait.Reason = Priority
	default:
		if t.options == nil {
			t.options, wait.Reason = p.options(job, d)
		}
		if p.start(t) {
			return true
		}
		if wait.Reason == "" {
			p.block(t, &wait)
		}
	}
	p.Waits[t.class] = wait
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

func (p *pass) start(t *turn) bool {
	job, d := t.jobs[0], t.class.Demand
	for _, o := range t.options {
		limits := []time.Duration{o.limit}
		if least := job.Spec.TimeMin; least > 0 && least < o.limit {
			limits = append(limits, least)
		}
		for _, limit := range limits {
			until := End(p.now, limit)
			seats := p.calendar.fit(o.demand, o.nodes, p.now, until)
			if seats == nil {
				continue
			}
			start := Start{Job: api.Ref{ID: job.ID}, Partition: o.partition, TimeLimit: limit}
			if job.Array.ID != 0 {
				start.Job.Tasks = ranges.Of(t.tasks.Min())
			}
			start.Shares = p.calendar.take(d, seats, until)
			p.Starts = append(p.Starts, start)
			return true
		}
	}
	return false
}

// block says what a job waits for that could run but for other jobs, and books it room.
func (p *pass) block(t *turn, wait *Wait) {
	d := t.class.Demand
	wait.Reason = Resources
	if !p.calendar.licensed(d, p.now, p.now+1) {
		wait.Reason = Licenses
	} else {
		for _, o := range t.options {
			if slices.ContainsFunc(o.nodes, func(n int) bool { return p.contested[n] }) {
				wait.Reason = Priority
			}
		}
		for _, o := range t.options {
			for _, n := range o.nodes {
				p.contested[n] = true
			}
		}
	}
	if p.booked < bookings {
		p.book(t, wait)
	}
}

// book keeps the earliest room that there is for a job.
func (p *pass) book(t *turn, wait *Wait) {
	d := t.class.Demand
	p.booked++
	var best []seat
	var limit time.Duration
	for _, o := range t.options {
		if at, seats := p.calendar.earliest(o.demand, o.nodes, o.limit); seats != nil && (best == nil || at < wait.Start) {
			best, limit, wait.Start, wait.Partition = seats, o.limit, at, o.partition
		}
	}
	if best == nil {
		return
	}
	p.calendar.book(d, best, wait.Start, End(wait.Start, limit))
	for _, s := range best {
		wait.Where = append(wait.Where, p.site.Nodes[s.node].Name)
	}
}

func (p *pass) wakeAt(t api.Time) {
	if p.Wake == 0 || t < p.Wake {
		p.Wake = t
	}
}

// turn is how far a pass has got in one class.
type turn struct {
	class   *Class
	jobs    []*api.Job
	tasks   ranges.Set // what is left of jobs[0], in an array
	room    int
	options []option
}

func newTurn(q Queue) *turn {
	return &turn{class: q.Class, jobs: q.Jobs, tasks: q.Jobs[0].Array.Tasks, room: q.Room}
}

// advance moves past a job that has started, and reports whether any is left.
func (t *turn) advance() bool {
	t.room--
	if len(t.tasks) > 0 {
		if t.tasks = t.tasks.Minus(ranges.Of(t.tasks.Min())); len(t.tasks) > 0 {
			return true
		}
	}
	if t.jobs = t.jobs[1:]; len(t.jobs) == 0 {
		return false
	}
	t.tasks = t.jobs[0].Array.Tasks
	return true
}

// line is a heap of the classes, by whose job comes first.
type line []*turn

func (l line) Len() int           { return len(l) }
func (l line) Less(i, j int) bool { return Compare(l[i].jobs[0], l[j].jobs[0]) < 0 }
func (l line) Swap(i, j int)      { l[i], l[j] = l[j], l[i] }
func (l *line) Push(t any)        { *l = append(*l, t.(*turn)) }
func (l *line) Pop() any {
	last := (*l)[len(*l)-1]
	*l = (*l)[:len(*l)-1]
	return last
}
