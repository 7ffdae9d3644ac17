package scancel

import (
	"errors"
	"fmt"
	"slices"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

type options struct {
	c *console.Console

	filter  api.Filter
	targets view.Targets
	// filtered records that some option narrows the jobs.
	filtered bool

	signal              api.Signal
	ask, quiet, verbose bool
}

// Manual returns the command's tables.
func Manual() *console.Manual { return (&options{c: new(console.Console)}).manual() }

func (o *options) manual() *console.Manual {
	return &console.Manual{Command: getopt.Command{
		Usage:   "scancel [OPTION...] [JOB[_TASKS][.STEP]...]",
		Summary: "Ends jobs or steps, or signals them. A job must match every filter.",
		Options: slices.Concat(o.filters(), []getopt.Option{
			getopt.New("-s --signal=SIGNAL", "send this to the job's steps, in place of ending it", getopt.Parsed(&o.signal.Number, parseSignal)),
			getopt.New("-b --batch", "signal the script alone", getopt.Flag(&o.signal.Batch)).Env("SCANCEL_BATCH"),
			getopt.New("-f --full", "signal the script and the steps", getopt.Flag(&o.signal.Full)).Env("SCANCEL_FULL"),
			getopt.New("-i --interactive", "ask about each job", getopt.Flag(&o.ask)).Env("SCANCEL_INTERACTIVE"),
			getopt.New("-Q --quiet", "say nothing of jobs that have gone", getopt.Flag(&o.quiet)),
			getopt.New("-v --verbose", "name each job, and those that have gone", getopt.Flag(&o.verbose)).Env("SCANCEL_VERBOSE"),
			getopt.Ignore("--ctld", "every request goes by way of the scheduler"),
			getopt.Ignore("-H --hurry", "there are no burst buffers"),
			getopt.Refuse("-c --cron", "there is no scrontab"),
			getopt.Refuse("--sibling=CLUSTER", "there is one cluster"),
		}, o.c.Common()),
	}}
}

func parseSignal(text string) (int, error) {
	number, err := units.ParseSignal(text)
	if err != nil {
		return 0, getopt.Verbatim(console.Baref("%w", console.Hinted(fmt.Sprintf("Unknown job signal: %.40s", text), "%v", err)))
	}
	return number, nil
}

func (o *options) filters() []getopt.Option {
	f := &o.filter
	filters := []getopt.Option{
		getopt.New("-u --user=LIST", "jobs of these names or uids", getopt.List(&f.Users)).Env("SCANCEL_USER"),
		getopt.New("-n --name --jobname=NAME", "jobs of this name", func(name string) error { f.Names = []string{name}; return nil }).Env("SCANCEL_NAME"),
		getopt.New("-t --state=LIST", "jobs in these states", getopt.Parsed(&f.States, view.ParseStates)).Env("SCANCEL_STATE"),
		getopt.New("-p --partition=LIST", "jobs in these partitions", getopt.List(&f.Partitions)).Env("SCANCEL_PARTITION"),
		getopt.New("-A --account=LIST", "jobs of these accounts", getopt.List(&f.Accounts)).Env("SCANCEL_ACCOUNT"),
		getopt.New("-q --qos=LIST", "jobs of these qualities of service", getopt.List(&f.QOS)).Env("SCANCEL_QOS"),
		getopt.New("--wckey=LIST", "jobs with these keys", getopt.List(&f.WCKeys)).Env("SCANCEL_WCKEY"),
		getopt.New("-w --nodelist=LIST", "jobs on these nodes, or on those in a file", func(text string) error {
			list, err := jobopt.Hosts(text)
			if err == nil {
				f.Nodes, err = hostlist.Expand(list)
			}
			return err
		}),
		getopt.New("-R --reservation=NAME", "jobs in this reservation", getopt.List(&f.Reservations)),
	}
	for i, option := range filters {
		// An empty list matches every job, and is what an unset shell variable gives.
		filters[i].Set = func(value string) error {
			if o.filtered = true; len(getopt.Split(value)) == 0 {
				return errors.New("it is empty")
			}
			return option.Set(value)
		}
	}
	return append(filters, getopt.New("--me", "your own jobs", func(string) error { o.filtered, f.Mine = true, true; return nil }))
}

func (o *options) read(args []string) error {
	operands, err := o.c.Parse(o.manual(), args)
	if err != nil {
		return err
	}
	for _, list := range operands {
		if err := o.targets.Add(list); err != nil {
			return fmt.Errorf("Invalid job id %w", err)
		}
	}
	if len(o.targets) == 0 && (!o.filtered || len(operands) > 0) {
		return console.Hinted("No job identification provided", "give a job's id, or a filter such as --me")
	}
	return nil
}
