package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// Partition is a partition, with its nodes.
type Partition struct {
	*settings.Partition
	// Place is its position in the settings.
	Place   int
	Members []Node
}

// Partitions returns the site's partitions, in the order of the settings.
func Partitions(site api.SiteInfo) []Partition {
	partitions := make([]Partition, len(site.Settings.Partitions))
	for i := range partitions {
		p := &site.Settings.Partitions[i]
		members := slices.DeleteFunc(Nodes(site), func(n Node) bool { return !slices.Contains(n.Partitions, p.Name) })
		partitions[i] = Partition{p, i, members}
	}
	return partitions
}

// Limit returns the longest time limit, which may be units.Unlimited.
func (p Partition) Limit() time.Duration { return cmp.Or(p.MaxTime.Std(), units.Unlimited) }

// Capacity returns what the partition's nodes offer.
func (p Partition) Capacity() Size {
	total := Size{Nodes: len(p.Members)}
	for _, n := range p.Members {
		size := n.Capacity()
		total.CPUs += size.CPUs
		total.Memory += size.Memory
		total.GPUs += size.GPUs
	}
	total.Billing = total.CPUs
	return total
}

// Preemption returns the PreemptMode as Slurm writes it.
func (p Partition) Preemption() string {
	return strings.ToUpper(string(cmp.Or(p.PreemptMode, settings.PreemptOff)))
}
