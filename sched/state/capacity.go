package state

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/sched/plan"
)

// site describes the nodes and partitions, with nothing running.
func (s *State) site() *plan.Site {
	config := &s.Config.Settings
	site := &plan.Site{Licenses: config.Licenses, Nodes: make([]plan.Node, len(s.nodeOrder)), Reservations: s.reservations(s.now), Bars: s.bars()}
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
	site.Policy = s.policy()
	for i, n := range s.nodeOrder {
		site.Nodes[i].Up = n.inService() && responding(n.Name)
	}
	site.Bars = s.withSight(site.Bars, responding)
	site.Held, site.Running = s.holdings, func(yield func(plan.Holding) bool) {
		for _, r := range s.running {
			if !yield(r.holding()) {
				return
			}
		}
	}
	return site
}

func (r *record) holding() plan.Holding {
	h := plan.Holding{Job: &r.Job, Shares: r.Shares, Licenses: r.licenses()}
	if r.active() {
		h.Until = plan.End(r.Started.Add(r.SuspendedFor), r.TimeLimit)
	}
	if r.Preemption != nil {
		h.Until = min(h.Until, r.Preemption.At)
	}
	if len(r.Busy) < len(r.Shares) {
		h.Shares = slices.DeleteFunc(slices.Clone(r.Shares), func(share api.Share) bool { return !slices.Contains(r.Busy, share.Node) })
	}
	return h
}

// occupy enters what a job holds, if anything, in what is kept for the planner.
func (s *State) occupy(r *record) {
	if len(r.Busy) == 0 {
		return
	}
	s.holdings.Add(r.holding(), s.machine)
	s.tenures.Add(&r.Job)
	if r.Preemption != nil && r.active() {
		s.noticed[r.ID] = r
	}
}

func (s *State) vacate(r *record) {
	if len(r.Busy) > 0 {
		s.holdings.Remove(r.holding(), s.machine)
		s.tenures.Remove(&r.Job)
		delete(s.noticed, r.ID)
	}
}

func (s *State) machine(name string) *api.Node { return &s.nodes[name].Node }

func (n *node) inService() bool {
	return !n.Drain && !n.Down && n.LostAt == 0 && n.Fault == "" && len(n.Condition.Closures) == 0
}

// members returns a partition's nodes, as indices into nodeOrder.
func (s *State) members(p *settings.Partition) (indices []int) {
	indices = make([]int, 0, len(s.nodeOrder))
	named := map[string]bool{}
	if p.Nodes != settings.AllNodes {
		names, _ := hostlist.Expand(p.Nodes) // checked when it was set
		for _, name := range names {
			named[name] = true
		}
	}
	for i, n := range s.nodeOrder {
		if (p.Nodes == settings.AllNodes || named[n.Name]) && p.Takes(n.Features) {
			indices = append(indices, i)
		}
	}
	return indices
}
