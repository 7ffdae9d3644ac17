package plan

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/policy"
)

// Class is waiting jobs that differ in nothing that the planner looks at.
type Class struct {
	Demand *Demand
	// Jobs are in the order of [Compare].
	Jobs []*api.Job

	// These are set while the class is in a family.
	place place
	size  size
}

// NewClass returns an empty class for jobs like one.
func NewClass(job *api.Job) (*Class, error) {
	demand, err := demandOf(&job.Spec.Need, job.User)
	return &Class{Demand: demand}, err
}

// Compare orders the jobs of one class by their turn. Time does not change it.
func Compare(a, b *api.Job) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), compareIDs(a, b)) }

func compareIDs(a, b *api.Job) int {
	if c := cmp.Compare(a.Ref().ID, b.Ref().ID); c != 0 || a.Array.ID == 0 {
		return c
	}
	return cmp.Compare(a.Array.Tasks.Min(), b.Array.Tasks.Min())
}

// Family holds classes that differ only in size, by what [Kin] leaves out, and in their time limits. So they
// could all use the same nodes. A pass asks whether the smallest of many could start, and leaves them all out if not.
type Family struct {
	racks []rack
	// floor is no larger than any class in the racks, in any respect.
	floor size
	// overtaken has the classes whose first job may become overdue, and so go out of order.
	overtaken []*Class
}

// Kin returns as much of a need as the classes of a family must have in common.
func Kin(need api.Need) api.Need {
	need.Memory, need.MemoryPer, need.CPUsPerTask = 0, 0, 0
	if need.Nodes == "" { // or else the counts say whether the job may have other nodes
		need.MinNodes, need.MaxNodes, need.Tasks, need.TasksPerNode = 0, 0, 0, 0
		need.GPUs, need.GPUsPerNode = min(1, need.GPUs+need.GPUsPerNode), 0
	}
	return need
}

// Empty reports whether the family has no class.
func (f *Family) Empty() bool { return len(f.racks)+len(f.overtaken) == 0 }

// Add puts a class in its place. It must be removed before its first job is changed, and added again.
func (f *Family) Add(c *Class) {
	job := c.Jobs[0]
	c.place, c.size = place{policy.Rounded(job.TimeLimit), job.Priority, job.Eligible, job.Ref().ID, job.ID}, sizeOf(c.Demand, job.Spec)
	if job.Pinned {
		c.place.limit, c.place.eligible = 0, 0 // which earn it nothing
	}
	if job.Overtaken != 0 {
		f.overtaken = append(f.overtaken, c)
		return
	}
	at := f.rackFor(c)
	if at < 0 {
		at, f.racks = len(f.racks), append(f.racks, rack{})
	}
	f.racks[at].add(c)
	f.measure()
}

// Remove takes a class out.
func (f *Family) Remove(c *Class) {
	if at := slices.Index(f.overtaken, c); at >= 0 {
		f.overtaken = slices.Delete(f.overtaken, at, at+1)
		return
	}
	at := f.rackFor(c)
	if f.racks[at].remove(c); len(f.racks[at].shelves) == 0 {
		f.racks = slices.Delete(f.racks, at, at+1)
	}
	f.measure()
}

func (f *Family) rackFor(c *Class) int {
	return slices.IndexFunc(f.racks, func(r rack) bool { return r.first.limit == c.place.limit })
}

func (f *Family) measure() { f.floor = floorOf(f.racks, func(r rack) size { return r.floor }) }

// Heads yields a few of the classes that go first among those of each length.
func (f *Family) Heads(few int) iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		for i := range f.racks {
			for at, n := (cursor{rack: &f.racks[i]}), 0; n < few && at.class() != nil; at, n = at.next(), n+1 {
				if !yield(at.class()) {
					return
				}
			}
		}
		slices.Values(f.overtaken)(yield)
	}
}

// best returns the rack whose first class goes before the others'.
func (f *Family) best(judge *policy.Judge) *rack {
	best, most := &f.racks[0], math.MinInt
	for i := range f.racks {
		r := &f.racks[i]
		age, short := judge.Waited(r.first.eligible, r.first.limit)
		if points := r.first.priority + age + short; points > most || points == most && r.first.id < best.first.id {
			best, most = r, points
		}
	}
	return best
}

// oldest returns, of the first classes of the racks that pass a test, that with the lowest id, or nil.
func (f *Family) oldest(among func(*rack) bool) *Class {
	var oldest *rack
	for i := range f.racks {
		if r := &f.racks[i]; (oldest == nil || r.first.id < oldest.first.id) && among(r) {
			oldest = r
		}
	}
	return cursor{rack: oldest}.class()
}

// Queue is the jobs that wait for nothing but the planner.
type Queue struct {
	// Families come in any order, and Classes counts what they hold.
	Families iter.Seq[*Family]
	Classes  int
	// Room returns how many of a class's jobs an array's throttle lets start.
	Room func(*Class) int
	// With and Without add classes and leave one out, to see what would follow.
	With    []*Class
	Without *Class
	// awaiting means that the pass is to show what room one more job would find.
	awaiting bool
}
