package api

import (
	"time"

	"sitebox/internal/ranges"
)

// JobID numbers a job. No id is used twice.
type JobID uint64

// Job is one job, one task of an array, or several tasks that wait together.
type Job struct {
	ID    JobID `cbor:"1,keyasint"`
	User  User  `cbor:"2,keyasint"`
	Spec  *Spec `cbor:"3,keyasint"`
	Array Array `cbor:"4,keyasint,omitzero"`

	// Command is the script's path with its arguments, and SubmitLine all that was typed. They are for show.
	// The jobs of a sweep differ in these alone, and so can share a Spec.
	Command    string `cbor:"28,keyasint,omitempty"`
	SubmitLine string `cbor:"29,keyasint,omitempty"`

	State State `cbor:"5,keyasint"`
	Hold  Hold  `cbor:"8,keyasint,omitempty"`
	// AnyDepends means that one of Depends is enough.
	AnyDepends bool `cbor:"11,keyasint,omitempty"`
	// A Pinned priority gets no Points.
	Pinned bool `cbor:"59,keyasint,omitempty"`
	// Reason is Slurm's word for why the job waits, or why it ended. Empty means None.
	Reason string `cbor:"6,keyasint,omitempty"`
	// SystemComment says in a sentence what went wrong, such as why the script could not start.
	SystemComment string `cbor:"7,keyasint,omitempty"`
	// Priority is zero for a held job. The higher starts first.
	Priority int `cbor:"9,keyasint,omitempty"`
	// Depends lists the conditions that have not been met.
	Depends  []Dependency `cbor:"10,keyasint,omitempty"`
	Restarts int          `cbor:"12,keyasint,omitempty"`

	// TimeLimit is the limit in force, and may be units.Unlimited.
	TimeLimit time.Duration `cbor:"13,keyasint,omitempty"`
	Submitted Time          `cbor:"14,keyasint,omitempty"`
	Eligible  Time          `cbor:"15,keyasint,omitempty"`
	Started   Time          `cbor:"16,keyasint,omitempty"`
	Ended     Time          `cbor:"17,keyasint,omitempty"`
	// SuspendedAt is set while the job is suspended; SuspendedFor sums the earlier pauses.
	SuspendedAt  Time          `cbor:"18,keyasint,omitempty"`
	SuspendedFor time.Duration `cbor:"19,keyasint,omitempty"`

	// Partition and Shares are set when the job starts. The script runs on the first share's node.
	Partition string  `cbor:"20,keyasint,omitempty"`
	Shares    []Share `cbor:"21,keyasint,omitempty"`
	// Busy names the nodes that have yet to confirm that nothing of the job is left on them.
	Busy []string `cbor:"22,keyasint,omitempty"`

	Exit Exit `cbor:"23,keyasint,omitzero"`
	// CancelledBy is the uid behind a cancellation, if a person asked for it.
	CancelledBy *uint32 `cbor:"24,keyasint,omitempty"`
	// Steps come in the order in which they started, the script first.
	Steps []Step `cbor:"25,keyasint,omitempty"`

	Forecast Forecast `cbor:"26,keyasint,omitzero"`
	// Trace sums those of the nodes that the job has left. A short job has none.
	Trace Trace `cbor:"27,keyasint,omitzero"`

	// Points are the part of Priority that comes from fair share, age and the like. They are
	// set in replies while the job waits, and kept from its start.
	Points Points `cbor:"58,keyasint,omitzero"`
	// Overtaken is when a later job first started while this one, its user's oldest, waited.
	Overtaken Time `cbor:"60,keyasint,omitempty"`
	// Preemption is set once the job has been chosen to make way for another.
	Preemption *Preemption `cbor:"61,keyasint,omitempty"`
}

// Forecast is what the planner expects for a job.
type Forecast struct {
	// Nodes, CPUs, Tasks, Memory and GPUs are the least that the job needs, in all. They stay after it starts.
	Nodes  int `cbor:"1,keyasint,omitempty"`
	CPUs   int `cbor:"2,keyasint,omitempty"`
	Tasks  int `cbor:"3,keyasint,omitempty"`
	Memory MiB `cbor:"4,keyasint,omitempty"`
	GPUs   int `cbor:"5,keyasint,omitempty"`
	// Start and Where are set, in replies, for the jobs near the head of the queue.
	Start Time     `cbor:"6,keyasint,omitempty"`
	Where []string `cbor:"7,keyasint,omitempty"`
}

// Array places a Job in an array. It is zero for other jobs.
type Array struct {
	ID JobID `cbor:"1,keyasint,omitempty"`
	// Tasks has one member once the task has started.
	Tasks ranges.Set `cbor:"2,keyasint,omitempty"`
	// The rest describes the whole array.
	Throttle int `cbor:"3,keyasint,omitempty"`
	Min      int `cbor:"4,keyasint,omitempty"`
	Max      int `cbor:"5,keyasint,omitempty"`
	Step     int `cbor:"6,keyasint,omitempty"`
	Count    int `cbor:"7,keyasint,omitempty"`
}

