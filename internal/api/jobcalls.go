package api

import (
	"time"

	"sitebox/internal/wire"
)

// The calls about jobs, all answered by the scheduler.
const (
	// Submit returns once a majority of the voters has the job on disk.
	Submit wire.Method[Submission, Submitted] = "job.submit"
	// Jobs lists the jobs that wait, run, or ended in the last few minutes.
	Jobs wire.Method[JobQuery, JobList] = "job.list"
	// History lists jobs however long ago they ended, with those that have not.
	History wire.Method[HistoryQuery, JobList] = "job.history"
	// Await returns when a job has got far enough, with all of its records.
	Await wire.Method[Wait, JobList] = "job.await"
	// Control acts on jobs.
	Control wire.Method[JobControl, Failures] = "job.control"
	// Script returns a batch script, to its owner or an administrator.
	Script wire.Method[Ref, []byte] = "job.script"
)

// Submission asks for a job.
type Submission struct {
	Spec Spec
	// Command and SubmitLine become the Job's.
	Command, SubmitLine string `cbor:",omitempty"`
	// Array and Dependency are as typed after their options.
	Array      string `cbor:",omitempty"`
	Dependency string `cbor:",omitempty"`
	Hold       bool   `cbor:",omitempty"`
	Script     []byte `cbor:",omitempty"`
	Context    Context
	// NoStage declines the site's default of staging.
	NoStage bool `cbor:",omitempty"`
	// TestOnly asks when and where the job would start, and submits nothing.
	TestOnly bool `cbor:",omitempty"`
}

// Submitted answers a Submission.
type Submitted struct {
	ID      JobID
	Cluster string
	// Notices are advice for a terminal.
	Notices []string `cbor:",omitempty"`
	// Staged says that the job's directory will be copied.
	Staged bool `cbor:",omitempty"`
	// Forecast and Partition answer TestOnly.
	Forecast  Forecast `cbor:",omitzero"`
	Partition string   `cbor:",omitempty"`
}

// Filter picks jobs. A job must match one entry of each list that is not empty.
type Filter struct {
	Jobs []Ref `cbor:",omitempty"`
	// Users holds names, or uids in decimal. So does Groups.
	Users      []string `cbor:",omitempty"`
	Groups     []string `cbor:",omitempty"`
	Names      []string `cbor:",omitempty"`
	Partitions []string `cbor:",omitempty"`
	Accounts   []string `cbor:",omitempty"`
	QOS        []string `cbor:",omitempty"`
	WCKeys     []string `cbor:",omitempty"`
	Licenses   []string `cbor:",omitempty"`
	Nodes      []string `cbor:",omitempty"`

	Reservations []string `cbor:",omitempty"`
	// States are matched against Job.Shown.
	States []State `cbor:",omitempty"`
	// Mine picks the caller's jobs.
	Mine bool `cbor:",omitempty"`
}

// JobQuery asks for jobs in the queue. If Jobs names just one, and the
// scheduler does not know it, the answer is the error wire.NotFound.
type JobQuery struct {
	Filter
	// Steps asks for the jobs' steps too, and Brief does without their Command and SubmitLine, in which alone a sweep's differ.
	Steps, Brief bool `cbor:",omitempty"`
}

// HistoryQuery asks for jobs that were in the system at some time from From to To; zero is no bound.
// States are matched against Job.State or, if there are bounds, against the states that the job had between them.
type HistoryQuery struct {
	Filter
	From, To Time
	// Steps and Brief are as in a JobQuery.
	Steps, Brief bool `cbor:",omitempty"`
	// Duplicates asks for every attempt of a requeued job, and not only the last.
	Duplicates bool `cbor:",omitempty"`
	// MineByDefault sets Mine unless the caller is an administrator.
	MineByDefault bool `cbor:",omitempty"`
}

// JobList is jobs in the order of their ids, with an array's tasks together and in order.
// Where a query names some tasks of an array, Array.Tasks holds only those.
type JobList struct {
	Cluster string
	Now     Time
	// Jobs share what they have in common, so what one points to may not be written to.
	Jobs []Job `cbor:",series"`
}

// Wait names the moment to wait for: the job has left the queue and its nodes are clean or, with Start, it has started.
type Wait struct {
	Job   Ref
	Start bool `cbor:",omitempty"`
}

// Action is something done to a job.
type Action string

// The actions. HoldForUser is an administrator's hold that the owner may lift.
// Finish ends an interactive job as if its script had exited.
const (
	Cancel      Action = "cancel"
	SendSignal  Action = "signal"
	HoldJob     Action = "hold"
	HoldForUser Action = "uhold"
	Release     Action = "release"
	Requeue     Action = "requeue"
	RequeueHold Action = "requeuehold"
	Suspend     Action = "suspend"
	Resume      Action = "resume"
	Update      Action = "update"
	Finish      Action = "finish"
)

// JobControl applies an action to the jobs that match. With no Filter.Jobs, it
// passes in silence over the jobs that have ended or that the caller may not touch.
type JobControl struct {
	Action Action
	Filter Filter
	// Signal goes with SendSignal, Change with Update, and Exit with Finish.
	Signal Signal    `cbor:",omitzero"`
	Change JobChange `cbor:",omitzero"`
	Exit   Exit      `cbor:",omitzero"`
}

// Signal is a signal for some of a job's processes: by default, the tasks of all its steps.
type Signal struct {
	Number int
	// Batch picks the script's own process alone, and Full the script and the steps.
	Batch bool `cbor:",omitempty"`
	Full  bool `cbor:",omitempty"`
	// Step picks one step. Number 0 then cancels it.
	Step *StepID `cbor:",omitempty"`
	// By is the sender's uid, filled in by the scheduler.
	By uint32 `cbor:",omitempty"`
}

// JobChange lists changes to a job. Nil leaves a field as it is.
type JobChange struct {
	// These may change while the job runs.
	Name      *string        `cbor:",omitempty"`
	Comment   *string        `cbor:",omitempty"`
	MailUser  *string        `cbor:",omitempty"`
	MailType  *[]string      `cbor:",omitempty"`
	Requeue   *bool          `cbor:",omitempty"`
	Nice      *int           `cbor:",omitempty"`
	Priority  *int           `cbor:",omitempty"`
	Throttle  *int           `cbor:",omitempty"`
	TimeLimit *time.Duration `cbor:",omitempty"`
	// TimeDelta is added to the time limit.
	TimeDelta time.Duration `cbor:",omitempty"`

	// These may change only while it waits.
	Partitions *[]string      `cbor:",omitempty"`
	Account    *string        `cbor:",omitempty"`
	QOS        *string        `cbor:",omitempty"`
	WCKey      *string        `cbor:",omitempty"`
	Dependency *string        `cbor:",omitempty"`
	Begin      *Time          `cbor:",omitempty"`
	Deadline   *Time          `cbor:",omitempty"`
	TimeMin    *time.Duration `cbor:",omitempty"`
	WorkDir    *string        `cbor:",omitempty"`
	Stdin      *string        `cbor:",omitempty"`
	Stdout     *string        `cbor:",omitempty"`
	Stderr     *string        `cbor:",omitempty"`
	// Need replaces the whole of the job's: read the job, change it, and send it back.
	Need *Need `cbor:",omitempty"`
}

// Failures lists the jobs that an action could not be applied to.
type Failures []Failure

// Failure is one such job. An unknown id has the code wire.NotFound, and an ended job wire.Finished.
type Failure struct {
	Job   Ref
	Error *wire.Error
}
