package layout

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/binding"
	"sitebox/internal/ranges"
)

// MaxOvercommitted is the most tasks that one step may have share a node's CPUs.
const MaxOvercommitted = 512

// room is what is free of a share, and how many of the step's tasks that could take.
type room struct {
	api.Share
	tasks int
}

func (r request) cpusPerTask() int {
	return max(1, cmp.Or(r.Need.CPUsPerTask, r.Need.CPUsPerGPU*r.Need.GPUsPerTask))
}

func (r request) countsGPUs() bool { return r.Need.GPUs+r.Need.GPUsPerNode+r.Need.GPUsPerTask > 0 }

func (r request) roomIn(share api.Share, held []api.Part) room {
	free, n := share, r.Need
	for _, part := range held {
		if part.Node == share.Node {
			free.CPUs, free.GPUs, free.Memory = free.CPUs.Minus(part.CPUs), free.GPUs.Minus(part.GPUs), free.Memory-part.Memory
		}
	}
	if r.countsGPUs() && n.GPUType != "" && share.GPUType != "" && n.GPUType != share.GPUType {
		free.GPUs = nil
	}
	tasks := free.CPUs.Len() / r.cpusPerTask()
	if n.Overcommit && len(free.CPUs) > 0 {
		tasks = max(tasks, MaxOvercommitted)
	}
	if n.GPUsPerTask > 0 {
		tasks = min(tasks, free.GPUs.Len()/n.GPUsPerTask)
	}
	if n.MemoryPer == api.PerCPU && n.Memory > 0 && !n.Overcommit {
		tasks = min(tasks, int(free.Memory/n.Memory)/r.cpusPerTask())
	}
	switch {
	case !r.Exact && free.CPUs.Len() < share.CPUs.Len(),
		!r.NoGPUs && !r.countsGPUs() && free.GPUs.Len() < share.GPUs.Len(),
		free.GPUs.Len() < max(n.GPUsPerNode, min(n.GPUs, 1)),
		n.MemoryPer == api.PerNode && free.Memory < n.Memory,
		n.Tasks == 0 && tasks < n.TasksPerNode:
		tasks = 0
	}
	return room{Share: free, tasks: min(tasks, cmp.Or(n.TasksPerNode, tasks))}
}

// fill lays the step out on exactly these rooms.
func (r request) fill(rooms []room) (api.Layout, bool) {
	ranks := r.ranks(rooms)
	gpus := r.gpuCounts(rooms, ranks)
	if ranks == nil || gpus == nil {
		return api.Layout{}, false
	}
	layout := api.Layout{CPUsPerTask: r.Need.CPUsPerTask, GPUsPerTask: r.Need.GPUsPerTask, CPUFreq: r.CPUFreq}
	for i, room := range rooms {
		cpus := max(len(ranks[i])*r.cpusPerTask(), gpus[i]*r.Need.CPUsPerGPU)
		if r.Need.Overcommit {
			cpus = min(cpus, room.CPUs.Len())
		}
		part := api.Part{Node: room.Node, Ranks: ranges.Of(ranks[i]...), CPUs: room.CPUs, GPUs: lowest(room.GPUs, gpus[i])}
		if r.Exact {
			part.CPUs = r.exactCPUs(room, len(ranks[i]), cpus)
		}
		part.Memory = r.Need.Memory * map[api.Per]api.MiB{api.PerNode: 1, api.PerCPU: api.MiB(cpus), api.PerGPU: api.MiB(gpus[i])}[r.Need.MemoryPer]
		if len(ranks[i]) == 0 || len(ranks[i]) > room.tasks || cpus > room.CPUs.Len() || part.Memory > room.Memory {
			return api.Layout{}, false
		}
		layout.Parts = append(layout.Parts, part)
	}
	return layout, true
}

