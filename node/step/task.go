package step

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/node/supervisor"
	"sitebox/node/usage"
)

// task is one rank. It has a supervisor of its own, so all that it starts ends with it and counts towards it.
type task struct {
	host *host
	spec *api.Tasks
	rank int
	plan supervisor.Plan
	// failure keeps it from starting.
	failure error

	stdin    *os.File // the host's end, if srun feeds it
	terminal *os.File
	outputs  []*output
	kept     map[*os.File]bool // those of plan.Files that stay open as long as the host

	result supervisor.Result

	mu      sync.Mutex
	process *supervisor.Process
	stopped syscall.Signal
	// metered is the process while it is the task's own, and not a hook's.
	metered *supervisor.Process
	meter   usage.Meter
}

// run returns when the task has ended and its output has been sent.
func (t *task) run() {
	var pumps sync.WaitGroup
	for _, o := range t.outputs {
		pumps.Go(o.pump)
	}
	if t.failure == nil && t.spec.Prolog != "" {
		t.failure = t.runProlog()
	}
	if t.failure == nil && len(t.plan.Argv) > 0 {
		t.plan.Program = locate(t.plan.Argv[0], t.plan.Dir, t.plan.Env)
	}
	if t.failure == nil {
		t.result, t.failure = t.supervise(t.plan, func() {
			t.closeFiles()
			t.follow(t.process)
		})
		t.follow(nil)
	}
	if t.failure != nil {
		t.host.complain("task %d could not start: %v", t.rank, t.failure)
		t.result.Exit = api.Exit{Code: 1}
	}
	t.closeFiles()
	for _, o := range t.outputs {
		o.lastCall()
	}
	pumps.Wait()
	if t.failure == nil && t.spec.Epilog != "" {
		if _, err := t.runHook("--task-epilog", t.spec.Epilog); err != nil {
			t.host.complain("task %d: %v", t.rank, err)
		}
	}
}

// follow takes a last reading of the process that was metered, and goes on with another.
func (t *task) follow(next *supervisor.Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.metered != nil {
		t.meter.Read(t.metered, t.host.Cgroup.Resident)
	}
	t.metered = next
}

// closeFiles lets go of the task's ends, so that its end is seen at the other.
func (t *task) closeFiles() {
	for _, file := range t.plan.Files {
		if !t.kept[file] {
			file.Close()
		}
	}
}

// supervise runs one process for the task, unless the task has been stopped.
func (t *task) supervise(plan supervisor.Plan, started func()) (supervisor.Result, error) {
	t.mu.Lock()
	if t.stopped != 0 {
		defer t.mu.Unlock()
		return supervisor.Result{Exit: api.Exit{Signal: int(t.stopped)}}, nil
	}
	p, err := supervisor.Start(plan, "")
	t.process = p
	t.mu.Unlock()
	if err != nil {
		return supervisor.Result{}, err
	}
	started()
	result := p.Wait()
	if result.Lost {
		p.KillStrays()
		result.Exit = api.Exit{Signal: int(syscall.SIGKILL)}
	}
	return result, nil
}

// runHook runs a program in the task's surroundings, and returns what it printed.
func (t *task) runHook(option, program string) (string, error) {
	printed, err := supervisor.MemoryFile(nil)
	if err != nil {
		return "", err
	}
	defer printed.Close()
	plan := t.plan
	plan.Terminal, plan.Files = false, []*os.File{nil, printed}
	plan.Argv, plan.Program = []string{program}, locate(program, plan.Dir, plan.Env)
	result, err := t.supervise(plan, func() {})
	switch {
	case err != nil:
		return "", err
	case result.Failure != "":
		return "", fmt.Errorf("%s: %s", option, result.Failure)
	case result.Exit.Code != 0:
		return "", fmt.Errorf("%s exited with %d", option, result.Exit.Code)
	}
	text, err := io.ReadAll(io.NewSectionReader(printed, 0, api.MaxEnvironment))
	return string(text), err
}

// runProlog acts on the prolog's lines "export NAME=value", "unset NAME" and "print TEXT".
func (t *task) runProlog() error {
	printed, err := t.runHook("--task-prolog", t.spec.Prolog)
	for line := range strings.Lines(printed) {
		switch verb, rest, _ := strings.Cut(strings.TrimLeft(strings.TrimSuffix(line, "\n"), " \t"), " "); {
		case verb == "export" && strings.Contains(rest, "="):
			t.plan.Env = jobenv.Set(t.plan.Env, strings.TrimLeft(rest, " "))
		case verb == "unset":
			t.plan.Env = jobenv.Unset(t.plan.Env, strings.Fields(rest)...)
		case verb == "print" && t.plan.Files[1] != nil:
			_, failure := fmt.Fprintln(t.plan.Files[1], rest)
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (t *task) signal(signal syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if signal == syscall.SIGKILL {
		t.stopped = signal
	}
	if t.process != nil {
		t.process.Signal(signal)
	}
}

func (t *task) terminate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = syscall.SIGTERM
	if t.process == nil {
		return
	}
	t.process.Terminate()
	if t.terminal != nil { // an interactive shell ignores SIGTERM
		t.process.SignalMain(syscall.SIGHUP)
	}
}
