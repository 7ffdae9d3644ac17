package jobenv

import (
	"fmt"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
)

// Variables is an environment under construction.
type Variables []string

// Add gives one value to several names.
func (v *Variables) Add(value any, names ...string) {
	for _, name := range names {
		*v = append(*v, fmt.Sprint(name, "=", value))
	}
}

// AddIf is Add under a condition.
func (v *Variables) AddIf(wanted bool, value any, names ...string) {
	if wanted {
		v.Add(value, names...)
	}
}

// Allocation returns the variables that describe a started job, and are the same on every machine.
// An option that was not given sets none: programs take SLURM_NTASKS to mean that they are a rank.
func Allocation(j *api.Job, cluster string) []string {
	var v Variables
	v.Add(j.ID, "SLURM_JOB_ID", "SLURM_JOBID")
	v.Add(cluster, "SLURM_CLUSTER_NAME")
	v.Add(j.Spec.Name, "SLURM_JOB_NAME")
	v.Add(j.User.Name, "SLURM_JOB_USER")
	v.Add(j.Partition, "SLURM_JOB_PARTITION")
	v.AddIf(j.Spec.Account != "", j.Spec.Account, "SLURM_JOB_ACCOUNT")
	v.AddIf(j.Spec.QOS != "", j.Spec.QOS, "SLURM_JOB_QOS")
	v.AddIf(j.Spec.Need.Licenses != "", j.Spec.Need.Licenses, "SLURM_JOB_LICENSES")
	v.AddIf(j.Spec.Need.Reservation != "", j.Spec.Need.Reservation, "SLURM_JOB_RESERVATION")
	v.Add(j.Spec.SubmitDir, "SLURM_SUBMIT_DIR")
	v.Add(j.Spec.SubmitHost, "SLURM_SUBMIT_HOST")
	v.AddIf(j.Restarts > 0, j.Restarts, "SLURM_RESTART_COUNT")
	v.Add(j.Started.Unix(), "SLURM_JOB_START_TIME")
	v.AddIf(j.TimeLimit > 0 && j.TimeLimit != units.Unlimited, j.Started.Add(j.TimeLimit).Unix(), "SLURM_JOB_END_TIME")
	v.addShape(j)
	v.addRequest(j.Spec.Need)
	if a := j.Array; a.ID != 0 {
		v.Add(a.ID, "SLURM_ARRAY_JOB_ID")
		v.Add(a.Tasks.Min(), "SLURM_ARRAY_TASK_ID")
		v.Add(a.Min, "SLURM_ARRAY_TASK_MIN")
		v.Add(a.Max, "SLURM_ARRAY_TASK_MAX")
		v.Add(max(a.Step, 1), "SLURM_ARRAY_TASK_STEP")
		v.Add(a.Count, "SLURM_ARRAY_TASK_COUNT")
	}
	return v
}

func (v *Variables) addShape(j *api.Job) {
	need := j.Spec.Need
	counted := need.Tasks > 0 || need.TasksPerNode > 0
	var cpus, tasks []int
	total := 0
	for _, share := range j.Shares {
		room := share.Tasks
		if !counted { // launchers read this as their number of slots
			room = max(1, share.Using(need.ThreadsPerCore).CPUs.Len()/max(1, need.CPUsPerTask))
		}
		cpus, tasks = append(cpus, share.CPUs.Len()), append(tasks, room)
		total += room
	}
	v.Add(hostlist.Fold(j.Nodes()), "SLURM_JOB_NODELIST", "SLURM_NODELIST")
	v.Add(len(j.Shares), "SLURM_JOB_NUM_NODES", "SLURM_NNODES")
	v.Add(Counts(cpus), "SLURM_JOB_CPUS_PER_NODE")
	v.Add(Counts(tasks), "SLURM_TASKS_PER_NODE")
	v.AddIf(counted, total, "SLURM_NTASKS", "SLURM_NPROCS")
}

