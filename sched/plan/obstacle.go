package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// OutOfService is the obstacle on a node that is not up. The state knows more of why.
const OutOfService = "out of service"

// inquiry asks of each node, with the calendar as it stands at a job's turn, what keeps the job off it.
type inquiry struct {
	*pass
	*Demand
	bars  map[string]Bar
	until api.Time
	// tasks and gpus are what the job would need of one node: all, if it is to have just one.
	tasks, gpus int
}

func (p *pass) inquire(job *api.Job, d *Demand, limit time.Duration) *inquiry {
	q := &inquiry{pass: p, Demand: d, bars: p.site.barsOf(job), until: End(p.now, limit)}
	q.tasks, _ = d.tasksPerNode()
	if q.gpus = min(1, d.need.GPUs); d.maxNodes == 1 {
		q.tasks, q.gpus = max(q.tasks, d.need.Tasks), d.need.GPUs
	}
	return q
}

// obstacle returns a phrase about one node.
func (q *inquiry) obstacle(node int) string {
	n := &q.site.Nodes[node]
	if why := q.ruledOut(n); why != "" {
		return why
	}
	if lack := q.lack(n, q.idle(q.site, atBest)(node), ""); lack != "" {
		return "too small: " + lack
	}
	if bar, barred := q.bars[n.Name]; barred {
		return bar.Why
	}
	if !n.Up {
		return OutOfService
	}
	return q.occupied(&q.calendar.nodes[node])
}

func (q *inquiry) ruledOut(n *Node) string {
	switch {
	case q.excluded[n.Name]:
		return "left out by --exclude"
	case !q.named(n), q.tied() && !q.required[n.Name]:
		return "not among the nodes that the job is tied to"
	case !slices.ContainsFunc(q.constraints, func(e *expression) bool { return e.holds(n) }):
		return "does not meet --constraint=" + q.need.Constraint
	case !q.shaped(n):
		return "has fewer sockets, cores or threads than were asked for"
	case !opens(q.site.reservation(q.need.Reservation), n):
		return "outside reservation " + q.need.Reservation
	}
	return ""
}

// occupied looks at a node through ever stricter lenses, until the job no longer fits.
func (q *inquiry) occupied(d *diary) string {
	l := q.calendar.lens(q.Demand)
	lack := func() string { return q.lack(d.node, d.during(l, q.now, q.until), " free") }
	var troubles []string
	if q.Demand.gpus(q.tasks, q.gpus) > 0 {
		troubles = d.node.Condition.GPUTroubles()
	}
	if l.noJobs, l.noBookings, l.noReservations = true, true, true; lack() != "" {
		return strings.Join(append([]string{lack()}, troubles...), "; ")
	}
	if l.noReservations = false; lack() != "" {
		return q.reservedWords(d.claimAgainst(l, q.now, q.until), lack())
	}
	if l.noJobs, l.noReservations = false, true; lack() != "" {
		return strings.Join(slices.Concat([]string{lack()}, q.holders(d), troubles), "; ")
	}
	if l.noReservations = false; lack() != "" {
		return q.reservedWords(d.claimAgainst(l, q.now, q.until), lack())
	}
	if l.noBookings = false; lack() != "" {
		first := slices.Min(append(slices.Clone(d.starts), q.until))
		return fmt.Sprintf("has room now, but a job that is ahead has it booked in %s, and this one might not have ended", units.FormatRoughly(first.Sub(q.now)))
	}
	o := offer{free: d.during(l, q.now, q.until)}
	switch q.offer(d.node, &o); {
	case o.gpus < q.need.GPUs:
		return fmt.Sprintf("has room for only %d of the job's %d GPUs", o.gpus, q.need.GPUs)
	case o.tasks < q.need.Tasks && q.minNodes == 1:
		return fmt.Sprintf("has room for only %d of the job's %d tasks", o.tasks, q.need.Tasks)
	case q.minNodes > 1:
		return fmt.Sprintf("has room, but the job needs %d nodes at once", q.minNodes)
	}
	return "has room"
}

