package api

import "time"

// Limits on what one submission may carry.
const (
	MaxScript      = 4 << 20  // bytes of script
	MaxEnvironment = 2 << 20  // bytes of environment and arguments
	MaxSpec        = 64 << 10 // bytes of everything else
)

// Spec is what a job asked for. A zero field was not asked for.
type Spec struct {
	Name string `cbor:"2,keyasint,omitempty"`
	// Partitions, Account and QOS are filled in with the defaults at submission.
	Partitions []string `cbor:"3,keyasint,omitempty"`
	Account    string   `cbor:"4,keyasint,omitempty"`
	QOS        string   `cbor:"5,keyasint,omitempty"`
	Need       Need     `cbor:"6,keyasint,omitzero"`

	// TimeLimit may be units.Unlimited. Job.TimeLimit is the one in force.
	TimeLimit time.Duration `cbor:"7,keyasint,omitempty"`
	TimeMin   time.Duration `cbor:"8,keyasint,omitempty"`
	Begin     Time          `cbor:"9,keyasint,omitempty"`
	Deadline  Time          `cbor:"10,keyasint,omitempty"`
	Warning   Warning       `cbor:"11,keyasint,omitzero"`
	Nice      int           `cbor:"12,keyasint,omitempty"`

	Comment  string   `cbor:"15,keyasint,omitempty"`
	WCKey    string   `cbor:"16,keyasint,omitempty"`
	MailUser string   `cbor:"17,keyasint,omitempty"`
	MailType []string `cbor:"18,keyasint,omitempty"`

	SubmitHost string `cbor:"21,keyasint,omitempty"`
	SubmitDir  string `cbor:"22,keyasint,omitempty"`
	WorkDir    string `cbor:"23,keyasint,omitempty"`
	// Stdin, Stdout and Stderr are patterns as typed, relative to WorkDir.
	Stdin  string `cbor:"24,keyasint,omitempty"`
	Stdout string `cbor:"25,keyasint,omitempty"`
	Stderr string `cbor:"26,keyasint,omitempty"`

	// Dialect is "pbs" or "sge" for a job that expects that system's variables too.
	Dialect string `cbor:"28,keyasint,omitempty"`

	// CPUFreq and GPUBind are as typed after their options.
	CPUFreq string `cbor:"31,keyasint,omitempty"`
	GPUBind string `cbor:"32,keyasint,omitempty"`

	// Origin and Sight are the scheduler's: where the job's files are, and which nodes have what it needs.
	Origin Origin `cbor:"70,keyasint,omitzero"`
	Sight  Sight  `cbor:"71,keyasint,omitzero"`

	// The flags come together, since apart each would take a word in every waiting job.

	// Interactive marks the allocation of an srun or salloc, which has no script.
	Interactive bool `cbor:"1,keyasint,omitempty"`
	NoRequeue   bool `cbor:"13,keyasint,omitempty"`
	// KillOnInvalidDep cancels the job once its dependency can never be met.
	KillOnInvalidDep bool `cbor:"14,keyasint,omitempty"`
	Append           bool `cbor:"27,keyasint,omitempty"`
	// Stage copies SubmitDir to the job's nodes, and its results back.
	Stage bool `cbor:"29,keyasint,omitempty"`
	// DirChosen means that WorkDir was asked for by name.
	DirChosen bool `cbor:"30,keyasint,omitempty"`
	// Pinned means that Nice stands for a --priority, to which nothing is added.
	Pinned bool `cbor:"58,keyasint,omitempty"`
}

// Warning is a signal that comes ahead of the time limit.
type Warning struct {
	Before time.Duration `cbor:"2,keyasint,omitempty"`
	Signal int32         `cbor:"1,keyasint,omitempty"`
	// Batch sends it to the script alone, and not to the steps.
	Batch bool `cbor:"3,keyasint,omitempty"`
}

// Context is what a job inherits from the process that submitted it. It holds
// secrets, so it goes to the job's nodes and nowhere else.
type Context struct {
	Env    []string `cbor:"1,keyasint,omitempty"`
	Args   []string `cbor:"2,keyasint,omitempty"`
	Umask  uint32   `cbor:"3,keyasint,omitempty"`
	Limits []Limit  `cbor:"4,keyasint,omitempty"`
	// LoginEnv lays Env over the environment of a login shell on the job's node.
	LoginEnv bool `cbor:"5,keyasint,omitempty"`
}

// Limit is a soft resource limit, by Linux's number for it.
type Limit struct {
	_        struct{} `cbor:",toarray"`
	Resource int
	Soft     uint64
}
