// Package sacct lists jobs and their steps, however long ago they ended.
package sacct

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// The usual columns.
const (
	usualFormat = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
	briefFormat = "JobID,State,ExitCode"
	longFormat  = "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS," +
		"MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq," +
		"ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead," +
		"MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode," +
		"TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode," +
		"TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot"
)

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.List("sacct", args, Run) }

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	o := &options{c: c}
	if err := o.read(args); err != nil {
		return err
	}
	if o.listFields {
		o.fields().PrintNames(c.Out)
		return nil
	}
	format := strings.Join(append(o.formats, o.presets...), ",")
	report, err := o.fields().ParseReport(cmp.Or(format, c.Getenv("SACCT_FORMAT"), usualFormat))
	if err != nil {
		return err
	}
	o.query.Steps = !o.noSteps || o.json || slices.ContainsFunc(report, sumsSteps)
	o.query.Brief = !o.json && !slices.ContainsFunc(report, func(c table.Column[row]) bool { return c.Head == "SubmitLine" })
	list, err := o.fetch()
	if err != nil {
		return err
	}
	jobs := slices.DeleteFunc(view.Jobs(list), func(j view.Job) bool { return !o.wants(j) })
	if o.eachTask {
		jobs = view.EachTask(jobs)
	}
	switch {
	case o.scripts:
		return o.printScripts(jobs)
	case o.json:
		return slurmjson.Print(c, list.Cluster, "jobs",
			slurmjson.Each(jobs, func(j view.Job) slurmjson.Object { return slurmjson.Accounted(j, o.steps(j)) }))
	}
	report.Print(c.Out, o.rows(jobs), o.style)
	return nil
}

// sumsSteps reports whether a job's own value in a column comes from its steps.
func sumsSteps(c table.Column[row]) bool {
	return slices.Contains([]string{"TotalCPU", "UserCPU", "SystemCPU", "DerivedExitCode", "ConsumedEnergy", "ConsumedEnergyRaw"}, c.Head)
}

func (o *options) fetch() (api.JobList, error) {
	q := &o.query
	if err := o.setWindow(); err != nil {
		return api.JobList{}, err
	}
	q.Jobs = o.targets.Refs()
	q.MineByDefault = !o.allUsers && len(q.Users) == 0 && len(q.Jobs) == 0
	if o.allUsers {
		q.Users = nil
	}
	list, err := console.Call(o.c, api.History, *q)
	if err != nil {
		return list, err
	}
	if name := view.Stranger(q.Users, list.Jobs); name != "" {
		return list, fmt.Errorf("Invalid user id: %s", name)
	}
	if len(list.Jobs) == 0 && len(q.States) > 0 && q.From != 0 && q.To-q.From < 1000 {
		o.c.Advisef("with --state and no --endtime, only one instant is searched: add -S TIME -E now")
	}
	if o.truncate {
		for i := range list.Jobs {
			truncate(&list.Jobs[i], q.From, cmp.Or(q.To, list.Now))
		}
	}
	return list, o.c.CheckCluster(list.Cluster)
}

// setWindow fills in Slurm's defaults for the bounds, which depend on --jobs and --state.
func (o *options) setWindow() error {
	q, now := &o.query, o.c.Clock().Now
	byState := len(q.States) > 0
	if q.To != 0 {
		q.To += 999 // the second that was named counts in full
	} else if byState {
		q.To = cmp.Or(q.From, api.At(now))
	}
	switch {
	case q.From != 0 || len(o.targets) > 0:
	case byState:
		q.From = api.At(now)
	default:
		q.From = api.At(time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location()))
	}
	if q.To != 0 && q.To < q.From {
		return fmt.Errorf("Start time (%s) requested is after end time (%s).", o.c.Clock().Format(q.From, ""), o.c.Clock().Format(q.To, ""))
	}
	return nil
}

// truncate moves the start and end of a job and its steps to within the bounds.
func truncate(j *api.Job, from, to api.Time) {
	clamp := func(start, end *api.Time) {
		if *start != 0 {
			*start, *end = min(max(*start, from), to), min(max(cmp.Or(*end, to), from), to)
		}
	}
	clamp(&j.Started, &j.Ended)
	for i := range j.Steps {
		clamp(&j.Steps[i].Started, &j.Steps[i].Ended)
	}
}

// steps returns those of a job's steps that are to be shown.
func (o *options) steps(j view.Job) []view.Step {
	wanted := func(node string) bool { return slices.Contains(o.query.Nodes, node) }
	return slices.DeleteFunc(j.AllSteps(), func(s view.Step) bool {
		return o.noSteps || !o.targets.HaveStep(s) || len(o.query.Nodes) > 0 && !slices.ContainsFunc(s.Nodes, wanted)
	})
}

func (o *options) rows(jobs []view.Job) []row {
	var rows []row
	for _, j := range jobs {
		if o.targets.HaveJob(j) || o.noSteps {
			rows = append(rows, row{Job: j})
		}
		for _, s := range o.steps(j) {
			rows = append(rows, row(s))
		}
	}
	return rows
}

func (o *options) printScripts(jobs []view.Job) error {
	if len(o.targets) == 0 {
		return errors.New("--batch-script needs --jobs")
	}
	for _, j := range jobs {
		text, err := console.Call(o.c, api.Script, j.Ref())
		if wire.Is(err, wire.NotFound) {
			text = []byte("NONE\n")
		} else if err != nil {
			return err
		}
		o.c.Printf("Batch Script for %s\n%s\n", j.Label(), strings.Repeat("-", 80))
		o.c.PrintFile(text)
		o.c.Printf("\n")
	}
	return nil
}
