package pbs

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

// size turns the resources into the job's Need. It leaves alone what they do not speak of.
func (q *Qsub) size() error {
	r, need := &q.asked, &q.Spec.Need
	need.GPUsPerNode = cmp.Or(r.gpus, need.GPUsPerNode)
	switch {
	case r.count > 0 && r.procs > 0:
		return errors.New("procs asks for ranks on any nodes, so it goes with neither nodes nor select")
	case r.count > 0:
		if err := q.placeChunks(); err != nil {
			return err
		}
	case r.procs > 0:
		need.Tasks = r.procs
	case r.cpus > 0:
		need.CPUsPerTask = r.cpus
	}
	total, each := r.memory, r.processMemory
	if total+each+r.chunk.memory == 0 {
		total, each = r.virtual, r.processVirtual
	}
	switch {
	case total+each == 0:
	case r.chunk.memory+r.chunk.virtual > 0:
		return errors.New("memory is asked for both within select and beside it: keep one")
	case total > 0 && need.Tasks > 0:
		need.Memory, need.MemoryPer = divideUp(total, need.Tasks*max(1, need.CPUsPerTask)), api.PerCPU
	case total > 0:
		need.Memory, need.MemoryPer = divideUp(total, max(1, need.MinNodes)), api.PerNode
	default:
		need.Memory, need.MemoryPer = each, api.PerCPU
	}
	return nil
}

func divideUp(memory api.MiB, parts int) api.MiB {
	return (memory + api.MiB(parts) - 1) / api.MiB(parts)
}

// placeChunks asks for the same number of chunks on each node or, where a chunk
// is one rank and they must share nodes, lets the scheduler deal them as tasks.
func (q *Qsub) placeChunks() error {
	r, need, c := &q.asked, &q.Spec.Need, q.asked.chunk
	for _, feature := range c.features {
		if err := q.Require(feature); err != nil {
			return err
		}
	}
	c.ranks, c.memory = max(1, c.ranks), cmp.Or(c.memory, c.virtual)
	c.cpus = max(cmp.Or(c.cpus, r.cpus/r.count), c.ranks)
	if each := c.cpus / c.ranks; each > 1 {
		need.CPUsPerTask = each
	}
	if len(r.hosts) > 0 {
		need.Nodes = hostlist.Fold(r.hosts)
	}
	nodes, err := q.nodesFor(c)
	if err != nil {
		return err
	}
	if nodes > 1 && nodes < r.count && c.ranks == 1 && r.tied == 0 {
		need.Tasks, need.GPUsPerTask = r.count, c.gpus
		if c.memory > 0 {
			need.Memory, need.MemoryPer = divideUp(c.memory, c.cpus), api.PerCPU
		}
		return nil
	}
	for r.count%nodes != 0 {
		nodes--
	}
	each := r.count / nodes
	need.MinNodes, need.MaxNodes, need.TasksPerNode = nodes, nodes, each*c.ranks
	need.GPUsPerNode = cmp.Or(each*c.gpus, need.GPUsPerNode)
	if c.cpus%c.ranks != 0 {
		need.MinCPUs = each * c.cpus
	}
	if c.memory > 0 {
		need.Memory, need.MemoryPer = api.MiB(each)*c.memory, api.PerNode
	}
	return nil
}

// nodesFor returns the most nodes that the chunks may be spread over.
func (q *Qsub) nodesFor(c chunk) (int, error) {
	r := &q.asked
	switch {
	case r.wholeNodes || r.scatter || r.count == 1:
		return r.count, nil
	case r.pack:
		return 1, nil
	case r.tied == r.count:
		return len(r.hosts), nil
	}
	site, err := q.Site()
	queues := q.Spec.Partitions
	if usual := site.Settings.DefaultPartition(); len(queues) == 0 && usual != nil {
		queues = []string{usual.Name}
	}
	able := 0
	for _, n := range site.Nodes {
		h := n.Hardware
		if h.CPUs() >= c.cpus && h.Memory >= c.memory && len(h.GPUs) >= c.gpus && hasFeatures(n, q.Spec.Need.Constraint) &&
			slices.ContainsFunc(queues, func(queue string) bool { return slices.Contains(n.Partitions, queue) }) {
			able++
		}
	}
	return min(r.count, cmp.Or(able, r.count)), err // with none, the scheduler says what is lacking
}

// hasFeatures judges the plain features of a constraint, and takes the rest to hold.
func hasFeatures(n api.NodeStatus, constraint string) bool {
	return strings.ContainsAny(constraint, "|:") ||
		!slices.ContainsFunc(strings.Split(constraint, "&"), func(feature string) bool { return feature != "" && !slices.Contains(n.Features, feature) })
}
