package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// allocation is a job that this command has asked for.
type allocation struct {
	cmd     *command
	id      api.JobID
	job     api.Job // once it has started
	cluster string
	queued  bool
}

// tying has a submission tied to this process.
type tying struct{ wire.Caller }

func (t tying) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	if req.Method == string(api.Submit) {
		req.Method = string(api.Allocate)
	}
	return t.Caller.Call(ctx, req)
}

// allocate submits a job, and returns when it has started. Refusal is Slurm's
// words for failing to get one, and onQueue is called if it has to wait.
func (cmd *command) allocate(job api.Submission, refusal string, onQueue func(api.JobID)) (*allocation, error) {
	job.Context = api.Context{} // it goes to the tasks, and the scheduler need not hold it
	agent := cmd.c.Agent
	cmd.c.Agent = tying{agent}
	submitted, err := cmd.Submit(context.Background(), job)
	cmd.c.Agent = agent
	cmd.catching.Wait()
	if err != nil && job.TestOnly {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", refusal, err)
	}
	a := &allocation{cmd: cmd, id: submitted.ID}
	err = cmd.interruptibly(func(ctx context.Context) error { return a.awaitStart(ctx, onQueue) })
	if err == nil && a.job.State.Ended() {
		err = errInterrupted
	}
	if err == nil {
		if a.queued {
			cmd.infof("job %d has been allocated resources", a.id)
		}
		cmd.announceLanding(&a.job)
		return a, nil
	}
	a.end(api.JobControl{Action: api.Cancel})
	switch {
	case errors.Is(err, errInterrupted) && a.job.SystemComment != "":
		return nil, fmt.Errorf("%s: %s", refusal, a.job.SystemComment)
	case errors.Is(err, errInterrupted):
		cmd.c.Sayf("Job allocation %d has been revoked", a.id)
		return nil, console.Exit(1)
	case wire.Is(err, wire.Conflict):
		return nil, cmd.exitAs("SLURM_EXIT_IMMEDIATE", fmt.Errorf("%s: %w", refusal, err))
	}
	return nil, fmt.Errorf("%s: %w", refusal, err)
}

// awaitStart calls a job queued only once the scheduler has given a reason, so that a slow moment does not show.
func (a *allocation) awaitStart(ctx context.Context, onQueue func(api.JobID)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		list api.JobList
		err  error
	}
	started := make(chan outcome, 1)
	go func() {
		list, err := a.await(ctx, true)
		started <- outcome{list, err}
	}()
	began, look := time.Now(), time.Tick(200*time.Millisecond)
	for {
		select {
		case o := <-started:
			if o.err == nil {
				a.job, a.cluster = o.list.Jobs[len(o.list.Jobs)-1], o.list.Cluster
			}
			return o.err
		case <-look:
		}
		job, err := api.Locate.Call(ctx, a.cmd.c.Agent, api.Ref{ID: a.id})
		if err != nil || job.State != api.Pending || job.Reason == "" && time.Since(began) < 5*time.Second {
			continue
		}
		switch limit := a.cmd.immediate; {
		case limit > 0 && time.Since(began) >= limit:
			return wire.Errorf(wire.Conflict, "Requested nodes are busy").Hintf("the job would wait, for the reason %s", job.Reason)
		case limit == 0:
			look = nil
			fallthrough
		case limit > time.Second && !a.queued:
			a.queued = true
			onQueue(a.id)
		}
	}
}

// await waits for the job to start or to end, through any number of elections.
func (a *allocation) await(ctx context.Context, start bool) (list api.JobList, err error) {
	err = a.cmd.persist(ctx, nil, func() error {
		list, err = api.Await.Call(ctx, a.cmd.c.Agent, api.Wait{Job: api.Ref{ID: a.id}, Start: start})
		return err
	})
	if err == nil && len(list.Jobs) == 0 {
		err = api.UnknownJob()
	}
	return list, err
}

// finish gives the job back after what it was for. If a node was ending it already,
// as for its time limit, that node's word must reach the scheduler first.
func (a *allocation) finish(l *launch, exit api.Exit, failure error) {
	if l.jobEnding > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), l.jobEnding)
		defer cancel()
		_, _ = a.await(ctx, false)
	}
	if failure != nil {
		exit = api.Exit{Code: 1}
	}
	if l.forced {
		a.end(api.JobControl{Action: api.Cancel})
	} else {
		a.end(api.JobControl{Action: api.Finish, Exit: exit})
	}
}

// end gives the job back. If that fails, the agent cancels it once this process has gone.
func (a *allocation) end(how api.JobControl) {
	how.Filter.Jobs = []api.Ref{{ID: a.id}}
	if _, err := console.Call(a.cmd.c, api.Control, how); err == nil {
		_, _ = console.Call(a.cmd.c, api.Untie, wire.None{}) // it only saves the agent a call
	}
}

// findJob returns a running job by the id that a person or a variable gave.
func (cmd *command) findJob(id string) (job api.Job, err error) {
	ref, err := api.ParseRef(id)
	if err != nil {
		return job, err
	}
	locate := func(ctx context.Context) error {
		job, err = api.Locate.Call(ctx, cmd.c.Agent, ref)
		return err
	}
	err = cmd.interruptibly(func(ctx context.Context) error {
		if cmd.c.Getenv("SLURMD_NODENAME") == "" {
			return locate(ctx)
		}
		// A job's script should not fail because its node's agent is being restarted.
		return cmd.persist(ctx, nil, func() error { return locate(ctx) })
	})
	switch {
	case err != nil:
		return job, fmt.Errorf("Unable to confirm allocation for job %s: %w", ref, err)
	case job.State == api.Pending:
		return job, fmt.Errorf("Unable to confirm allocation for job %s: Job is pending execution", ref)
	case job.State.Ended() || job.State == api.Completing:
		return job, console.Hinted(fmt.Sprintf("Slurm job %s has expired", ref), "if you did not name it, unset SLURM_JOB_ID and SLURM_JOBID")
	}
	return job, nil
}
