package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// launch is a step, from the asking to the end.
type launch struct {
	cmd *command
	stepOptions
	job         api.Job
	name        string
	need        api.StepNeed
	interactive bool
	tasks       api.Tasks
	programs    programs

	key    api.StepKey // set by create
	layout api.Layout
	// forced says that a signal to this command ended the step.
	forced bool
	// jobEnding is how long a node said that it might take to end the job, if one did.
	jobEnding time.Duration
}

// create has the job's first node make the step, and waits for room.
func (l *launch) create() error {
	l.key = api.StepKey{Target: api.Target{Node: l.job.Shares[0].Node, Attempt: l.job.Attempt()}, Key: rand.Text()}
	err := l.cmd.interruptibly(func(ctx context.Context) error {
		busy := l.ask(ctx, true)
		if !wire.Is(busy, wire.Conflict) {
			return busy
		}
		if l.cmd.immediate == 0 {
			l.cmd.infof("Job %d step creation temporarily disabled, retrying (%v)", l.job.ID, busy)
			l.cmd.c.Advisef("%s", wire.AsError(busy).Hint)
			err := l.ask(ctx, false)
			if err == nil {
				l.cmd.infof("Step created for job %d", l.job.ID)
			}
			return err
		}
		for deadline := time.Now().Add(l.cmd.immediate); wire.Is(busy, wire.Conflict) && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
			busy = l.ask(ctx, true)
		}
		return busy
	})
	l.cmd.catching.Wait()
	if l.forced = errors.Is(err, errInterrupted); err == nil {
		return nil
	}
	err = fmt.Errorf("Unable to create step for job %d: %w", l.job.ID, l.explain(err))
	if wire.Is(err, wire.Conflict) {
		return l.cmd.exitAs("SLURM_EXIT_IMMEDIATE", err)
	}
	return err
}

func (l *launch) ask(ctx context.Context, noWait bool) error {
	request := api.StepRequest{StepKey: l.key, Name: l.name, Need: l.need, Interactive: l.interactive, NoWait: noWait}
	return l.cmd.persist(ctx, &l.job, func() (err error) {
		if l.layout, err = api.CreateStep.Call(ctx, l.cmd.c.Agent, request); wire.Is(err, wire.NotFound) {
			return api.Unreachable("%s has not heard of the job", l.key.Node)
		}
		return err
	})
}

// explain puts in place of "too late" the reason that a node gave for refusing the job, which takes a moment to reach the scheduler.
func (l *launch) explain(err error) error {
	if !wire.Is(err, wire.Finished) || !l.job.Spec.Interactive {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if list, _ := api.Await.Call(ctx, l.cmd.c.Agent, api.Wait{Job: api.Ref{ID: l.job.ID}}); len(list.Jobs) > 0 && list.Jobs[0].SystemComment != "" {
		return errors.New(list.Jobs[0].SystemComment)
	}
	return err
}

// end waits a while for the step's share of the job to be free, so that the
// next step finds it so. Failing that, the agent sees to it when this process has gone.
func (l *launch) end() {
	if l.key.Key == "" { // it was never asked for
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_, _ = api.EndStep.Call(ctx, l.cmd.c.Agent, l.key)
}

// tasksOn returns what the tasks of one part run.
func (l *launch) tasksOn(part api.Part) (*api.Tasks, error) {
	tasks := l.tasks
	if l.programs == nil {
		return &tasks, nil
	}
	tasks.Programs = map[int][]string{}
	for rank := range part.Ranks.All() {
		argv, err := l.programs.command(rank)
		if err != nil {
			return nil, err
		}
		tasks.Programs[rank] = argv
	}
	return &tasks, nil
}

// stepName is the step as Slurm's messages have it.
func (l *launch) stepName() string {
	if l.interactive {
		return fmt.Sprintf("StepId=%d.interactive", l.job.ID)
	}
	return fmt.Sprintf("StepId=%d.%d", l.job.ID, l.layout.Step)
}
