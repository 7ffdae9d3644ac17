package plan

import (
	"cmp"
	"slices"
	"sort"
)

// offer is what one node could do for a job.
type offer struct {
	node int
	free room
	// tasks is the most that it can run, and gpus the most of those asked for the whole job.
	tasks, gpus int
}

// tasksPerNode returns the fewest and the most tasks that one node may run.
func (d *Demand) tasksPerNode() (fewest, most int) {
	if d.need.Tasks == 0 {
		return max(1, d.need.TasksPerNode), max(1, d.need.TasksPerNode)
	}
	return 1, cmp.Or(d.need.TasksPerNode, d.need.Tasks)
}

// offer finds how much of the job a node could run, if any.
func (d *Demand) offer(n *Node, o *offer) bool {
	fits := func(tasks, gpus int) bool {
		_, ok := d.take(n, &o.free, tasks, gpus)
		return ok
	}
	fewest, most := d.tasksPerNode()
	gpus := min(1, d.need.GPUs)
	if !fits(fewest, gpus) {
		return false
	}
	o.tasks = fewest + sort.Search(most-fewest, func(more int) bool { return !fits(fewest+more+1, gpus) })
	o.gpus = gpus + sort.Search(d.need.GPUs-gpus, func(more int) bool { return !fits(fewest, gpus+more+1) })
	return true
}

// fuller orders offers so as to keep room for large jobs: the lightest node, then one
// whose GPUs are already shared, then that with the fewest free GPUs, and then CPUs.
func (s *Site) fuller(a, b *offer) int {
	return cmp.Or(
		cmp.Compare(s.Nodes[a.node].Weight, s.Nodes[b.node].Weight),
		cmp.Compare(min(1, b.free.shared), min(1, a.free.shared)),
		cmp.Compare(ones(a.free.gpus), ones(b.free.gpus)),
		cmp.Compare(a.free.cpus, b.free.cpus))
}

// fit places a job on some of the nodes, given what each has free, or returns nil.
func (d *Demand) fit(site *Site, nodes []int, free func(node int) room) []seat {
	if d.minNodes == 1 && !d.greedy {
		if seats := d.fitOne(site, nodes, free); seats != nil || d.single() {
			return seats
		}
	}
	var required []offer
	others := make([]offer, 0, min(len(nodes), 2*d.minNodes))
	for _, node := range nodes {
		if o := (offer{node: node, free: free(node)}); !d.offer(&site.Nodes[node], &o) {
			continue
		} else if d.required[site.Nodes[node].Name] {
			required = append(required, o)
		} else {
			others = append(others, o)
		}
	}
	if len(required) < len(d.required) || len(required)+len(others) < d.minNodes {
		return nil
	}
	for _, size := range []func(*offer) int{
		func(o *offer) int { return o.gpus*maxCount + o.tasks },
		func(o *offer) int { return o.tasks*maxCount + o.gpus },
	} {
		order := make([]*offer, len(others))
		for i := range others {
			order[i] = &others[i]
		}
		slices.SortFunc(order, func(a, b *offer) int {
			return cmp.Or(cmp.Compare(size(b), size(a)), site.fuller(a, b), cmp.Compare(a.node, b.node))
		})
		if chosen := d.gather(required, order); chosen != nil {
			return d.deal(site, chosen)
		}
	}
	return nil
}

// single reports whether the job would never be given more than one node.
func (d *Demand) single() bool {
	return d.maxNodes == 1 || d.minNodes == 1 && !d.greedy && max(d.need.Tasks, d.need.GPUs) <= 1
}

// fitOne places the whole job on the fullest node that has room for it.
func (d *Demand) fitOne(site *Site, nodes []int, free func(node int) room) []seat {
	var best offer
	var found seat
	for _, node := range nodes {
		n := &site.Nodes[node]
		if d.required != nil && !d.required[n.Name] {
			continue
		}
		o := offer{node: node, free: free(node)}
		if !d.least.within(o.free.amount, o.free.shared) || found.tasks > 0 && site.fuller(&o, &best) >= 0 {
			continue
		}
		if s, ok := d.takeAll(n, &o.free); ok {
			best, found = o, s
		}
	}
	if found.tasks == 0 {
		return nil
	}
	found.node = best.node
	return []seat{found}
}

