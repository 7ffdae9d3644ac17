package binding

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// GPUs is a value of --gpu-bind.
type GPUs struct {
	Verbose bool
	kind    string
	count   int
	list    []ranges.Set
}

// ParseGPUs reads a value of --gpu-bind.
func ParseGPUs(text string) (b GPUs, err error) {
	text, b.Verbose = cutVerbosity(text)
	kind, value, hasValue := strings.Cut(text, ":")
	switch b.kind = kind; {
	case kind == "map_gpu" || kind == "mask_gpu":
		b.list, err = parseList(value, kind == "mask_gpu")
	case kind == "single" || kind == "per_task":
		if b.count, err = strconv.Atoi(value); err != nil || b.count < 1 || b.count > mostListed {
			err = fmt.Errorf("%s needs a count, as in %[1]s:1", kind)
		}
	case hasValue || kind != "" && kind != "none" && kind != "closest":
		err = fmt.Errorf("%.40q is not none, closest, single:N, per_task:N, map_gpu:LIST or mask_gpu:LIST", text)
	}
	return b, err
}

// Assign returns the GPUs of each task, given the CPUs of each. Own are the step's, and
// the numbers of a list count among them. With no kind, each task has perTask, or all if that is zero.
func (b GPUs) Assign(all []api.GPU, own ranges.Set, perTask int, cpus []ranges.Set) ([]ranges.Set, error) {
	assigned := make([]ranges.Set, len(cpus))
	if len(own) == 0 {
		return assigned, nil
	}
	if b.kind == "" && perTask > 0 {
		b.kind, b.count = "per_task", perTask
	}
	gpus, tasksOf := slices.Collect(own.All()), map[int]int{}
	for task := range assigned {
		near := slices.DeleteFunc(slices.Clone(gpus), func(i int) bool { return i >= len(all) || len(all[i].Near.Intersect(cpus[task])) == 0 })
		switch assigned[task] = own; b.kind {
		case "closest":
			if len(near) > 0 {
				assigned[task] = ranges.Of(near...)
			}
		case "per_task":
			assigned[task] = pick(gpus, span(task*b.count, b.count))
		case "single": // the first that has room in this round, and a near one if there is one
			room := (task/(b.count*len(gpus)) + 1) * b.count
			choices := slices.Concat(near, gpus)
			chosen := choices[slices.IndexFunc(choices, func(i int) bool { return tasksOf[i] < room })]
			tasksOf[chosen]++
			assigned[task] = ranges.Of(chosen)
		case "map_gpu", "mask_gpu":
			places := b.list[task%len(b.list)]
			if places.Max() >= len(gpus) {
				return nil, fmt.Errorf("--gpu-bind names GPU %d, and those of the step here are 0 to %d", places.Max(), len(gpus)-1)
			}
			assigned[task] = pick(gpus, places)
		}
	}
	return assigned, nil
}
