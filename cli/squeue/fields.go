package squeue

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/cli/clock"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

type job = view.Job

const unset = "N/A"

// instant makes a field for a time. Those that are not known sort last.
func instant[Row any](c *clock.Clock, spec, head, help string, get func(Row) api.Time) table.Field[Row] {
	return table.New(spec, head, help, func(row Row) string { return c.Format(get(row), unset) }).
		By(func(row Row) int64 { return cmp.Or(int64(get(row)), math.MaxInt64) })
}

func duration[Row any](spec, head, help string, get func(Row) time.Duration) table.Field[Row] {
	return table.New(spec, head, help, func(row Row) string { return units.FormatTimeLimit(get(row)) }).
		By(func(row Row) int64 { return int64(get(row)) })
}

func (o *options) size(spec, head, help string, get func(job) api.MiB) table.Field[job] {
	return table.New(spec, head, help, func(j job) string {
		if o.raw && get(j) != 0 {
			return fmt.Sprintf("%dM", get(j))
		}
		return units.FormatMemory(get(j))
	}).By(get)
}

// place orders jobs by id, with an array's tasks together.
func place(j job) int64 {
	rank := int64(j.ArrayID()) << 24
	if len(j.Array.Tasks) > 0 {
		rank += int64(j.Array.Tasks.Min())
	}
	return rank
}

func (o *options) jobFields() table.Fields[job] {
	return slices.Concat(identityFields(), stateFields(), o.timeFields(), o.requestFields(), fileFields(), absentFields())
}

func identityFields() table.Fields[job] {
	return table.Fields[job]{
		table.New("%i JobArrayID", "JOBID", "the id, as 7, 7_3 or 7_[1-9%2]", job.Label).By(place),
		table.Number("%A JobID", "JOBID", "the id as a number, which differs for each task that has started", func(j job) api.JobID { return j.ID }),
		table.Number("%F ArrayJobID", "ARRAY_JOB_ID", "the array's id, or the job's", job.ArrayID),
		table.New("%K ArrayTaskID", "ARRAY_TASK_ID", "the indices in the array", func(j job) string { return cmp.Or(j.TaskList(), unset) }).By(place),
		table.New("%j Name", "NAME", "the job's name", func(j job) string { return j.Spec.Name }),
		table.New("%u UserName", "USER", "the owner", func(j job) string { return j.User.Name }),
		table.Number("%U UserID", "UID", "the owner's uid", func(j job) uint32 { return j.User.UID }),
		table.New("%g GroupName", "GROUP", "the owner's group", func(j job) string { return j.User.Group }),
		table.Number("%G GroupID", "GROUP", "that group's gid", func(j job) uint32 { return j.User.GID }),
		table.New("%a Account", "ACCOUNT", "the account", func(j job) string { return view.OrNull(j.Spec.Account) }),
		table.New("%P Partition", "PARTITION", "the partition, or all that it may run in", job.PartitionList),
		table.New("%q QOS", "QOS", "the quality of service", func(j job) string { return view.OrNull(j.Spec.QOS) }),
		table.New("%v Reservation", "RESERVATION", "the reservation", func(j job) string { return view.OrNull(j.Spec.Need.Reservation) }),
		table.New("%k Comment", "COMMENT", "the --comment", func(j job) string { return view.OrNull(j.Spec.Comment) }),
		table.New("%w WCKey", "WCKEY", "the --wckey", func(j job) string { return view.OrNull(j.Spec.WCKey) }),
		table.New("Cluster", "CLUSTER", "the cluster's name", func(j job) string { return j.Cluster }),
		table.New("AllocNodes", "ALLOC_NODES", "where it was submitted", func(j job) string { return j.Spec.SubmitHost }),
		table.Number("BatchFlag", "BATCH_FLAG", "1 if it has a script", func(j job) int { return view.Bit(!j.Spec.Interactive) }),
	}
}

