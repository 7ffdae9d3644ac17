package state

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	"sitebox/internal/api"
	"sitebox/sched/plan"
	"sitebox/sched/policy"
)

// familyKey holds all that the planner looks at in a waiting job, but for its size: see plan.Family.
type familyKey struct {
	need                api.Need
	user, userNode      string
	account, qos        string
	partitions          string
	least               time.Duration
	begin, deadline     api.Time
	pinned, interactive bool
	limited             bool
	sight               sightKey
}

// planning is what is kept up for the planner as jobs change, so that a pass need not go through them.
type planning struct {
	families map[unique.Handle[familyKey]]*plan.Family
	holdings plan.Holdings
	tenures  policy.Tenures
	// noticed has the running jobs that have been told to make way.
	noticed map[api.JobID]*record
	views   *viewCache
}

func newPlanning() planning {
	return planning{
		families: map[unique.Handle[familyKey]]*plan.Family{}, holdings: plan.NewHoldings(), tenures: policy.Tenures{},
		noticed: map[api.JobID]*record{}, views: new(viewCache),
	}
}

// classKey adds what plan.Kin leaves out. It is small, since each job may have its own.
type classKey struct {
	family    unique.Handle[familyKey]
	limit     time.Duration
	array     api.JobID
	memory    api.MiB
	counts    [7]int32
	memoryPer api.Per
}

func classOf(r *record) classKey {
	spec, need := r.Spec, &r.Spec.Need
	family := familyKey{
		need:        plan.Kin(*need),
		user:        r.User.Name,
		account:     spec.Account,
		qos:         spec.QOS,
		partitions:  strings.Join(spec.Partitions, ","),
		least:       spec.TimeMin,
		begin:       spec.Begin,
		deadline:    spec.Deadline,
		pinned:      r.Pinned,
		interactive: spec.Interactive,
		limited:     spec.TimeLimit != 0,
		sight:       sightKeyOf(spec),
	}
	if r.User.Local {
		family.userNode = r.User.Node
	}
	key := classKey{family: unique.Make(family), limit: spec.TimeLimit, array: r.Array.ID, memory: need.Memory, memoryPer: need.MemoryPer}
	for i, count := range [...]int{need.CPUsPerTask, need.MinNodes, need.MaxNodes, need.Tasks, need.TasksPerNode, need.GPUs, need.GPUsPerNode} {
		key.counts[i] = int32(count) // a demand allows far less
	}
	return key
}

// ready reports whether only the planner stands between a job and its start.
func (r *record) ready() bool { return r.State == api.Pending && r.Hold == 0 && len(r.Depends) == 0 }

func (s *State) enqueue(r *record) {
	if !r.ready() {
		return
	}
	key := classOf(r)
	class, family := s.classes[key], s.families[key.family]
	if class == nil {
		var err error
		if class, err = plan.NewClass(&r.Job); err != nil {
			return // another release admitted it; it waits as BadConstraints
		}
		if family == nil {
			family = new(plan.Family)
			s.families[key.family] = family
		}
		s.classes[key] = class
	}
	r.class, class.Jobs = class, insertSorted(class.Jobs, &r.Job, plan.Compare)
	if class.Jobs[0] != &r.Job {
		return
	}
	if len(class.Jobs) > 1 {
		family.Remove(class)
	}
	family.Add(class)
}

func (s *State) dequeue(r *record) {
	class := r.class
	if r.class = nil; class == nil {
		return
	}
	first := class.Jobs[0] == &r.Job
	if class.Jobs = removeSorted(class.Jobs, &r.Job, plan.Compare); !first {
		return
	}
	key := classOf(r)
	family := s.families[key.family]
	if family.Remove(class); len(class.Jobs) > 0 {
		family.Add(class)
		return
	}
	if delete(s.classes, key); family.Empty() {
		delete(s.families, key.family)
	}
}

func insertSorted[T any](list []*T, item *T, compare func(a, b *T) int) []*T {
	at, _ := slices.BinarySearchFunc(list, item, compare)
	return slices.Insert(list, at, item)
}

func removeSorted[T any](list []*T, item *T, compare func(a, b *T) int) []*T {
	at, _ := slices.BinarySearchFunc(list, item, compare)
	if at == 0 { // the usual case, without moving the rest
		list[0] = nil
		return list[1:]
	}
	return slices.Delete(list, at, at+1)
}

// Plan runs the planner. Responding says which nodes the scheduler can reach.
func (s *State) Plan(now api.Time, responding func(node string) bool) (result plan.Result) {
	if len(s.classes) > 0 {
		result = plan.Plan(s.busySite(responding), s.queue(), now)
		result.Waits.Current = func() (*plan.Site, plan.Queue) { return s.busySite(responding), s.queue() }
	}
	s.endGraceTimes(&result, now)
	return result
}

func (s *State) queue() plan.Queue {
	return plan.Queue{Families: maps.Values(s.families), Classes: len(s.classes), Room: s.room}
}

// room returns how many of a class's jobs its array's throttle lets start.
func (s *State) room(class *plan.Class) int {
	if a := &class.Jobs[0].Array; a.Throttle > 0 {
		return a.Throttle - s.arrays[a.ID].running
	}
	return math.MaxInt
}

// partitionsOf returns the partition that a job runs in, or those that it waits in.
func partitionsOf(j *api.Job) []string {
	if j.Partition != "" {
		return []string{j.Partition}
	}
	return j.Spec.Partitions
}
