package state

import (
	"math"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/sched/plan"
)

// classKey holds all that the planner looks at in a waiting job.
type classKey struct {
	need                api.Need
	user, userNode      string
	account, qos        string
	partitions          string
	limit, least        time.Duration
	begin, deadline     api.Time
	array               api.JobID
	pinned, interactive bool
	sight               sightKey
}

func classOf(r *record) classKey {
	key := classKey{
		need:        r.Spec.Need,
		user:        r.User.Name,
		account:     r.Spec.Account,
		qos:         r.Spec.QOS,
		partitions:  strings.Join(r.Spec.Partitions, ","),
		limit:       r.Spec.TimeLimit,
		least:       r.Spec.TimeMin,
		begin:       r.Spec.Begin,
		deadline:    r.Spec.Deadline,
		array:       r.Array.ID,
		pinned:      r.Pinned,
		interactive: r.Spec.Interactive,
		sight:       sightKeyOf(r.Spec),
	}
	if r.User.Local {
		key.userNode = r.User.Node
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
	if s.classes[key] == nil {
		demand, err := plan.NewDemand(r.Spec.Need, r.User)
		if err != nil {
			return // another release admitted it; it waits as BadConstraints
		}
		s.classes[key] = &plan.Class{Demand: demand}
	}
	r.class = s.classes[key]
	r.class.Jobs = insertSorted(r.class.Jobs, &r.Job, plan.Compare)
}

func (s *State) dequeue(r *record) {
	class := r.class
	if r.class = nil; class == nil {
		return
	}
	if class.Jobs = removeSorted(class.Jobs, &r.Job, plan.Compare); len(class.Jobs) == 0 {
		delete(s.classes, classOf(r))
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
	}
	s.endGraceTimes(&result, now)
	return result
}

// queue lists the classes, each with the room that its array's throttle leaves.
func (s *State) queue() []plan.Queue {
	queue := make([]plan.Queue, 0, len(s.classes))
	for key, class := range s.classes {
		room := math.MaxInt
		if throttle := class.Jobs[0].Array.Throttle; throttle > 0 {
			room = throttle - s.arrays[key.array].running
		}
		queue = append(queue, plan.Queue{Class: class, Room: room})
	}
	return queue
}

// partitionsOf returns the partition that a job runs in, or those that it waits in.
func partitionsOf(j *api.Job) []string {
	if j.Partition != "" {
		return []string{j.Partition}
	}
	return j.Spec.Partitions
}