// fits reports whether fit would find a place. It looks no further than it must.
func (d *Demand) fits(site *Site, nodes []int, free func(node int) room) bool {
	if d.required != nil {
		return d.fit(site, nodes, free) != nil
	}
	var count, tasks, gpus int
	for i, node := range nodes {
		if count+len(nodes)-i < d.minNodes {
			return false
		}
		o := offer{free: free(node)}
		if !d.least.within(o.free.amount, o.free.shared) || !d.offer(&site.Nodes[node], &o) {
			continue
		}
		if d.single() {
			if _, ok := d.takeAll(&site.Nodes[node], &o.free); ok {
				return true
			}
		} else if count, tasks, gpus = count+1, tasks+o.tasks, gpus+o.gpus; count >= d.minNodes && tasks >= d.need.Tasks && gpus >= d.need.GPUs {
			// With few enough, and only one thing to share out, the largest offers can only do better.
			return count <= d.maxNodes && min(d.need.Tasks, d.need.GPUs) == 0 || d.fit(site, nodes, free) != nil
		}
	}
	return false
}

// takeAll is take for the whole job.
func (d *Demand) takeAll(n *Node, free *room) (seat, bool) {
	fewest, _ := d.tasksPerNode()
	return d.take(n, free, max(fewest, d.need.Tasks), d.need.GPUs)
}

// health says whether a node's passing troubles count: failed and held GPUs, GPU memory in use outside jobs, a full disk.
type health bool

const (
	asItIs health = false
	atBest health = true
)

// idle returns the room on nodes that run nothing.
func (d *Demand) idle(site *Site, h health) func(node int) room {
	own, l := site.reservation(d.need.Reservation), &lens{Demand: d}
	return func(node int) room {
		n := &site.Nodes[node]
		empty := n.newDiary(h)
		free := empty.at(l, 0)
		if own != nil {
			if part, ok := own.PortionOn(n.Name); ok {
				all := n.reserved(part)
				free.confine(own, all.cpus, all.gpus, false)
			}
		}
		return free
	}
}

// possible reports whether the nodes could run the job if they ran nothing else.
func (d *Demand) possible(site *Site, nodes []int, h health) bool {
	return d.fits(site, nodes, d.idle(site, h))
}

// gather takes the required offers, and then others in order until they are enough.
func (d *Demand) gather(required []offer, others []*offer) []offer {
	chosen := append(make([]offer, 0, d.minNodes), required...)
	var tasks, gpus int
	for _, o := range chosen {
		tasks, gpus = tasks+o.tasks, gpus+o.gpus
	}
	enough := func() bool { return len(chosen) >= d.minNodes && tasks >= d.need.Tasks && gpus >= d.need.GPUs }
	for _, o := range others {
		if len(chosen) == d.maxNodes || !d.greedy && enough() {
			break
		}
		chosen, tasks, gpus = append(chosen, *o), tasks+o.tasks, gpus+o.gpus
	}
	if !enough() {
		return nil
	}
	return chosen
}

// deal shares the job's tasks and GPUs out over the chosen nodes.
func (d *Demand) deal(site *Site, chosen []offer) []seat {
	slices.SortFunc(chosen, func(a, b offer) int { return cmp.Compare(a.node, b.node) })
	fewest, _ := d.tasksPerNode()
	tasks := shareOut(d.need.Tasks, fewest, chosen, d.need.Spread || d.need.Overcommit, func(o offer) int { return o.tasks })
	gpus := shareOut(d.need.GPUs, min(1, d.need.GPUs), chosen, true, func(o offer) int { return o.gpus })
	seats := make([]seat, len(chosen))
	for i, o := range chosen {
		seats[i], _ = d.take(&site.Nodes[o.node], &o.free, tasks[i], gpus[i])
		seats[i].node = o.node
	}
	return seats
}

// shareOut gives each offer the least, and the rest of total in turns or, as Slurm does with tasks, to the first that have room.
func shareOut(total, least int, offers []offer, inTurns bool, most func(offer) int) []int {
	counts := slices.Repeat([]int{least}, len(offers))
	for left := total - least*len(offers); left > 0; {
		for i, o := range offers {
			more := min(left, most(o)-counts[i])
			if inTurns {
				more = min(more, 1)
			}
			counts[i] += more
			left -= more
		}
	}
	return counts
}
