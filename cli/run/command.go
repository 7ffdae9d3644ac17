// Package run holds the commands that work with a job while it runs: srun, salloc and sbcast.
//
// Srun speaks to the host of its step on each node over a link that outlasts any
// agent's restart. Neither it nor salloc need tidy up in order to free what they
// hold: their agent has tied that to their process.
package run

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/ssh/x11"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/wire"
)

// command is what srun and salloc have in common.
type command struct {
	*jobopt.Options
	c       *console.Console
	signals chan os.Signal
	// catching is done once signals has them all. Until then they end the command, and the agent gives back what it held.
	catching sync.WaitGroup
	// immediate is how long to wait for resources, and zero for as long as it takes.
	immediate time.Duration
	// x11 says which nodes get the display, which is nil unless it is forwarded.
	x11     string
	display *x11.Display
}

var errInterrupted = errors.New("interrupted")

func (cmd *command) immediateOption(variable string) getopt.Option {
	return getopt.New("-I --immediate[=SECONDS]", "give up unless the resources are free within that time, or 1 s", func(value string) error {
		seconds := 1
		if value != "" {
			if err := getopt.Int(&seconds, 0)(value); err != nil {
				return err
			}
		}
		cmd.immediate = time.Duration(seconds) * time.Second
		return nil
	}).Env(variable)
}

// infof says what Slurm says unless it is told to be quiet.
func (cmd *command) infof(format string, args ...any) {
	if !cmd.Quiet {
		cmd.c.Sayf(format, args...)
	}
}

// exitAs gives err the status that the named variable asks for, if it does.
func (cmd *command) exitAs(variable string, err error) error {
	if status, bad := strconv.ParseUint(cmd.c.Getenv(variable), 10, 8); bad == nil && status > 0 {
		return console.WithStatus(int(status), err)
	}
	return err
}

func (cmd *command) catchSignals() {
	cmd.signals = make(chan os.Signal, 16)
	cmd.catching.Go(func() { // Go wakes a thread for each, and that can overlap the first calls
		signal.Notify(cmd.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT,
			syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH)
		if !signal.Ignored(syscall.SIGHUP) { // as under nohup
			signal.Notify(cmd.signals, syscall.SIGHUP)
		}
	})
}

// interruptibly calls wait with a context that ends on any signal that asks the command to go.
func (cmd *command) interruptibly(wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = wait(ctx)
	}()
	for {
		select {
		case <-done:
			return err
		case s := <-cmd.signals:
			if s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGHUP || s == syscall.SIGQUIT {
				cancel()
				<-done
				return errInterrupted
			}
		}
	}
}

// away reports whether err says only that some agent, or the scheduler, cannot be reached just now.
func away(err error) bool { return wire.Is(err, wire.Unreachable) }

// persist repeats try while whoever it calls is away, and says so once if that lasts.
// If there is a job, it stops with [api.TooLate] when that turns out to have ended.
func (cmd *command) persist(ctx context.Context, job *api.Job, try func() error) error {
	const patience = 5 * time.Second
	checked, said := time.Now(), false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try()
		if !away(err) {
			return err
		}
		if time.Since(checked) > patience {
			if checked = time.Now(); job != nil && cmd.hasEnded(ctx, job) {
				return api.TooLate()
			}
			if !said {
				said = true
				cmd.c.Advisef("%s; still trying", wire.AsError(err).Hint)
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// hasEnded is false when nobody can say.
func (cmd *command) hasEnded(ctx context.Context, job *api.Job) bool {
	now, err := api.Locate.Call(ctx, cmd.c.Agent, api.Ref{ID: job.ID})
	return wire.Is(err, wire.NotFound) || err == nil && (now.State.Ended() || now.Restarts != job.Restarts)
}

// streamer returns the agent, which in a real command can open streams too.
func streamer(c *console.Console) wire.Streamer { return c.Agent.(wire.Streamer) }

// enclosingJob returns the job that the environment says the command is in, or "".
func enclosingJob(c *console.Console) string {
	if id := c.Getenv("SLURM_JOB_ID"); id != "" {
		return id
	}
	return c.Getenv("SLURM_JOBID")
}
