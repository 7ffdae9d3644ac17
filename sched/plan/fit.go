package plan

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"sitebox/internal/api"
)

// MaxGPUs is how many GPUs of one node can be given out.
const MaxGPUs = 64

// amount is some of a node: a number of CPUs, memory, and a bit for each particular GPU.
type amount struct {
	cpus   int
	memory api.MiB
	gpus   uint64
}

func (n *Node) whole() amount {
	return amount{n.Hardware.CPUs(), n.Hardware.Memory, 1<<min(len(n.Hardware.GPUs), MaxGPUs) - 1}
}

func (a amount) minus(b amount) amount {
	return amount{a.cpus - b.cpus, a.memory - b.memory, a.gpus &^ b.gpus}
}

// seat is a job's part of one node.
type seat struct {
	node  int
	tasks int
	amount
}

// offer is what one node could do for a job.
type offer struct {
	node int
	free amount
	// tasks is the most that it can run, and gpus the most of those asked for the whole job.
	tasks, gpus int
}

// take returns what so many tasks, with so many of the job's GPUs, take out of free, if that is enough.
func (d *Demand) take(n *Node, free amount, tasks, gpus int) (got amount, ok bool) {
	need, whole := &d.need, n.whole()
	gpus = max(gpus, need.GPUsPerNode, tasks*need.GPUsPerTask)
	for i, left := 0, gpus; left > 0; i++ {
		if i == min(len(n.Hardware.GPUs), MaxGPUs) {
			return got, false
		}
		if free.gpus&(1<<i) != 0 && d.wantsType(n.Hardware.GPUs[i]) {
			got.gpus |= 1 << i
			left--
		}
	}
	threads := max(1, n.Hardware.ThreadsPerCore)
	got.cpus = divideUp(d.cpus(tasks, gpus), threads) * threads
	if got.cpus > whole.cpus {
		return got, false
	}
	got.memory = d.memory(whole, got.cpus, gpus)
	if need.Exclusive {
		got = amount{whole.cpus, max(got.memory, min(whole.memory, d.memory(whole, whole.cpus, gpus))), whole.gpus}
	}
	return got, got.cpus <= free.cpus && got.memory <= free.memory && got.gpus&^free.gpus == 0
}

func (d *Demand) cpus(tasks, gpus int) int {
	if d.need.Overcommit {
		tasks = 1
	}
	return max(tasks*max(1, d.need.CPUsPerTask), d.need.MinCPUs, gpus*d.need.CPUsPerGPU)
}

func (d *Demand) memory(whole amount, cpus, gpus int) api.MiB {
	switch d.need.MemoryPer {
	case api.PerNode:
		return cmp.Or(d.need.Memory, whole.memory)
	case api.PerCPU:
		return cmp.Or(d.need.Memory*api.MiB(cpus), whole.memory)
	case api.PerGPU:
		if gpus > 0 {
			return cmp.Or(d.need.Memory*api.MiB(gpus), whole.memory)
		}
	}
	return whole.memory * api.MiB(cpus) / api.MiB(whole.cpus)
}

// tasksPerNode returns the fewest and the most tasks that one node may run.
func (d *Demand) tasksPerNode() (fewest, most int) {
	if d.need.Tasks == 0 {
		return max(1, d.need.TasksPerNode), max(1, d.need.TasksPerNode)
	}
	return 1, cmp.Or(d.need.TasksPerNode, d.need.Tasks)
}

func (d *Demand) offer(site *Site, node int, free amount) (offer, bool) {
	fits := func(tasks, gpus int) bool {
		_, ok := d.take(&site.Nodes[node], free, tasks, gpus)
		return ok
	}
	fewest, most := d.tasksPerNode()
	gpus := min(1, d.need.GPUs)
	if free.cpus <= 0 || !fits(fewest, gpus) {
		return offer{}, false
	}
	return offer{
		node:  node,
		free:  free,
		tasks: fewest + sort.Search(most-fewest, func(more int) bool { return !fits(fewest+more+1, gpus) }),
		gpus:  gpus + sort.Search(d.need.GPUs-gpus, func(more int) bool { return !fits(fewest, gpus+more+1) }),
	}, true
}

// fit places a job on some of the nodes, given what each has free, or returns nil.
func (d *Demand) fit(site *Site, nodes []int, free func(node int) amount) []seat {
	var required, others []offer
	for _, node := range nodes {
		if o, ok := d.offer(site, node, free(node)); !ok {
			continue
		} else if d.required[site.Nodes[node].Name] {
			required = append(required, o)
		} else {
			others = append(others, o)
		}
	}
	if len(required) < len(d.required) {
		return nil
	}
	// Fill the fullest nodes first, and those without free GPUs before all: it keeps room for large jobs.
	slices.SortStableFunc(others, func(a, b offer) int {
		return cmp.Or(
			cmp.Compare(site.Nodes[a.node].Weight, site.Nodes[b.node].Weight),
			cmp.Compare(bits.OnesCount64(a.free.gpus), bits.OnesCount64(b.free.gpus)),
			cmp.Compare(a.free.cpus, b.free.cpus))
	})
	if len(required) == 0 && d.minNodes == 1 && !d.greedy {
		if i := slices.IndexFunc(others, func(o offer) bool { return o.tasks >= d.need.Tasks && o.gpus >= d.need.GPUs }); i >= 0 {
			return d.deal(site, others[i:i+1])
		}
	}
	for _, size := range []func(offer) int{
		func(o offer) int { return o.gpus*maxCount + o.tasks },
		func(o offer) int { return o.tasks*maxCount + o.gpus },
	} {
		slices.SortStableFunc(others, func(a, b offer) int { return cmp.Compare(size(b), size(a)) })
		if chosen := d.gather(required, others); chosen != nil {
			return d.deal(site, chosen)
		}
	}
	return nil
}

// fitIdle is fit on nodes that run nothing.
func (d *Demand) fitIdle(site *Site, nodes []int) []seat {
	return d.fit(site, nodes, func(node int) amount { return site.Nodes[node].whole() })
}

// gather takes the required offers, and then others in order until they are enough.
func (d *Demand) gather(required, others []offer) []offer {
	offers := slices.Concat(required, others)
	var count, tasks, gpus int
	enough := func() bool { return count >= d.minNodes && tasks >= d.need.Tasks && gpus >= d.need.GPUs }
	for count < min(len(offers), d.maxNodes) && (d.greedy || !enough()) {
		tasks, gpus = tasks+offers[count].tasks, gpus+offers[count].gpus
		count++
	}
	if !enough() {
		return nil
	}
	return offers[:count]
}

// deal shares the job's tasks and GPUs out over the chosen nodes.
func (d *Demand) deal(site *Site, chosen []offer) []seat {
	slices.SortFunc(chosen, func(a, b offer) int { return cmp.Compare(a.node, b.node) })
	fewest, _ := d.tasksPerNode()
	tasks := shareOut(d.need.Tasks, fewest, chosen, d.need.Spread || d.need.Overcommit, func(o offer) int { return o.tasks })
	gpus := shareOut(d.need.GPUs, min(1, d.need.GPUs), chosen, true, func(o offer) int { return o.gpus })
	seats := make([]seat, len(chosen))
	for i, o := range chosen {
		got, _ := d.take(&site.Nodes[o.node], o.free, tasks[i], gpus[i])
		seats[i] = seat{o.node, tasks[i], got}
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
