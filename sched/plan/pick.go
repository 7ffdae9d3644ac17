package plan

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// pick turns a seat into particular GPUs and cores.
func (d *diary) pick(l *lens, s seat, now api.Time) api.Share {
	n := d.node
	cores := &corePicker{Node: n, domains: n.domains(), free: d.freeCores(l, now), left: s.cpus}
	if l.slice == 0 {
		s.gpus = n.pickGPUs(s, cores.free)
	}
	cores.near, cores.spare = n.near(s.gpus), n.near(d.freeNow.gpus&^s.gpus)
	if l.bySocket(n) {
		cores.takeBySocket(l.Demand, s.tasks)
	}
	if l.need.SpreadCores {
		cores.takeInTurns()
	}
	cores.takeNear(s.gpus)
	cores.takeTogether(cores.free, cores.left)
	share := api.Share{Node: n.Name, Tasks: s.tasks, CPUs: cores.taken, Memory: s.memory, GPUMemory: l.slice}
	share.GPUs, share.GPUType = n.gpus(s.gpus)
	if n.threads() > 1 {
		share.Threads = n.threads()
	}
	if n.Hardware.Sockets > 1 {
		share.Cores = n.Hardware.CoresPerSocket
	}
	return share
}

// near lists the CPUs that are close to any of some GPUs.
func (n *Node) near(gpus uint64) (cpus ranges.Set) {
	for i := range eachBit(gpus) {
		cpus = append(cpus, n.Hardware.GPUs[i].Near...)
	}
	return cpus.Union(nil)
}

// pickGPUs chooses among the GPUs that would do. It looks for enough of one type in one place, then by one
// socket, and then anywhere. Of several such groups it takes one with free cores near it, and then
// the smallest, which leaves the others whole for larger jobs.
func (n *Node) pickGPUs(s seat, freeCores ranges.Set) uint64 {
	count, all := ones(s.gpus), n.Hardware.GPUs
	if s.choice == s.gpus {
		return s.gpus
	}
	sameType := func(a, b int) bool { return count == 1 || all[a].Type == all[b].Type }
	samePlace := func(a, b int) bool { return sameType(a, b) && slices.Equal(all[a].Near, all[b].Near) }
	sameSocket := func(a, b int) bool { return sameType(a, b) && n.socketOf(all[a].Near) == n.socketOf(all[b].Near) }
	for _, alike := range []func(a, b int) bool{samePlace, sameSocket, sameType} {
		var best uint64
		var bestNear int
		for _, group := range groups(s.choice, alike) {
			near := min(s.cpus, freeCores.Intersect(n.near(lowest(group, count))).Len())
			if ones(group) >= count && (best == 0 || cmp.Or(cmp.Compare(near, bestNear), cmp.Compare(ones(best), ones(group))) > 0) {
				best, bestNear = group, near
			}
		}
		if best != 0 {
			return lowest(best, count)
		}
	}
	return s.gpus
}

// groups parts a mask into those of GPUs that are alike.
func groups(mask uint64, alike func(a, b int) bool) (parts []uint64) {
	for first := range eachBit(mask) {
		var group uint64
		for other := range eachBit(mask) {
			if alike(first, other) {
				group |= bit(other)
			}
		}
		if lowest(group, 1) == bit(first) {
			parts = append(parts, group)
		}
	}
	return parts
}
