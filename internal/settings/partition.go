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
	// Features narrows Nodes to those that have every one of them.
	Features []string `toml:"features,omitempty" cbor:",omitempty"`
	// MaxTime and DefaultTime are zero for no limit and no default.
	MaxTime     Span           `toml:"max_time" comment:"The longest time limit, such as 7d, or none."`
	DefaultTime Span           `toml:"default_time" comment:"The limit of a job that names none. With none here, it is max_time."`
	State       PartitionState `toml:"state" comment:"up; down (jobs wait); drain (new jobs are refused); inactive (both)."`
	// MinNodes and MaxNodes bound the size of one job; zero is no bound.
	MinNodes int `toml:"min_nodes,omitempty"`
	MaxNodes int `toml:"max_nodes,omitempty"`

	// AllowUsers and AllowGroups together say who may submit: whoever is in either. Both are empty to allow everyone.
	AllowUsers  []string `toml:"allow_users,omitempty" cbor:",omitempty"`
	AllowGroups []string `toml:"allow_groups,omitempty"`
	// A list of accounts covers their sub-accounts too. An empty Allow list allows all.
	AllowAccounts []string `toml:"allow_accounts,omitempty" cbor:",omitempty"`
	DenyAccounts  []string `toml:"deny_accounts,omitempty" cbor:",omitempty"`
	AllowQOS      []string `toml:"allow_qos,omitempty" cbor:",omitempty"`
	DenyQOS       []string `toml:"deny_qos,omitempty" cbor:",omitempty"`
	// QOS lends its limits to every job in the partition.
	QOS string `toml:"qos,omitempty" cbor:",omitempty"`

	// PriorityFactor counts towards a job's priority. Jobs of a higher PriorityTier go first whatever
	// their priority. Both are nil for 1: see Factor and Tier.
	PriorityFactor *int `toml:"priority_factor,omitempty" cbor:",omitempty"`
	PriorityTier   *int `toml:"priority_tier,omitempty" cbor:",omitempty"`
	// PreemptMode is what befalls a job here, after GraceTime, when one of a higher tier needs its room. Empty is off.
	PreemptMode PreemptMode `toml:"preempt_mode,omitempty" cbor:",omitempty"`
	GraceTime   Span        `toml:"grace_time,omitempty" cbor:",omitempty"`
}

// Takes reports whether a node with these features has all that the partition asks for.
func (p *Partition) Takes(features []string) bool {
	return !slices.ContainsFunc(p.Features, func(f string) bool { return !slices.Contains(features, f) })
}

// Factor returns the PriorityFactor in force.
func (p *Partition) Factor() int { return orOne(p.PriorityFactor) }

// Tier returns the PriorityTier in force.
func (p *Partition) Tier() int { return orOne(p.PriorityTier) }

func orOne(n *int) int {
	if n == nil {
		return 1
	}
	return *n
}

// PreemptMode is what becomes of a job that must make way for another.
type PreemptMode string

// The modes. A job that cannot be requeued is cancelled.
const (
	PreemptOff     PreemptMode = "off"
	PreemptRequeue PreemptMode = "requeue"
	PreemptCancel  PreemptMode = "cancel"
)

// On reports whether the mode lets jobs be preempted.
func (m PreemptMode) On() bool { return m == PreemptRequeue || m == PreemptCancel }

const highestRank = 65533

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
		unless(p.MaxTime >= 0 && p.DefaultTime >= 0 && p.GraceTime >= 0, "a time cannot be negative"),
		unless(p.PreemptMode.On() || cmp.Or(p.PreemptMode, PreemptOff) == PreemptOff, "preempt_mode must be off, requeue or cancel, not %q", p.PreemptMode),
		unless(min(p.Factor(), p.Tier()) >= 0 && max(p.Factor(), p.Tier()) <= highestRank, "priority_factor and priority_tier must be from 0 to %d", highestRank),
		unless(p.MaxTime == 0 || p.DefaultTime <= p.MaxTime, "default_time is more than max_time"),
		unless(p.MinNodes >= 0 && p.MaxNodes >= 0 && (p.MaxNodes == 0 || p.MinNodes <= p.MaxNodes), "min_nodes and max_nodes leave no size for a job"))
	if err != nil {
		return fmt.Errorf("partition %s: %w", p.Name, err)
	}
	return nil
}
