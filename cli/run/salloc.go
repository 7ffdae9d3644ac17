package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/ssh/x11"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
	"sitebox/internal/units"
	"sitebox/internal/wire"
)

// salloc is one use of the command.
type salloc struct {
	command
	manual *console.Manual

	noShell, bell bool
	// killSignal is for the command when the job is ended under it.
	killSignal int
}

// SallocManual returns the command's tables.
func SallocManual() *console.Manual { return newSalloc(new(console.Console)).manual }

func newSalloc(c *console.Console) *salloc {
	s := &salloc{command: command{Options: jobopt.New(c, jobopt.Salloc), c: c}}
	s.manual = &console.Manual{Command: getopt.Command{
		Usage:         "salloc [OPTION...] [COMMAND [ARGUMENT...]]",
		Summary:       "Holds a job while a command runs here or, with no command, while a shell runs on the job's first node.",
		StopAtOperand: true,
		Options: s.Table(
			s.immediateOption("SALLOC_IMMEDIATE"),
			getopt.New("--no-shell", "return once the job has started, and leave it for srun --jobid and scancel", getopt.Flag(&s.noShell)),
			getopt.New("-K --kill-command[=SIGNAL]", "signal the command, with TERM unless another is named, if the job is ended first",
				func(name string) (err error) {
					s.killSignal, err = units.ParseSignal(cmp.Or(name, "TERM"))
					return err
				}).Env("SALLOC_KILL_CMD"),
			getopt.New("--bell", "ring the terminal's bell when the job starts", getopt.Flag(&s.bell)).Env("SALLOC_BELL"),
			getopt.New("--no-bell", "do not; the default", getopt.Assign(&s.bell, false)).Env("SALLOC_NO_BELL"),
			getopt.Ignore("--get-user-env[=MODE]", "the command always has the caller's environment"),
			s.x11Option(),
		),
	}}
	return s
}

// Salloc runs the command, and returns its exit status.
func Salloc(args []string) int {
	return console.Main("salloc", args, func(c *console.Console, args []string) error {
		s := newSalloc(c)
		return s.exitAs("SLURM_EXIT_ERROR", s.main(args))
	})
}

func (s *salloc) main(args []string) error {
	if err := s.ReadEnv(&s.manual.Command, s.c.LookupEnv); err != nil {
		return err
	}
	argv, err := s.c.ParseArgs(s.manual, args)
	if err != nil {
		return err
	}
	job, err := s.Submission(args)
	if err != nil {
		return err
	}
	if s.nameJob(&job, argv); s.noShell && len(argv) > 0 {
		return errors.New("--no-shell runs no command: give one or the other")
	}
	if err := s.openDisplay(); err != nil {
		return err
	}
	s.catchSignals()
	a, err := s.allocate(job, "Job submit/allocate failed", func(id api.JobID) {
		s.infof("Pending job allocation %d", id)
		s.infof("job %d queued and waiting for resources", id)
	})
	if err != nil {
		return err
	}
	if s.infof("Granted job allocation %d", a.id); s.bell && s.c.ErrTerminal {
		fmt.Fprint(s.c.Err, "\a")
	}
	if s.noShell {
		_, err := console.Call(s.c, api.Untie, wire.None{})
		return err
	}
	var exit api.Exit
	var shell launch
	if len(argv) == 0 {
		exit, err = s.runShell(&shell, a, job.Context)
	} else {
		exit, err = s.runCommand(a, job.Context, argv)
	}
	s.infof("Relinquishing job allocation %d", a.id)
	a.finish(&shell, exit, err)
	return cmp.Or(err, console.Exit(exit.Status()))
}

