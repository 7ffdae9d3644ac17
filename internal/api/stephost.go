package api

import (
	"io/fs"
	"time"

	"sitebox/internal/ranges"
)

// InputChunks is how many pieces of input srun may have sent that a host has not yet passed on.
const InputChunks = 8

// ToHost is a message from srun to the host of its step on one node. One field is set.
type ToHost struct {
	// Start comes first.
	Start *Tasks `cbor:"1,keyasint,omitempty"`
	Input []byte `cbor:"2,keyasint,omitempty"`
	// EndOfInput closes the tasks' standard input.
	EndOfInput bool         `cbor:"3,keyasint,omitempty"`
	Window     *Window      `cbor:"4,keyasint,omitempty"`
	Command    *HostCommand `cbor:"5,keyasint,omitempty"`
	Gathered   *Gathered    `cbor:"6,keyasint,omitempty"`
}

// FromHost is a message from a host to srun. One field is set.
type FromHost struct {
	Stdout []byte `cbor:"1,keyasint,omitempty"`
	Stderr []byte `cbor:"2,keyasint,omitempty"`
	// File, if set, is where srun is to put Stdout: see TaskStream.ViaSrun.
	File string `cbor:"70,keyasint,omitempty"`
	// InputTaken makes room for one more piece.
	InputTaken bool       `cbor:"3,keyasint,omitempty"`
	Exits      []TaskExit `cbor:"4,keyasint,omitempty"`
	// Notice is a line for srun's own standard error.
	Notice string `cbor:"5,keyasint,omitempty"`
	// Stopping says that the tasks are being ended, and not at srun's wish, and how long that may take.
	Stopping time.Duration `cbor:"6,keyasint,omitempty"`
	Gather   *Gather       `cbor:"7,keyasint,omitempty"`
	// Abort asks srun to end the whole step, and to exit with that status.
	Abort *int `cbor:"8,keyasint,omitempty"`
	// JobEnding goes with Stopping, unless it is only the step that ends.
	JobEnding bool `cbor:"10,keyasint,omitempty"`
	// Done comes last.
	Done bool `cbor:"9,keyasint,omitempty"`
}

// Tasks says what the tasks on one node run, and how.
type Tasks struct {
	// Context has their command in Args, unless Programs has one for each rank.
	Context  Context
	Programs map[int][]string `cbor:",omitempty"`
	// ProgramInTmpDir makes the program's path relative to the job's TMPDIR on the node.
	ProgramInTmpDir bool `cbor:",omitempty"`
	// Variables describe the step. They are set last, over those that describe the job.
	Variables []string `cbor:",omitempty"`
	// Dir must be there if DirChosen. Otherwise, the tasks may run in /tmp, with a notice.
	Dir       string
	DirChosen bool `cbor:",omitempty"`

	Stdin, Stdout, Stderr TaskStream
	Append                bool `cbor:",omitempty"`
	Label                 bool `cbor:",omitempty"`
	Unbuffered            bool `cbor:",omitempty"`
	// Terminal gives rank 0 one of that size for all three streams.
	Terminal *Window `cbor:",omitempty"`

	// CPUBind and GPUBind are as typed after their options.
	CPUBind, GPUBind string `cbor:",omitempty"`
	// ImpliedBind is the kind of CPUBind that other options stand for. OverSockets is as in StepNeed.
	ImpliedBind, OverSockets     string `cbor:",omitempty"`
	TasksPerSocket, TasksPerCore int    `cbor:",omitempty"`

	// Prolog and Epilog are programs to run before and after each task.
	Prolog, Epilog string        `cbor:",omitempty"`
	TimeLimit      time.Duration `cbor:",omitempty"`
	MPI            string        `cbor:",omitempty"`
}

// TaskStream says where one standard stream of the tasks leads. Those that it leaves out get /dev/null.
type TaskStream struct {
	// Ranks are connected to srun.
	Ranks ranges.Set `cbor:",omitempty"`
	// Pattern names a file on the node for each task.
	Pattern string `cbor:",omitempty"`
	// ViaSrun puts the files of an output's Pattern on srun's machine instead.
	ViaSrun bool `cbor:",omitempty"`
}

// Window is the size of a terminal.
type Window struct{ Rows, Columns uint16 }

// HostCommand does something to a step's tasks, and to all that they have started.
type HostCommand struct {
	Signal int `cbor:",omitempty"`
	// Stop sends SIGTERM, and SIGKILL after the site's KillWait or, with Now, at once.
	Stop bool `cbor:",omitempty"`
	Now  bool `cbor:",omitempty"`
	// Reason goes with Stop, for [CancelNotice].
	Reason string `cbor:",omitempty"`
}

// TaskExit is how some tasks ended.
type TaskExit struct {
	Ranks ranges.Set
	Exit  Exit
	Core  bool `cbor:",omitempty"`
}

// Gather is one host's part in an exchange among several. The nth of each name go together.
type Gather struct {
	Name  string
	Round int
	// Among lists the parts of the layout that take part.
	Among []int
	Data  []byte
}

// Gathered is the outcome of an exchange: the data of all in the order of Among, or none if one of them has ended.
type Gathered struct {
	Name  string
	Round int
	Data  [][]byte
}

// ReceiveService writes a file for sbcast. It reads a [Delivery], answers with a text, reads
// the file's bytes in frames up to an empty one, and answers again. An answer is empty, or an error.
const ReceiveService = "receive"

// Delivery announces a file.
type Delivery struct {
	// If Path is a directory, the file goes into it as Name.
	Path, Name string
	// InTmpDir makes Path relative to the job's TMPDIR on each node.
	InTmpDir bool
	Mode     fs.FileMode
	// Modified is zero for now.
	Modified Time
	Force    bool
}