func (v *Variables) addRequest(need api.Need) {
	gpus := func(count int) string { return strings.TrimPrefix(fmt.Sprint(need.GPUType, ":", count), ":") }
	v.AddIf(need.TasksPerNode > 0, need.TasksPerNode, "SLURM_NTASKS_PER_NODE")
	v.AddIf(need.CPUsPerTask > 0, need.CPUsPerTask, "SLURM_CPUS_PER_TASK")
	v.AddIf(need.CPUsPerGPU > 0, need.CPUsPerGPU, "SLURM_CPUS_PER_GPU")
	v.AddIf(need.Overcommit, 1, "SLURM_OVERCOMMIT")
	v.AddIf(need.MemoryPer == api.PerNode, need.Memory, "SLURM_MEM_PER_NODE")
	v.AddIf(need.MemoryPer == api.PerCPU, need.Memory, "SLURM_MEM_PER_CPU")
	v.AddIf(need.MemoryPer == api.PerGPU, need.Memory, "SLURM_MEM_PER_GPU")
	v.AddIf(need.GPUs > 0, gpus(need.GPUs), "SLURM_GPUS")
	v.AddIf(need.GPUsPerNode > 0 && !need.GresSpelling, gpus(need.GPUsPerNode), "SLURM_GPUS_PER_NODE")
	v.AddIf(need.GPUsPerTask > 0, gpus(need.GPUsPerTask), "SLURM_GPUS_PER_TASK")
}

// OnNode returns the variables that describe what a job holds on one node.
func OnNode(share api.Share) []string {
	var v Variables
	v.Add(share.Node, "SLURMD_NODENAME", "SLURM_TOPOLOGY_ADDR")
	v.Add("node", "SLURM_TOPOLOGY_ADDR_PATTERN")
	v.Add(share.CPUs.Len(), "SLURM_CPUS_ON_NODE")
	if len(share.GPUs) > 0 {
		v.Add(List(share.GPUs), "SLURM_JOB_GPUS")
		v.Add(share.GPUs.Len(), "SLURM_GPUS_ON_NODE")
	}
	return v
}

// Script returns the variables that only a batch script gets.
func Script(j *api.Job) []string {
	var v Variables
	v.Add(0, "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS")
	v.Add("BATCH", "ENVIRONMENT")
	v.AddIf(j.Spec.Append, "a", "SLURM_OPEN_MODE")
	return v
}

// Counts writes a number for each node as Slurm does: 4, 4 and 1 are "4(x2),1".
func Counts(counts []int) string {
	var parts []string
	for len(counts) > 0 {
		run := 1
		for run < len(counts) && counts[run] == counts[0] {
			run++
		}
		part := strconv.Itoa(counts[0])
		if run > 1 {
			part += fmt.Sprintf("(x%d)", run)
		}
		parts, counts = append(parts, part), counts[run:]
	}
	return strings.Join(parts, ",")
}

// List spells a set out, as "0,1,2".
func List(set ranges.Set) string {
	var parts []string
	for n := range set.All() {
		parts = append(parts, strconv.Itoa(n))
	}
	return strings.Join(parts, ",")
}

// Step returns the variables that describe a step, and are the same on each of its nodes.
func Step(l api.Layout) []string {
	var v Variables
	var tasks []int
	for _, part := range l.Parts {
		tasks = append(tasks, part.Ranks.Len())
	}
	v.Add(l.Step, "SLURM_STEP_ID", "SLURM_STEPID")
	v.Add(hostlist.Fold(l.Nodes()), "SLURM_STEP_NODELIST")
	v.Add(len(l.Parts), "SLURM_STEP_NUM_NODES", "SLURM_NNODES")
	v.Add(l.Tasks(), "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS")
	v.Add(Counts(tasks), "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
	v.AddIf(l.Launcher != "", l.Launcher, "SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST")
	v.AddIf(l.CPUsPerTask > 0, l.CPUsPerTask, "SLURM_CPUS_PER_TASK")
	return v
}
