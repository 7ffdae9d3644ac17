package jobopt

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

// gpuCount is some GPUs, of one type if kind is set.
type gpuCount struct {
	kind  string
	count int
}

// parseGPUs reads N, TYPE or TYPE:N.
func parseGPUs(text string) (gpuCount, error) {
	if text == "" { // as a template leaves it
		return gpuCount{}, nil
	}
	kind, digits, both := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	if !both {
		kind, digits = "", text
		if strings.Trim(text, "+-.0123456789") != "" {
			kind, digits = text, "1"
		}
	}
	count, err := strconv.ParseUint(digits, 10, 20)
	if err != nil || strings.Contains(text, ",") {
		return gpuCount{}, fmt.Errorf("%.40q is not N or TYPE:N; a job's GPUs are all of one type, or of any", text)
	}
	return gpuCount{kind, int(count)}, nil
}

// parseGres reads gpu[:TYPE][:N], which may start with gres/ or gres: as Slurm prints it.
func parseGres(text string) (gpuCount, error) {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(text, "gres/"), "gres:"), "gpu")
	switch {
	case text == "" || strings.EqualFold(text, "none"):
		return gpuCount{}, nil
	case ok && rest == "":
		return gpuCount{count: 1}, nil
	case ok && len(rest) > 1 && (rest[0] == ':' || rest[0] == '='):
		return parseGPUs(rest[1:])
	}
	return gpuCount{}, fmt.Errorf("%.40q is not gpu[:TYPE][:N]; GPUs are the only generic resource", text)
}

// SetGres changes a job's GPUs on each node to what --gres would ask for.
func SetGres(need *api.Need, text string) error {
	gres, err := parseGres(text)
	if err != nil {
		return invalidGres(err)
	}
	need.GPUsPerNode, need.GresSpelling = gres.count, gres.count > 0
	if gres.kind != "" || need.GPUs+need.GPUsPerTask == 0 {
		need.GPUType = gres.kind
	}
	return nil
}

func invalidGres(cause error) error {
	return console.Hinted("Invalid generic resource (gres) specification", "%v", cause)
}

func (o *Options) setPerTask(list string) error {
	for _, entry := range getopt.Split(list) {
		var err error
		if count, ok := strings.CutPrefix(strings.Replace(entry, ":", "=", 1), "cpu="); ok {
			err = getopt.Int(&o.Spec.Need.CPUsPerTask, 1)(count)
		} else {
			o.gpusPerTask, err = parseGres(entry)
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
	gres, err := parseGres(o.gres)
	if err != nil {
		return err
	}
	if o.gres != "" || o.gpus.count+o.gpusPerTask.count+o.gpusPerNode.count > 0 { // or else those of #PBS lines stand
		need.GPUs, need.GPUsPerTask, need.GPUsPerNode = o.gpus.count, o.gpusPerTask.count, cmp.Or(gres.count, o.gpusPerNode.count)
	}
	need.GresSpelling = gres.count > 0
	for _, asked := range []gpuCount{gres, o.gpus, o.gpusPerNode, o.gpusPerTask} {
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