func stateFields() table.Fields[job] {
	where := table.Hosts("%R ReasonList", "NODELIST(REASON)", "its nodes, or why it waits or failed", nodesOrReason)
	where.Spills = func(j job) bool { return !strings.HasPrefix(nodesOrReason(j), "(") }
	priority := func(j job) int64 { return int64(j.Priority) }
	return table.Fields[job]{
		table.New("%t StateCompact", "ST", "the state, as PD or R", func(j job) string { return j.Shown().Short() }),
		table.New("%T State", "STATE", "the state, as PENDING or RUNNING", func(j job) string { return j.Shown().String() }),
		table.New("%r Reason", "REASON", "why it waits, or ended", job.Why),
		where,
		table.Hosts("%N NodeList", "NODELIST", "its nodes", job.NodeList).Spilling(),
		table.New("%B BatchHost", "EXEC_HOST", "the node of its script", func(j job) string { return cmp.Or(j.BatchHost(), "n/a") }),
		table.Hosts("%Y SchedNodes", "SCHEDNODES", "where it is expected to start", func(j job) string { return view.OrNull(hostlist.Fold(j.Forecast.Where)) }).Spilling(),
		table.New("%E Dependency", "DEPENDENCY", "the conditions still to be met", func(j job) string { return view.OrNull(j.Dependency()) }),
		table.Number("%Q PriorityLong", "PRIORITY", "the priority; the highest starts first", priority),
		table.New("%p Priority", "PRIORITY", "the priority, from 0 to 1", func(j job) string {
			return strconv.FormatFloat(float64(j.Priority)/math.MaxUint32, 'f', 14, 64)
		}).By(priority),
		table.Number("Turn", "TURN", "the priority while it waits, and afterwards that without its points; the usual order", turn),
		table.Number("%y Nice", "NICE", "the --nice", func(j job) int { return j.Spec.Nice }),
		table.Number("Requeue", "REQUEUE", "1 if it may run again", func(j job) int { return view.Bit(!j.Spec.NoRequeue) }),
		table.Number("RestartCnt", "RESTART_COUNT", "how often it has been requeued", func(j job) int { return j.Restarts }),
		table.New("exit_code", "EXIT_CODE", "how it ended, as CODE:SIGNAL", func(j job) string { return view.ExitCode(j.Exit) }),
		table.New("DerivedEC", "DERIVED_EC", "how its worst step ended", func(j job) string { return view.ExitCode(j.WorstStep()) }),
		table.New("system_comment", "SYSTEM_COMMENT", "what went wrong, in words", func(j job) string { return view.OrNull(j.SystemComment) }),
	}
}

// turn leaves out the points that a job had at its start, which would shuffle running jobs by their users' past.
func turn(j job) int {
	if j.State == api.Pending {
		return j.Priority
	}
	return j.Priority - j.Points.Sum()
}

func nodesOrReason(j job) string {
	switch j.Shown() {
	case api.Pending, api.Failed, api.Timeout, api.Deadline, api.OutOfMemory:
		return "(" + j.Why() + ")"
	case api.Completing:
		return hostlist.Fold(j.Busy)
	}
	return j.NodeList()
}

func (o *options) timeFields() table.Fields[job] {
	c := o.c.Clock()
	eligible := func(j job) api.Time { return j.Eligible }
	return table.Fields[job]{
		duration("%M TimeUsed", "TIME", "how long it has run", job.Used).Spilling(),
		duration("%l TimeLimit", "TIME_LIMIT", "how long it may run", func(j job) time.Duration { return j.TimeLimit }).Spilling(),
		duration("%L TimeLeft", "TIME_LEFT", "how much of that is left", job.Left).Spilling(),
		duration("MinTime", "TIME_MIN", "the --time-min", func(j job) time.Duration { return j.Spec.TimeMin }),
		instant(c, "%V SubmitTime", "SUBMIT_TIME", "when it was submitted", func(j job) api.Time { return j.Submitted }),
		instant(c, "EligibleTime", "ELIGIBLE_TIME", "when it became free to start", eligible),
		instant(c, "AccrueTime", "ACCRUE_TIME", "when it became free to start", eligible),
		instant(c, "%S StartTime", "START_TIME", "when it started, or is expected to", job.Start),
		instant(c, "%e EndTime", "END_TIME", "when it ended, or will run out of time", job.End),
		instant(c, "Deadline", "DEADLINE", "the --deadline", func(j job) api.Time { return j.Spec.Deadline }),
		table.Number("PendingTime", "PENDING_TIME", "the seconds that it has waited", func(j job) int { return int(j.Waited(j.Submitted).Seconds()) }),
	}
}

