package jobopt

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

func (o *Options) setPerTask(list string) error {
	for _, entry := range getopt.Split(list) {
		var err error
		if count, ok := strings.CutPrefix(strings.Replace(entry, ":", "=", 1), "cpu="); ok {
			err = getopt.Int(&o.Spec.Need.CPUsPerTask, 1)(count)
		} else {
			var g gres
			if g, err = parseGres(entry); g.memory > 0 || g.counted != nil {
				err = fmt.Errorf("%.40q is neither cpu=N nor gres/gpu=N: --gres asks for the rest, for each node", entry)
			}
			o.gpusPerTask = g.gpus
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Need returns what the options ask of the machines, once they have all been read.
func (o *Options) Need() (api.Need, error) {
	need := o.Spec.Need
	if err := o.addGPUs(&need); err != nil {
		return need, invalidGres(err)
	}
	if need.MinNodes > 0 && need.Tasks+need.TasksPerNode == 0 && need.Sockets+need.CoresPerSocket > 0 { // as in Slurm, a task for each
		need.TasksPerNode = max(1, need.Sockets) * cmp.Or(need.TasksPerSocket, max(1, need.CoresPerSocket)*max(1, need.ThreadsPerCore))
	}
	if need.Memory == 0 && need.MemoryPer != 0 {
		need.MemoryPer = api.PerNode // zero of any kind is the whole node
	}
	if need.Tasks > 0 && need.Tasks < need.MinNodes {
		o.Notice(fmt.Sprintf("Warning: can't run %d processes on %d nodes, setting nnodes to %[1]d", need.Tasks, need.MinNodes))
		need.MinNodes, need.MaxNodes = need.Tasks, need.Tasks
	}
	if o.useMinNodes {
		need.MaxNodes = need.MinNodes
	}
	return need, nil
}

func (o *Options) addGPUs(need *api.Need) error {
	g, err := parseGres(o.gres)
	if err != nil {
		return err
	}
	if o.NoGres || strings.Contains(o.gres+":", "gpu:") || g.gpus.count+o.gpus.count+o.gpusPerTask.count+o.gpusPerNode.count > 0 { // or else those of #PBS lines stand
		need.GPUs, need.GPUsPerTask, need.GPUsPerNode = o.gpus.count, o.gpusPerTask.count, cmp.Or(g.gpus.count, o.gpusPerNode.count)
	}
	need.GresSpelling, need.GPUMemory, need.Resources = g.gpus.count > 0, g.memory, strings.Join(g.counted, ",")
	for _, asked := range []gpuCount{g.gpus, {g.memoryKind, int(g.memory)}, o.gpus, o.gpusPerNode, o.gpusPerTask} {
		if asked.count == 0 || asked.kind == "" {
			continue
		}
		if need.GPUType != "" && need.GPUType != asked.kind {
			return fmt.Errorf("the options ask for both %s and %s; a job's GPUs are all of one type, or of any", need.GPUType, asked.kind)
		}
		need.GPUType = asked.kind
	}
	if o.tasksPerGPU > 0 {
		return o.sizeByGPUs(need)
	}
	return nil
}

// sizeByGPUs works out the tasks from the GPUs, or the GPUs from the tasks.
func (o *Options) sizeByGPUs(need *api.Need) error {
	o.pass("SLURM_NTASKS_PER_GPU", strconv.Itoa(o.tasksPerGPU))
	o.Spec.GPUBind = cmp.Or(o.Spec.GPUBind, "single:"+strconv.Itoa(o.tasksPerGPU))
	switch {
	case need.GPUsPerTask > 0 || need.TasksPerNode > 0:
		return errors.New("--ntasks-per-gpu cannot go with --gpus-per-task or --ntasks-per-node")
	case need.GPUs > 0:
		need.Tasks = cmp.Or(need.Tasks, need.GPUs*o.tasksPerGPU)
	case need.GPUsPerNode > 0:
		need.TasksPerNode = need.GPUsPerNode * o.tasksPerGPU
	case need.Tasks > 0:
		need.GPUs = (need.Tasks + o.tasksPerGPU - 1) / o.tasksPerGPU
	default:
		return errors.New("--ntasks-per-gpu needs a number of tasks or of GPUs")
	}
	return nil
}
