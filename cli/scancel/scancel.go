// Package scancel ends jobs and steps, or sends them signals.
package scancel

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("scancel", args, Run) }

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	o := &options{c: c}
	if err := o.read(args); err != nil {
		return err
	}
	if _, err := c.NamedCluster(); err != nil {
		return err
	}
	// A list of jobs costs more than acting on them, so it is fetched only to tell a person something.
	if o.ask || o.verbose || view.Stranger(o.filter.Users, nil) != "" {
		if err := o.review(); err != nil || len(o.targets) == 0 && o.ask {
			return err
		}
	}
	failed := false
	for _, request := range o.requests() {
		failures, err := console.Call(c, api.Control, request)
		if err != nil {
			return fmt.Errorf("Kill job error: %w", err)
		}
		for _, f := range failures {
			failed = o.report(f, request) || failed
		}
		if len(failures) == 0 && request.Signal.Step != nil && !o.quiet {
			failed = c.Report(o.checkStep(request)) != 0 || failed
		}
	}
	if failed {
		return console.Exit(1)
	}
	return nil
}

// checkStep fails if a step that was signalled never was. It comes after the signal, because nodes report their steps a moment late.
func (o *options) checkStep(request api.JobControl) error {
	list, err := console.Call(o.c, api.Jobs, api.JobQuery{Filter: request.Filter, Steps: true})
	if err != nil {
		return console.Baref("slurm_load_jobs error: %w", err)
	}
	named := view.Step{Step: &api.Step{ID: *request.Signal.Step}}
	if len(list.Jobs) == 0 || slices.ContainsFunc(list.Jobs, func(j api.Job) bool {
		return slices.ContainsFunc(j.Steps, func(s api.Step) bool { return s.ID == named.ID })
	}) {
		return nil
	}
	return fmt.Errorf("Kill job error on job step id %s.%s: Invalid job id specified", request.Filter.Jobs[0], named.Suffix())
}

// review lists the jobs that match. It names them if that was asked for, and keeps as targets those that a person confirms.
func (o *options) review() error {
	query := api.JobQuery{Filter: o.filter}
	query.Jobs = o.targets.Refs()
	list, err := console.Call(o.c, api.Jobs, query)
	if err != nil && !wire.Is(err, wire.NotFound) {
		return console.Baref("slurm_load_jobs error: %w", err)
	}
	if name := view.Stranger(o.filter.Users, list.Jobs); name != "" {
		return fmt.Errorf("Invalid user name: %s", name)
	}
	jobs := slices.DeleteFunc(view.Jobs(list), func(j view.Job) bool { return j.State.Ended() })
	if o.ask {
		if jobs, err = o.confirm(jobs); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if o.verbose && o.signal.Number != 0 {
			o.c.Sayf("Signal %d to job %s", o.signal.Number, j.Label())
		} else if o.verbose && o.targets.HaveJob(j) {
			o.c.Sayf("Terminating job %s", j.Label())
		}
	}
	return nil
}

// confirm asks about each job, and narrows the targets to those that get a yes.
func (o *options) confirm(jobs []view.Job) (confirmed []view.Job, err error) {
	asked := o.targets
	o.targets = nil
	answers := bufio.NewScanner(o.c.In)
	for _, j := range jobs {
		o.c.Printf("Cancel job_id=%s name=%s partition=%s [y/n]? ", j.Label(), console.Clean(j.Spec.Name), console.Clean(j.PartitionList()))
		if err := o.c.Out.Flush(); err != nil {
			return nil, err
		}
		if !answers.Scan() {
			break
		}
		if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(answers.Text())), "y") {
			continue
		}
		confirmed = append(confirmed, j)
		if asked.HaveJob(j) {
			o.targets = append(o.targets, view.Target{Ref: j.Ref()})
			continue
		}
		for _, t := range asked {
			if t.Matches(j.Job) {
				o.targets = append(o.targets, view.Target{Ref: j.Ref(), Step: t.Step})
			}
		}
	}
	return confirmed, answers.Err()
}

// requests returns one request for all the whole jobs, and one for each step.
func (o *options) requests() []api.JobControl {
	whole := api.JobControl{Action: api.SendSignal, Filter: o.filter, Signal: o.signal}
	if o.signal.Number == 0 {
		whole = api.JobControl{Action: api.Cancel, Filter: o.filter}
	}
	var requests []api.JobControl
	for _, t := range o.targets {
		if t.Step == nil {
			whole.Filter.Jobs = append(whole.Filter.Jobs, t.Ref)
			continue
		}
		step := api.JobControl{Action: api.SendSignal, Filter: o.filter, Signal: api.Signal{Number: o.signal.Number, Step: t.Step}}
		step.Filter.Jobs = []api.Ref{t.Ref}
		requests = append(requests, step)
	}
	if len(whole.Filter.Jobs) > 0 || len(o.targets) == 0 {
		requests = append(requests, whole)
	}
	return requests
}

// report tells of a failure, and returns whether it counts. Workflow tools
// rely on silence when they cancel a job that has already gone.
func (o *options) report(f api.Failure, request api.JobControl) (counts bool) {
	gone := f.Error.Code == wire.NotFound || f.Error.Code == wire.Finished
	counts = !gone || request.Action != api.Cancel && !o.quiet
	if f.Error.Code == wire.Finished {
		f.Error.Text = "Job/step already completing or completed"
	}
	if counts || o.verbose {
		o.c.Report(fmt.Errorf("Kill job error on job id %s: %w", f.Job, f.Error))
	} else if !o.quiet && f.Error.Code == wire.NotFound {
		o.c.Advisef("job %s is not in the queue", f.Job)
	}
	return counts
}
