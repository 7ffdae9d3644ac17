package api

import (
	"fmt"

	"sitebox/internal/wire"
)

// Why explains a job that waits. For an array, it is about the first task that does.
const Why wire.Method[Ref, Explanation] = "job.why"

// MaxAhead is where the count of the jobs ahead of one stops.
const MaxAhead = 10_000

// Explanation is the planner's account of one job.
type Explanation struct {
	Now Time
	Job Job
	// Because is a sentence or two, and the rest is set only as far as the planner has got with the job.
	Because   string
	Obstacles []Obstacle `cbor:",omitempty"`
	// Limited means that it is not its turn that the job waits for, but a limit or a preemption.
	Limited bool `cbor:",omitempty"`
	// Ahead lists the first few of the AheadCount jobs that go before it on the same nodes.
	Ahead      []Job `cbor:",omitempty"`
	AheadCount int   `cbor:",omitempty"`
	// Start is when it should start, and Where, if jobs run to their limits and none overtakes it.
	Start Time     `cbor:",omitempty"`
	Where []string `cbor:",omitempty"`
	// Rough means that Start is no more than a rough figure.
	Rough bool `cbor:",omitempty"`
	// Tried means that smaller requests were looked for, and Instead lists those that would start now.
	Tried   bool          `cbor:",omitempty"`
	Instead []Alternative `cbor:",omitempty"`
}

// Obstacle is what keeps a job off some nodes.
type Obstacle struct {
	Nodes []string
	Why   string
}

// Alternative is a change to a job's request with which the planner would start it at once.
type Alternative struct {
	// Options are those of sbatch, and Keys the same for scontrol update.
	Options, Keys []string
	Where         []string
}

// GPUTroubles says, in a phrase for each, which of a node's GPUs are given to no job.
func (c *Condition) GPUTroubles() (troubles []string) {
	if len(c.Kept.GPUs) > 0 {
		troubles = append(troubles, fmt.Sprintf("GPU %s is kept for the owner", c.Kept.GPUs))
	}
	for _, gpu := range c.GPUs {
		if gpu.Fault != "" {
			troubles = append(troubles, fmt.Sprintf("GPU %d has failed: %s", gpu.Index, gpu.Fault))
		} else if gpu.Holder != "" {
			troubles = append(troubles, fmt.Sprintf("GPU %d is in use outside the scheduler, by %s", gpu.Index, gpu.Holder))
		}
	}
	return troubles
}