func (o *options) requestFields() table.Fields[job] {
	byGPU := func(spec, head, help string, get func(view.Requests) string) table.Field[job] {
		return table.New(spec, head, help, func(j job) string { return cmp.Or(get(j.Requests()), unset) })
	}
	cpus := func(j job) int { return j.Size().CPUs }
	return table.Fields[job]{
		table.Number("%D NumNodes", "NODES", "the nodes that it has, or needs", func(j job) int { return j.Size().Nodes }),
		table.Number("MaxNodes", "MAX_NODES", "the most nodes that it would take", func(j job) int { return max(j.Spec.Need.MaxNodes, j.Size().Nodes) }),
		table.Number("%C NumCPUs", "CPUS", "the CPUs that it has, or needs", cpus),
		table.Number("MaxCPUs", "MAX_CPUS", "the CPUs that it has, or needs", cpus),
		table.Number("NumTasks", "TASKS", "its tasks", func(j job) int { return j.Size().Tasks }),
		table.Number("NTPerNode", "NTASKS_PER_NODE", "the --ntasks-per-node", func(j job) int { return j.Spec.Need.TasksPerNode }),
		table.Number("cpus-per-task", "CPUS_PER_TASK", "the CPUs for each task", job.CPUsPerTask),
		table.Number("%c MinCpus", "MIN_CPUS", "the fewest CPUs on a node", job.MinCPUs),
		o.size("%m MinMemory", "MIN_MEMORY", "the memory for each node, or each CPU", func(j job) api.MiB { amount, _ := j.MinMemory(); return amount }),
		o.size("%d MinTmpDisk", "MIN_TMP_DISK", "the --tmp", func(j job) api.MiB { return j.Spec.Need.TmpDisk }),
		table.New("tres-alloc tres", "TRES_ALLOC", "all that it has, or needs", func(j job) string { return j.Size().TRES() }),
		byGPU("%b tres-per-node gres", "TRES_PER_NODE", "the GPUs asked for each node", func(r view.Requests) string { return r.PerNode }),
		byGPU("tres-per-job", "TRES_PER_JOB", "the --gpus", func(r view.Requests) string { return r.PerJob }),
		byGPU("tres-per-task", "TRES_PER_TASK", "the --gpus-per-task", func(r view.Requests) string { return r.PerTask }),
		byGPU("cpus-per-tres", "CPUS_PER_TRES", "the --cpus-per-gpu", func(r view.Requests) string { return r.CPUsPerGPU }),
		byGPU("mem-per-tres", "MEM_PER_TRES", "the --mem-per-gpu", func(r view.Requests) string { return r.MemoryPerGPU }),
		table.New("%f Feature", "FEATURES", "the --constraint", func(j job) string { return view.OrNull(j.Spec.Need.Constraint) }),
		table.Hosts("%n ReqNodes", "REQ_NODES", "the --nodelist", func(j job) string { return j.Spec.Need.Nodes }),
		table.Hosts("%x ExcNodes", "EXC_NODES", "the --exclude", func(j job) string { return j.Spec.Need.Exclude }),
		table.New("%H Sockets", "SOCKETS_PER_NODE", "the --sockets-per-node", func(j job) string { return view.OrAny(j.Spec.Need.Sockets) }),
		table.New("%I Cores", "CORES_PER_SOCKET", "the --cores-per-socket", func(j job) string { return view.OrAny(j.Spec.Need.CoresPerSocket) }),
		table.New("%J Threads", "THREADS_PER_CORE", "the --threads-per-core", func(j job) string { return view.OrAny(j.Spec.Need.ThreadsPerCore) }),
		table.New("%z SCT", "S:C:T", "those three together", func(j job) string {
			return view.OrAny(j.Spec.Need.Sockets) + ":" + view.OrAny(j.Spec.Need.CoresPerSocket) + ":" + view.OrAny(j.Spec.Need.ThreadsPerCore)
		}),
		table.New("%W Licenses", "LICENSES", "the --licenses", func(j job) string { return view.OrNull(j.Spec.Need.Licenses) }),
		table.New("%h OverSubscribe", "OVER_SUBSCRIBE", "NO if it takes whole nodes, else OK", job.Sharing),
	}
}

func fileFields() table.Fields[job] {
	return table.Fields[job]{
		table.New("%o Command", "COMMAND", "the script and its arguments", func(j job) string { return view.OrNull(j.Command) }),
		table.New("%Z WorkDir", "WORK_DIR", "where it runs", func(j job) string { return j.Spec.WorkDir }),
		table.New("StdIn", "STDIN", "the path of its input", func(j job) string { return view.OrNull(j.Files().In) }),
		table.New("StdOut", "STDOUT", "the path of its output", func(j job) string { return view.OrNull(j.Files().Out) }),
		table.New("StdErr", "STDERR", "the path of its errors", func(j job) string { return view.OrNull(j.Files().Err) }),
	}
}

