package api

import (
	"time"

	"sitebox/internal/wire"
)

// The calls that the local agent answers for anyone, with or without a scheduler.
const (
	// ReadOverview gathers all that the scheduler and the nodes say of the cluster now.
	ReadOverview wire.Method[OverviewQuery, Overview] = "agent.overview"
	// ReadPageLink returns the address of the node's status page, with its secret if it needs one.
	ReadPageLink wire.Method[wire.None, string] = "agent.page-link"
)

// The scheduler's summaries, for agents alone. No reply grows with the queue or the history.
const (
	ReadBoard  wire.Method[wire.None, Board]     = "view.board"
	SearchJobs wire.Method[JobSearch, JobsFound] = "view.jobs"
	// ReadJob returns a job's latest attempt.
	ReadJob wire.Method[JobID, FoundJob]   = "view.job"
	ReadDay wire.Method[wire.None, DayUse] = "view.day"
)

// OverviewQuery asks for an Overview.
type OverviewQuery struct {
	// Thorough has every check made afresh, which takes seconds if something does not answer.
	Thorough bool `cbor:",omitempty"`
	// Dirs are the caller's directories, to be looked for on every node.
	Dirs []string `cbor:",omitempty"`
}

// Overview is the cluster as one agent has found it.
type Overview struct {
	// ClusterStatus has the Board's Site.
	ClusterStatus
	Now Time
	// Board is zero if there is no scheduler.
	Board Board
	// Checkups has an entry for each member that answered.
	Checkups map[string]*Checkup
	// Unshared lists, for each of the query's Dirs that some lack, the nodes that do not see it.
	Unshared map[string][]string `cbor:",omitempty"`
}

// Board is who holds what, and what is left.
type Board struct {
	Site *SiteInfo `cbor:",omitempty"`
	// Rooms are the largest jobs that could start now.
	Rooms []Room `cbor:",omitempty"`
	// Jobs counts those on each node, and Tenants lists the ones that hold its GPUs.
	Jobs    map[string]int      `cbor:",omitempty"`
	Tenants map[string][]Tenant `cbor:",omitempty"`
	// Users are those with jobs in the queue, by name.
	Users []UserLoad `cbor:",omitempty"`
}

// Tenant is a job with its share of one node.
type Tenant struct {
	ID         JobID
	Ref        Ref
	User, Name string
	Share      Share
}

// UserLoad is what one user has in the queue. An array counts by its tasks.
type UserLoad struct {
	Name             string
	Running, Waiting int
	CPUs, GPUs       int
}

// Phase sorts jobs for a list.
type Phase string

// A job is in PhaseRunning for as long as it holds part of a node.
const (
	PhaseWaiting Phase = "waiting"
	PhaseRunning Phase = "running"
	PhaseEnded   Phase = "ended"
)

// JobSearch asks for the jobs that match all of its fields. An empty one matches any job.
type JobSearch struct {
	Phase                 Phase
	User, Node, Partition string
	// Text is part of a job's name, in either case, or its id.
	Text string
	// Skip and Limit pick a page of each phase.
	Skip, Limit int
}

// JobsFound has waiting jobs in their turn, and the others newest first.
type JobsFound struct {
	Now                     Time
	Waiting, Running, Ended JobPage
}

// JobPage is part of a list.
type JobPage struct {
	Jobs []FoundJob `cbor:",omitempty"`
	// Total counts the matches, an array by its tasks. Ended jobs are not counted.
	Total int
	// More means that there is another page.
	More bool `cbor:",omitempty"`
}

// FoundJob is a job and, if it waits, the reason in words.
type FoundJob struct {
	Job Job
	Why string `cbor:",omitempty"`
	// Rough means that the start in its Forecast is no more than a rough figure.
	Rough bool `cbor:",omitempty"`
}

// DayUse is what jobs held in the last day.
type DayUse struct {
	// CPUs and GPUs are averages over slots of the length Every, from From. The last slot is still going.
	From       Time
	Every      time.Duration
	CPUs, GPUs []float32
	// Users are by name.
	Users []UserUse `cbor:",omitempty"`
}

// UserUse is one user's part of a DayUse.
type UserUse struct {
	Name string
	// CPUHours and GPUHours were held, by all of the user's jobs.
	CPUHours, GPUHours float64
	// Ended counts the jobs that ran and ended. They held EndedHours of CPU in all, and kept BusyHours of it busy.
	Ended                 int
	EndedHours, BusyHours float64
}

// Room is the largest job of one kind that could start now on one node.
type Room struct {
	Node, Partition string
	CPUs            int
	Memory          MiB
	GPUs            int
	GPUType         string
	// For is the longest time limit that it could have, if a booking or a reservation bounds that.
	For time.Duration
}
