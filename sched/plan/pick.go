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
	cores := &corePicker{Node: n, free: d.freeCores(l, now), left: s.cpus}
	if l.slice == 0 {
		s.gpus = n.pickGPUs(s, cores.free)
	}
	near := n.near(s.gpus)
	if l.bySocket(n) {
		cores.takeBySocket(l.Demand, s.tasks, near)
	}
	if l.need.SpreadCores {
		cores.takeInTurns()
	}
	cores.takeNear(s.gpus)
	cores.takeTogether(n.near(d.freeNow.gpus &^ s.gpus))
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

// pickGPUs chooses among the GPUs that would do. It looks for enough of one type in one place, and
// then of one type. Of several such groups it takes one with free cores near it, and then
// the smallest, which leaves the others whole for larger jobs.
func (n *Node) pickGPUs(s seat, freeCores ranges.Set) uint64 {
	count, all := ones(s.gpus), n.Hardware.GPUs
	sameType := func(a, b int) bool { return count == 1 || all[a].Type == all[b].Type }
	samePlace := func(a, b int) bool { return sameType(a, b) && slices.Equal(all[a].Near, all[b].Near) }
	for _, alike := range []func(a, b int) bool{samePlace, sameType} {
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

// corePicker takes CPUs, in whole cores, until none is left to take.
type corePicker struct {
	*Node
	free, taken ranges.Set
	left        int
}

// take takes up to so many of the free CPUs in a pool.
func (p *corePicker) take(pool ranges.Set, most int) {
	if most = min(most, p.left); most > 0 {
		more := p.free.Intersect(pool).Lowest(most)
		p.free, p.taken, p.left = p.free.Minus(more), p.taken.Union(more), p.left-more.Len()
	}
}

// domains lists the CPUs of each memory domain or, if none is known, of each socket.
func (p *corePicker) domains() []ranges.Set {
	if len(p.Hardware.NUMA) > 0 {
		return slices.Clone(p.Hardware.NUMA)
	}
	return p.sockets()
}

func (p *corePicker) sockets() []ranges.Set {
	sockets := make([]ranges.Set, p.Hardware.Sockets)
	for i := range sockets {
		sockets[i] = p.socket(i)
	}
	return sockets
}

// takeBySocket gives each socket as many tasks as it may have, those near the GPUs first.
func (p *corePicker) takeBySocket(d *Demand, tasks int, near ranges.Set) {
	sockets := p.sockets()
	slices.SortStableFunc(sockets, func(a, b ranges.Set) int { return cmp.Compare(b.Intersect(near).Len(), a.Intersect(near).Len()) })
	for _, socket := range sockets {
		here := min(tasks, d.tasksOn(p.Node, p.free.Intersect(socket)))
		p.take(socket, here*d.coresPerTask(p.Node)*p.threads())
		tasks -= here
	}
}

// takeInTurns takes a core from each domain, round and round.
func (p *corePicker) takeInTurns() {
	domains := p.domains()
	for before := 0; p.left != before; {
		before = p.left
		for _, domain := range domains {
			p.take(domain, p.threads())
		}
	}
}

// takeNear gives each GPU its part of the cores from those near it, and then takes any that are near one.
func (p *corePicker) takeNear(gpus uint64) {
	each := p.left / p.threads() / max(1, ones(gpus)) * p.threads()
	for i := range eachBit(gpus) {
		p.take(p.Hardware.GPUs[i].Near, each)
	}
	p.take(p.near(gpus), p.left)
}

// takeTogether takes the rest from as few domains as it can. It spares the cores
// that idle GPUs will want, and then fills the fullest domain that has enough.
func (p *corePicker) takeTogether(spare ranges.Set) {
	domains := p.domains()
	rank := func(domain ranges.Set) []int {
		free := p.free.Intersect(domain)
		return []int{max(0, p.left-free.Len()), max(0, p.left-free.Minus(spare).Len()), free.Len()}
	}
	for p.left > 0 && len(domains) > 0 {
		slices.SortStableFunc(domains, func(a, b ranges.Set) int { return slices.Compare(rank(a), rank(b)) })
		p.take(domains[0], p.left)
		domains = domains[1:]
	}
	p.take(p.free, p.left)
}
