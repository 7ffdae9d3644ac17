package scontrol

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

// parseJobs reads lists of ids. It is an error for them to name no job, which a filter would take for all.
func parseJobs(lists ...string) ([]api.Ref, error) {
	var targets view.Targets
	for _, list := range lists {
		if err := targets.Add(list); err != nil {
			return nil, console.Baref("%s for job %w", invalidJob, err)
		}
	}
	for _, t := range targets {
		if t.Step != nil {
			return nil, fmt.Errorf("this applies to whole jobs, and not to a step of %s", t.Ref)
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("no job was named: give its id")
	}
	return targets.Refs(), nil
}

// act applies an action to the jobs that args name by id, or as Name=NAME.
func (s *control) act(action api.Action, args []string) error {
	var filter api.Filter
	var lists []string
	for _, arg := range args {
		switch key, value, _ := strings.Cut(arg, "="); strings.ToLower(key) {
		case "name", "jobname":
			filter.Names = append(filter.Names, value)
		case "job", "jobid":
			lists = append(lists, value)
		case "incomplete", "state":
			return fmt.Errorf("%s is not supported: name the jobs to %s", arg, action)
		default:
			lists = append(lists, arg)
		}
	}
	if len(filter.Names) == 0 || len(lists) > 0 {
		var err error
		if filter.Jobs, err = parseJobs(lists...); err != nil {
			return err
		}
	}
	return s.send(api.JobControl{Action: action, Filter: filter})
}

// send makes a request, and reports each job for which it failed.
func (s *control) send(request api.JobControl) error {
	failures, err := console.Call(s.c, api.Control, request)
	if err != nil {
		return console.Baref("slurm_update error: %w", err)
	}
	for _, f := range failures {
		s.c.Report(console.Baref("%w for job %s", f.Error, f.Job))
	}
	switch {
	case len(failures) == 0:
		return nil
	case request.Action == api.HoldJob || request.Action == api.HoldForUser || request.Action == api.Release:
		return console.Baref("slurm_suspend error: %s", failures[len(failures)-1].Error.Text) // so Slurm sums these up
	}
	return console.Exit(1)
}

// top raises the last job first, so that the first ends up highest.
func (s *control) top(args []string) error {
	refs, err := parseJobs(args...)
	status := s.c.Report(err)
	for _, ref := range slices.Backward(refs) {
		status = max(status, s.c.Report(s.raise(ref)))
	}
	return console.Exit(status)
}

// topMargin keeps a job that was raised ahead of its owner's others, however these gain with age.
const topMargin = 1100

// raise gives a waiting job a priority above that of its owner's others.
func (s *control) raise(ref api.Ref) error {
	queue, err := console.Call(s.c, api.Jobs, api.JobQuery{Filter: api.Filter{States: []api.State{api.Pending}}})
	if err != nil {
		return console.Baref("slurm_load_jobs error: %w", err)
	}
	i := slices.IndexFunc(queue.Jobs, func(j api.Job) bool { return ref.Matches(&j) })
	if i < 0 {
		return console.Baref("Job is no longer pending execution for job %s", ref)
	}
	highest := 0
	for _, j := range queue.Jobs {
		if ref.Matches(&j) && j.Hold != 0 {
			return console.Baref("Job is in held state, pending scheduler release for job %s", ref)
		}
		if j.User.Name == queue.Jobs[i].User.Name {
			highest = max(highest, j.Priority)
		}
	}
	job := &queue.Jobs[i]
	nice := job.Spec.Nice - (highest - job.Priority) - topMargin
	return s.send(api.JobControl{Action: api.Update, Filter: api.Filter{Jobs: []api.Ref{ref}}, Change: api.JobChange{Nice: &nice}})
}

// oneJob reads the id of a single job.
func oneJob(text string) (api.Ref, error) {
	refs, err := parseJobs(text)
	if err != nil {
		return api.Ref{}, err
	}
	if len(refs) > 1 {
		return api.Ref{}, fmt.Errorf("%.40s is more than one job", text)
	}
	return refs[0], nil
}

func (s *control) write(args []string) error {
	if len(args) == 0 {
		return console.Baref("too few arguments for keyword:write (try write batch_script JOB)")
	}
	return verbs{{"batch_script", "", s.writeScript}, {"config", "see sitebox config", nil}}.run("entity", args)
}

func (s *control) writeScript(args []string) error {
	if len(args) == 0 || len(args) > 2 {
		return errors.New("write batch_script takes a job's id, and then perhaps a file or -")
	}
	job, err := oneJob(args[0])
	if err != nil {
		return err
	}
	text, err := console.Call(s.c, api.Script, job)
	if err != nil {
		return console.Baref("job script retrieval failed: %w", err)
	}
	path := fmt.Sprintf("slurm-%s.sh", job)
	if len(args) > 1 {
		path = args[1]
	}
	if path == "-" {
		s.c.PrintFile(text)
		return nil
	}
	if err := os.WriteFile(path, text, 0o666); err != nil {
		return err
	}
	s.c.Printf("batch script for job %s written to %s\n", job, console.Clean(path))
	return nil
}

func (s *control) waitJob(args []string) error {
	job, err := oneJob(strings.Join(args, ","))
	if err != nil {
		return err
	}
	list, err := s.c.Await(api.Wait{Job: job, Start: true})
	if err != nil {
		return err
	}
	for _, j := range list.Jobs {
		if !j.State.Ended() {
			s.c.Sayf("Nodes are ready for job %s", job)
			return nil
		}
	}
	s.c.Sayf("Job %s no longer running", job)
	return console.Exit(1)
}

func (s *control) completing([]string) error {
	list, err := console.Call(s.c, api.Jobs, api.JobQuery{Filter: api.Filter{States: []api.State{api.Completing}}})
	for _, j := range list.Jobs {
		s.c.Printf("JobId=%d EndTime=%s CompletingTime=%s Nodes(COMPLETING)=%s\n",
			j.ID, s.c.Clock().Format(j.Ended, "Unknown"), units.FormatClock(list.Now.Sub(j.Ended)), hostlist.Fold(j.Busy))
	}
	return err
}
