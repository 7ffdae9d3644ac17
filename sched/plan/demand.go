package plan

import (
	"cmp"
	"math"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// maxCount bounds every count in a request, so that their products cannot overflow.
const maxCount = 1 << 20

// Demand is an api.Need, parsed and with what it implies worked out.
type Demand struct {
	Licenses map[string]int

	// need may be a job's own, and is never written to.
	need               *api.Need
	minNodes, maxNodes int
	// greedy asks for as many nodes as can be had, and not as few as will do.
	greedy bool
	// required nodes must all be used. If only is set, no others may be.
	required, only, excluded map[string]bool
	// constraints are alternatives: all of a job's nodes meet the same one.
	constraints []*expression
	resources   []resource
	// slice is the memory of a share of one GPU, if that is what the job gets.
	slice api.MiB
	// particular means that an amount cannot tell whether the job fits: see diary.narrow.
	particular bool
	least      minimum
}

// NewDemand parses what a job of that user needs.
func NewDemand(need api.Need, user api.User) (*Demand, error) { return demandOf(&need, user) }

func demandOf(need *api.Need, user api.User) (*Demand, error) {
	for _, n := range []int{need.MinNodes, need.MaxNodes, need.Tasks, need.TasksPerNode, need.CPUsPerTask,
		need.CPUsPerGPU, need.MinCPUs, need.GPUs, need.GPUsPerNode, need.GPUsPerTask,
		need.TasksPerSocket, need.TasksPerCore, need.ThreadsPerCore, need.Sockets, need.CoresPerSocket} {
		if n < 0 || n > maxCount {
			return nil, notAvailable("%d is not a count from 0 to %d", n, maxCount)
		}
	}
	if need.Memory < 0 || need.Memory > maxCount<<10 || need.TmpDisk < 0 || need.GPUMemory < 0 {
		return nil, noMemory("no machine has %d MB", need.Memory)
	}
	d := &Demand{need: need}
	var err error
	if d.required, err = nodeSet(need.Nodes); err != nil {
		return nil, err
	}
	if d.excluded, err = nodeSet(need.Exclude); err != nil {
		return nil, err
	}
	constraint, featured, err := cutCount(need.Constraint)
	if err != nil {
		return nil, err
	}
	if d.constraints, err = parseConstraint(constraint); err != nil {
		return nil, err
	}
	if d.Licenses, err = ParseLicenses(need.Licenses); err != nil {
		return nil, err
	}
	if d.resources, err = parseResources(need.Resources); err != nil {
		return nil, err
	}
	if err := d.countNodes(featured); err != nil {
		return nil, err
	}
	d.prepare()
	if user.Local {
		d.only = map[string]bool{user.Node: d.only == nil || d.only[user.Node]}
	}
	return d, nil
}

// prepare works out what each look at a node would otherwise have to.
func (d *Demand) prepare() {
	if d.need.SharesGPU() && !d.need.Exclusive {
		d.slice = d.need.GPUMemory
	}
	d.particular = d.slice > 0 || d.need.TasksPerSocket > 0 || d.resources != nil
	tasks, _ := d.tasksPerNode()
	gpus := d.gpus(tasks, min(1, d.need.GPUs))
	if d.maxNodes == 1 {
		tasks = max(tasks, d.need.Tasks)
		gpus = d.gpus(tasks, d.need.GPUs)
	}
	d.least = minimum{cpus: d.cpus(tasks, gpus), gpus: gpus, sharing: d.slice > 0}
	switch d.need.MemoryPer {
	case api.PerNode:
		d.least.memory = d.need.Memory
	case api.PerCPU:
		d.least.memory = d.need.Memory * api.MiB(min(d.least.cpus, maxCount))
	case api.PerGPU:
		d.least.memory = d.need.Memory * api.MiB(min(gpus, maxCount))
	}
}

// countNodes works out the range of node counts that the request allows, given the least that its constraint asks for.
func (d *Demand) countNodes(least int) error {
	if d.need.GPUs > 0 && d.need.GPUsPerTask+d.need.GPUsPerNode > 0 {
		d.need = new(*d.need)
	}
	n := d.need
	if n.Tasks == 0 && n.GPUs > 0 && n.GPUsPerTask > 0 {
		n.Tasks = divideUp(n.GPUs, n.GPUsPerTask)
	}
	if n.MinNodes == 0 && n.GPUs > 0 && n.GPUsPerNode > 0 {
		n.MinNodes = divideUp(n.GPUs, n.GPUsPerNode)
		n.MaxNodes = n.MinNodes
	}
	most := min(cmp.Or(n.MaxNodes, math.MaxInt), cmp.Or(n.Tasks, math.MaxInt))
	if len(d.required) > most {
		d.only, d.required = d.required, nil // a longer list is one to choose from
	}
	d.minNodes = max(1, least, min(n.MinNodes, cmp.Or(n.Tasks, math.MaxInt)), len(d.required))
	if n.Tasks > 0 && n.TasksPerNode > 0 {
		d.minNodes = max(d.minNodes, divideUp(n.Tasks, n.TasksPerNode))
	}
	d.maxNodes = min(most, cmp.Or(n.GPUs, math.MaxInt))
	d.greedy = n.MaxNodes > n.MinNodes || n.Spread && n.Tasks > 0
	if d.minNodes > d.maxNodes {
		return badNodeCount("the job needs at least %d nodes, but its nodes, tasks or GPUs allow at most %d", d.minNodes, d.maxNodes)
	}
	return nil
}

// within returns the demand, held to the number of nodes that a partition allows one job, or nil if it cannot be.
func (d *Demand) within(p *Partition) *Demand {
	if p.MinNodes <= d.minNodes && (p.MaxNodes == 0 || p.MaxNodes >= d.maxNodes) {
		return d
	}
	bounded := *d
	bounded.minNodes, bounded.maxNodes = max(d.minNodes, p.MinNodes), min(d.maxNodes, cmp.Or(p.MaxNodes, math.MaxInt))
	if bounded.minNodes > bounded.maxNodes {
		return nil
	}
	return &bounded
}

// candidates lists, for each alternative of the constraint, the partition's nodes that could take part.
// The caller must not change the lists.
func (d *Demand) candidates(site *Site, part *Partition) [][]int {
	own := site.reservation(d.need.Reservation)
	if d.excluded == nil && d.only == nil && d.constraints[0] == nil && own == nil &&
		max(d.need.Sockets, d.need.CoresPerSocket, d.need.ThreadsPerCore) <= 1 {
		return [][]int{part.Members}
	}
	lists := make([][]int, len(d.constraints))
	for i, constraint := range d.constraints {
		lists[i] = keep(part.Members, func(node int) bool {
			n := &site.Nodes[node]
			return d.named(n) && d.shaped(n) && constraint.holds(n) && opens(own, n)
		})
	}
	return lists
}

// named reports whether the job's lists of nodes leave this one in.
func (d *Demand) named(n *Node) bool { return !d.excluded[n.Name] && (d.only == nil || d.only[n.Name]) }

// tied reports whether the job can have no nodes but those that it requires.
func (d *Demand) tied() bool {
	return d.required != nil && (len(d.required) == d.maxNodes || d.single())
}

// shaped reports whether a node has as many sockets, cores and threads as were asked for.
func (d *Demand) shaped(n *Node) bool {
	h := &n.Hardware
	return h.Sockets >= d.need.Sockets && h.CoresPerSocket >= d.need.CoresPerSocket && n.threads() >= d.need.ThreadsPerCore
}

// keep returns the nodes that pass a test, in the very same slice if all do.
func keep(nodes []int, passes func(node int) bool) []int {
	for i, node := range nodes {
		if passes(node) {
			continue
		}
		kept := append(make([]int, 0, len(nodes)-1), nodes[:i]...)
		for _, node := range nodes[i+1:] {
			if passes(node) {
				kept = append(kept, node)
			}
		}
		return kept
	}
	return nodes
}

func nodeSet(list string) (map[string]bool, error) {
	if list == "" {
		return nil, nil
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return nil, badNodeName("%v", err)
	}
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set, nil
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func refusal(text string) func(hintFormat string, args ...any) *wire.Error {
	return wire.Errorf(wire.Invalid, "%s", text).Hintf
}

func notAvailable(format string, args ...any) *wire.Error {
	return refusal("Requested node configuration is not available")(format, args...)
}

func noMemory(format string, args ...any) *wire.Error {
	err := notAvailable(format, args...)
	err.Lead = "Memory specification can not be satisfied"
	return err
}

func badNodeCount(format string, args ...any) *wire.Error {
	return refusal("Node count specification invalid")(format, args...)
}

func badNodeName(format string, args ...any) *wire.Error {
	return refusal("Invalid node name specified")(format, args...)
}

func badLicense(format string, args ...any) *wire.Error {
	return refusal("Invalid license specification")(format, args...)
}

func badFeature(format string, args ...any) *wire.Error {
	return refusal("Invalid feature specification")(format, args...)
}

func badGres(format string, args ...any) *wire.Error {
	return refusal("Invalid generic resource (gres) specification")(format, args...)
}
