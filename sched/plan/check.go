package plan

import (
	"maps"
	"slices"
	"strings"

	"sitebox/internal/api"
)

// Check refuses a demand that the partitions could not meet even with every node
// up and idle, and says which part is too much. Otherwise it returns the job's least size.
func Check(site *Site, partitions []string, d *Demand) (api.Forecast, error) {
	if err := d.checkNames(site); err != nil {
		return api.Forecast{}, err
	}
	least := *d
	least.need = new(*d.need)
	least.greedy, least.need.Exclusive = false, false
	var closest []int
	for _, name := range partitions {
		part := site.partition(name)
		if part == nil {
			continue
		}
		for _, nodes := range d.candidates(site, part) {
			if seats := least.fit(site, nodes, d.idle(site, atBest)); seats != nil {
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
		gpus := ones(s.gpus)
		size.Tasks += s.tasks
		size.CPUs += d.cpus(s.tasks, gpus)
		size.Memory += s.memory
		if d.slice == 0 {
			size.GPUs += gpus
		}
	}
	return size
}

// checkNames refuses nodes, features, resources and licences that do not exist.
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
	for _, want := range d.resources {
		if !slices.ContainsFunc(site.Nodes, func(n Node) bool { return n.Hardware.Resources[want.name] > 0 }) {
			return badGres("no node has %s: `sinfo -o '%%N %%G'` lists what they have, and a node declares more in its node.toml", want.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Licenses)) {
		if d.Licenses[name] > site.Licenses[name] {
			return badLicense("the job wants %d of the licence %s, and the site has %d", d.Licenses[name], name, site.Licenses[name])
		}
	}
	return nil
}
