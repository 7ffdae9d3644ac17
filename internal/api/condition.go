package api

import "sitebox/internal/ranges"

// Condition is what a node has found that bears on what it can be given now. Every change of it is
// committed, so it holds only coarse figures: what changes by the second is in [Readings].
type Condition struct {
	// Closures each keep new jobs off the whole node. Those that run go on.
	Closures []Closure `cbor:",omitempty"`
	// Kept is held back for the machine's owner.
	Kept Kept `cbor:",omitzero"`
	// GPUs lists those that are not simply free for jobs.
	GPUs []GPUCondition `cbor:",omitempty"`
	// TmpRoom is the scratch space that jobs can be promised: what is free, and what they have filled of their --tmp.
	TmpRoom MiB `cbor:",omitempty"`
	// OverQuota names the users whose new jobs wait until they have cleared some scratch.
	OverQuota []string `cbor:",omitempty"`
}

// Closure is one reason why a node takes no new jobs. The node lifts it by itself.
type Closure struct {
	Kind ClosureKind
	// Reason is a few words, as sinfo -R shows them.
	Reason string
	By     string `cbor:",omitempty"`
	Since  Time   `cbor:",omitempty"`
	// Until is zero if no end is known.
	Until Time `cbor:",omitempty"`
}

// ClosureKind says which part of the agent closed a node.
type ClosureKind string

// The kinds. A node has at most one closure of each.
const (
	Paused       ClosureKind = "paused"
	OutsideHours ClosureKind = "hours"
	Unkillable   ClosureKind = "unkillable"
	Unhealthy    ClosureKind = "health"
)

// Unchecked is the Reason of an Unhealthy closure from the agent's start until its first health check has ended.
const Unchecked = "Waiting for the health check"

// Kept is part of a node that no job gets. CPUs and GPUs are indices into its Hardware.
type Kept struct {
	CPUs   ranges.Set `cbor:",omitempty"`
	Memory MiB        `cbor:",omitempty"`
	GPUs   ranges.Set `cbor:",omitempty"`
}

// GPUCondition is about one of a node's GPUs. With a Fault or a Holder it is given to no job.
type GPUCondition struct {
	Index int
	// Fault says how it has failed.
	Fault string `cbor:",omitempty"`
	// Holder names who computes on it outside the scheduler.
	Holder string `cbor:",omitempty"`
	// Outside is the memory that is in use outside jobs, as by a desktop.
	Outside MiB `cbor:",omitempty"`
}
