package state

import (
	"math"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/sched/plan"
)

// classKey holds all that the planner looks at in a waiting job.
type classKey struct {
	need            api.Need
	user, userNode  string
	partitions      string
	limit, least    time.Duration
	begin, deadline api.Time
	array           api.JobID
}

func classOf(r *record) classKey {
	key := classKey{
		need:       r.Spec.Need,
		user:       r.User.Name,
		partitions: strings.Join(r.Spec.Partitions, ","),
		limit:      r.Spec.TimeLimit,
		least:      r.Spec.TimeMin,
		begin:      r.Spec.Begin,
		deadline:   r.Spec.Deadline,
		array:      r.Array.ID,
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
	at, _ := slices.BinarySearchFunc(r.class.Jobs, &r.Job, plan.Compare)
	r.class.Jobs = slices.Insert(r.class.Jobs, at, &r.Job)
}

func (s *State) dequeue(r *record) {
	class := r.class
	if r.class = nil; class == nil {
		return
	}
	if at, _ := slices.BinarySearchFunc(class.Jobs, &r.Job, plan.Compare); at == 0 {
		class.Jobs[0], class.Jobs = nil, class.Jobs[1:] // the usual case, without moving the rest
	} else {
		class.Jobs = slices.Delete(class.Jobs, at, at+1)
	}
	if len(class.Jobs) == 0 {
		delete(s.classes, classOf(r))
	}
}

// Plan runs the planner. Responding says which nodes the scheduler can reach.
func (s *State) Plan(now api.Time, responding func(node string) bool) plan.Result {
	if len(s.classes) == 0 {
		return plan.Result{}
	}
	return plan.Plan(s.busySite(responding), s.queue(), now)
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

// site describes the nodes and partitions, with nothing running.
func (s *State) site() *plan.Site {
	config := &s.Config.Settings
	site := &plan.Site{Licenses: config.Licenses, Nodes: make([]plan.Node, len(s.nodeOrder))}
	for i, n := range s.nodeOrder {
		site.Nodes[i] = plan.Node{Node: &n.Node, Modules: n.Modules}
	}
	for i := range config.Partitions {
		p := &config.Partitions[i]
		site.Partitions = append(site.Partitions, plan.Partition{Partition: p, Members: s.members(p)})
	}
	return site
}

func (s *State) busySite(responding func(node string) bool) *plan.Site {
	site := s.site()
	for i, n := range s.nodeOrder {
		site.Nodes[i].Up = n.inService() && responding(n.Name)
	}
	for _, r := range s.running {
		h := plan.Holding{Shares: r.Shares, Licenses: r.licenses()}
		if r.active() {
			h.Until = plan.End(r.Started.Add(r.SuspendedFor), r.TimeLimit)
		}
		if len(r.Busy) < len(r.Shares) {
			h.Shares = slices.DeleteFunc(slices.Clone(r.Shares), func(share api.Share) bool { return !slices.Contains(r.Busy, share.Node) })
		}
		site.Running = append(site.Running, h)
	}
	return site
}

func (n *node) inService() bool {
	return !n.Drain && !n.Down && n.LostAt == 0 && n.Fault == "" && len(n.Condition.Closures) == 0
}

// members returns a partition's nodes, as indices into nodeOrder.
func (s *State) members(p *settings.Partition) (indices []int) {
	named := map[string]bool{}
	if p.Nodes != settings.AllNodes {
		names, _ := hostlist.Expand(p.Nodes) // checked when it was set
		for _, name := range names {
			named[name] = true
		}
	}
	for i, n := range s.nodeOrder {
		if p.Nodes == settings.AllNodes || named[n.Name] {
			indices = append(indices, i)
		}
	}
	return indices
}

// partitionsOf returns the partition that a job runs in, or those that it waits in.
func partitionsOf(j *api.Job) []string {
	if j.Partition != "" {
		return []string{j.Partition}
	}
	return j.Spec.Partitions
}
