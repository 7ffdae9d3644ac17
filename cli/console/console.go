// Package console is the frame in which each of Slurm's commands runs: its
// streams, its environment, its agent, and the way it reports.
//
// Programs read what these commands print, so anything that Slurm would not
// print, such as advice, goes only to a terminal.
package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/user"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"sitebox/cli/clock"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/jobenv"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
)

// Console is all that a command sees of the world, so that a test can supply another.
type Console struct {
	// Name is the command's, and starts its messages.
	Name string
	In   io.Reader
	Out  *bufio.Writer
	Err  io.Writer
	// InTerminal, OutTerminal and ErrTerminal say which streams have a person at them.
	InTerminal, OutTerminal, ErrTerminal bool
	Env                                  []string
	Agent                                wire.Caller
	// InAny reports whether the caller passes a list of groups. Root always does, and anyone passes an empty one.
	InAny func(groups []string) bool

	clusters []string
	clock    *clock.Clock
}

// A Program is the body of a command.
type Program func(c *Console, args []string) error

// List is Main for a command that may hold many thousands of jobs at once, nearly all of which it needs to the end.
func List(name string, args []string, program Program) int {
	debug.SetGCPercent(1600) // no collection below 64 MB
	return Main(name, args, program)
}

// Main runs a program on the process's own streams and the local agent, and returns its exit status.
func Main(name string, args []string, program Program) int {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	c := &Console{
		Name: name, In: os.Stdin, Out: bufio.NewWriterSize(os.Stdout, 64<<10), Err: os.Stderr,
		InTerminal: term.IsTerminal(0), OutTerminal: term.IsTerminal(1), ErrTerminal: term.IsTerminal(2),
		Env: os.Environ(), Agent: agent, InAny: inAny,
	}
	return c.Run(program, args)
}

func inAny(groups []string) bool {
	if len(groups) == 0 || os.Geteuid() == 0 {
		return true
	}
	own, _ := os.Getgroups() // without them, the main group still counts
	return slices.ContainsFunc(append(own, os.Getegid()), func(gid int) bool {
		group, err := user.LookupGroupId(strconv.Itoa(gid))
		return err == nil && slices.Contains(groups, group.Name)
	})
}

// Run runs a program, reports its error, and returns its exit status.
func (c *Console) Run(program Program, args []string) int {
	status := c.Report(program(c, args))
	if err := c.Out.Flush(); err != nil && status == 0 {
		return c.Report(err)
	}
	return status
}

// LookupEnv is os.LookupEnv for the console's environment.
func (c *Console) LookupEnv(name string) (string, bool) { return jobenv.Lookup(c.Env, name) }

// Getenv is os.Getenv for the console's environment.
func (c *Console) Getenv(name string) string {
	value, _ := c.LookupEnv(name)
	return value
}

// Clock reads and writes instants as TZ and SLURM_TIME_FORMAT ask.
func (c *Console) Clock() *clock.Clock {
	if c.clock == nil {
		var err error
		if c.clock, err = clock.New(c.Getenv("TZ"), c.Getenv("SLURM_TIME_FORMAT")); err != nil {
			c.Errorf("%v", err)
		}
	}
	return c.clock
}

// Printf writes to standard output. Text that users chose must go through Clean first.
func (c *Console) Printf(format string, args ...any) { fmt.Fprintf(c.Out, format, args...) }

// Sayf writes a message to standard error, after the command's name.
func (c *Console) Sayf(format string, args ...any) {
	c.say(c.Name+": ", fmt.Sprintf(format, args...))
}

// Errorf reports a fault that does not stop the command.
func (c *Console) Errorf(format string, args ...any) {
	c.say(c.Name+": error: ", fmt.Sprintf(format, args...))
}

// Advisef is Sayf if standard error is a terminal, and otherwise silent.
func (c *Console) Advisef(format string, args ...any) {
	if c.ErrTerminal {
		c.Sayf(format, args...)
	}
}

func (c *Console) say(prefix, text string) {
	_ = c.Out.Flush() // to keep the streams in order; Run reports a failure
	for line := range strings.Lines(text) {
		fmt.Fprintln(c.Err, prefix+Clean(strings.TrimSuffix(line, "\n")))
	}
}

// Repeat calls show once or, if seconds is not zero, at that interval until it fails.
func (c *Console) Repeat(seconds int, show func() error) error {
	for {
		if err := show(); err != nil || seconds == 0 {
			return err
		}
		c.Printf("\n")
		if err := c.Out.Flush(); err != nil {
			return err
		}
		time.Sleep(time.Duration(seconds) * time.Second)
	}
}

// Call makes a call to the agent that nothing will cancel.
func Call[In, Out any](c *Console, method wire.Method[In, Out], in In) (Out, error) {
	return method.Call(context.Background(), c.Agent, in)
}

// Site asks for the nodes, partitions and settings.
func (c *Console) Site() (api.SiteInfo, error) { return Call(c, api.Site, wire.None{}) }

// Await waits for a job, through any outage of the agent or the scheduler.
func (c *Console) Await(wait api.Wait) (api.JobList, error) {
	if err := c.Out.Flush(); err != nil {
		return api.JobList{}, err
	}
	for told := false; ; told = true {
		list, err := Call(c, api.Await, wait)
		if !wire.Is(err, wire.Unreachable) {
			return list, err
		}
		if !told {
			c.Advisef("still waiting for job %s: %s", wait.Job, wire.AsError(err).Hint)
		}
		time.Sleep(time.Second)
	}
}
