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

// Reasons says why a class waits. It is not safe for concurrent use.
type Reasons func(*Class) Wait

// Reasons answers for one instant. It works out the reason of a class that was left out when asked for it.
func (w *Waits) Reasons(now api.Time) Reasons {
	var behind *pass
	var last *Class
	var wait Wait
	return func(class *Class) Wait {
		if tried, ok := w.Tried[class]; ok || !w.partial || class == nil {
			return tried
		}
		if behind == nil {
			site, queue := w.Current()
			behind = newPass(site, queue, now)
		}
		if class != last {
			last, wait = class, behind.reasonFor(class)
		}
		return wait
	}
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
