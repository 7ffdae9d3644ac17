package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
	"sitebox/internal/wire"
)

// survey measures the nodes that a job may use, to find what is too much for them.
type survey struct {
	*Demand
	site  *Site
	nodes []int
	// tasks and gpus are the least on one node.
	tasks, gpus int
}

// explain finds the part of a demand that the eligible nodes cannot meet.
func (d *Demand) explain(site *Site, partition string, nodes []int) error {
	names := site.names(nodes)
	for _, name := range slices.Sorted(maps.Keys(d.required)) {
		if !slices.Contains(names, name) {
			return notAvailable("%s is outside partition %s or the job's reservation, or lacks the features, sockets or threads asked for", name, partition)
		}
	}
	if len(nodes) == 0 {
		return d.explainNoNodes(partition)
	}
	if d.minNodes > len(nodes) {
		return badNodeCount("the job wants %d nodes, and only %d could take it: %s", d.minNodes, len(nodes), hostlist.Fold(names))
	}
	s := survey{Demand: d, site: site, nodes: nodes}
	s.tasks, _ = d.tasksPerNode()
	s.gpus = d.gpus(s.tasks, min(1, d.need.GPUs))
	for _, check := range []func() error{s.checkScratch, s.checkGPUs, s.checkResources, s.checkCPUs, s.checkMemory} {
		if err := check(); err != nil && d.need.Reservation != "" {
			refused := wire.AsError(err)
			refused.Hint = "within reservation " + d.need.Reservation + ", " + refused.Hint
			return refused
		} else if err != nil {
			return err
		}
	}
	return notAvailable("no choice among %s has the job's CPUs, memory and GPUs together", hostlist.Fold(names))
}

func (s *Site) names(nodes []int) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = s.Nodes[n].Name
	}
	return names
}

func (d *Demand) explainNoNodes(partition string) error {
	switch n := d.need; {
	case max(n.Sockets, n.CoresPerSocket, n.ThreadsPerCore) > 1:
		return notAvailable("no node of partition %s that the job may use has at least %d:%d:%d sockets, cores and threads: `sinfo -o '%%N %%z'` lists them",
			partition, max(1, n.Sockets), max(1, n.CoresPerSocket), max(1, n.ThreadsPerCore))
	case n.Constraint != "":
		return notAvailable("no node of partition %s that the job may use has %s", partition, n.Constraint)
	case n.Reservation != "":
		return notAvailable("no node of partition %s that the job may use is in reservation %s: name another with --partition", partition, n.Reservation)
	}
	return notAvailable("partition %s has no node that the job may use", partition)
}

// largest returns the node with the most of something, how much it has, and how much the job's nodes could have in all.
func (s *survey) largest(size func(*Node, room) int) (name string, most, total int) {
	idle := s.idle(s.site, atBest)
	sizes := make([]int, len(s.nodes))
	for i, node := range s.nodes {
		if sizes[i] = size(&s.site.Nodes[node], idle(node)); i == 0 || sizes[i] > most {
			name, most = s.site.Nodes[node].Name, sizes[i]
		}
	}
	slices.SortFunc(sizes, func(a, b int) int { return cmp.Compare(b, a) })
	for _, size := range sizes[:min(len(sizes), s.maxNodes)] {
		total += size
	}
	return name, most, total
}

func (s *survey) checkScratch() error {
	name, most, _ := s.largest(func(_ *Node, r room) int { return int(r.tmp) })
	if s.need.TmpDisk <= api.MiB(most) {
		return nil
	}
	err := notAvailable("the job wants %s of scratch space on a node; the largest, %s, has %s", memoryText(s.need.TmpDisk), name, memoryText(most))
	err.Lead = "Temporary disk specification can not be satisfied"
	return err
}

func (s *survey) checkGPUs() error {
	kind := strings.TrimSpace(s.need.GPUType + " GPUs")
	if s.need.GPUMemory > 0 {
		kind += " with " + memoryText(s.need.GPUMemory) + " for jobs"
	}
	name, most, total := s.largest(func(n *Node, r room) int { return ones(s.suitable(n, r.gpus)) })
	switch want := max(s.need.GPUs, s.need.Tasks*s.need.GPUsPerTask, s.gpus*s.minNodes); {
	case most == 0 && s.gpus > 0:
		return notAvailable("the job wants %s, and %s has none: `sinfo -o '%%P %%N %%G'` lists the GPUs", kind, hostlist.Fold(s.site.names(s.nodes)))
	case s.gpus > most:
		return notAvailable("the job wants %d %s on a node; the node with the most, %s, has %d", s.gpus, kind, name, most)
	case want > total:
		return notAvailable("the job wants %d %s, and its nodes could have %d", want, kind, total)
	}
	return nil
}

func (s *survey) checkResources() error {
	for _, want := range s.resources {
		if name, most, _ := s.largest(func(n *Node, _ room) int { return n.Hardware.Resources[want.name] }); want.count > most {
			return notAvailable("the job wants %d of %s on a node; the node with the most, %s, has %d", want.count, want.name, name, most)
		}
	}
	return nil
}

func (s *survey) checkCPUs() error {
	name, most, total := s.largest(func(n *Node, r room) int { return r.cpus / n.threads() * s.threadsUsed(n) })
	if cpus := s.cpus(s.tasks, s.gpus); cpus > most {
		err := notAvailable("the job wants %d CPUs on a node; the largest, %s, has %d", cpus, name, most)
		err.Lead = "CPU count per node can not be satisfied"
		return err
	}
	if want := s.cpus(s.need.Tasks, s.need.GPUs); want > total {
		return notAvailable("the job wants %d CPUs, and its nodes could have %d", want, total)
	}
	if _, most, total := s.largest(func(n *Node, _ room) int { return s.mostTasks(n) }); s.tasks > most || s.need.Tasks > total {
		return notAvailable("the job's nodes have too few sockets for its tasks, at --ntasks-per-socket=%d", s.need.TasksPerSocket)
	}
	return nil
}

func (s *survey) checkMemory() error {
	name, most, _ := s.largest(func(_ *Node, r room) int { return int(r.memory) })
	n := &s.site.Nodes[s.nodes[0]]
	if want := s.wants(n, amount{}, s.tasks, s.gpus).memory; want > api.MiB(most) {
		return noMemory("the job wants %s on a node; the largest, %s, has %s", memoryText(want), name, memoryText(most))
	}
	return nil
}

func memoryText[N int | api.MiB](mib N) string { return units.FormatMemory(api.MiB(mib)) }
