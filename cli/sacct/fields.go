package sacct

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/units"
)

type (
	job   = view.Job
	step  = view.Step
	field = table.Field[row]
)

const usualWidth = 10

// row is a step or, if Step is nil, its job.
type row view.Step

// either makes a field that a job and a step each have in their own way. One that is nil leaves the column empty.
func either(name string, width int, help string, ofJob func(job) string, ofStep func(step) string) field {
	return table.New(name, "", help, func(r row) string {
		switch {
		case r.Step == nil && ofJob != nil:
			return ofJob(r.Job)
		case r.Step != nil && ofStep != nil:
			return ofStep(step(r))
		}
		return ""
	}).Wide(width)
}

func ofJob(name string, width int, help string, text func(job) string) field {
	return either(name, width, help, text, nil)
}

func ofBoth(name, help string, text func(row) string) field {
	return table.New(name, "", help, text).Wide(usualWidth)
}

func (r row) size() view.Size {
	if r.Step != nil {
		return step(r).Size()
	}
	return r.Job.Size()
}

func (r row) used() time.Duration {
	if r.Step != nil {
		return step(r).Used()
	}
	return r.Job.Used()
}

func (r row) usage() api.Usage {
	if r.Step != nil {
		return r.Usage
	}
	return r.Job.Usage()
}

func seconds(d time.Duration) string { return strconv.FormatInt(int64(d/time.Second), 10) }

func (o *options) fields() table.Fields[row] {
	return slices.Concat(identityFields(), outcomeFields(), o.timeFields(), o.sizeFields(), o.usageFields(), absentFields())
}

func identityFields() table.Fields[row] {
	rawID := func(j job) string { return fmt.Sprint(j.ID) }
	return table.Fields[row]{
		either("JobID", -12, "the id, as 7, 7_3, 7_[1-9%2] or 7.batch", job.Label, step.Label),
		either("JobIDRaw", -12, "the id as a number, which differs for each task that has started", rawID,
			func(s step) string { return rawID(s.Job) + "." + s.Suffix() }),
		either("JobName", 10, "the job's or step's name", func(j job) string { return j.Spec.Name }, func(s step) string { return s.Name }),
		ofJob("User", 9, "the owner", func(j job) string { return j.User.Name }),
		ofJob("UID", 6, "the owner's uid", func(j job) string { return fmt.Sprint(j.User.UID) }),
		ofJob("Group", 9, "the owner's group", func(j job) string { return j.User.Group }),
		ofJob("GID", 6, "that group's gid", func(j job) string { return fmt.Sprint(j.User.GID) }),
		ofBoth("Account", "the account", func(r row) string { return r.Job.Spec.Account }),
		ofBoth("Cluster", "the cluster's name", func(r row) string { return r.Job.Cluster }),
		ofJob("Partition", 10, "the partition", job.PartitionList),
		ofJob("QOS", 10, "the quality of service", func(j job) string { return j.Spec.QOS }),
		ofJob("Priority", 10, "the priority", func(j job) string { return strconv.Itoa(j.Priority) }),
		ofJob("Comment", 14, "the --comment", func(j job) string { return j.Spec.Comment }),
		ofJob("WCKey", 10, "the --wckey", func(j job) string { return j.Spec.WCKey }),
		ofJob("Constraints", 19, "the --constraint", func(j job) string { return j.Spec.Need.Constraint }),
		ofJob("Licenses", 10, "the --licenses", func(j job) string { return j.Spec.Need.Licenses }),
		ofJob("Reservation", 20, "the --reservation", func(j job) string { return j.Spec.Need.Reservation }),
		ofJob("SubmitLine", 20, "the command that submitted it", func(j job) string { return j.SubmitLine }),
		ofJob("WorkDir", 20, "where it ran", func(j job) string { return j.Spec.WorkDir }),
		ofJob("StdIn", 20, "the path of its input", func(j job) string { return j.Files().In }),
		ofJob("StdOut", 20, "the path of its output", func(j job) string { return j.Files().Out }),
		ofJob("StdErr", 20, "the path of its errors", func(j job) string { return j.Files().Err }),
	}
}