func (q *inquiry) reservedWords(c *claim, lack string) string {
	if c == nil {
		return "within reservation " + q.need.Reservation + ", " + lack
	}
	what := "reservation " + c.Name
	if c.Has(api.Maint) {
		what += ", for maintenance,"
	}
	from, until := c.window(q.now)
	if c.Period() > 0 && q.until.Sub(q.now) > c.LongestGap() {
		return fmt.Sprintf("%s recurs, and leaves gaps of at most %s: the job's time limit must be shorter to run there", what, units.FormatRoughly(c.LongestGap()))
	}
	if from <= q.now {
		return fmt.Sprintf("%s has it for another %s", what, units.FormatRoughly(until.Sub(q.now)))
	}
	return fmt.Sprintf("%s begins in %s, before the job's time limit would end", what, units.FormatRoughly(from.Sub(q.now)))
}

// holders names the first few jobs that will leave a node, or the few that have its GPUs if the job wants any.
func (q *inquiry) holders(d *diary) []string {
	const named = 3
	running := slices.DeleteFunc(slices.Clone(d.entries), func(e entry) bool { return e.job == nil })
	wanted := func(e entry) int { return min(ones(e.gpus), q.Demand.gpus(q.tasks, q.gpus), 1) }
	slices.SortFunc(running, func(a, b entry) int {
		return cmp.Or(cmp.Compare(wanted(b), wanted(a)), cmp.Compare(a.until, b.until), cmp.Compare(a.job.ID, b.job.ID))
	})
	var words []string
	for _, e := range running[:min(named, len(running))] {
		left := "has no time limit"
		if e.job.State.Ended() {
			left = "is being cleared away"
		} else if e.job.TimeLimit != units.Unlimited {
			left = "has up to " + units.FormatRoughly(e.until.Sub(q.now)) + " left"
		}
		words = append(words, fmt.Sprintf("%s's job %s %s", e.job.User.Name, e.job.Ref(), left))
	}
	if len(running) > named {
		words = append(words, fmt.Sprintf("%d more run there", len(running)-named))
	}
	return words
}

// lack says what a room has too little of, or is empty. What it has is followed by suffix.
func (q *inquiry) lack(n *Node, free room, suffix string) string {
	if _, ok := q.take(n, &free, q.tasks, q.gpus); ok {
		return ""
	}
	gpus := q.Demand.gpus(q.tasks, q.gpus)
	want := q.wants(n, free.whole, q.tasks, gpus)
	var needs, haves []string
	note := func(short bool, need, have string) {
		if short {
			needs, haves = append(needs, need), append(haves, have)
		}
	}
	suitable := ones(q.suitable(n, free.gpus|free.shared))
	if q.slice > 0 {
		note(suitable == 0, memoryText(q.slice)+" of one "+q.gpuKind(), "no GPU with that much")
	} else {
		note(suitable < gpus, units.Count(gpus, q.gpuKind())+q.gpuSize(), fmt.Sprint(suitable))
	}
	note(want.cpus > free.cpus, units.Count(want.cpus, "CPU"), fmt.Sprint(max(0, free.cpus)))
	note(want.memory > free.memory, memoryText(want.memory)+" of memory", memoryText(max(0, free.memory)))
	note(want.tmp > max(0, free.tmp), memoryText(want.tmp)+" of scratch space", memoryText(max(0, free.tmp)))
	switch {
	case needs != nil && !q.single():
		needs[0] = "at least " + needs[0]
		fallthrough
	case needs != nil:
		return fmt.Sprintf("the job needs %s, and it has %s%s", strings.Join(needs, " and "), strings.Join(haves, " and "), suffix)
	case q.resources != nil && free.tasks == 0:
		return fmt.Sprintf("the job needs %s, and it has fewer%s", q.need.Resources, suffix)
	case q.need.Exclusive:
		return "the job needs all of it"
	}
	return fmt.Sprintf("its sockets cannot take %s at --ntasks-per-socket=%d", units.Count(q.tasks, "task"), q.need.TasksPerSocket)
}

func (d *Demand) gpuKind() string { return strings.TrimSpace(d.need.GPUType + " GPU") }

func (d *Demand) gpuSize() string {
	if d.need.GPUMemory == 0 {
		return ""
	}
	return " of at least " + memoryText(d.need.GPUMemory)
}
