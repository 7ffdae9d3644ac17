package plan

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// maxCount bounds every count in a request, so that their products cannot overflow.
const maxCount = 1 << 20

// Demand is an api.Need, parsed and with what it implies worked out.
type Demand struct {
	Licenses map[string]int

	need               api.Need
	minNodes, maxNodes int
	// greedy asks for as many nodes as can be had, and not as few as will do.
	greedy bool
	// required nodes must all be used. If only is set, no others may be.
	required, only, excluded map[string]bool
	// constraints are alternatives: all of a job's nodes meet the same one.
	constraints []*expression
}

// NewDemand parses what a job of that user needs.
func NewDemand(need api.Need, user api.User) (*Demand, error) {
	for _, n := range []int{need.MinNodes, need.MaxNodes, need.Tasks, need.TasksPerNode, need.CPUsPerTask,
		need.CPUsPerGPU, need.MinCPUs, need.GPUs, need.GPUsPerNode, need.GPUsPerTask} {
		if n < 0 || n > maxCount {
			return nil, notAvailable("%d is not a count from 0 to %d", n, maxCount)
		}
	}
	if need.Memory < 0 || need.Memory > maxCount<<10 || need.TmpDisk < 0 {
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
	if err := d.countNodes(featured); err != nil {
		return nil, err
	}
	if user.Local {
		d.only = map[string]bool{user.Node: d.only == nil || d.only[user.Node]}
	}
	return d, nil
}

// countNodes works out the range of node counts that the request allows, given the least that its constraint asks for.
func (d *Demand) countNodes(least int) error {
	n := &d.need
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
	bounded := *d
	bounded.minNodes, bounded.maxNodes = max(d.minNodes, p.MinNodes), min(d.maxNodes, cmp.Or(p.MaxNodes, math.MaxInt))
	if bounded.minNodes > bounded.maxNodes {
		return nil
	}
	return &bounded
}

// candidates lists, for each alternative of the constraint, the partition's nodes that could take part.
func (d *Demand) candidates(site *Site, part *Partition) [][]int {
	lists := make([][]int, len(d.constraints))
	for i, constraint := range d.constraints {
		for _, index := range part.Members {
			if n := &site.Nodes[index]; d.allows(n) && constraint.holds(n) {
				lists[i] = append(lists[i], index)
			}
		}
	}
	return lists
}

func (d *Demand) allows(n *Node) bool {
	return !d.excluded[n.Name] && (d.only == nil || d.only[n.Name]) && d.need.TmpDisk <= n.Hardware.TmpDisk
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

// ParseLicenses reads a list such as "matlab:2,ansys".
func ParseLicenses(list string) (map[string]int, error) {
	if list == "" {
		return nil, nil
	}
	counts := map[string]int{}
	for item := range strings.SplitSeq(list, ",") {
		name, countText, counted := strings.Cut(strings.ReplaceAll(item, "*", ":"), ":")
		count, err := strconv.ParseUint(countText, 10, 31)
		if !counted {
			count, err = 1, nil
		}
		if err != nil || name == "" {
			return nil, badLicense("%q is not NAME or NAME:COUNT", item)
		}
		if count > 0 {
			counts[name] += int(count)
		}
	}
	return counts, nil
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
