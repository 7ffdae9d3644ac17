package plan

import (
	"cmp"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// seat is a job's part of one node.
type seat struct {
	node  int
	tasks int
	amount
	// choice marks all the GPUs that would do in place of those in amount.
	choice uint64
}

// take returns what so many tasks, with so many of the job's GPUs, take out of free, if that is enough.
func (d *Demand) take(n *Node, free *room, tasks, gpus int) (got seat, ok bool) {
	gpus = d.gpus(tasks, gpus)
	got = seat{tasks: tasks, amount: d.wants(n, free.whole, tasks, gpus)}
	if got.cpus > free.cpus || got.memory > free.memory || got.tmp > max(0, free.tmp) || tasks > min(free.tasks, d.mostTasks(n)) {
		return got, false
	}
	if gpus > 0 {
		if got.choice = d.suitable(n, free.shared); got.choice == 0 {
			got.choice = d.suitable(n, free.gpus)
		}
		if ones(got.choice) < gpus {
			return got, false
		}
	}
	if got.gpus = lowest(got.choice, gpus); d.need.Exclusive {
		got.gpus, got.choice = free.whole.gpus, free.whole.gpus
		return got, got.gpus&^free.gpus == 0
	}
	return got, true
}

// wants returns the CPUs, memory and scratch space that so many tasks and GPUs take of a node.
func (d *Demand) wants(n *Node, whole amount, tasks, gpus int) amount {
	cores := divideUp(d.cpus(tasks, gpus), d.threadsUsed(n))
	switch perCore := d.need.TasksPerCore; {
	case d.need.Overcommit:
	case perCore == 1 || d.bySocket(n):
		cores = max(cores, tasks*d.coresPerTask(n))
	case perCore > 1:
		cores = max(cores, divideUp(tasks, perCore))
	}
	got := amount{cpus: cores * n.threads(), memory: d.memory(n, whole, cores, gpus), tmp: d.need.TmpDisk}
	if d.need.Exclusive && got.cpus <= whole.cpus {
		got.cpus, got.memory = whole.cpus, max(got.memory, min(whole.memory, d.memory(n, whole, whole.cpus/n.threads(), gpus)))
	}
	return got
}

// gpus returns how many a node must give, given its tasks and its part of those asked for the whole job.
func (d *Demand) gpus(tasks, ofJob int) int {
	return max(ofJob, d.need.GPUsPerNode, tasks*d.need.GPUsPerTask, int(min(1, d.need.GPUMemory)))
}

// cpus returns how many were asked for. Whole cores may come to more.
func (d *Demand) cpus(tasks, gpus int) int {
	if d.need.Overcommit {
		tasks = 1
	}
	return max(tasks*max(1, d.need.CPUsPerTask), d.need.MinCPUs, gpus*d.need.CPUsPerGPU)
}

func (d *Demand) memory(n *Node, whole amount, cores, gpus int) api.MiB {
	switch d.need.MemoryPer {
	case api.PerNode:
		return cmp.Or(d.need.Memory, whole.memory)
	case api.PerCPU:
		return cmp.Or(d.need.Memory*api.MiB(cores*d.threadsUsed(n)), whole.memory)
	case api.PerGPU:
		if gpus > 0 {
			return cmp.Or(d.need.Memory*api.MiB(gpus), whole.memory)
		}
	}
	return whole.memory * api.MiB(cores*n.threads()) / api.MiB(max(1, whole.cpus))
}

func (d *Demand) threadsUsed(n *Node) int {
	return min(n.threads(), cmp.Or(d.need.ThreadsPerCore, maxCount))
}

func (d *Demand) coresPerTask(n *Node) int {
	return divideUp(max(1, d.need.CPUsPerTask), d.threadsUsed(n))
}

// mostTasks returns how many tasks --ntasks-per-socket allows on a node.
func (d *Demand) mostTasks(n *Node) int {
	return cmp.Or(d.need.TasksPerSocket*n.Hardware.Sockets, maxCount)
}

// bySocket reports whether each task must be given cores of one socket.
func (d *Demand) bySocket(n *Node) bool {
	return d.need.TasksPerSocket > 0 && n.Hardware.Sockets > 1 && !d.need.Overcommit && d.coresPerTask(n) <= n.Hardware.CoresPerSocket
}

// tasksOn returns how many tasks may go on the free CPUs of one socket.
func (d *Demand) tasksOn(n *Node, free ranges.Set) int {
	return min(d.need.TasksPerSocket, free.Len()/n.threads()/d.coresPerTask(n))
}

// suitable keeps those of some GPUs that are of the right type and size.
func (d *Demand) suitable(n *Node, gpus uint64) uint64 {
	if d.need.GPUType == "" && d.need.GPUMemory == 0 {
		return gpus
	}
	for i := range eachBit(gpus) {
		if gpu := &n.Hardware.GPUs[i]; !d.wantsType(gpu) || d.sizeOf(gpu) < d.need.GPUMemory {
			gpus &^= bit(i)
		}
	}
	return gpus
}

func (d *Demand) wantsType(gpu *api.GPU) bool {
	return d.need.GPUType == "" || d.need.GPUType == gpu.Type || strings.EqualFold(d.need.GPUType, gpu.Type)
}

// sizeOf returns a GPU's memory. For a job that takes it whole that is rounded up to
// gigabytes, since a card that is sold as having 24 reports a little less.
func (d *Demand) sizeOf(gpu *api.GPU) api.MiB {
	if d.slice > 0 {
		return gpu.Memory
	}
	return (gpu.Memory + 1023) &^ 1023
}
