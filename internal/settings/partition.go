package settings

import (
	"cmp"
	"fmt"
	"slices"

	"sitebox/internal/hostlist"
)

// Partition is a set of nodes with limits of its own.
type Partition struct {
	Name    string `toml:"name"`
	Default bool   `toml:"default"`
	// Nodes is a host list, or AllNodes.
	Nodes string `toml:"nodes" comment:"A list such as n[1-4], or ALL."`
	// MaxTime and DefaultTime are zero for no limit and no default.
	MaxTime     Span           `toml:"max_time" comment:"The longest time limit, such as 7d, or none."`
	DefaultTime Span           `toml:"default_time" comment:"The limit of a job that names none. With none here, it is max_time."`
	State       PartitionState `toml:"state" comment:"up; down (jobs wait); drain (new jobs are refused); inactive (both)."`
	// MinNodes and MaxNodes bound the size of one job; zero is no bound.
	MinNodes int `toml:"min_nodes,omitempty"`
	MaxNodes int `toml:"max_nodes,omitempty"`
	// AllowGroups is empty to allow everyone.
	AllowGroups []string `toml:"allow_groups,omitempty"`
}

// AllNodes makes a partition take every node, those that join later too.
const AllNodes = "ALL"

// PartitionState says whether a partition accepts jobs, and whether it starts them.
type PartitionState string

// The states of a partition.
const (
	Up       PartitionState = "up"
	Down     PartitionState = "down"
	Drain    PartitionState = "drain"
	Inactive PartitionState = "inactive"
)

// Accepts reports whether jobs may be submitted.
func (s PartitionState) Accepts() bool { return s == Up || s == Down }

// Starts reports whether jobs may start.
func (s PartitionState) Starts() bool { return s == Up || s == Drain }

func (p *Partition) check() error {
	if err := CheckName("partition", p.Name); err != nil {
		return err
	}
	var nodesErr error
	if p.Nodes != "" {
		_, nodesErr = hostlist.Expand(p.Nodes)
	}
	err := cmp.Or(nodesErr,
		unless(slices.Contains([]PartitionState{Up, Down, Drain, Inactive}, p.State), "state must be up, down, drain or inactive, not %q", p.State),
		unless(p.MaxTime >= 0 && p.DefaultTime >= 0, "a time cannot be negative"),
		unless(p.MaxTime == 0 || p.DefaultTime <= p.MaxTime, "default_time is more than max_time"),
		unless(p.MinNodes >= 0 && p.MaxNodes >= 0 && (p.MaxNodes == 0 || p.MinNodes <= p.MaxNodes), "min_nodes and max_nodes leave no size for a job"))
	if err != nil {
		return fmt.Errorf("partition %s: %w", p.Name, err)
	}
	return nil
}
