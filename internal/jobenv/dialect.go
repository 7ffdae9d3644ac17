package jobenv

import (
	"fmt"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// The values of api.Spec.Dialect.
const (
	PBS = "pbs"
	SGE = "sge"
)

// DialectVariable outranks the setting qsub_dialect. Inside a job, it holds the job's own.
const DialectVariable = "SITEBOX_QSUB_DIALECT"

// PBSID returns the name that PBS gives a job, or one task of an array: 7.lab or 7[3].lab.
func PBSID(ref api.Ref, cluster string) string {
	if len(ref.Tasks) == 0 {
		return fmt.Sprintf("%d.%s", ref.ID, cluster)
	}
	return fmt.Sprintf("%d[%s].%s", ref.ID, ref.Tasks, cluster)
}

// PBSArrayID returns the name that PBS gives a whole array: 7[].lab.
func PBSArrayID(id api.JobID, cluster string) string { return fmt.Sprintf("%d[].%s", id, cluster) }

// Slots returns how many ranks a share is for.
func Slots(share api.Share) int { return max(1, share.Tasks) }

// HostFile returns a job's nodes as its dialect lists them: a line for each rank in PBS, and for each node in Grid Engine.
func HostFile(j *api.Job) []byte {
	var b strings.Builder
	for _, share := range j.Shares {
		if j.Spec.Dialect == PBS {
			b.WriteString(strings.Repeat(share.Node+"\n", Slots(share)))
		} else {
			fmt.Fprintf(&b, "%s %d %s@%[1]s UNDEFINED\n", share.Node, Slots(share), j.Partition)
		}
	}
	return []byte(b.String())
}

// Dialect returns the variables that a started job's dialect has on one node, given the path of its HostFile there.
//
// They come beside Slurm's, by which every mpirun goes on launching. That is why SGE_ROOT and ARC
// are not among them: those send Open MPI and MPICH to Grid Engine's qrsh.
func Dialect(j *api.Job, cluster, node, hostFile string) []string {
	var v Variables
	v.Add(j.Spec.Dialect, DialectVariable)
	slots := 0
	for _, share := range j.Shares {
		slots += Slots(share)
	}
	if j.Spec.Dialect == PBS {
		v.Add(slots, "PBS_NP")
		v.Add(hostFile, "PBS_NODEFILE")
		v.addPBS(j, cluster, node)
	} else {
		v.Add(slots, "NSLOTS")
		v.AddIf(j.Spec.Need.Tasks > 0, hostFile, "PE_HOSTFILE")
		v.addSGE(j)
	}
	return v
}

func (v *Variables) addPBS(j *api.Job, cluster, node string) {
	v.Add(PBSID(j.Ref(), cluster), "PBS_JOBID")
	v.Add(j.Spec.Name, "PBS_JOBNAME")
	v.Add(cluster, "PBS_SERVER")
	v.Add(j.Partition, "PBS_QUEUE", "PBS_O_QUEUE")
	v.Add(j.Spec.SubmitDir, "PBS_O_WORKDIR")
	v.Add(j.Spec.SubmitHost, "PBS_O_HOST")
	v.Add(j.Spec.WorkDir, "PBS_JOBDIR")
	v.AddIf(!j.Spec.Interactive, "PBS_BATCH", "PBS_ENVIRONMENT")
	v.AddIf(j.Spec.Interactive, "PBS_INTERACTIVE", "PBS_ENVIRONMENT")
	v.AddIf(j.TimeLimit != units.Unlimited, int64(j.TimeLimit.Seconds()), "PBS_WALLTIME")
	v.Add(len(j.Shares), "PBS_NUM_NODES")
	for i, share := range j.Shares {
		if share.Node == node {
			v.Add(i, "PBS_NODENUM")
			v.Add(Slots(share), "PBS_NUM_PPN")
			v.Add(share.CPUs.Len(), "NCPUS")
		}
	}
	if a := j.Array; a.ID != 0 {
		v.Add(a.Tasks.Min(), "PBS_ARRAYID", "PBS_ARRAY_INDEX")
		v.Add(PBSArrayID(a.ID, cluster), "PBS_ARRAY_ID")
	}
}

func (v *Variables) addSGE(j *api.Job) {
	_, stdout, stderr := Streams(j)
	v.Add(j.Ref().ID, "JOB_ID")
	v.Add(j.Spec.Name, "JOB_NAME", "REQUEST")
	v.Add(j.Partition, "QUEUE")
	v.Add(len(j.Shares), "NHOSTS", "NQUEUES")
	v.Add(min(j.Restarts, 1), "RESTARTED")
	v.Add(j.Spec.SubmitDir, "SGE_O_WORKDIR")
	v.Add(j.Spec.SubmitHost, "SGE_O_HOST")
	v.Add(j.Spec.WorkDir, "SGE_CWD_PATH")
	v.Add(stdout, "SGE_STDOUT_PATH")
	v.Add(stderr, "SGE_STDERR_PATH")
	if a := j.Array; a.ID != 0 {
		v.Add(a.Tasks.Min(), "SGE_TASK_ID")
		v.Add(a.Min, "SGE_TASK_FIRST")
		v.Add(a.Max, "SGE_TASK_LAST")
		v.Add(max(a.Step, 1), "SGE_TASK_STEPSIZE")
	} else {
		v.Add("undefined", "SGE_TASK_ID", "SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE")
	}
}

// StripDialect returns env without the names that are a dialect's to set. A node sets only those that a job lacks.
func StripDialect(env []string, dialect string) []string {
	if env = Unset(env, DialectVariable); dialect == PBS {
		return without(env, func(variable string) bool { return hasPrefix(variable, "PBS_", "NCPUS=") })
	}
	env = Unset(env, "JOB_ID", "JOB_NAME", "REQUEST", "QUEUE", "NHOSTS", "NQUEUES", "NSLOTS", "RESTARTED", "PE", "PE_HOSTFILE")
	return without(env, func(variable string) bool {
		return hasPrefix(variable, "SGE_O_", "SGE_TASK_", "SGE_STD", "SGE_CWD_PATH=", "SGE_ROOT=")
	})
}
