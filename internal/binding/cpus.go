package binding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// CPUKinds lists what --cpu-bind takes.
const CPUKinds = "none, threads, cores, sockets, ldoms, rank, rank_ldom, map_cpu:LIST, mask_cpu:LIST, map_ldom:LIST or mask_ldom:LIST"

// CPUs is a value of --cpu-bind.
type CPUs struct {
	// Kind is one of CPUKinds without its list, or empty to leave the choice to Assign.
	Kind    string
	Verbose bool
	list    []ranges.Set
}

// ParseCPUs reads a value of --cpu-bind.
func ParseCPUs(text string) (b CPUs, err error) {
	text, b.Verbose = cutVerbosity(text)
	kind, list, listed := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	switch b.Kind = kind; kind {
	case "map_cpu", "mask_cpu", "map_ldom", "mask_ldom":
		b.list, err = parseList(list, strings.HasPrefix(kind, "mask"))
		return b, err
	case "no":
		b.Kind = "none"
	case "thread", "core", "socket", "ldom":
		b.Kind += "s"
	}
	if listed || !slices.Contains([]string{"", "none", "threads", "cores", "sockets", "ldoms", "rank", "rank_ldom"}, b.Kind) {
		return b, fmt.Errorf("%.40q is not %s", text, CPUKinds)
	}
	return b, nil
}

// Assign returns the CPUs of each task, as indices into the Hardware.
func (b CPUs) Assign(s Step) ([]ranges.Set, error) {
	kind := cmp.Or(b.Kind, s.usualKind())
	assigned := s.seats(kind)
	for task, own := range assigned {
		switch kind {
		case "none":
			own = s.CPUs
		case "rank":
			own = pick(slices.Collect(s.CPUs.All()), ranges.Of(task))
		case "rank_ldom":
			domains := s.lanes("ldoms")
			own = ranges.Of(domains[task%len(domains)]...)
		case "map_cpu", "mask_cpu":
			own = s.fromKernel(b.list[task%len(b.list)])
		case "map_ldom", "mask_ldom":
			own = nil
			for i, domain := range s.units("ldoms") {
				if b.list[task%len(b.list)].Has(i) {
					own = own.Union(domain)
				}
			}
		default:
			own = s.widen(own, kind)
		}
		if assigned[task] = own.Intersect(s.CPUs); len(assigned[task]) == 0 {
			return nil, fmt.Errorf("CPU binding outside of job step allocation, allocated CPUs are: %s", Mask(Kernel(s.Hardware, s.CPUs)))
		}
	}
	return assigned, nil
}

// Variables tells the tasks of a node what they were assigned, if a Kind was chosen.
func (b CPUs) Variables(h api.Hardware, assigned []ranges.Set) []string {
	if b.Kind == "" {
		return nil
	}
	kind, verbosity, masks := "none", "quiet", []string{}
	if b.Verbose {
		verbosity = "verbose"
	}
	if b.Kind != "none" {
		kind = "mask_cpu:"
		for _, cpus := range assigned {
			masks = append(masks, Mask(Kernel(h, cpus)))
		}
	}
	return []string{"SLURM_CPU_BIND_VERBOSE=" + verbosity, "SLURM_CPU_BIND_TYPE=" + kind, "SLURM_CPU_BIND_LIST=" + strings.Join(masks, ",")}
}

// usualKind binds tasks whose CPUs come to just as many as the step has threads, cores or whole sockets, and no others.
func (s Step) usualKind() string {
	wanted := s.Tasks * max(1, s.CPUsPerTask)
	switch {
	case wanted == s.CPUs.Len():
		return "threads"
	case wanted == len(s.lanes("cores")):
		return "cores"
	case wanted == len(s.lanes("sockets")) && s.widen(s.CPUs, "sockets").Len() == s.CPUs.Len():
		return "sockets"
	}
	return "none"
}

// Shape returns a step's need with its job's limits for each socket and core, where it has none of its own.
func Shape(step, job api.Need) api.Need {
	step.TasksPerSocket, step.TasksPerCore = cmp.Or(step.TasksPerSocket, job.TasksPerSocket), cmp.Or(step.TasksPerCore, job.TasksPerCore)
	step.ThreadsPerCore = cmp.Or(step.ThreadsPerCore, job.ThreadsPerCore)
	return step
}

// Implied returns the Kind that a step's other options, or its job's, stand for, if any does.
func Implied(step, job api.Need) string {
	switch n := Shape(step, job); {
	case step.CPUsPerGPU+job.CPUsPerGPU > 0: // a task would get one of the CPUs that were meant for it
		return ""
	case n.ThreadsPerCore > 0:
		return "threads"
	case n.TasksPerCore > 0:
		return "cores"
	case n.TasksPerSocket > 0:
		return "sockets"
	case n.CoresPerSocket > 0:
		return "cores"
	case n.Sockets > 0:
		return "sockets"
	}
	return ""
}

// units divides the node's CPUs into its threads, cores, sockets or ldoms.
func (s Step) units(kind string) (units []ranges.Set) {
	h := s.Hardware
	size := map[string]int{"threads": 1, "cores": h.ThreadsPerCore, "sockets": h.CoresPerSocket * h.ThreadsPerCore, "ldoms": h.CPUs()}[kind]
	if kind == "ldoms" && len(h.NUMA) > 0 {
		return slices.Clone(h.NUMA)
	}
	size = max(1, size)
	for first := 0; first < max(h.CPUs(), s.CPUs.Max()+1); first += size {
		units = append(units, span(first, size))
	}
	return units
}

// widen returns all the units that have any of the CPUs.
func (s Step) widen(cpus ranges.Set, kind string) (wide ranges.Set) {
	for _, unit := range s.units(kind) {
		if len(unit.Intersect(cpus)) > 0 {
			wide = wide.Union(unit)
		}
	}
	return wide
}

func (s Step) fromKernel(numbers ranges.Set) ranges.Set {
	return ranges.Of(slices.DeleteFunc(slices.Collect(s.CPUs.All()), func(cpu int) bool {
		return !numbers.Has(Kernel(s.Hardware, ranges.Of(cpu)).Min())
	})...)
}

// Kernel returns the numbers by which the kernel knows some CPUs. Simulated ones keep their own.
func Kernel(h api.Hardware, cpus ranges.Set) ranges.Set {
	if len(h.KernelCPUs) == 0 {
		return cpus
	}
	return pick(h.KernelCPUs, cpus)
}
