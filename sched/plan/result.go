package plan

import (
	"time"

	"sitebox/internal/api"
)

// Slurm's words for why a job waits, as far as the planner decides it.
const (
	Resources          = "Resources"
	Priority           = "Priority"
	BeginTime          = "BeginTime"
	Licenses           = "Licenses"
	ArrayTaskLimit     = "JobArrayTaskLimit"
	PartitionDown      = "PartitionDown"
	PartitionInactive  = "PartitionInactive"
	PartitionTimeLimit = "PartitionTimeLimit"
	PartitionNodeLimit = "PartitionNodeLimit"
	BadConstraints     = "BadConstraints"
	NodeNotAvailable   = "ReqNodeNotAvail"
	NodesDown          = "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions"
)

// Start gives a job, or one task of an array, its resources.
type Start struct {
	Job       api.Ref       `cbor:"1,keyasint"`
	Partition string        `cbor:"2,keyasint"`
	TimeLimit time.Duration `cbor:"3,keyasint"`
	Shares    []api.Share   `cbor:"4,keyasint"`
	// Points are those that the job had, for the record.
	Points api.Points `cbor:"58,keyasint,omitzero"`
	// Overtakes lists the waiting jobs whose clock this pass starts: see api.Job.Overtaken.
	Overtakes []api.JobID `cbor:"59,keyasint,omitempty"`
}

// Wait says why the jobs of a class wait.
type Wait struct {
	// First is the job whose turn is next. Reason, Start and Where are about it.
	First  api.JobID
	Reason string
	// Detail puts a reason of policy into a sentence, with its figures.
	Detail    string
	Start     api.Time
	Where     []string
	Partition string
}

// ReasonFor returns the reason of one job of the class.
func (w Wait) ReasonFor(id api.JobID) string {
	if w.Reason == Resources && id != w.First {
		return Priority
	}
	return w.Reason
}

// Waits is what a pass has to say of the classes that wait.
type Waits struct {
	Tried map[*Class]Wait
	// Current returns the site and the queue as they are when it is called. It is for the caller of [Plan] to set.
	Current func() (*Site, Queue)
	// partial means that the pass left some classes out.
	partial bool
}

// Result is the outcome of a pass.
type Result struct {
	Starts []Start
	// Preempt lists the running jobs that must make way.
	Preempt []Preemption
	// Late lists the jobs that can no longer meet their deadline.
	Late  []api.JobID
	Waits Waits
	// Wake is when time alone will change the outcome, or zero.
	Wake api.Time
}