// exactCPUs chooses so many of a room's CPUs, in the sockets and cores that the tasks may have.
func (r request) exactCPUs(of room, tasks, count int) ranges.Set {
	if count != tasks*r.cpusPerTask() || count >= of.CPUs.Len() {
		return lowest(of.CPUs, count)
	}
	shape := binding.Shape(r.Need, r.job.Spec.Need)
	return binding.Step{
		Hardware: api.Hardware{CoresPerSocket: cmp.Or(of.Cores, of.CPUs.Max()+1), ThreadsPerCore: max(1, of.Threads)},
		CPUs:     of.CPUs, Tasks: tasks, CPUsPerTask: r.cpusPerTask(),
		TasksPerSocket: shape.TasksPerSocket, TasksPerCore: shape.TasksPerCore, OverSockets: r.OverSockets,
	}.Exact()
}

// ranks returns those of each room, or nil if there are too many tasks.
func (r request) ranks(rooms []room) [][]int {
	ranks := make([][]int, len(rooms))
	if len(r.Arbitrary) > 0 {
		for rank, node := range r.Arbitrary {
			i := slices.IndexFunc(rooms, func(of room) bool { return of.Node == node })
			ranks[i] = append(ranks[i], rank)
		}
		return ranks
	}
	counts := r.taskCounts(rooms)
	if counts == nil {
		return nil
	}
	for rank, total := 0, sum(counts); rank < total; {
		for i, count := range counts {
			for range min(cmp.Or(r.Plane, count), count-len(ranks[i])) {
				ranks[i] = append(ranks[i], rank)
				rank++
			}
		}
	}
	return ranks
}

// taskCounts shares the tasks out, within the first of several ever looser bounds that holds them all.
func (r request) taskCounts(rooms []room) []int {
	total := r.Need.Tasks
	if total == 0 {
		for _, room := range rooms {
			total += min(room.tasks, cmp.Or(r.Need.TasksPerNode, r.UsualTasksPerNode, 1))
		}
	}
	jobTasks := 0
	for _, share := range r.job.Shares {
		jobTasks += share.Tasks
	}
	bounds := []func(room) int{
		func(of room) int { return cmp.Or(r.UsualTasksPerNode, of.CPUs.Len()/r.cpusPerTask()) },
		func(of room) int { return of.tasks },
	}
	if total == jobTasks && len(rooms) == len(r.job.Shares) { // as the job's variables have promised
		bounds = slices.Insert(bounds, 0, func(of room) int { return of.Tasks })
	}
	turn := max(1, r.Plane)
	if r.Pack {
		turn = total
	}
	for _, bound := range bounds {
		limits := make([]int, len(rooms))
		for i, room := range rooms {
			limits[i] = max(1, min(room.tasks, bound(room)))
		}
		if counts := deal(total, turn, limits); counts != nil {
			return counts
		}
	}
	return nil
}

// gpuCounts returns how many GPUs the step gets in each room, or nil if there are too few.
func (r request) gpuCounts(rooms []room, ranks [][]int) []int {
	counts := make([]int, len(ranks))
	for i := range counts {
		switch n := r.Need; {
		case r.NoGPUs:
		case n.GPUsPerTask+n.GPUsPerNode > 0:
			counts[i] = max(n.GPUsPerTask*len(ranks[i]), n.GPUsPerNode)
		default:
			counts[i] = rooms[i].GPUs.Len()
		}
	}
	if n := r.Need; n.GPUs > 0 && n.GPUsPerTask+n.GPUsPerNode == 0 {
		return deal(n.GPUs, 1, counts)
	}
	return counts
}

// deal gives one of total to each limit, and then goes round topping each up by
// a turn at a time. It returns nil if there are too few or too many for that.
func deal(total, turn int, limits []int) []int {
	if total < len(limits) || total > sum(limits) {
		return nil
	}
	counts := slices.Repeat([]int{1}, len(limits))
	for left, level := total-len(limits), turn; left > 0; level += turn {
		for i, limit := range limits {
			more := min(left, min(limit, level)-counts[i])
			counts[i] += more
			left -= more
		}
	}
	return counts
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func lowest(set ranges.Set, count int) ranges.Set {
	all := slices.Collect(set.All())
	return ranges.Of(all[:min(count, len(all))]...)
}
