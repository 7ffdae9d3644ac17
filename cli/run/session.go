package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/link"
	"sitebox/internal/ranges"
)

// killPatience is how long srun waits to hear from tasks that it has had killed.
const killPatience = 10 * time.Second

// session is a step while it runs. All of it belongs to one loop.
type session struct {
	*launch
	hosts   []*remote
	gathers gathers

	exit      api.Exit
	abort     *int  // the status that an MPI rank asked for
	failure   error // to read the input or write the output
	stopped   bool  // the tasks have been asked to end
	announced bool  // the user has heard that someone else is ending them

	interrupted      time.Time
	lastCall, giveUp <-chan time.Time
}

// run starts the tasks, and returns the worst of their exits once all their output has been written.
func (l *launch) run() (api.Exit, error) {
	forwarding, stopForwarding := context.WithCancel(context.Background())
	defer stopForwarding()
	displays, err := l.forwardDisplay(forwarding)
	if err != nil {
		return api.Exit{}, err
	}
	var streams *streams
	opened := make(chan error, 1)
	go func() { // a FIFO waits for its other end, and nothing but a signal can cut that short
		var err error
		streams, err = l.openStreams()
		opened <- err
	}()
	err = l.cmd.interruptibly(func(ctx context.Context) error {
		select {
		case err := <-opened:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	l.forced = errors.Is(err, errInterrupted)
	if err != nil {
		return api.Exit{}, err
	}
	s := &session{launch: l, gathers: gathers{}}
	var fed []*remote
	for i, part := range l.layout.Parts {
		tasks, err := l.tasksOn(part)
		if err != nil {
			return api.Exit{}, err
		}
		tasks.Variables = slices.Concat(tasks.Variables, displays[i])
		h := newRemote(i, part)
		h.link.Send(api.ToHost{Start: tasks})
		if s.hosts = append(s.hosts, h); len(part.Ranks.Intersect(tasks.Stdin.Ranks)) > 0 {
			fed = append(fed, h)
		}
	}
	if l.pty {
		restore, err := takeTerminal(l.cmd.c)
		if err != nil {
			return api.Exit{}, err
		}
		defer restore()
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a write fails, and the step is ended in order
	debug.SetGCPercent(link.GCPercent)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	events, inputEnded := make(chan event), make(chan error, 1)
	for _, h := range s.hosts {
		go h.connect(ctx, l)
		go h.receive(streams, events)
	}
	if len(fed) > 0 {
		go func() { inputEnded <- streams.feed(fed) }()
	}
	s.loop(events, inputEnded)
	return s.outcome()
}

func (s *session) loop(events <-chan event, inputEnded <-chan error) {
	for left := len(s.hosts); left > 0; {
		select {
		case e := <-events:
			if s.hear(e); e.Done {
				left--
			}
		case err := <-inputEnded:
			if err != nil {
				s.fail(err)
			} else if s.pty { // the terminal has hung up
				s.force()
			}
		case received := <-s.cmd.signals:
			s.signalled(received.(syscall.Signal))
		case <-s.lastCall:
			s.cmd.infof("First task exited %ds ago", s.wait)
			s.showTasks()
			s.stop(true)
		case <-s.giveUp:
			s.exit = s.exit.Worse(api.Exit{Signal: int(syscall.SIGKILL)})
			return
		}
	}
}

func (s *session) outcome() (api.Exit, error) {
	switch {
	case errors.Is(s.failure, syscall.EPIPE): // as any command in a pipeline would end
		return api.Exit{Signal: int(syscall.SIGPIPE)}, nil
	case s.abort != nil:
		return api.Exit{Code: *s.abort & 0xff}, s.failure
	case s.forced && s.exit == api.Exit{}:
		return api.Exit{Code: 1}, s.failure
	}
	return s.exit, s.failure
}

func (s *session) hear(e event) {
	switch {
	case e.failure != nil:
		s.fail(e.failure)
	case e.Notice != "" && s.failure == nil:
		fmt.Fprintln(s.cmd.c.Err, console.Clean(e.Notice))
	case e.Stopping != 0 && !s.announced:
		if s.announced = true; e.JobEnding {
			s.jobEnding = e.Stopping
		}
		s.cmd.infof("Job step aborted: Waiting up to %d seconds for job step to finish.", int(e.Stopping.Seconds()))
	case e.Gather != nil:
		s.gathers.add(e.from.index, *e.Gather)
		s.gathers.settle(s.hosts)
	case e.Abort != nil && s.abort == nil:
		s.abort = e.Abort
		s.stop(true)
	case e.Done:
		s.gathers.settle(s.hosts)
		if lost := e.from.running; len(lost) > 0 {
			s.exited(e.from, api.TaskExit{Ranks: lost, Exit: api.Exit{Signal: int(syscall.SIGKILL)}})
			s.stop(false)
		}
	}
	for _, exit := range e.Exits {
		s.exited(e.from, exit)
	}
}

func (s *session) exited(h *remote, e api.TaskExit) {
	h.running, s.exit = h.running.Minus(e.Ranks), s.exit.Worse(e.Exit)
	if s.wait > 0 && s.lastCall == nil {
		s.lastCall = time.After(time.Duration(s.wait) * time.Second)
	}
	if e.Exit == (api.Exit{}) {
		return
	}
	if s.failure == nil {
		s.cmd.c.Errorf("%s: %s: %s", h.Node, describeRanks(e.Ranks), describeExit(e))
	}
	if s.killOnBadExit && !s.stopped && s.anyRunning() {
		s.cmd.infof("Terminating %s", s.stepName())
		s.stop(false)
	}
}

func (s *session) anyRunning() bool {
	for _, h := range s.hosts {
		if len(h.running) > 0 {
			return true
		}
	}
	return false
}

func describeRanks(ranks ranges.Set) string {
	if ranks.Len() == 1 {
		return "task " + ranks.String()
	}
	return "tasks " + ranks.String()
}

func describeExit(e api.TaskExit) string {
	if e.Exit.Signal == 0 {
		return fmt.Sprint("Exited with exit code ", e.Exit.Code)
	}
	if e.Exit.Signal == api.OverMemorySignal {
		return "Out Of Memory"
	}
	text := syscall.Signal(e.Exit.Signal).String()
	if e.Core {
		text += " (core dumped)"
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func (s *session) showTasks() {
	var all, running ranges.Set
	for _, h := range s.hosts {
		all, running = all.Union(h.Ranks), running.Union(h.running)
	}
	if len(running) > 0 {
		s.cmd.c.Sayf("%s %s: running", s.stepName(), describeRanks(running))
	}
	if ended := all.Minus(running); len(ended) > 0 {
		s.cmd.c.Sayf("%s %s: exited", s.stepName(), describeRanks(ended))
	}
}

func (s *session) command(c api.HostCommand) {
	for _, h := range s.hosts {
		h.link.Send(api.ToHost{Command: &c})
	}
}

func (s *session) stop(now bool) {
	s.stopped = true
	s.command(api.HostCommand{Stop: true, Now: now})
}

func (s *session) fail(err error) {
	if s.failure == nil {
		s.failure = err
		s.stop(true)
	}
}

func (s *session) force() {
	s.forced = true
	s.stop(true)
	if s.giveUp == nil {
		s.giveUp = time.After(killPatience)
	}
}

func (s *session) signalled(received syscall.Signal) {
	switch received {
	case syscall.SIGWINCH:
		if s.pty {
			s.hosts[0].link.Send(api.ToHost{Window: window()})
		}
	case syscall.SIGINT:
		s.interrupt()
	case syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		if received != syscall.SIGTERM || !s.jobIsEnding() {
			s.cmd.infof("forcing job termination")
			s.force()
		}
	default:
		s.command(api.HostCommand{Signal: int(received)})
	}
}

// jobIsEnding tells the SIGTERM that all of a job's processes get, after which the tasks have time to tidy up, from one meant for srun.
func (s *session) jobIsEnding() bool {
	if s.cmd.c.Getenv("SLURMD_NODENAME") == "" || enclosingJob(s.cmd.c) != fmt.Sprint(s.job.ID) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	job, err := api.Locate.Call(ctx, s.cmd.c.Agent, api.Ref{ID: s.job.ID})
	return err == nil && job.State != api.Running
}

// interrupt shows the tasks for one Ctrl-C, ends them for two, and stops waiting for a third.
func (s *session) interrupt() {
	switch {
	case s.forced:
		s.giveUp = time.After(0)
	case s.quitOnInterrupt || time.Since(s.interrupted) < time.Second:
		s.cmd.c.Sayf("sending Ctrl-C to %s", s.stepName())
		s.forced = true
		s.command(api.HostCommand{Signal: int(syscall.SIGINT)})
		s.stop(false)
	default:
		s.interrupted = time.Now()
		s.cmd.c.Sayf("interrupt (one more within 1 sec to abort)")
		s.showTasks()
	}
}
