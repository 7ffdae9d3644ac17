// Package squeue lists the jobs that wait or run, and their steps.
package squeue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
)

// The usual layouts.
const (
	shortFormat = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	longFormat  = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	startFormat = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
	stepFormat  = "%.15i %.8j %.9P %.8u %.9M %N"
)

const usualOrder = "P,t,-Turn"

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.List("squeue", args, Run) }

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	o := newOptions(c)
	if err := o.read(args); err != nil {
		return err
	}
	return c.Repeat(o.interval, o.show)
}

func (o *options) show() error {
	list, err := o.fetch()
	if err != nil {
		return err
	}
	if err := o.c.CheckCluster(list.Cluster); err != nil {
		return err
	}
	jobs := view.Jobs(list)
	if !o.json && !o.start {
		sortTies(jobs)
	}
	if o.eachTask {
		jobs = view.EachTask(jobs)
	}
	if o.json {
		return slurmjson.Print(o.c, list.Cluster, "jobs", slurmjson.Each(jobs, slurmjson.Job))
	}
	if !o.noHeads {
		o.c.PrintTitle(list.Cluster, list.Now, o.long || o.interval > 0)
	}
	switch {
	case o.steps:
		printRows(o, stepFields(o.c.Clock()), o.targets.RunningSteps(jobs), stepFormat, "P,i")
	case o.start:
		printRows(o, o.jobFields(), jobs, startFormat, "S")
	case o.long:
		printRows(o, o.jobFields(), o.byPartition(jobs), longFormat, usualOrder)
	default:
		printRows(o, o.jobFields(), o.byPartition(jobs), shortFormat, usualOrder)
	}
	return nil
}

// fetch asks for the jobs, and points out a user or node that does not exist.
func (o *options) fetch() (api.JobList, error) {
	asked := strings.ToLower(o.format.String() + o.order)
	derived := strings.Contains(asked, "derivedec")                                      // it comes from the steps
	brief := !o.json && !strings.Contains(asked, "o") && !strings.Contains(asked, "all") // neither %o nor Command
	list, err := console.Call(o.c, api.Jobs, api.JobQuery{Filter: o.filter, Steps: o.steps || o.json || derived, Brief: brief})
	if err != nil {
		return list, console.Baref("slurm_load_jobs error: %w", err)
	}
	if name := view.Stranger(o.filter.Users, list.Jobs); name != "" {
		o.c.Errorf("Invalid user: %s", name)
	}
	if o.none {
		list.Jobs = nil
	}
	if len(list.Jobs) > 0 || len(o.filter.Nodes) == 0 {
		return list, nil
	}
	site, err := o.c.Site()
	known := view.Names(view.Nodes(site))
	if i := slices.IndexFunc(o.filter.Nodes, func(name string) bool { return !slices.Contains(known, name) }); i >= 0 && err == nil {
		err = fmt.Errorf("Invalid node name %s", o.filter.Nodes[i])
	}
	return list, err
}

// sortTies gives the order that Slurm leaves jobs in where the sort keys
// agree: the latest start first, and then those with none, from the newest.
func sortTies(jobs []view.Job) {
	var started []view.Job
	waiting := jobs[:0]
	for _, j := range jobs {
		if j.Start() != 0 {
			started = append(started, j)
		} else {
			waiting = append(waiting, j)
		}
	}
	slices.SortStableFunc(started, func(a, b view.Job) int { return cmp.Compare(b.Start().Unix(), a.Start().Unix()) })
	slices.SortFunc(waiting, func(a, b view.Job) int { return cmp.Compare(b.ID, a.ID) })
	copy(jobs[len(started):], waiting)
	copy(jobs, started)
}

func printRows[Row any](o *options, fields table.Fields[Row], rows []Row, format, order string) {
	if err := fields.Sort(rows, cmp.Or(o.order, order)); err != nil {
		o.c.Errorf("%v", err)
	}
	fields.Layout(o.c, o.format, format).Print(o.c.Out, rows, !o.noHeads)
}

// byPartition gives a waiting job a row in each of its partitions, if --priority asks for that.
func (o *options) byPartition(jobs []view.Job) []view.Job {
	if !o.eachPartition {
		return jobs
	}
	var rows []view.Job
	for _, j := range jobs {
		if j.State != api.Pending {
			rows = append(rows, j)
			continue
		}
		for _, name := range j.Spec.Partitions {
			if len(o.filter.Partitions) == 0 || slices.Contains(o.filter.Partitions, name) {
				placed := *j.Job
				placed.Partition = name
				rows = append(rows, view.Job{Job: &placed, Now: j.Now, Cluster: j.Cluster})
			}
		}
	}
	return rows
}

func (o *options) addTargets(list string) error {
	if err := o.targets.Add(list); err != nil {
		return fmt.Errorf("Invalid job id: %w", err)
	}
	return nil
}
