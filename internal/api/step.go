package api

import (
	"slices"

	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

// The calls of srun, salloc and sbcast. Agents answer them, and those that
// carry a [Target] need no scheduler. They fail with wire.Unreachable while the
// target is away, wire.NotFound while it does not know the job, and wire.Finished once it is too late.
const (
	// Allocate is Submit for a job that is cancelled when the calling process exits.
	Allocate wire.Method[Submission, Submitted] = "run.allocate"
	// Untie lets the caller's jobs go on without it.
	Untie wire.Method[wire.None, wire.None] = "run.untie"
	// Locate returns one job, from the agent's own knowledge if it runs there.
	Locate wire.Method[Ref, Job] = "run.locate"
	// CreateStep goes to a job's first node, and waits for room. The step is killed when the calling process exits.
	CreateStep wire.Method[StepRequest, Layout] = "run.create-step"
	// EndStep kills what is left of a step, and returns once its share of the job is free.
	EndStep wire.Method[StepKey, wire.None] = "run.end-step"
	// AttachStep connects to the host of a step on one node, which speaks [ToHost] and [FromHost] over package link.
	AttachStep wire.StreamMethod[StepTarget] = "run.attach-step"
	// Visit starts one of sitebox's own services inside a job, as its user, with the stream for its input and output.
	Visit wire.StreamMethod[VisitRequest] = "run.visit"
)

// TooLate is the error for a job or step that is ending, or has ended.
func TooLate() *wire.Error {
	return wire.Errorf(wire.Finished, "Job/step already completing or completed")
}

// Target is a running job on one of its nodes.
type Target struct {
	Node    string
	Attempt Attempt
}

// To returns t, and so lets a relay find the Target within any request.
func (t Target) To() Target { return t }

// StepTarget is a step on one of its nodes.
type StepTarget struct {
	Target
	Step StepID
}

// VisitRequest names a service, such as [ReceiveService].
type VisitRequest struct {
	Target
	Service string
	// Limits, if any, are those of the caller, for the service and all that it starts.
	Limits []Limit `cbor:",omitempty"`
}

// InteractiveStep is the shell that salloc opens. It takes no number, and nothing of the job.
const InteractiveStep StepID = -2

// ExternStep stands for all that ssh has started in a job. Each node that had any reports its own part, as one task, when the job ends.
const ExternStep StepID = -3

// With returns the ExternStep with one more node's part. A part that it has already changes nothing.
func (s Step) With(part Step) Step {
	if len(part.Nodes) != 1 || slices.Contains(s.Nodes, part.Nodes[0]) {
		return s
	}
	s.Nodes = slices.Sorted(slices.Values(slices.Concat(s.Nodes, part.Nodes)))
	s.Tasks, s.CPUs, s.Memory, s.GPUs = s.Tasks+part.Tasks, s.CPUs+part.CPUs, s.Memory+part.Memory, s.GPUs+part.GPUs
	s.Started, s.Ended, s.Usage = min(s.Started, part.Started), max(s.Ended, part.Ended), s.Usage.Plus(part.Usage)
	return s
}

// StepKey names a step, to the job's first node, before it has a number.
type StepKey struct {
	Target
	// Key is the same on every try, so that one step is made.
	Key string
}

// StepRequest asks for a step.
type StepRequest struct {
	StepKey
	Name        string
	Need        StepNeed
	Interactive bool `cbor:",omitempty"`
	// NoWait fails with wire.Conflict if other steps are in the way.
	NoWait bool `cbor:",omitempty"`
}

// StepNeed is what a step asks of its job. A zero field was not asked for.
type StepNeed struct {
	// Need has the sizes, what bears on sockets, cores and threads, Overcommit, Nodes and Exclude.
	Need Need
	// UsualTasksPerNode is inherited from the job, and gives way if it cannot be met.
	UsualTasksPerNode int `cbor:",omitempty"`
	// Relative passes over that many of the job's first nodes.
	Relative int `cbor:",omitempty"`
	// Exact takes only the CPUs that the tasks need, and not all that the job has on their nodes.
	Exact bool `cbor:",omitempty"`
	// Overlap neither waits for other steps nor keeps them waiting.
	Overlap bool `cbor:",omitempty"`
	NoGPUs  bool `cbor:",omitempty"`
	// CPUFreq is as typed after its option.
	CPUFreq string `cbor:",omitempty"`

	// Plane deals the ranks to the nodes that many at a time. Zero keeps each node's ranks together.
	Plane int `cbor:",omitempty"`
	// OverSockets is the second part of --distribution: block, fcyclic, or anything else for cyclic.
	OverSockets string `cbor:",omitempty"`
	// Pack fills one node before the next.
	Pack bool `cbor:",omitempty"`
	// Arbitrary names the node of each rank.
	Arbitrary []string `cbor:",omitempty"`
}

// Layout is where a step's tasks run.
type Layout struct {
	Step  StepID
	Parts []Part
	// CPUsPerTask and GPUsPerTask are zero unless they were asked for.
	CPUsPerTask int    `cbor:",omitempty"`
	GPUsPerTask int    `cbor:",omitempty"`
	CPUFreq     string `cbor:",omitempty"`
	// Launcher is the address of srun's machine, filled in by its agent.
	Launcher string `cbor:",omitempty"`
}

// Part is a step on one node.
type Part struct {
	Node  string
	Ranks ranges.Set
	CPUs  ranges.Set `cbor:",omitempty"`
	GPUs  ranges.Set `cbor:",omitempty"`
	// Memory is zero unless the step asked for some.
	Memory MiB `cbor:",omitempty"`
}

// Tasks counts the ranks.
func (l Layout) Tasks() (count int) {
	for _, part := range l.Parts {
		count += part.Ranks.Len()
	}
	return count
}

// Nodes names the step's nodes, in order.
func (l Layout) Nodes() []string {
	names := make([]string, len(l.Parts))
	for i, part := range l.Parts {
		names[i] = part.Node
	}
	return names
}

// Using returns the share with only so many threads of each core. Zero is all.
func (s Share) Using(threads int) Share {
	if 0 < threads && threads < s.Threads {
		s.CPUs = ranges.Of(slices.DeleteFunc(slices.Collect(s.CPUs.All()), func(cpu int) bool { return cpu%s.Threads >= threads })...)
	}
	return s
}