// Share is what a job holds on one node. CPUs and GPUs are indices into its Hardware.
type Share struct {
	Node   string     `cbor:"1,keyasint"`
	Tasks  int        `cbor:"2,keyasint,omitempty"`
	CPUs   ranges.Set `cbor:"3,keyasint,omitempty"`
	Memory MiB        `cbor:"4,keyasint,omitempty"`
	GPUs   ranges.Set `cbor:"5,keyasint,omitempty"`
	// GPUType is set if all of GPUs are of one type.
	GPUType string `cbor:"6,keyasint,omitempty"`
	// GPUMemory, if set, is all that the job has of its one GPU, which other such jobs may share.
	GPUMemory MiB `cbor:"7,keyasint,omitempty"`
	// Threads is how many CPUs each of the node's cores has, if that is more than one.
	Threads int `cbor:"40,keyasint,omitempty"`
	// Cores is how many each of the node's sockets has, if it has more than one socket.
	Cores int `cbor:"95,keyasint,omitempty"`
}

// Exit is how a process ended: with a code, or by a signal.
type Exit struct {
	Code   int `cbor:"1,keyasint,omitempty"`
	Signal int `cbor:"2,keyasint,omitempty"`
}

// Hold says who keeps a job from starting.
type Hold uint8

// The owner can lift only HeldByUser.
const (
	HeldByUser Hold = iota + 1
	HeldByAdmin
)

// Dependency is a condition on another job.
type Dependency struct {
	// Kind is after, afterany, afterok, afternotok, aftercorr or singleton.
	Kind string `cbor:"1,keyasint"`
	On   Ref    `cbor:"2,keyasint,omitzero"`
	// Delay follows the other job's start, for the kind "after".
	Delay time.Duration `cbor:"3,keyasint,omitempty"`
	// Failed means that the condition can never be met.
	Failed bool `cbor:"4,keyasint,omitempty"`
	// WholeArray means that On stands for all the tasks of an array.
	WholeArray bool `cbor:"5,keyasint,omitempty"`
}

// StepID numbers the steps of a job from 0.
type StepID int

// BatchStep is the step that stands for the script.
const BatchStep StepID = -1

// Step is the script of a job, or one srun within it.
type Step struct {
	ID          StepID   `cbor:"1,keyasint"`
	Name        string   `cbor:"2,keyasint,omitempty"`
	State       State    `cbor:"3,keyasint"`
	Nodes       []string `cbor:"4,keyasint,omitempty"`
	Tasks       int      `cbor:"5,keyasint,omitempty"`
	CPUs        int      `cbor:"6,keyasint,omitempty"`
	Memory      MiB      `cbor:"7,keyasint,omitempty"`
	GPUs        int      `cbor:"8,keyasint,omitempty"`
	Started     Time     `cbor:"9,keyasint,omitempty"`
	Ended       Time     `cbor:"10,keyasint,omitempty"`
	Exit        Exit     `cbor:"11,keyasint,omitzero"`
	CancelledBy *uint32  `cbor:"12,keyasint,omitempty"`
	Usage       Usage    `cbor:"13,keyasint,omitzero"`
}

// Attempt names one run of a job.
type Attempt struct {
	_        struct{} `cbor:",toarray"`
	Job      JobID
	Restarts int
}

// Attempt returns the job's current run.
func (j *Job) Attempt() Attempt { return Attempt{Job: j.ID, Restarts: j.Restarts} }

// Shown returns the state as squeue shows it: a job that has ended is Completing until its nodes are clean.
func (j *Job) Shown() State {
	if j.State.Ended() && len(j.Busy) > 0 {
		return Completing
	}
	return j.State
}

// Nodes names the nodes that the job was given, in order.
func (j *Job) Nodes() []string {
	names := make([]string, len(j.Shares))
	for i, s := range j.Shares {
		names[i] = s.Node
	}
	return names
}

// ShareOn returns what the job holds on a node.
func (j *Job) ShareOn(node string) (Share, bool) {
	for _, s := range j.Shares {
		if s.Node == node {
			return s, true
		}
	}
	return Share{}, false
}

// ScriptStep returns the step that stands for the script of a job that has started, as it is while that runs.
func (j *Job) ScriptStep(started Time) Step {
	share := j.Shares[0]
	return Step{
		ID: BatchStep, Name: "batch", State: Running, Started: started,
		Nodes: []string{share.Node}, Tasks: 1, CPUs: share.CPUs.Len(), Memory: share.Memory, GPUs: share.GPUs.Len(),
	}
}

// Elapsed returns how long the job has run, less its pauses, in whole seconds.
func (j *Job) Elapsed(now Time) time.Duration {
	switch {
	case j.Started == 0:
		return 0
	case j.Ended != 0:
		now = j.Ended
	case j.SuspendedAt != 0:
		now = j.SuspendedAt
	}
	return max(0, time.Duration(now.Unix()-j.Started.Unix())*time.Second-j.SuspendedFor.Truncate(time.Second))
}
