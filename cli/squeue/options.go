package squeue

import (
	"errors"
	"fmt"
	"slices"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
)

type options struct {
	c *console.Console

	filter  api.Filter
	targets view.Targets
	// none is set by a filter that no job can match: the empty list that an unset shell variable gives.
	none bool
	// byID and byState record that -j and -t were given.
	byID, byState bool

	format                                table.Format
	order                                 string
	interval                              int
	steps, start, long, json              bool
	noHeads, eachTask, eachPartition, raw bool
}

func newOptions(c *console.Console) *options { return &options{c: c} }

// Manual returns the command's tables.
func Manual() *console.Manual { return newOptions(new(console.Console)).manual() }

func (o *options) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "squeue [OPTION...]",
			Summary: "Lists the jobs that wait or run. A job must match every filter.",
			Options: slices.Concat(o.filters(), o.format.Options([]string{"SQUEUE_FORMAT"}, []string{"SQUEUE_FORMAT2"}), o.forms(),
				slurmjson.Options(&o.json), o.c.Common(), console.OneCluster("--federation", "--local", "--sibling")),
		},
		Sections: func() []console.Section {
			return []console.Section{o.jobFields().Section("Fields of jobs"), stepFields(o.c.Clock()).Section("Fields of steps")}
		},
	}
}

func (o *options) filters() []getopt.Option {
	f := &o.filter
	ids := func(given *bool) getopt.Setter {
		return func(list string) error {
			*given = true
			if err := o.addTargets(list); err != nil {
				return getopt.Verbatim(err)
			}
			return nil
		}
	}
	return []getopt.Option{
		getopt.New("-j --jobs[=LIST]", "these jobs; the list may be the next argument", ids(&o.byID)),
		getopt.New("-s --steps[=LIST]", "list the steps that run, or just these", ids(&o.steps)),
		getopt.New("-u --user --users=LIST", "jobs of these names or uids", func(list string) error {
			f.Users = getopt.Split(list)
			o.none = o.none || len(f.Users) == 0
			return nil
		}).Env("SQUEUE_USERS"),
		getopt.New("--me", "your own jobs", func(string) error { f.Mine, f.Users = true, nil; return nil }),
		getopt.New("-t --states=LIST", "jobs in these states, or all, which adds those that have just ended", func(list string) (err error) {
			o.byState = list != ""
			f.States, err = view.ParseStates(list)
			return err
		}).Env("SQUEUE_STATES"),
		getopt.New("-n --name=LIST", "jobs of these names", getopt.List(&f.Names)).Env("SQUEUE_NAMES"),
		getopt.New("-p --partition --partitions=LIST", "jobs in these partitions", getopt.List(&f.Partitions)).Env("SQUEUE_PARTITION"),
		getopt.New("-A --account --accounts=LIST", "jobs of these accounts", getopt.List(&f.Accounts)).Env("SQUEUE_ACCOUNT"),
		getopt.New("-q --qos=LIST", "jobs of these qualities of service", getopt.List(&f.QOS)).Env("SQUEUE_QOS"),
		getopt.New("-L --licenses=LIST", "jobs that ask for these licences", getopt.List(&f.Licenses)).Env("SQUEUE_LICENSES"),
		getopt.New("-w --nodelist --nodes=LIST", "jobs on these nodes", getopt.Parsed(&f.Nodes, hostlist.Expand)),
		getopt.New("-R --reservation=LIST", "jobs in these reservations", getopt.List(&f.Reservations)),
	}
}

func (o *options) forms() []getopt.Option {
	return []getopt.Option{
		getopt.New("-l --long", "add the date, whole states and time limits", getopt.Flag(&o.long)),
		getopt.New("--start", "list waiting jobs, with when and where they are expected to start", getopt.Flag(&o.start)),
		getopt.New("-S --sort=KEYS", "order by these letters or names, each reversed by a minus", getopt.String(&o.order)).Env("SQUEUE_SORT"),
		getopt.New("-h --noheader", "leave the heads out", getopt.Flag(&o.noHeads)),
		getopt.New("-r --array", "give each task of an array a line", getopt.Flag(&o.eachTask)).Env("SQUEUE_ARRAY"),
		getopt.New("-P --priority", "give a waiting job a line for each of its partitions", getopt.Flag(&o.eachPartition)).Env("SQUEUE_PRIORITY"),
		getopt.New("--noconvert", "show sizes in megabytes", getopt.Flag(&o.raw)),
		getopt.New("-i --iterate=SECONDS", "list again at this interval", getopt.Int(&o.interval, 1)),
		getopt.Ignore("-a --all", "the jobs of every partition are listed"),
		getopt.Ignore("--hide", "the jobs of every partition are listed"),
		getopt.Ignore("--array-unique", "tasks that wait apart always have lines of their own"),
		getopt.Ignore("--only-job-state", "every field is always at hand"),
		getopt.Ignore("-v --verbose", "there is no more to tell"),
	}
}

func (o *options) read(args []string) error {
	operands, err := o.c.Parse(o.manual(), args)
	switch {
	case err != nil:
		return err
	case len(operands) > 0 && !o.byID && !o.steps:
		return fmt.Errorf("Unrecognized option: %.40s (put -j before a job's id)", operands[0])
	case o.json && o.steps:
		return errors.New("--json lists jobs, and not steps: use sacct --json")
	}
	for _, list := range operands {
		if err := o.addTargets(list); err != nil {
			return err
		}
	}
	o.filter.Jobs = o.targets.Refs()
	o.none = o.none || len(operands) > 0 && len(o.targets) == 0
	switch {
	case o.byState:
	case o.start:
		o.filter.States = []api.State{api.Pending}
	default:
		o.filter.States = []api.State{api.Pending, api.Running, api.Suspended, api.Completing}
	}
	return nil
}
