package pbs

import (
	"cmp"
	"errors"
	"maps"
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
		if need.Tasks = r.procs; r.cpus > r.procs {
			need.CPUsPerTask = divideUp(r.cpus, r.procs)
		}
	case r.cpus > 0:
		need.CPUsPerTask = r.cpus
	}
	total, each := r.memory, r.processMemory
	if total+each+r.chunk.memory == 0 {
		total, each = r.virtual, r.processVirtual
	}
	switch {
	case total+each == 0, total == 0 && r.chunk.memory > 0:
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

func divideUp[T int | api.MiB](amount T, parts int) T { return (amount + T(parts) - 1) / T(parts) }

// placeChunks asks for the same number of chunks on each node. Where they must share nodes, and
// each is one rank or the nodes are too small for equal shares, the scheduler deals their ranks as tasks.
func (q *Qsub) placeChunks() error {
	r, need, c := &q.asked, &q.Spec.Need, q.asked.chunk
	for _, feature := range c.features {
		if err := q.Require(feature); err != nil {
			return err
		}
	}
	c.ranks, c.memory = max(1, c.ranks), cmp.Or(c.memory, c.virtual)
	c.cpus = max(c.cpus, divideUp(r.cpus, r.count), c.ranks)
	if each := c.cpus / c.ranks; each > 1 {
		need.CPUsPerTask = each
	}
	if len(r.hosts) > 0 {
		need.Nodes = hostlist.Fold(slices.Sorted(maps.Keys(r.hosts)))
	}
	site, err := q.Site()
	if err != nil {
		return err
	}
	most := q.nodesFor(site, c)
	nodes := most
	for r.count%nodes != 0 {
		nodes--
	}
	each := r.count / nodes
	if most > 1 && most < r.count && r.tied == 0 && (c.ranks == 1 || c.gpus%c.ranks == 0 && q.ableToHold(site, c, each) < nodes) {
		q.dealRanks(c)
		return nil
	}
	need.MinNodes, need.MaxNodes, need.Tasks, need.TasksPerNode = nodes, nodes, 0, each*c.ranks
	need.GPUsPerNode = cmp.Or(each*c.gpus, need.GPUsPerNode)
	if c.cpus%c.ranks != 0 {
		need.MinCPUs = each * c.cpus
	}
	if c.memory > 0 {
		need.Memory, need.MemoryPer = api.MiB(each)*c.memory, api.PerNode
	}
	return nil
}

func (q *Qsub) dealRanks(c chunk) {
	need := &q.Spec.Need
	need.Tasks, need.GPUsPerTask = q.asked.count*c.ranks, c.gpus/c.ranks
	if c.cpus > c.ranks {
		need.CPUsPerTask = divideUp(c.cpus, c.ranks)
	}
	if c.memory > 0 {
		need.Memory, need.MemoryPer = divideUp(c.memory, c.cpus), api.PerCPU
	}
}

// nodesFor returns the most nodes that the chunks may be spread over.
func (q *Qsub) nodesFor(site api.SiteInfo, c chunk) int {
	r := &q.asked
	switch {
	case r.tied == r.count:
		return len(r.hosts)
	case r.wholeNodes || r.scatter:
		return r.count
	case r.pack:
		return 1
	}
	return min(r.count, cmp.Or(q.ableToHold(site, c, 1), r.count)) // with none, the scheduler says what is lacking
}

// ableToHold counts the nodes of the job's queues that are large enough for some chunks.
func (q *Qsub) ableToHold(site api.SiteInfo, c chunk, count int) (able int) {
	queues := q.Spec.Partitions
	if usual := site.Settings.DefaultPartition(); len(queues) == 0 && usual != nil {
		queues = []string{usual.Name}
	}
	for _, n := range site.Nodes {
		h := n.Hardware
		if h.CPUs() >= count*c.cpus && h.Memory >= api.MiB(count)*c.memory && len(h.GPUs) >= count*c.gpus && hasFeatures(n, q.Spec.Need.Constraint) &&
			slices.ContainsFunc(queues, func(queue string) bool { return slices.Contains(n.Partitions, queue) }) {
			able++
		}
	}
	return able
}

// hasFeatures judges the plain features of a constraint, and takes the rest to hold.
func hasFeatures(n api.NodeStatus, constraint string) bool {
	return strings.ContainsAny(constraint, "|:") ||
		!slices.ContainsFunc(strings.Split(constraint, "&"), func(feature string) bool { return feature != "" && !slices.Contains(n.Features, feature) })
}
