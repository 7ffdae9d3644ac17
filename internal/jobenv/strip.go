package jobenv

import "strings"

// Strip returns env without anything that describes the job or step in which it
// was made. What a person sets to steer the commands, such as SLURM_TIME_FORMAT, stays.
func Strip(env []string) []string {
	_, inJob := Lookup(env, "SLURM_JOB_ID")
	return without(Withdraw(env), func(variable string) bool {
		name := Name(variable)
		return describesJob(name) || describesStep(name) || inJob && belongsToJob(name)
	})
}

// StripStep returns env without what describes a step, or a place within a job.
func StripStep(env []string) []string {
	return without(Withdraw(env), func(variable string) bool { return describesStep(Name(variable)) })
}

func describesJob(name string) bool {
	switch strings.TrimPrefix(name, "SLURM_") {
	case name:
		return false
	case "JOBID", "CLUSTER_NAME", "NODELIST", "NNODES", "NTASKS", "NPROCS", "TASKS_PER_NODE", "RESTART_COUNT", "OVERCOMMIT":
		return true
	}
	return hasPrefix(name, "SLURM_JOB_", "SLURM_ARRAY_", "SLURM_SUBMIT_", "SLURM_NTASKS_PER_",
		"SLURM_CPUS_PER_", "SLURM_MEM_PER_", "SLURM_GPUS")
}

func describesStep(name string) bool {
	switch name {
	case "SLURMD_NODENAME", "SLURM_STEPID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS", "SLURM_TASK_PID",
		"SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST",
		"PMI_FD", "PMI_RANK", "PMI_SIZE", "PMI_JOBID", "PMIX_NAMESPACE", "PMIX_RANK":
		return true
	}
	return hasPrefix(name, "SLURM_STEP_", "SLURM_PTY_", "SLURM_TOPOLOGY_", "SLURM_CPU_BIND_", "PMIX_SERVER_")
}

// belongsToJob lists what is a job's own inside one, and the user's outside.
func belongsToJob(name string) bool {
	switch name {
	case "SLURM_EXPORT_ENV", "SLURM_OPEN_MODE", "SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE", "SLURM_GPU_BIND", "SLURM_GPU_FREQ",
		"SLURM_MEM_BIND", "SLURM_HINT", "SLURM_THREADS_PER_CORE", "SITEBOX_X11", "ENVIRONMENT", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
		"HIP_VISIBLE_DEVICES", "SLURM_CPU_BIND":
		return true
	}
	return false
}

func hasPrefix(name string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