// Shell holds a job while the user's shell runs on its first node, as salloc does with no command.
// It calls queued if the job has to wait, and started before the shell starts.
func Shell(c *console.Console, o *jobopt.Options, job api.Submission, queued, started func(api.JobID)) (api.Exit, error) {
	s := &salloc{command: command{Options: o, c: c}}
	s.catchSignals()
	a, err := s.allocate(job, "the job did not start", queued)
	if err != nil {
		return api.Exit{}, err
	}
	started(a.id)
	var shell launch
	exit, err := s.runShell(&shell, a, job.Context)
	a.finish(&shell, exit, err)
	return exit, err
}

func (s *salloc) nameJob(job *api.Submission, argv []string) {
	name := "interactive"
	if s.noShell {
		name = "no-shell"
	} else if len(argv) > 0 {
		job.Command = jobopt.Shorten(argv[0])
	}
	job.Spec.Name = cmp.Or(job.Spec.Name, name)
}

// runShell runs the user's shell on the job's first node, as a step that leaves all of the job to others.
func (s *salloc) runShell(l *launch, a *allocation, inherited api.Context) (api.Exit, error) {
	inherited.Args = []string{cmp.Or(s.c.Getenv("SHELL"), "/bin/sh")}
	s.immediate = 0
	*l = launch{
		cmd: &s.command, stepOptions: stepOptions{pty: s.c.InTerminal}, job: a.job, name: "interactive", interactive: true,
		need:  api.StepNeed{Need: api.Need{Tasks: 1, Nodes: a.job.Shares[0].Node}, Overlap: true},
		tasks: api.Tasks{Context: inherited, Dir: a.job.Spec.WorkDir, DirChosen: s.Spec.WorkDir != "", MPI: api.MPINone},
	}
	defer l.end()
	if err := l.create(); err != nil {
		return api.Exit{}, err
	}
	return l.run()
}

// runCommand runs a command on this machine. It shares the terminal, so the keys that send signals reach it by themselves.
func (s *salloc) runCommand(a *allocation, inherited api.Context, argv []string) (api.Exit, error) {
	child := exec.Command(argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = jobenv.Set(inherited.Env, jobenv.Allocation(&a.job, a.cluster)...)
	if s.display != nil {
		child.Env = jobenv.Set(child.Env, x11.Variable+"=1")
	}
	if s.Spec.WorkDir != "" {
		child.Dir, child.Env = a.job.Spec.WorkDir, jobenv.Set(child.Env, "PWD="+a.job.Spec.WorkDir)
	}
	if errors.Is(child.Err, exec.ErrDot) { // the user's own PATH has "." in it
		child.Err = nil
	}
	if err := child.Start(); err != nil {
		return api.Exit{}, fmt.Errorf("Unable to exec command %q: %w", argv[0], errors.Unwrap(err))
	}
	exited, revoked := make(chan struct{}), make(chan api.State, 1)
	go func() {
		_ = child.Wait() // its status is in ProcessState
		close(exited)
	}()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		if list, err := a.await(ctx, false); err == nil {
			revoked <- list.Jobs[0].State
		}
	}()
	for {
		select {
		case <-exited:
			return api.ExitOf(child.ProcessState.Sys().(syscall.WaitStatus)), nil
		case state := <-revoked:
			s.revoked(a.id, state, child.Process)
		case received := <-s.signals:
			if received != syscall.SIGWINCH && (!s.c.InTerminal || received != syscall.SIGINT && received != syscall.SIGQUIT) {
				_ = child.Process.Signal(received) // it has just exited
			}
			if received == syscall.SIGHUP { // nobody is left to use the job, even if the command stays
				return api.Exit{Signal: int(syscall.SIGHUP)}, nil
			}
		}
	}
}

func (s *salloc) revoked(id api.JobID, state api.State, command *os.Process) {
	if state == api.Timeout {
		s.c.Sayf("Job %d has exceeded its time limit and its allocation has been revoked.", id)
	} else {
		s.c.Sayf("Job allocation %d has been revoked.", id)
	}
	if s.killSignal != 0 {
		_ = command.Signal(syscall.Signal(s.killSignal)) // it has just exited
	}
}
