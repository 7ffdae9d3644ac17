package state

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/sched/plan"
)

// occupancy sums what jobs hold on one node.
type occupancy struct {
	cpus, gpus  ranges.Set
	memory, tmp api.MiB
	// slices has the memory that is given out of each GPU that jobs share.
	slices    map[int]api.MiB
	resources map[string]int
}

func (n *node) occupancy() (sum occupancy) {
	for _, r := range n.jobs {
		share, _ := r.ShareOn(n.Name)
		sum.add(&r.Spec.Need, &share)
	}
	sum.cpus, sum.gpus = sum.cpus.Union(nil), sum.gpus.Union(nil)
	return sum
}

func (o *occupancy) add(need *api.Need, share *api.Share) {
	o.cpus, o.gpus = append(o.cpus, share.CPUs...), append(o.gpus, share.GPUs...)
	o.memory, o.tmp = o.memory+share.Memory, o.tmp+need.TmpDisk
	if share.GPUMemory > 0 {
		o.slices = added(o.slices, share.GPUs.Min(), share.GPUMemory)
	}
	counts, _ := plan.ParseResources(need.Resources) // checked at submission
	for name, count := range counts {
		o.resources = added(o.resources, name, count)
	}
}

func added[K comparable, N int | int64](counts map[K]N, key K, more N) map[K]N {
	if counts == nil {
		counts = map[K]N{}
	}
	counts[key] += more
	return counts
}

// hasRoom reports whether a job can have a share with nothing given out twice.
func (n *node) hasRoom(need *api.Need, share *api.Share) bool {
	used := n.occupancy()
	sharing := share.GPUMemory > 0 && used.slices[share.GPUs.Min()] > 0
	if len(used.cpus.Intersect(share.CPUs)) > 0 || !sharing && len(used.gpus.Intersect(share.GPUs)) > 0 {
		return false
	}
	used.add(need, share)
	if share.GPUMemory > 0 {
		if gpu := share.GPUs.Min(); gpu >= len(n.Hardware.GPUs) || used.slices[gpu] > n.Hardware.GPUs[gpu].Memory {
			return false
		}
	}
	wanted, _ := plan.ParseResources(need.Resources)
	for name := range wanted {
		if used.resources[name] > n.Hardware.Resources[name] {
			return false
		}
	}
	return used.memory <= n.Hardware.Memory
}

// lends reports whether the node, in its present condition, lets a new job have a share.
func (n *node) lends(need *api.Need, share *api.Share) bool {
	c := &n.Condition
	if !n.inService() || len(share.CPUs.Intersect(c.Kept.CPUs)) > 0 || len(share.GPUs.Intersect(c.Kept.GPUs)) > 0 {
		return false
	}
	if slices.ContainsFunc(c.GPUs, func(g api.GPUCondition) bool { return share.GPUs.Has(g.Index) && g.Fault+g.Holder != "" }) {
		return false
	}
	if c.Kept.Memory == 0 && (need.TmpDisk == 0 || c.TmpRoom == 0) {
		return true
	}
	used := n.occupancy()
	return used.memory+share.Memory <= n.Hardware.Memory-c.Kept.Memory &&
		(need.TmpDisk == 0 || c.TmpRoom == 0 || used.tmp+need.TmpDisk <= c.TmpRoom)
}

// status describes a node. One that has closed itself shows as drained, with the reason.
func (s *State) status(n *node) api.NodeStatus {
	used := n.occupancy()
	status := api.NodeStatus{Node: n.Node, UsedCPUs: used.cpus, UsedMemory: used.memory, UsedGPUs: used.gpus, UsedResources: used.resources}
	for _, r := range n.jobs {
		status.Completing = status.Completing || !r.active()
	}
	status.Down, status.Drain = n.Down || n.LostAt != 0, n.Drain || n.Fault != "" || len(n.Condition.Closures) > 0
	switch {
	case n.Reason != "":
	case n.LostAt != 0:
		status.Reason, status.ReasonBy, status.ReasonAt = "Not responding", s.Owner, n.LostAt
	case n.Fault != "":
		status.Reason, status.ReasonBy, status.ReasonAt = n.Fault, s.Owner, n.FaultAt
	case len(n.Condition.Closures) > 0:
		c := n.Condition.Closures[0]
		status.Reason, status.ReasonBy, status.ReasonAt = c.Reason, cmp.Or(c.By, s.Owner), c.Since
	}
	return status
}
