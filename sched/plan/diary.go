package plan

import (
	"math"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

const (
	never = api.Time(math.MaxInt64)
	// recurrences is how many occurrences of a reservation are looked at within one job's limit.
	recurrences = 15
)

// diary is the use of one node, or one licence, over time.
type diary struct {
	// freeNow leaves reservations out of account.
	freeNow, whole amount
	// sliced marks the GPUs of which jobs have shares, and crowded those with memory in use outside jobs.
	sliced, crowded uint64
	// entries begin with as many as ran of the jobs from before the pass, the last to end first.
	entries []entry
	ran     int
	before  *tenancy
	// starts lists when the booked entries begin.
	starts []api.Time
	claims []claim
	// node is nil for a licence, whose count stands in the place of CPUs.
	node *Node
}

// entry is what a job holds, or has booked.
type entry struct {
	// from is zero unless it is booked.
	from, until api.Time
	amount
	need *api.Need
	// job is set for one that ran before the pass.
	job *api.Job
	// cores are not known for a booking.
	cores ranges.Set
	// slice, if set, is all that it has of its one GPU.
	slice api.MiB
}

// lens is how the diaries are looked at: for which demand, and leaving what out.
type lens struct {
	*Demand
	now api.Time
	// own is the reservation that the demand is within.
	own *standing
	// gone picks running jobs to leave out.
	gone func(*api.Job) bool
	// hasty means that it does not matter by how much a room is too small.
	hasty                              bool
	noJobs, noBookings, noReservations bool
}

// seesAll reports whether no entry is left out.
func (l *lens) seesAll() bool { return l.gone == nil && !l.noJobs && !l.noBookings }

func (l *lens) counts(e *entry, t api.Time) bool {
	switch {
	case t < e.from || e.until <= t:
		return false
	case e.from != 0:
		return !l.noBookings
	}
	return !l.noJobs && (l.gone == nil || e.job == nil || !l.gone(e.job))
}

func (n *Node) newDiary(h health) diary {
	if h == atBest {
		return diary{node: n, whole: n.capacity(), freeNow: n.capacity()}
	}
	d := diary{node: n, whole: n.usable()}
	d.freeNow = d.whole
	for _, gpu := range n.Condition.GPUs {
		d.crowded |= bit(gpu.Index)
	}
	return d
}

func (d *diary) add(e entry, now api.Time) {
	if d.entries = append(d.entries, e); e.slice > 0 {
		d.sliced |= e.gpus
	}
	if e.from > now {
		d.starts = append(d.starts, e.from)
	} else {
		d.freeNow = d.freeNow.minus(e.amount)
	}
}

// during returns what is free all the way from one time to another.
func (d *diary) during(l *lens, from, until api.Time) room {
	free := d.at(l, from)
	for _, t := range d.starts {
		if from < t && t < until && (!l.hasty || l.least.within(free.amount, free.shared)) {
			free = free.meet(d.at(l, t))
		}
	}
	for _, c := range d.claims {
		start, end := c.window(from)
		for n := 0; n < recurrences && end != 0 && start < until && free.cpus > 0; n++ {
			if start > from {
				free = free.meet(d.at(l, start))
			}
			start, end = c.Window(end)
		}
	}
	return free
}

// at returns what is free at an instant.
func (d *diary) at(l *lens, t api.Time) room {
	free := room{amount: d.whole, whole: d.whole, tasks: maxCount}
	if t == l.now && l.seesAll() {
		free.amount = d.freeNow
	} else {
		for i := 0; i < len(d.entries); i++ {
			if e := &d.entries[i]; l.counts(e, t) {
				free.amount = free.minus(e.amount)
			} else if i < d.ran && e.until <= t {
				i = d.ran - 1 // the rest of those have ended too
			}
		}
	}
	if l.particular && d.node != nil {
		d.narrow(&free, l, t)
	}
	if !l.noReservations {
		for i := range d.claims {
			d.honour(&free, &d.claims[i], l, t)
		}
	}
	return free
}

// narrow works out what a plain amount cannot tell: the room within GPUs and sockets, and counted resources.
func (d *diary) narrow(free *room, l *lens, t api.Time) {
	if l.slice > 0 {
		roomy := free.gpus &^ d.crowded
		for i := range eachBit(d.whole.gpus & (d.sliced | d.crowded)) {
			if d.gpuLeft(l, i, t) >= l.slice {
				roomy |= bit(i)
			}
		}
		free.gpus, free.shared = free.gpus&roomy, roomy&^free.gpus
	}
	if l.bySocket(d.node) {
		cores := d.freeCores(l, t)
		free.tasks = 0
		for i := range d.node.Hardware.Sockets {
			free.tasks += l.tasksOn(d.node, cores.Intersect(d.node.socket(i)))
		}
	}
	for _, want := range l.resources {
		if d.resourceLeft(l, want.name, t) < want.count {
			free.tasks = 0
		}
	}
}

// gpuLeft returns the memory of one GPU that no job has.
func (d *diary) gpuLeft(l *lens, index int, t api.Time) api.MiB {
	left := d.node.gpuRoom(index)
	for i := range d.entries {
		if e := &d.entries[i]; e.gpus&bit(index) != 0 && l.counts(e, t) {
			if left -= e.slice; e.slice == 0 {
				return 0
			}
		}
	}
	return max(0, left)
}

func (d *diary) resourceLeft(l *lens, name string, t api.Time) int {
	left := d.node.Hardware.Resources[name]
	for i := range d.entries {
		if e := &d.entries[i]; left > 0 && l.counts(e, t) {
			left -= countOf(e.need.Resources, name)
		}
	}
	return max(0, left)
}

// freeCores lists the CPUs on which no job runs.
func (d *diary) freeCores(l *lens, t api.Time) ranges.Set {
	var used ranges.Set
	for i := range d.entries {
		if e := &d.entries[i]; l.counts(e, t) {
			used = append(used, e.cores...)
		}
	}
	return d.node.lentCPUs().Minus(used.Union(nil))
}

// honour keeps a demand out of what another reservation has not used itself, or within its own.
func (d *diary) honour(free *room, c *claim, l *lens, t api.Time) {
	if from, until := c.window(t); t < from || until <= t {
		return
	}
	unused := c.amount
	for i := range d.entries {
		if e := &d.entries[i]; e.need.Reservation == c.Name && l.counts(e, t) {
			unused = unused.minus(e.amount)
		}
	}
	unused.cpus, unused.memory, unused.tmp = max(0, unused.cpus), max(0, unused.memory), 0
	switch {
	case c.standing == l.own:
		free.confine(c.Reservation, unused.cpus, c.gpus, d.node == nil)
	case c.opposes(l):
		free.amount, free.shared = free.minus(unused), free.shared&^c.gpus
		free.gpus &^= c.gpus
	}
}

// confine holds a job to its reservation, in the kinds of thing that were counted out for that.
func (r *room) confine(own *api.Reservation, cpus int, gpus uint64, license bool) {
	if license || own.Extent.CountsCores() {
		r.cpus = min(r.cpus, cpus)
	}
	if own.Extent.GPUs > 0 {
		r.gpus, r.shared = r.gpus&gpus, r.shared&gpus
	}
}
