// Package sstat shows what running steps have used so far.
package sstat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/cli/usage"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/wire"
)

const usualFormat = "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS," +
	"MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AveCPUFreq," +
	"ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead," +
	"MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode," +
	"TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutAve,TRESUsageOutMax," +
	"TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,TRESUsageOutMinNode,TRESUsageOutMinTask,TRESUsageOutTot"

type options struct {
	c       *console.Console
	targets view.Targets
	formats []string
	style   table.Style
	sizes   usage.Sizes

	allSteps, listFields, pids bool
}

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("sstat", args, Run) }

// Manual returns the command's tables.
func Manual() *console.Manual { return (&options{c: new(console.Console)}).manual() }

func (o *options) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage: "sstat [OPTION...] [JOB[.STEP],...]",
			Summary: "Shows what the running steps of your jobs have used so far: by default the first that srun started. " +
				"Its fields are JobID, Nodelist, NTasks, and sacct's for usage.",
			Options: slices.Concat([]getopt.Option{
				getopt.New("-j --jobs=JOB[.STEP],...", "these jobs or steps; the script is JOB.batch", o.addTargets),
				getopt.New("-a --allsteps", "every running step of a job, the script too", getopt.Flag(&o.allSteps)),
				getopt.New("-o --format --fields=FIELD[%WIDTH],...", "the columns, or ALL", func(list string) error {
					o.formats = append(o.formats, list)
					return nil
				}),
				getopt.New("-i --pidformat", "list each step's processes on each node, in the fields JobID, Nodelist and Pids", getopt.Flag(&o.pids)),
				getopt.New("-e --helpformat", "list the fields", getopt.Flag(&o.listFields)),
				getopt.Ignore("-v --verbose", "there is no more to tell"),
			}, o.sizes.Options(), o.style.Options(), o.c.Common()),
		},
	}
}

func (o *options) addTargets(list string) error {
	if err := o.targets.Add(list); err != nil {
		return getopt.Verbatim(fmt.Errorf("Bad job/step specified: %w", err))
	}
	return nil
}

func (o *options) fields() table.Fields[view.Step] {
	return append(table.Fields[view.Step]{
		table.New("JobID", "", "", view.Step.Label).Wide(-12),
		table.New("Nodelist", "", "", view.Step.NodeList).Wide(20),
		table.New("NTasks", "", "", func(s view.Step) string { return strconv.Itoa(s.Tasks) }).Wide(8),
	}, o.sizes.Fields()...)
}

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	o := &options{c: c}
	operands, err := c.Parse(o.manual(), args)
	if err = cmp.Or(err, o.addTargets(strings.Join(operands, ","))); err != nil {
		return err
	}
	if o.listFields {
		o.fields().PrintNames(c.Out)
		return nil
	}
	if len(o.targets) == 0 {
		return errors.New("You didn't give me any jobs to stat.")
	}
	list, err := console.Call(c, api.Jobs, api.JobQuery{Filter: api.Filter{Jobs: o.targets.Refs()}, Steps: true})
	if err != nil && !wire.Is(err, wire.NotFound) {
		return err
	}
	if o.pids {
		return o.listProcesses(view.Jobs(list))
	}
	return o.measure(view.Jobs(list))
}

// measure prints the steps with their usage.
func (o *options) measure(jobs []view.Job) error {
	report, err := o.fields().ParseReport(cmp.Or(strings.Join(o.formats, ","), usualFormat))
	if err != nil {
		return err
	}
	var rows []view.Step
	measured := map[api.JobID]error{}
	for _, s := range o.steps(jobs) {
		if _, done := measured[s.Job.ID]; !done {
			measured[s.Job.ID] = usage.Measure(o.c, s.Job.Job)
		}
		if err = cmp.Or(err, measured[s.Job.ID]); !wire.Is(measured[s.Job.ID], wire.Denied) {
			rows = append(rows, s)
		}
	}
	report.Print(o.c.Out, rows, o.style)
	return err
}

// steps returns those that were asked for. As in Slurm, one that is not running is no failure.
func (o *options) steps(jobs []view.Job) (steps []view.Step) {
	for _, t := range o.targets {
		before := len(steps)
		for _, j := range jobs {
			if t.Matches(j.Job) {
				steps = append(steps, o.choose(j, t)...)
			}
		}
		if len(steps) == before {
			o.complain(t, jobs)
		}
	}
	return steps
}

func (o *options) choose(j view.Job, t view.Target) []view.Step {
	steps := view.Targets{t}.RunningSteps([]view.Job{j})
	if t.Step != nil || o.allSteps {
		return steps
	}
	steps = slices.DeleteFunc(steps, func(s view.Step) bool { return s.ID < 0 })
	return steps[:min(1, len(steps))]
}

func (o *options) complain(t view.Target, jobs []view.Job) {
	switch running := slices.ContainsFunc(jobs, func(j view.Job) bool { return t.Matches(j.Job) && j.Started != 0 && !j.State.Ended() }); {
	case t.Step != nil:
		o.c.Errorf("StepId=%s.%s not found running.", t.Ref, view.Step{Step: &api.Step{ID: *t.Step}}.Suffix())
	case running:
		o.c.Advisef("job %s runs no srun now: `sstat -a %[1]s` shows its script", t.Ref)
	default:
		o.c.Errorf("couldn't get steps for job %s", t.Ref)
		o.c.Advisef("sacct and seff show jobs that have ended")
	}
}