// absentFields is what Slurm shows of a job that uses none of the machinery that is missing here.
func absentFields() (fields table.Fields[job]) {
	add := func(value string, specsAndHeads ...string) {
		for pair := range slices.Chunk(specsAndHeads, 2) {
			fields = append(fields, table.Fixed[job](pair[0], pair[1], value))
		}
	}
	add(view.Null, "admin_comment", "ADMIN_COMMENT", "BurstBuffer", "BURST_BUFFER",
		"BurstBufferState", "BURST_BUFFER_STATE", "ClusterFeature", "CLUSTER_FEATURES", "Container", "CONTAINER",
		"ContainerID", "CONTAINER_ID", "MCSLabel", "MCSLABEL", "Network", "NETWORK", "Prefer", "PREFER")
	add(unset, "%X CoreSpec", "CORE_SPEC", "HetJobID", "HET_JOB_ID", "HetJobIDSet", "HET_JOB_ID_SET", "HetJobOffset", "HET_JOB_OFFSET",
		"LastSchedEval", "LAST_SCHED_EVAL", "NTPerCore", "NTASKS_PER_CORE", "NTPerSocket", "NTASKS_PER_SOCKET", "PreemptTime", "PREEMPT_TIME",
		"ResizeTime", "RESIZE_TIME", "tres-bind", "TRES_BIND", "tres-freq", "TRES_FREQ", "tres-per-socket", "TRES_PER_SOCKET")
	add("NA", "Origin", "ORIGIN", "OriginRaw", "ORIGIN_RAW", "SiblingsActive", "ACTIVE_SIBLINGS", "SiblingsActiveRaw", "ACTIVE_SIBLINGS_RAW",
		"SiblingsViable", "VIABLE_SIBLINGS", "SiblingsViableRaw", "VIABLE_SIBLINGS_RAW")
	add("0", "%O Contiguous", "CONTIGUOUS", "AllocSID", "ALLOC_SID", "AssocID", "ASSOC_ID", "BoardsPerNode", "BOARDS_PER_NODE",
		"NTPerBoard", "NTASKS_PER_BOARD", "Reboot", "REBOOT", "ReqSwitch", "REQ_SWITCH", "SPerBoard", "SOCKETS_PER_BOARD")
	add("0:00", "DelayBoot", "DELAY_BOOT", "Wait4Switch", "WAIT4SWITCH")
	add("NotSet", "Profile", "PROFILE")
	add("", "%s SelectJobInfo", "")
	return fields
}

func stepFields(c *clock.Clock) table.Fields[view.Step] {
	type step = view.Step
	fields := table.Fields[step]{
		table.New("%i StepID", "STEPID", "the id, as 7.0 or 7.batch", step.Label),
		table.Number("JobID", "JOB_ID", "its job's id", func(s step) api.JobID { return s.Job.ID }),
		table.Number("ArrayJobID", "ARRAY_JOB_ID", "its array's id, or 0", func(s step) api.JobID { return s.Job.Array.ID }),
		table.New("ArrayTaskID", "ARRAY_TASK_ID", "its index in the array", func(s step) string { return cmp.Or(s.Job.TaskList(), unset) }),
		table.New("%j StepName", "NAME", "the step's name", func(s step) string { return s.Name }),
		table.New("StepState", "STATE", "the state", func(s step) string { return s.Shown().String() }),
		table.New("%u UserName", "USER", "the owner", func(s step) string { return s.Job.User.Name }),
		table.Number("%U UserID", "UID", "the owner's uid", func(s step) uint32 { return s.Job.User.UID }),
		table.New("%P Partition", "PARTITION", "the partition", func(s step) string { return s.Job.Partition }),
		table.New("Cluster", "CLUSTER", "the cluster's name", func(s step) string { return s.Job.Cluster }),
		table.Hosts("%N Nodes NodeList", "NODELIST", "its nodes", step.NodeList).Spilling(),
		table.Number("%A NumTasks", "TASKS", "its tasks", func(s step) int { return s.Tasks }),
		table.Number("NumCPUs", "NUM_CPUS", "its CPUs", func(s step) int { return s.CPUs }),
		table.New("%b tres-per-node gres", "TRES_PER_NODE", "the GPUs that its job asked for each node", func(s step) string {
			return view.OrNull(s.Job.Requests().PerNode)
		}),
		instant(c, "%S StartTime", "START_TIME", "when it started", func(s step) api.Time { return s.Started }),
		duration("%M TimeUsed", "TIME", "how long it has run", step.Used).Spilling(),
		table.Fixed[step]("%l TimeLimit", "TIME_LIMIT", "UNLIMITED"),
		table.Fixed[step]("CPUFreq", "CPU_FREQ", "Unknown"),
	}
	fields[0].Compare = hostlist.Compare // 7.2 before 7.10, and both before 7.batch
	for _, name := range []string{"Container", "Network", "ResvPort", "cpus-per-tres", "mem-per-tres", "tres-bind", "tres-freq",
		"tres-per-job", "tres-per-socket", "tres-per-step", "tres-per-task"} {
		fields = append(fields, table.Fixed[step](name, strings.ToUpper(strings.ReplaceAll(name, "-", "_")), view.Null))
	}
	return fields
}
