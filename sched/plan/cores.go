package plan

import (
	"cmp"
	"slices"

	"sitebox/internal/ranges"
)

// corePicker takes CPUs, in whole cores, until none is left to take.
type corePicker struct {
	*Node
	domains     []ranges.Set
	free, taken ranges.Set
	// near are close to the job's GPUs, and spare to those that are idle.
	near, spare ranges.Set
	left        int
}

// domains parts a node's CPUs by socket, and within a socket by memory domain.
func (n *Node) domains() (domains []ranges.Set) {
	for i := range n.Hardware.Sockets {
		rest := n.socket(i)
		for _, numa := range n.Hardware.NUMA {
			if both := rest.Intersect(numa); len(both) > 0 {
				domains, rest = append(domains, both), rest.Minus(both)
			}
		}
		if len(rest) > 0 {
			domains = append(domains, rest)
		}
	}
	return domains
}

// socketOf returns the socket of the first of some CPUs.
func (n *Node) socketOf(cpus ranges.Set) int {
	if len(cpus) == 0 {
		return -1
	}
	return cpus.Min() / max(1, n.Hardware.CoresPerSocket*n.threads())
}

// take takes up to so many of the free CPUs in a pool, and returns how many it got.
func (p *corePicker) take(pool ranges.Set, most int) int {
	if most = min(most, p.left); most <= 0 {
		return 0
	}
	more := p.free.Intersect(pool).Lowest(most)
	p.free, p.taken, p.left = p.free.Minus(more), p.taken.Union(more), p.left-more.Len()
	return more.Len()
}

// takeBySocket gives each socket as many tasks as it may have, those near the GPUs first.
func (p *corePicker) takeBySocket(d *Demand, tasks int) {
	sockets := make([]ranges.Set, p.Hardware.Sockets)
	for i := range sockets {
		sockets[i] = p.socket(i)
	}
	slices.SortStableFunc(sockets, func(a, b ranges.Set) int { return cmp.Compare(b.Intersect(p.near).Len(), a.Intersect(p.near).Len()) })
	for _, socket := range sockets {
		here := min(tasks, d.tasksOn(p.Node, p.free.Intersect(socket)))
		cpus := here * d.coresPerTask(p.Node) * p.threads()
		p.takeTogether(socket, cpus-p.take(socket.Intersect(p.near), cpus))
		tasks -= here
	}
}

// takeInTurns takes a core from each domain, round and round.
func (p *corePicker) takeInTurns() {
	for before := 0; p.left != before; {
		before = p.left
		for _, domain := range p.domains {
			p.take(domain, p.threads())
		}
	}
}

// takeNear gives each GPU its part of the cores from those near it, and then takes any that are near one.
func (p *corePicker) takeNear(gpus uint64) {
	each := p.left / p.threads() / max(1, ones(gpus)) * p.threads()
	all := p.Hardware.GPUs
	for _, group := range groups(gpus, func(a, b int) bool { return slices.Equal(all[a].Near, all[b].Near) }) {
		p.takeTogether(p.Node.near(lowest(group, 1)), each*ones(group))
	}
	p.takeTogether(p.near, p.left)
}

// takeTogether takes up to so many from a pool, in as few sockets and then domains as it can.
func (p *corePicker) takeTogether(pool ranges.Set, most int) {
	if len(p.domains) <= 1 {
		p.take(pool, most)
		return
	}
	for most = min(most, p.left); most > 0; {
		free := p.free.Intersect(pool)
		var best ranges.Set
		var bestRank [5]int
		for _, domain := range p.domains {
			if here := free.Intersect(domain); len(here) > 0 {
				if rank := p.rank(here, free, most); best == nil || slices.Compare(rank[:], bestRank[:]) < 0 {
					best, bestRank = here, rank
				}
			}
		}
		if best == nil {
			return
		}
		most -= p.take(best, most)
	}
}

// rank is lowest for the domain whose free CPUs are best to take from. That is by the job's GPUs or its other cores,
// then in a socket that has enough, then has enough itself, then spares the cores that idle GPUs will want, and then is the fullest.
func (p *corePicker) rank(here, free ranges.Set, wanted int) [5]int {
	socket := p.socket(p.socketOf(here))
	away := 1 - min(1, len(socket.Intersect(p.near))+len(socket.Intersect(p.taken)))
	short := func(cpus ranges.Set) int { return max(0, wanted-cpus.Len()) }
	return [...]int{away, short(free.Intersect(socket)), short(here), short(here.Minus(p.spare)), here.Len()}
}
