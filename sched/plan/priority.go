package plan

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/sched/policy"
)

// turn is how far a pass has got in one class.
type turn struct {
	class *Class
	jobs  []*api.Job
	tasks ranges.Set // what is left of jobs[0], in an array
	room  int
	// options covers all of its partitions, and unfit says why there are none.
	options []option
	unfit   string
	// refused is what the limits would not allow it, and refusal why, if that showed only once it was placed.
	refused policy.Ask
	refusal *policy.Refusal

	// A job has a turn for each rank that its partitions give it. These are those left, from the highest.
	ranks []policy.Rank
	// overdue is when jobs[0] became so, if it has. Its priority is own plus the lane's points.
	overdue api.Time
	own     int
	lane    *lane
	// Until it is unfolded, a turn stands for a whole family, or for the rest of a rack from its class on.
	family *Family
	rest   cursor
	// rank holds ranks, for the many jobs that have one.
	rank [1]policy.Rank
}

// lane holds the classes of one user in one account. A start moves them all alike, so only the lanes need sorting again.
type lane struct {
	turns  ordered[*turn]
	points int
	// fairShare gives the points as they are now.
	fairShare func() int
	// few holds the turns while it can.
	few [8]*turn
}

type laneKey struct {
	user, account string
	pinned        bool
}

// line hands out the turns in order.
type line struct {
	pass  *pass
	lanes ordered[*lane]
	// screened means that classes which are not worth a try get no turn.
	screened bool
}

// fewClasses is how many a queue may have for each to be tried, so that each has a reason of the pass's own.
const fewClasses = 32

func compareTurns(a, b *turn) int {
	if c := b.ranks[0].Compare(a.ranks[0]); c != 0 {
		return c
	}
	if a.overdue != b.overdue {
		return cmp.Compare(cmp.Or(a.overdue, math.MaxInt64), cmp.Or(b.overdue, math.MaxInt64))
	}
	if c := cmp.Compare(b.own+b.lane.points, a.own+a.lane.points); c != 0 {
		return c
	}
	return compareIDs(a.jobs[0], b.jobs[0])
}

func (p *pass) newLine(screened bool) *line {
	l := &line{pass: p, screened: screened}
	l.lanes.compare = func(a, b *lane) int { return compareTurns(a.turns.items[0], b.turns.items[0]) }
	lanes := p.calendar.spare.laneOf
	add := func(class *Class, family *Family) {
		t, job := p.newTurn(class), class.Jobs[0]
		key := laneKey{job.User.Name, job.Spec.Account, job.Pinned}
		if t.lane, t.family = lanes[key], family; t.lane == nil {
			t.lane = &p.calendar.spare.lanes.take(1)[0]
			t.lane.turns = ordered[*turn]{items: t.lane.few[:0], compare: compareTurns}
			lanes[key], l.lanes.items = t.lane, append(l.lanes.items, t.lane)
		}
		t.lane.turns.items = append(t.lane.turns.items, t)
	}
	single := func(class *Class) bool {
		if class != p.queue.Without {
			add(class, nil)
		}
		return true
	}
	for f := range p.queue.Families {
		if p.queue.Classes <= fewClasses || len(f.racks) == 0 {
			f.Heads(math.MaxInt)(single)
			continue
		}
		add(f.best(p.judge).head, f)
		slices.Values(f.overtaken)(single)
	}
	for _, class := range p.queue.With {
		add(class, nil)
	}
	for _, lane := range l.lanes.items {
		heap.Init(&lane.turns)
	}
	l.restand()
	return l
}

func (p *pass) newTurn(class *Class) *turn {
	job, t := class.Jobs[0], &p.calendar.spare.turns.take(1)[0]
	*t = turn{class: class, jobs: class.Jobs, tasks: job.Array.Tasks, room: p.queue.Room(class)}
	t.ranks = t.rank[:0]
	for _, name := range job.Spec.Partitions {
		t.ranks = append(t.ranks, p.judge.Rank(job, name))
	}
	slices.SortFunc(t.ranks, func(a, b policy.Rank) int { return b.Compare(a) })
	t.ranks = slices.Compact(t.ranks)
	t.own = p.ownPriority(job)
	if due := p.judge.Overdue(job); due > p.now {
		p.wakeAt(due)
	} else {
		t.overdue = due
	}
	return t
}

func (p *pass) ownPriority(job *api.Job) int { return job.Priority + p.judge.OwnPoints(job).Sum() }

// served moves past the first job, which has been given resources.
func (l *line) served() {
	l.passed()
	l.restand()
}

// passed is served with the lanes left in their order.
func (l *line) passed() {
	t := l.first()
	more := t.advance()
	if more {
		t.own, t.overdue = l.pass.ownPriority(t.jobs[0]), 0
	}
	l.settle(more)
}

// blocked moves past the first class, which may have another turn in lower partitions.
func (l *line) blocked() {
	t := l.first()
	more := len(t.ranks) > 1
	if more {
		t.ranks = t.ranks[1:]
	}
	l.settle(more)
}

// settle puts the first turn back in its place, or takes it out.
func (l *line) settle(keep bool) {
	turns := &l.lanes.items[0].turns
	turns.settle(keep)
	l.lanes.settle(turns.Len() > 0)
}

// restand sorts the lanes by fair share as it is now.
func (l *line) restand() {
	if l.lanes.Len() < 2 {
		return
	}
	for _, lane := range l.lanes.items {
		if lane.fairShare == nil {
			lane.fairShare = l.pass.judge.FairSharePoints(lane.turns.items[0].jobs[0])
		}
		lane.points = lane.fairShare()
	}
	heap.Init(&l.lanes)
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

// ordered is a heap.
type ordered[T any] struct {
	items   []T
	compare func(a, b T) int
}

func (o *ordered[T]) Len() int           { return len(o.items) }
func (o *ordered[T]) Less(i, j int) bool { return o.compare(o.items[i], o.items[j]) < 0 }
func (o *ordered[T]) Swap(i, j int)      { o.items[i], o.items[j] = o.items[j], o.items[i] }
func (o *ordered[T]) Push(item any)      { o.items = append(o.items, item.(T)) }
func (o *ordered[T]) Pop() any {
	last := o.items[len(o.items)-1]
	o.items = o.items[:len(o.items)-1]
	return last
}

// settle moves the first item, which has changed, to its place, or drops it.
func (o *ordered[T]) settle(keep bool) {
	if keep {
		heap.Fix(o, 0)
	} else {
		heap.Pop(o)
	}
}