func state(s api.State, cancelledBy *uint32) string {
	if s == api.Cancelled && cancelledBy != nil {
		return fmt.Sprintf("%s by %d", s, *cancelledBy)
	}
	return s.String()
}

func outcomeFields() table.Fields[row] {
	return table.Fields[row]{
		either("State", 10, "the state, with the uid behind a cancellation", func(j job) string { return state(j.State, j.CancelledBy) },
			func(s step) string { return state(s.Shown(), s.CancelledBy) }),
		either("ExitCode", 8, "how it ended, as CODE:SIGNAL", func(j job) string { return view.ExitCode(j.Exit) },
			func(s step) string { return view.ExitCode(s.Exit) }),
		ofJob("DerivedExitCode", 15, "how its worst step ended", func(j job) string { return view.ExitCode(j.WorstStep()) }),
		ofJob("Reason", 22, "why it waits, or never started", job.WhyBlocked),
		ofJob("SystemComment", 15, "what went wrong, in words", func(j job) string { return j.SystemComment }),
		ofJob("Restarts", 8, "how often it had been requeued", func(j job) string { return strconv.Itoa(j.Restarts) }),
	}
}

func (o *options) timeFields() table.Fields[row] {
	at := func(t api.Time) string { return o.c.Clock().Format(t, "Unknown") }
	stepStart := func(s step) string { return at(s.Started) }
	start := func(j job) string {
		if j.State == api.Cancelled && j.Started == 0 {
			return "None"
		}
		return at(cmp.Or(j.Started, j.Ended))
	}
	cpuTime := func(r row) time.Duration { return r.used() * time.Duration(r.size().CPUs) }
	waited := func(j job) time.Duration { return j.Waited(j.Eligible) }
	waitedCPU := func(j job) time.Duration { return waited(j) * time.Duration(j.Requested().CPUs) }
	return table.Fields[row]{
		either("Submit", 19, "when it was submitted", func(j job) string { return at(j.Submitted) }, stepStart),
		either("Eligible", 19, "when it became free to start", func(j job) string { return at(j.Eligible) }, stepStart),
		either("Start", 19, "when it started, or None if it was cancelled first", start, stepStart),
		either("End", 19, "when it ended", func(j job) string { return at(j.Ended) }, func(s step) string { return at(s.Ended) }),
		ofBoth("Elapsed", "how long it ran", func(r row) string { return units.FormatClock(r.used()) }),
		ofBoth("ElapsedRaw", "Elapsed, in seconds", func(r row) string { return seconds(r.used()) }),
		ofBoth("CPUTime", "Elapsed times its CPUs", func(r row) string { return units.FormatClock(cpuTime(r)) }),
		ofBoth("CPUTimeRAW", "CPUTime, in seconds", func(r row) string { return seconds(cpuTime(r)) }),
		ofJob("Timelimit", 10, "how long it could run", timeLimit(units.FormatClock)),
		ofJob("TimelimitRaw", 10, "Timelimit, in minutes", timeLimit(func(d time.Duration) string { return seconds(d / 60) })),
		either("Suspended", 10, "how long the job was suspended", func(j job) string { return units.FormatClock(j.Paused()) },
			func(step) string { return units.FormatClock(0) }),
		ofJob("Planned Reserved", 10, "how long it waited once it was free to start", func(j job) string { return units.FormatClock(waited(j)) }),
		ofJob("PlannedCPU ResvCPU", 10, "Planned times its CPUs", func(j job) string { return units.FormatClock(waitedCPU(j)) }),
		ofJob("PlannedCPURAW ResvCPURAW", 10, "PlannedCPU, in seconds", func(j job) string { return seconds(waitedCPU(j)) }),
	}
}

