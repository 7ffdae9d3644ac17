package plan

import (
	"iter"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/sched/policy"
)

// Site is what there is to give out.
type Site struct {
	// Nodes are in the order in which a job lists them.
	Nodes      []Node
	Partitions []Partition
	Licenses   map[string]int
	// Held is what jobs hold now, and Running yields the same job by job, in any order.
	Held    Holdings
	Running iter.Seq[Holding]
	// Reservations may include some that have ended.
	Reservations []api.Reservation
	// Bars returns the nodes that a job must keep off, by name. It answers alike for all the jobs of a family,
	// and with the very same map where it can, since a pass goes through each map once.
	Bars   func(*api.Job) map[string]Bar
	Policy policy.Site
}

// Node is a machine.
type Node struct {
	*api.Node
	// Modules are those of the catalogue that it has, as "cuda/12.4".
	Modules []string
	// Up means that it may be given work.
	Up bool
}

// Partition is a partition with its nodes, as indices into Site.Nodes.
type Partition struct {
	*settings.Partition
	Members []int
}
