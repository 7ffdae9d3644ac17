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
			assigned[task] = leastUsed(slices.Concat(near, gpus), min(b.count, len(gpus)), 1, tasksOf)
		case "single":
			assigned[task] = leastUsed(slices.Concat(near, gpus), 1, b.count, tasksOf)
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

// leastUsed takes the first so many of the GPUs that have been filled the fewest times, where it takes that many tasks to fill one.
func leastUsed(choices []int, count, filling int, tasksOf map[int]int) (taken ranges.Set) {
	for range count {
		chosen := slices.MinFunc(choices, func(a, b int) int { return tasksOf[a]/filling - tasksOf[b]/filling })
		choices = slices.DeleteFunc(choices, func(i int) bool { return i == chosen })
		tasksOf[chosen]++
		taken = taken.Union(ranges.Of(chosen))
	}
	return taken
}
