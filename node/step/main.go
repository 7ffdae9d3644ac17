// Package step is what sitebox runs inside a job, as the job's user: above all
// the host of a step, which starts one node's tasks and owns their pipes or terminal.
//
// A host needs no agent once it has started. It keeps its output until srun has
// taken it (package link), and waits on a socket for srun to come back by way of
// whichever agent is running. What the tasks are to run comes from srun itself,
// so a step's environment passes through the agents unread.
package step

import (
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/link"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/node/cgroup"
)

// Verb is the first argument by which the binary knows to call Main.
const Verb = "_step"

// The descriptors that a host is started with, beside a Setup frame on its standard input.
const (
	// ListenerFD is a Unix socket, on which each connection starts with a Greeting.
	ListenerFD = 3 + iota
	// ResultFD is a file for the Result frame.
	ResultFD
)

// Setup is what the agent tells a host.
type Setup struct {
	Dir      sitedir.Dir
	Job      api.Job
	Local    jobenv.Local
	Layout   api.Layout
	Node     string
	KillWait time.Duration
	Hardware api.Hardware
	GPUs     jobenv.GPUs
	// Cgroup is the step's, and Memory what it may use.
	Cgroup cgroup.Group
	Memory api.MiB
	// Notice, if set, is for srun to show.
	Notice string
}

// Greeting is a command from the agent or, without one, announces srun.
// A later agent may greet an earlier host, so fields are only ever added.
type Greeting struct {
	Command *api.HostCommand `cbor:",omitempty"`
	// Measure, with an empty Command, asks for a frame with the tasks' api.Usage.
	Measure bool `cbor:",omitempty"`
}

// Result is how a step's tasks ended on one node.
type Result struct {
	// Exit is the worst of them.
	Exit  api.Exit
	Usage api.Usage
	// Cut means that they were stopped, and TimedOut that it was for the step's own time limit.
	Cut, TimedOut bool
	// OverJobMemory is the agent's sentence, if the kernel killed among them at the job's limit and not at one of the step's own.
	OverJobMemory string `cbor:",omitempty"`
}

// services are what [api.Visit] can start. Each has its caller on standard input and output.
func services() map[string]func() error {
	return map[string]func() error{
		api.ReceiveService:  receive,
		api.SSHService:      func() error { return serveSSH(true) },
		api.SSHProxyService: func() error { return serveSSH(false) },
	}
}

// Offers reports whether there is a service of that name.
func Offers(service string) bool { return services()[service] != nil }

// Main runs the service that args name or, with none, the host of a step.
func Main(args []string) int {
	_ = os.WriteFile("/proc/self/comm", []byte("sitebox-step"), 0) // or else ps shows "exe"
	run := runHost
	if len(args) > 0 {
		if run = services()[args[0]]; run == nil {
			run = func() error { return fmt.Errorf("there is no service named %q", args[0]) }
		}
	}
	if err := run(); err != nil {
		fmt.Fprintf(os.Stderr, "sitebox %s: %v\n", Verb, err)
		return 1
	}
	return 0
}

func runHost() error {
	socket := os.NewFile(ListenerFD, "the host's socket")
	listener, err := net.FileListener(socket)
	if err != nil {
		return fmt.Errorf("this is for the agent to run: %w", err)
	}
	socket.Close()
	unix.CloseOnExec(ResultFD)
	var setup Setup
	if err := wire.ReadFrame(os.Stdin, wire.MaxRequest, &setup); err != nil {
		return fmt.Errorf("read the setup: %w", err)
	}
	debug.SetGCPercent(link.GCPercent)
	h := newHost(setup)
	go h.accept(listener)
	go h.receive()
	// The result goes first: once srun has heard the last, it may have the host killed.
	err = wire.WriteFrame(os.NewFile(ResultFD, "the step's result"), h.run())
	h.finish()
	return err
}
