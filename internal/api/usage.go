package api

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/wire"
)

// MeasureSteps asks one of a job's nodes what its steps there have used so far. It is for the job's owner.
const MeasureSteps wire.Method[Target, map[StepID]Usage] = "run.measure-steps"

// ListProcesses asks one of a job's nodes for the ids of its steps' processes there. It is for the job's owner.
const ListProcesses wire.Method[Target, map[StepID][]int] = "run.list-processes"

// OverMemorySignal stands, in an Exit, for a kill for using too much memory. It is the number that Slurm shows.
const OverMemorySignal = 125

// A Measure is something of which each task uses an amount. The numbers are stored: add at the end.
type Measure int

// The measures. Those of memory are peaks, and sizes are in bytes.
const (
	CPUTime Measure = iota // in milliseconds
	Resident
	Virtual
	MajorFaults
	// BytesRead and BytesWritten count all that passed through a file descriptor, cached or not.
	BytesRead
	BytesWritten
	measures
)

// Amounts has a figure for each Measure.
type Amounts [measures]int64

// Usage is what a step really used.
type Usage struct {
	UserCPU   time.Duration `cbor:"1,keyasint,omitempty"`
	SystemCPU time.Duration `cbor:"2,keyasint,omitempty"`
	// MaxRSS is the peak of the largest single task, in bytes.
	MaxRSS int64 `cbor:"3,keyasint,omitempty"`
	// Tasks counts those that were measured, and Total sums them.
	Tasks int     `cbor:"4,keyasint,omitempty"`
	Total Amounts `cbor:"5,keyasint,omitzero"`
	// Least and Most go by Measure. The record of a step with one task leaves them out: see [Step.Extremes].
	Least []Extreme `cbor:"6,keyasint,omitempty"`
	Most  []Extreme `cbor:"7,keyasint,omitempty"`
	// Joules is the step's part of what the processors and GPUs took.
	Joules float64  `cbor:"8,keyasint,omitempty"`
	GPUs   []GPUUse `cbor:"9,keyasint,omitempty"`
}

// Extreme is the task that used the least or the most of something.
type Extreme struct {
	_      struct{} `cbor:",toarray"`
	Amount int64
	Rank   int
	Node   string
}

// GPUUse is what a step did with one of its job's GPUs.
type GPUUse struct {
	Node  string `cbor:"1,keyasint,omitempty"`
	Index int    `cbor:"2,keyasint,omitempty"`
	// Watched is for how long its load was known, and Busy the time at full load that the step's part comes to.
	Watched time.Duration `cbor:"3,keyasint,omitempty"`
	Busy    time.Duration `cbor:"4,keyasint,omitempty"`
	// Memory is the step's peak, and Held what the job had.
	Memory MiB `cbor:"5,keyasint,omitempty"`
	Held   MiB `cbor:"6,keyasint,omitempty"`
}

// CPU returns all the processor time.
func (u Usage) CPU() time.Duration { return u.UserCPU + u.SystemCPU }

// Of returns the usage of one task, with its place.
func (u Usage) Of(rank int, node string) Usage {
	u.Tasks, u.Most = 1, make([]Extreme, measures)
	u.Total[CPUTime], u.Total[Resident] = u.CPU().Milliseconds(), u.MaxRSS
	for m, amount := range u.Total {
		u.Most[m] = Extreme{Amount: amount, Rank: rank, Node: node}
	}
	u.Least = u.Most
	return u
}

// Plus returns the usage of two sets of tasks together.
func (u Usage) Plus(other Usage) Usage {
	u.UserCPU, u.SystemCPU, u.MaxRSS = u.UserCPU+other.UserCPU, u.SystemCPU+other.SystemCPU, max(u.MaxRSS, other.MaxRSS)
	u.Tasks, u.Joules, u.GPUs = u.Tasks+other.Tasks, u.Joules+other.Joules, slices.Concat(u.GPUs, other.GPUs)
	for m, amount := range other.Total {
		u.Total[m] += amount
	}
	u.Least, u.Most = further(u.Least, other.Least, -1), further(u.Most, other.Most, +1)
	return u
}

// further keeps, for each measure, the one that lies further in a direction, or else the lower rank.
func further(a, b []Extreme, direction int) []Extreme {
	if len(a) < len(b) {
		a, b = b, a
	}
	a = slices.Clone(a)
	for m, e := range b {
		if cmp.Or(direction*cmp.Compare(e.Amount, a[m].Amount), a[m].Rank-e.Rank) > 0 {
			a[m] = e
		}
	}
	return a
}

// Record sets the step's usage, less what goes without saying.
func (s *Step) Record(u Usage) {
	if s.Usage = u; s.Tasks == 1 {
		s.Usage.Least, s.Usage.Most = nil, nil
	}
}

// Extremes returns the tasks of a step that used the least and the most of something, if that is known.
func (s *Step) Extremes(m Measure) (least, most Extreme, known bool) {
	u := s.Usage
	if s.Tasks == 1 && len(s.Nodes) == 1 && (u.Tasks == 1 || u.MaxRSS > 0 && m <= Resident) {
		u = u.Of(0, s.Nodes[0])
	}
	if int(m) >= min(len(u.Least), len(u.Most)) {
		return least, most, false
	}
	return u.Least[m], u.Most[m], true
}
