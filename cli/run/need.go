package run

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/jobenv"
)

// jobVariables stand in for srun's options outside a job. Inside one they describe the job.
func jobVariables() []string {
	return []string{
		"SLURM_JOB_NAME", "SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NTASKS_PER_NODE",
		"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU",
		"SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_TASK", "SLURM_CPUS_PER_GPU",
	}
}

// isLauncher knows the daemons of MPI launchers that are too old to say --external-launcher.
func isLauncher(program string) bool {
	return slices.Contains([]string{"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"}, filepath.Base(program))
}

// needWithin returns what the step asks of a job that it is in: what the options
// say and, where they are silent, what the job's variables do, which a script may have changed.
func (s *srun) needWithin(l *launch, program string) (api.StepNeed, error) {
	asked, err := s.Need()
	if err != nil {
		return api.StepNeed{}, err
	}
	if s.Spec.Need.MinNodes > asked.MinNodes {
		s.infof("Warning: can't run %d processes on %d nodes, setting nnodes to %[1]d", asked.Tasks, s.Spec.Need.MinNodes)
	}
	if asked.MinNodes > len(l.job.Shares) {
		return api.StepNeed{}, fmt.Errorf("Only allocated %d nodes asked for %d", len(l.job.Shares), asked.MinNodes)
	}
	need, err := s.distribution(asked)
	need.Relative, need.NoGPUs, need.CPUFreq = s.relative, s.NoGres, s.Spec.CPUFreq
	if s.launcher || isLauncher(program) { // each daemon starts all of its node's ranks
		need.Overlap, need.Need.CPUsPerTask = true, 0
		return need, err
	}
	need.Overlap, need.Exact = s.overlap, !s.whole && (s.exact || asked.Exclusive || asked.CPUsPerTask > 0)
	inherit(&need, s.inherited(&l.job), &l.job)
	if n := &need.Need; n.Tasks+n.TasksPerNode+n.MinNodes == 0 {
		n.Tasks = l.programs.tasks()
	}
	return need, err
}

func inherit(need *api.StepNeed, env []string, job *api.Job) {
	number := func(name string) int {
		value, _ := jobenv.Lookup(env, name)
		n, _ := strconv.ParseUint(value[strings.LastIndex(value, ":")+1:], 10, 31) // after any type of GPU
		return int(n)
	}
	n := &need.Need
	need.UsualTasksPerNode = number("SLURM_NTASKS_PER_NODE")
	if n.TasksPerNode == 0 && (n.MinNodes == 0 || need.UsualTasksPerNode == 0) { // or else the count follows from the nodes
		n.Tasks = cmp.Or(n.Tasks, number("SLURM_NTASKS"), number("SLURM_NPROCS"))
		if n.Tasks > 0 && n.Tasks < n.MinNodes {
			n.Tasks = 0
		}
	}
	if nodes := number("SLURM_JOB_NUM_NODES"); n.MinNodes == 0 && n.Nodes == "" && nodes < len(job.Shares) {
		n.MaxNodes = nodes
	}
	n.CPUsPerTask = cmp.Or(n.CPUsPerTask, number("SLURM_CPUS_PER_TASK"))
	if n.GPUs+n.GPUsPerNode+n.GPUsPerTask == 0 && !need.NoGPUs {
		n.GPUsPerTask = number("SLURM_GPUS_PER_TASK")
	}
	if n.CPUsPerTask == 0 && n.GPUs+n.GPUsPerNode+n.GPUsPerTask > 0 {
		n.CPUsPerGPU = cmp.Or(n.CPUsPerGPU, number("SLURM_CPUS_PER_GPU"))
	}
}

// distribution returns a step's need with --distribution worked in.
func (s *srun) distribution(asked api.Need) (api.StepNeed, error) {
	need := api.StepNeed{Need: asked}
	words := strings.Split(strings.ToLower(s.Distribution), ",")
	need.Pack = slices.Contains(words, "pack")
	method, rest, _ := strings.Cut(words[0], ":")
	need.OverSockets, _, _ = strings.Cut(rest, ":")
	if method == "" && asked.Nodes == "" && s.c.Getenv("SLURM_HOSTFILE") != "" {
		method = "arbitrary"
	}
	switch method, size, _ := strings.Cut(method, "="); method {
	case "cyclic":
		need.Plane = 1
	case "plane":
		if need.Plane, _ = strconv.Atoi(cmp.Or(size, s.c.Getenv("SLURM_DIST_PLANESIZE"))); need.Plane < 1 {
			return need, errors.New("a plane needs a size, as in --distribution=plane=2")
		}
	case "arbitrary":
		return need, s.arrange(&need)
	}
	return need, nil
}

// arrange reads the node of each rank from --nodelist, or else from the file in SLURM_HOSTFILE.
func (s *srun) arrange(need *api.StepNeed) (err error) {
	n := &need.Need
	if file := s.c.Getenv("SLURM_HOSTFILE"); n.Nodes == "" && file != "" {
		if n.Nodes, err = jobopt.Hosts(jobenv.Resolve(".", file)); err != nil {
			return err
		}
	}
	if need.Arbitrary, err = hostlist.Expand(n.Nodes); err != nil {
		return err
	}
	if len(need.Arbitrary) < max(1, n.Tasks) {
		return errors.New("--distribution=arbitrary needs a node for each task, in --nodelist or SLURM_HOSTFILE")
	}
	need.Arbitrary = need.Arbitrary[:cmp.Or(n.Tasks, len(need.Arbitrary))]
	n.Nodes = hostlist.Fold(need.Arbitrary)
	return nil
}