func timeLimit(format func(time.Duration) string) func(job) string {
	return func(j job) string {
		switch {
		case j.Spec.TimeLimit == 0 && j.Started == 0:
			return "Partition_Limit"
		case j.TimeLimit == units.Unlimited:
			return "UNLIMITED"
		}
		return format(j.TimeLimit)
	}
}

func (o *options) sizeFields() table.Fields[row] {
	count := func(name string, width int, help string, ofJob func(job) view.Size, get func(view.Size) int) field {
		return either(name, width, help, func(j job) string { return strconv.Itoa(get(ofJob(j))) },
			func(s step) string { return strconv.Itoa(get(s.Size())) })
	}
	cpus, nodes := func(s view.Size) int { return s.CPUs }, func(s view.Size) int { return s.Nodes }
	return table.Fields[row]{
		count("AllocCPUS", 10, "the CPUs that it was given, or needs", job.Size, cpus),
		count("NCPUS", 10, "the CPUs that it was given, or needs", job.Size, cpus),
		count("ReqCPUS", 8, "the CPUs that it asked for", job.Requested, cpus),
		count("NNodes", 8, "the nodes that it was given, or needs", job.Size, nodes),
		count("AllocNodes", 10, "the nodes that it was given", job.Allocated, nodes),
		count("ReqNodes", 8, "the nodes that it asked for", job.Requested, nodes),
		either("NTasks", 8, "a step's tasks", nil, func(s step) string { return strconv.Itoa(s.Tasks) }),
		either("NodeList", 15, "its nodes", func(j job) string { return cmp.Or(j.NodeList(), view.NoNodes) }, step.NodeList),
		ofJob("ReqMem", 10, "the memory that it asked for, in all", func(j job) string { return o.sizes.Requested(j.Requested().Memory) }),
		ofJob("ReqTRES", 10, "all that it asked for", func(j job) string { return j.Requested().SortedTRES(o.sizes.Requested) }),
		either("AllocTRES", 10, "all that it was given", func(j job) string { return j.Allocated().SortedTRES(o.sizes.Requested) },
			func(s step) string { return s.Size().SortedTRES(o.sizes.Requested) }),
	}
}

// cpuClock writes CPU time, with milliseconds while it is under an hour.
func cpuClock(d time.Duration) string {
	if d < time.Millisecond || d >= time.Hour {
		return units.FormatClock(d)
	}
	return fmt.Sprintf("%s.%03d", units.FormatClock(d)[len("00:"):], d.Milliseconds()%1000)
}

func (o *options) usageFields() table.Fields[row] {
	fields := table.Fields[row]{
		ofBoth("TotalCPU", "the CPU time that it used", func(r row) string { return cpuClock(r.usage().CPU()) }),
		ofBoth("UserCPU", "the part of TotalCPU in user code", func(r row) string { return cpuClock(r.usage().UserCPU) }),
		ofBoth("SystemCPU", "the part of TotalCPU in the kernel", func(r row) string { return cpuClock(r.usage().SystemCPU) }),
	}
	for _, f := range o.sizes.Fields() {
		fields = append(fields, table.New(f.Names[0], "", f.Help, func(r row) string { return f.Text(step(r)) }).Wide(f.Width))
	}
	return fields
}

// absentFields is what is not recorded here.
func absentFields() (fields table.Fields[row]) {
	for name, width := range map[string]int{
		"QOSRAW": 6, "AssocID": 7, "ReservationId": 8, "Layout": 9, "DBIndex": 10, "FailedNode": 10, "WCKeyID": 10,
		"McsLabel": 12, "AdminComment": 15, "BlockID": 16, "Container": 19, "Extra": 19, "Flags": 19,
	} {
		fields = append(fields, table.Fixed[row](name, "", "").Wide(width))
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.Names[0], b.Names[0]) })
	return fields
}
