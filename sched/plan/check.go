package plan

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

// Check refuses a demand that the partitions could not meet even with every node
// up and idle, and says which part is too much. Otherwise it returns the job's least size.
func Check(site *Site, partitions []string, d *Demand) (api.Forecast, error) {
	if err := d.checkNames(site); err != nil {
		return api.Forecast{}, err
	}
	least := *d
	least.greedy, least.need.Exclusive = false, false
	var closest []int
	for _, name := range partitions {
		part := site.partition(name)
		if part == nil {
			continue
		}
		for _, nodes := range d.candidates(site, part) {
			if seats := least.fitIdle(site, nodes); seats != nil {
				return least.size(seats), nil
			}
			if len(nodes) > len(closest) {
				closest = nodes
			}
		}
	}
	return api.Forecast{}, d.explain(site, strings.Join(partitions, ","), closest)
}

func (d *Demand) size(seats []seat) api.Forecast {
	size := api.Forecast{Nodes: len(seats)}
	for _, s := range seats {
		gpus := bits.OnesCount64(s.gpus)
		size.Tasks += s.tasks
		size.CPUs += d.cpus(s.tasks, gpus)
		size.Memory += s.memory
		size.GPUs += gpus
	}
	return size
}

// checkNames refuses nodes, features and licences that do not exist.
func (d *Demand) checkNames(site *Site) error {
	for _, set := range []map[string]bool{d.required, d.excluded} {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			if !slices.ContainsFunc(site.Nodes, func(n Node) bool { return n.Name == name }) {
				return badNodeName("there is no node %s: `sinfo -N` lists them", name)
			}
			if d.required[name] && d.excluded[name] {
				return badNodeName("%s is in both --nodelist and --exclude", name)
			}
		}
	}
	for _, constraint := range d.constraints {
		for _, feature := range constraint.features() {
			if !slices.ContainsFunc(site.Nodes, func(n Node) bool { return n.has(feature) }) {
				return badFeature("no node has %s: `sinfo -o '%%N %%f'` lists the features, `sitebox module list` the modules", feature)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Licenses)) {
		if d.Licenses[name] > site.Licenses[name] {
			return badLicense("the job wants %d of the licence %s, and the site has %d", d.Licenses[name], name, site.Licenses[name])
		}
	}
	return nil
}

// explain finds the part of a demand that the eligible nodes cannot meet.
func (d *Demand) explain(site *Site, partition string, nodes []int) error {
	var names []string
	for _, n := range nodes {
		names = append(names, site.Nodes[n].Name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.required)) {
		if !slices.Contains(names, name) {
			return notAvailable("%s is outside partition %s, or is ruled out by --constraint or --tmp", name, partition)
		}
	}
	if len(nodes) == 0 {
		return d.explainNoNodes(partition)
	}
	if d.minNodes > len(nodes) {
		return badNodeCount("the job wants %d nodes, and only %d could take it: %s", d.minNodes, len(nodes), hostlist.Fold(names))
	}
	// largest returns the node with the most of something, how much it has, and how much the job's nodes could have in all.
	largest := func(size func(*Node) int) (name string, most, total int) {
		sorted := slices.SortedStableFunc(slices.Values(nodes), func(a, b int) int {
			return cmp.Compare(size(&site.Nodes[b]), size(&site.Nodes[a]))
		})
		for _, n := range sorted[:min(len(sorted), d.maxNodes)] {
			total += size(&site.Nodes[n])
		}
		return site.Nodes[sorted[0]].Name, size(&site.Nodes[sorted[0]]), total
	}
	tasks, _ := d.tasksPerNode()
	gpus := max(min(1, d.need.GPUs), d.need.GPUsPerNode, tasks*d.need.GPUsPerTask)
	kind := strings.TrimSpace(d.need.GPUType + " GPUs")
	if name, most, total := largest(d.matchingGPUs); most == 0 && gpus > 0 {
		return notAvailable("the job wants %s, and %s has none: `sinfo -o '%%P %%N %%G'` lists the GPUs", kind, hostlist.Fold(names))
	} else if gpus > most {
		return notAvailable("the job wants %d %s on a node; the node with the most, %s, has %d", gpus, kind, name, most)
	} else if want := max(d.need.GPUs, d.need.Tasks*d.need.GPUsPerTask, gpus*d.minNodes); want > total {
		return notAvailable("the job wants %d %s, and its nodes could have %d", want, kind, total)
	}
	cpus := d.cpus(tasks, gpus)
	if name, most, total := largest(func(n *Node) int { return n.Hardware.CPUs() }); cpus > most {
		err := notAvailable("the job wants %d CPUs on a node; the largest, %s, has %d", cpus, name, most)
		err.Lead = "CPU count per node can not be satisfied"
		return err
	} else if want := d.cpus(d.need.Tasks, d.need.GPUs); want > total {
		return notAvailable("the job wants %d CPUs, and its nodes could have %d", want, total)
	}
	name, most, _ := largest(func(n *Node) int { return int(n.Hardware.Memory) })
	if want := d.memory(amount{cpus: cpus}, cpus, gpus); want > api.MiB(most) {
		return noMemory("the job wants %s on a node; the largest, %s, has %s", units.FormatMemory(want), name, units.FormatMemory(api.MiB(most)))
	}
	return notAvailable("no choice among %s has the job's CPUs, memory and GPUs together", hostlist.Fold(names))
}

func (d *Demand) explainNoNodes(partition string) error {
	if d.need.TmpDisk > 0 {
		err := notAvailable("no node of partition %s that the job may use has %s of scratch space", partition, units.FormatMemory(d.need.TmpDisk))
		err.Lead = "Temporary disk specification can not be satisfied"
		return err
	}
	if d.need.Constraint != "" {
		return notAvailable("no node of partition %s that the job may use has %s", partition, d.need.Constraint)
	}
	return notAvailable("partition %s has no node that the job may use", partition)
}

func (d *Demand) matchingGPUs(n *Node) (count int) {
	for _, gpu := range n.Hardware.GPUs {
		if d.wantsType(gpu) {
			count++
		}
	}
	return count
}

func (d *Demand) wantsType(gpu api.GPU) bool {
	return d.need.GPUType == "" || strings.EqualFold(d.need.GPUType, gpu.Type)
}
