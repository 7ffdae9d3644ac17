package step

import (
	"cmp"
	"fmt"

	"sitebox/internal/api"
	"sitebox/internal/binding"
	"sitebox/internal/jobenv"
	"sitebox/internal/ranges"
)

// bindings is what each of the node's tasks gets of the step's CPUs and GPUs.
type bindings struct {
	cpuBind    binding.CPUs
	gpuBind    binding.GPUs
	cpus, gpus []ranges.Set
	told       []string // variables, for every task
	// failure keeps the tasks from starting.
	failure error
}

func (h *host) bind(spec *api.Tasks) (b bindings) {
	var cpuErr, gpuErr error
	b.cpuBind, cpuErr = binding.ParseCPUs(spec.CPUBind)
	b.gpuBind, gpuErr = binding.ParseGPUs(spec.GPUBind)
	if b.failure = cmp.Or(cpuErr, gpuErr); b.failure != nil {
		return b
	}
	if spec.Terminal != nil { // what is typed there has all of the step
		b.cpuBind.Kind = cmp.Or(b.cpuBind.Kind, "none")
	}
	b.cpuBind.Kind = cmp.Or(b.cpuBind.Kind, spec.ImpliedBind)
	part := h.part()
	b.cpus, b.failure = b.cpuBind.Assign(binding.Step{
		Hardware: h.Hardware, CPUs: part.CPUs, Tasks: part.Ranks.Len(), CPUsPerTask: h.Layout.CPUsPerTask,
		TasksPerSocket: spec.TasksPerSocket, TasksPerCore: spec.TasksPerCore, OverSockets: spec.OverSockets,
	})
	if b.failure == nil {
		b.told = b.cpuBind.Variables(h.Hardware, b.cpus)
		b.gpus, b.failure = b.gpuBind.Assign(h.Hardware.GPUs, part.GPUs, h.Layout.GPUsPerTask, b.cpus)
	}
	return b
}

// apply adds to the plan of the task that has that place on the node.
func (b bindings) apply(t *task, local int) error {
	if b.failure != nil {
		return b.failure
	}
	h, gpus := t.host, b.gpus[local]
	cpus := binding.Kernel(h.Hardware, b.cpus[local])
	if len(h.Hardware.KernelCPUs) > 0 {
		t.plan.CPUs = cpus
	}
	v := append(h.GPUs.Variables(gpus), b.told...)
	v.AddIf(len(gpus) > 0, h.part().GPUs.Len(), "SLURM_GPUS_ON_NODE")
	v.AddIf(len(gpus) > 0, jobenv.List(gpus), "SLURM_STEP_GPUS")
	t.plan.Env = jobenv.Set(h.Local.WithoutGPUs(t.plan.Env), v...)
	if b.cpuBind.Verbose {
		h.link.Send(api.FromHost{Notice: fmt.Sprintf("cpu-bind=MASK - %s, task %2d %2d: mask %s set", h.Node, t.rank, local, binding.Mask(cpus))})
	}
	if b.gpuBind.Verbose {
		h.link.Send(api.FromHost{Notice: fmt.Sprintf("gpu-bind: %s, task %d: GPUs %s", h.Node, t.rank, cmp.Or(jobenv.List(gpus), "none"))})
	}
	return nil
}
