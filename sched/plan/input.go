package plan

import (
	"cmp"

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
	// Running lists what jobs hold now.
	Running []Holding
	// Reservations may include some that have ended.
	Reservations []api.Reservation
	// Bars returns the nodes that a job must keep off, by name. It answers alike for all the jobs of a class.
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

// Holding is what one job holds, and when its time limit takes it back.
type Holding struct {
	Job      *api.Job
	Shares   []api.Share
	Licenses map[string]int
	Until    api.Time
}

// Class is waiting jobs that differ in nothing that the planner looks at.
type Class struct {
	Demand *Demand
	// Jobs are in the order of [Compare].
	Jobs []*api.Job
}

// Queue is a class as it stands in one pass.
type Queue struct {
	*Class
	// Room is how many of its jobs an array's throttle lets start.
	Room int
}

// Compare orders the jobs of one class by their turn. Time does not change it.
func Compare(a, b *api.Job) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), compareIDs(a, b)) }

func compareIDs(a, b *api.Job) int {
	if c := cmp.Compare(a.Ref().ID, b.Ref().ID); c != 0 || a.Array.ID == 0 {
		return c
	}
	return cmp.Compare(a.Array.Tasks.Min(), b.Array.Tasks.Min())
}
