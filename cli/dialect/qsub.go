package dialect

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"sitebox/cli/console"
	"sitebox/cli/dialect/pbs"
	"sitebox/cli/dialect/request"
	"sitebox/cli/dialect/sge"
	"sitebox/cli/jobopt"
	"sitebox/cli/run"
	"sitebox/cli/script"
	"sitebox/internal/api"
	"sitebox/internal/jobenv"
)

// submitter is qsub in one dialect.
type submitter interface {
	Base() *request.Request
	Parse(args []string) error
	Directives(text []byte) []script.Directive
	Job(args []string, text []byte) (api.Submission, error)
	Announce(job api.Submission, id api.JobID, cluster string)
	Report(ended *api.Job)
}

func (c command) submitter(dialect string) submitter {
	options := jobopt.New(c.Console, jobopt.Sbatch)
	if dialect == jobenv.SGE {
		return sge.NewQsub(c.Console, options, c.site)
	}
	return pbs.NewQsub(c.Console, options, c.site)
}

func qsub(c command, args []string) error {
	chosen, text, err := c.choose(args)
	if err != nil {
		return err
	}
	q := c.submitter(chosen.dialect)
	q.Base().Marker = chosen.Base().Marker
	if err := q.Base().Apply(q.Directives(text)); err != nil {
		return err
	}
	if err := q.Parse(args); err != nil {
		return err
	}
	job, err := q.Job(args, text)
	if err != nil {
		return err
	}
	return c.submit(q, job)
}

func (c command) submit(q submitter, job api.Submission) error {
	site, err := c.site()
	if err != nil {
		return err
	}
	r, cluster := q.Base(), site.Settings.Cluster
	if r.Interactive {
		return c.interact(r, job, cluster)
	}
	answer, err := r.Submit(context.Background(), job)
	if err != nil {
		return err
	}
	if !r.Wait {
		q.Announce(job, answer.ID, cluster)
		return nil
	}
	defer c.cancelOnInterrupt(answer.ID)()
	q.Announce(job, answer.ID, cluster)
	ended, err := c.Await(api.Wait{Job: api.Ref{ID: answer.ID}})
	if err != nil {
		return fmt.Errorf("cannot wait for job %d: %w", answer.ID, err)
	}
	status := 0
	for _, j := range ended.Jobs {
		if q.Report(&j); j.State != api.Completed {
			status = max(status, j.Exit.Code, 1)
		}
	}
	return console.Exit(status)
}

// cancelOnInterrupt has the first interrupt delete a job that is waited for, and the second end the command.
func (c command) cancelOnInterrupt(id api.JobID) (stop func()) {
	interrupted, release := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	disarm := context.AfterFunc(interrupted, func() {
		release()
		// If this fails, the wait goes on, and says why.
		_, _ = console.Call(c.Console, api.Control, api.JobControl{Action: api.Cancel, Filter: api.Filter{Jobs: []api.Ref{{ID: id}}}})
	})
	return func() {
		disarm()
		release()
	}
}

func (c command) interact(r *request.Request, job api.Submission, cluster string) error {
	var name string
	announce := func(format string) func(api.JobID) {
		return func(id api.JobID) {
			name = jobenv.PBSID(api.Ref{ID: id}, cluster)
			c.Sayf(format, name)
		}
	}
	r.Spec.WorkDir, r.Quiet = job.Spec.WorkDir, true
	exit, err := run.Shell(c.Console, r.Options, job, announce("waiting for job %s to start"), announce("job %s ready"))
	if err != nil {
		return err
	}
	c.Sayf("job %s completed", name)
	return console.Exit(exit.Status())
}
