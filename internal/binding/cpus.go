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

// Step is a step on one node.
type Step struct {
	Hardware api.Hardware
	// CPUs are those that it may use.
	CPUs ranges.Set
	// CPUsPerTask and TasksPerSocket are zero unless they were asked for.
	Tasks, CPUsPerTask, TasksPerSocket int
}

// Assign returns the CPUs of each task, as indices into the Hardware. With no Kind, tasks are
// bound only if they divide the step's threads or cores exactly, or were given a number for each socket.
func (b CPUs) Assign(s Step) ([]ranges.Set, error) {
	kind := cmp.Or(b.Kind, s.usualKind())
	cpus, each := s.inTurn(kind), max(1, s.CPUsPerTask)
	domains := slices.DeleteFunc(s.units("ldoms"), func(unit ranges.Set) bool { return len(unit.Intersect(s.CPUs)) == 0 })
	assigned := make([]ranges.Set, s.Tasks)
	for task := range assigned {
		var own ranges.Set
		switch kind {
		case "none":
			own = s.CPUs
		case "rank":
			own = pick(cpus, ranges.Of(task))
		case "rank_ldom":
			own = domains[task%len(domains)]
		case "map_cpu", "mask_cpu":
			own = s.fromKernel(b.list[task%len(b.list)])
		case "map_ldom", "mask_ldom":
			for i, domain := range s.units("ldoms") {
				if b.list[task%len(b.list)].Has(i) {
					own = own.Union(domain)
				}
			}
		default:
			own = s.widen(pick(cpus, span(task*each, each)), kind)
		}
		if assigned[task] = own.Intersect(s.CPUs); len(assigned[task]) == 0 {
			return nil, fmt.Errorf("CPU binding outside of job step allocation, allocated CPUs are: %s", Mask(Kernel(s.Hardware, s.CPUs)))
		}
	}
	return assigned, nil
}

func (s Step) usualKind() string {
	switch wanted := s.Tasks * max(1, s.CPUsPerTask); {
	case wanted == s.CPUs.Len():
		return "threads"
	case wanted == len(s.firstThreads(s.CPUs)) || s.TasksPerSocket > 0:
		return "cores"
	}
	return "none"
}

// inTurn lists the CPUs in the order in which tasks take them. Tasks that are bound to cores or more
// have whole ones if there are enough, and no socket gives more than its tasks need.
func (s Step) inTurn(kind string) (cpus []int) {
	each := max(1, s.CPUsPerTask)
	usable := s.CPUs
	if first := s.firstThreads(usable); kind != "threads" && kind != "rank" && len(first) >= s.Tasks*each {
		usable = ranges.Of(first...)
	}
	for _, socket := range s.units("sockets") {
		own := socket.Intersect(usable)
		if s.TasksPerSocket > 0 {
			own = own.Lowest(s.TasksPerSocket * each)
		}
		cpus = slices.AppendSeq(cpus, own.All())
	}
	if len(cpus) < s.Tasks*each {
		return slices.Collect(usable.All())
	}
	return cpus
}

// firstThreads lists one CPU of each core.
func (s Step) firstThreads(cpus ranges.Set) []int {
	threads := max(1, s.Hardware.ThreadsPerCore)
	return slices.CompactFunc(slices.Collect(cpus.All()), func(a, b int) bool { return a/threads == b/threads })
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
