package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
)

// Size is an amount of each resource that Slurm calls trackable.
type Size struct {
	Nodes, CPUs, Tasks, GPUs int
	Memory                   api.MiB
	// GPUMemory is set only for a job that asked for some.
	GPUMemory api.MiB
	// Billing is what the CPUs count for. Steps and nodes in use have none.
	Billing int
}

// Requested returns the least that the job needs.
func (j Job) Requested() Size {
	f := j.Forecast
	return Size{Nodes: f.Nodes, CPUs: f.CPUs, Tasks: f.Tasks, GPUs: f.GPUs, Memory: f.Memory, Billing: f.CPUs,
		GPUMemory: j.Spec.Need.GPUMemory * api.MiB(max(f.GPUs, f.Nodes))}
}

// Allocated returns what the job was given, which is nothing until it starts.
func (j Job) Allocated() Size {
	size := Size{Nodes: len(j.Shares)}
	for _, s := range j.Shares {
		size.CPUs += s.CPUs.Len()
		size.Tasks += s.Tasks
		size.Memory += s.Memory
		size.GPUMemory += j.Spec.Need.GPUMemory * api.MiB(s.GPUs.Len())
		if s.GPUMemory == 0 {
			size.GPUs += s.GPUs.Len()
		}
	}
	size.Billing = size.CPUs
	return size
}

// Size returns what the job was given or, until then, what it needs.
func (j Job) Size() Size {
	if len(j.Shares) > 0 {
		return j.Allocated()
	}
	return j.Requested()
}

// Size returns what the step holds.
func (s Step) Size() Size {
	return Size{Nodes: len(s.Nodes), CPUs: s.CPUs, Tasks: s.Tasks, GPUs: s.GPUs, Memory: s.Memory}
}

// TRES writes the size as squeue and scontrol do: cpu=2,mem=1G,node=1,billing=2,gres/gpu=1.
func (s Size) TRES() string { return strings.Join(s.terms(units.FormatMemory), ",") }

// SortedTRES writes the size as sacct does, with memory as the caller likes it.
func (s Size) SortedTRES(memory func(api.MiB) string) string {
	return strings.Join(slices.Sorted(slices.Values(s.terms(memory))), ",")
}

func (s Size) terms(memory func(api.MiB) string) []string {
	var terms []string
	for _, r := range s.Resources() {
		if strings.HasSuffix(r.Name, "mem") {
			terms = append(terms, r.Name+"="+memory(r.Count))
		} else {
			terms = append(terms, fmt.Sprintf("%s=%d", r.Name, r.Count))
		}
	}
	return terms
}

// Resource is one term of a Size. ID is Slurm's number for its kind.
type Resource struct {
	Name  string
	ID    int
	Count int64
}

// Resources returns the terms that are not zero.
func (s Size) Resources() []Resource {
	return slices.DeleteFunc([]Resource{
		{"cpu", 1, int64(s.CPUs)}, {"mem", 2, s.Memory}, {"node", 4, int64(s.Nodes)},
		{"billing", 5, int64(s.Billing)}, {"gres/gpu", 1001, int64(s.GPUs)}, {"gres/gpumem", 1002, s.GPUMemory},
	}, func(r Resource) bool { return r.Count == 0 })
}

// CPUsPerTask returns what was asked for, or 1.
func (j Job) CPUsPerTask() int { return max(1, j.Spec.Need.CPUsPerTask) }

// MinCPUs returns the fewest CPUs that the job can use on a node.
func (j Job) MinCPUs() int {
	return max(j.Spec.Need.MinCPUs, j.CPUsPerTask()*max(1, j.Spec.Need.TasksPerNode))
}

// MinMemory returns the memory asked for each node or, with perCPU, for each CPU.
// A job that named no amount, or one for each GPU, shows what that comes to on a node.
func (j Job) MinMemory() (amount api.MiB, perCPU bool) {
	if need := j.Spec.Need; need.MemoryPer == api.PerNode || need.MemoryPer == api.PerCPU {
		return need.Memory, need.MemoryPer == api.PerCPU
	}
	size := j.Size()
	return size.Memory / api.MiB(max(1, size.Nodes)), false
}

// Requests is what a job asked for by the GPU, in Slurm's spelling. What it did not ask for is empty.
type Requests struct {
	PerJob, PerNode, PerTask, CPUsPerGPU, MemoryPerGPU string
}

// Requests returns the job's.
func (j Job) Requests() Requests {
	need := j.Spec.Need
	term := func(kind string, count int64) string {
		if count == 0 {
			return ""
		}
		return fmt.Sprintf("gres/%s:%d", gpuName(kind), count)
	}
	perNode := []string{term(need.GPUType, int64(need.GPUsPerNode))}
	if need.GPUMemory > 0 {
		perNode = append(perNode, "gres/gpumem:"+units.FormatMemory(need.GPUMemory))
	}
	for name, count := range api.Counts(need.Resources) {
		perNode = append(perNode, fmt.Sprintf("gres/%s:%d", name, count))
	}
	return Requests{
		PerJob: term(need.GPUType, int64(need.GPUs)), PerNode: strings.TrimPrefix(strings.Join(perNode, ","), ","),
		PerTask: term(need.GPUType, int64(need.GPUsPerTask)), CPUsPerGPU: term("", int64(need.CPUsPerGPU)),
		MemoryPerGPU: term("", need.Memory*int64(Bit(need.MemoryPer == api.PerGPU))),
	}
}

func gpuName(kind string) string { return strings.TrimSuffix("gpu:"+kind, ":") }

// GPUs writes a number of GPUs as gpu:a100:2, or as gpu:2 if they have no type.
func GPUs(kind string, count int) string { return fmt.Sprintf("%s:%d", gpuName(kind), count) }

// GPUsInUse writes some devices of one type as gpu:a100:2(IDX:0-1).
func GPUsInUse(kind string, indices ranges.Set) string {
	return fmt.Sprintf("%s(IDX:%s)", GPUs(kind, indices.Len()), cmp.Or(indices.String(), "N/A"))
}

// GPUsOf writes the GPUs of a share that has some, or its part of one as gpumem:8G(IDX:0).
func GPUsOf(s api.Share) string {
	if s.GPUMemory > 0 {
		return fmt.Sprintf("gpumem:%s(IDX:%s)", units.FormatMemory(s.GPUMemory), s.GPUs)
	}
	return GPUsInUse(s.GPUType, s.GPUs)
}

// GPUsHeld lists the GPUs that the job has on each of its nodes.
func (j Job) GPUsHeld() []string {
	held := []string{}
	for _, s := range j.Shares {
		if len(s.GPUs) > 0 {
			held = append(held, GPUsOf(s))
		}
	}
	return held
}
