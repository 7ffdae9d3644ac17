package state

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
	"sitebox/sched/plan"
)

// maxAlternatives bounds the passes that one explanation costs.
const maxAlternatives = 3

// shrinker looks for smaller requests with which a job would start. Each is tried
// by a whole pass with the job changed in its place, so no rule can be overlooked.
type shrinker struct {
	*inquiry
	job *api.Job
}

// knob is one thing of which a job could ask for less: from least up to, but not including, asked.
type knob struct {
	least, asked int
	set          func(*api.Spec, int)
	// words gives sbatch's option and scontrol's key for what a spec then asks.
	words func(*api.Spec) (option, key string)
}

// alternatives turns one knob at a time or, if none is enough, all of them.
func (s *shrinker) alternatives() (found []api.Alternative) {
	knobs := slices.DeleteFunc(knobsOf(s.job), func(k knob) bool { return k.asked <= k.least })
	for i := range knobs {
		if a, ok := s.turn(knobs[i : i+1]); ok {
			if found = append(found, a); len(found) == maxAlternatives {
				break
			}
		}
	}
	if len(found) == 0 && len(knobs) > 1 {
		if a, ok := s.turn(knobs); ok {
			return []api.Alternative{a}
		}
	}
	return found
}

// turn sets some knobs to their least and, if the job then starts, raises each as far as it still does.
func (s *shrinker) turn(knobs []knob) (a api.Alternative, ok bool) {
	values := make([]int, len(knobs))
	for i, k := range knobs {
		values[i] = k.least
	}
	try := func() (*api.Spec, []string) {
		spec := *s.job.Spec
		for i, k := range knobs {
			if values[i] < k.asked {
				k.set(&spec, values[i])
			}
		}
		var where []string
		s.step(func(state *State, r *record) { where = state.startsOn(r, &spec, s.now, s.responding) })
		return &spec, where
	}
	spec, where := try()
	if where == nil {
		return a, false
	}
	for i, k := range knobs {
		best := k.least
		if values[i] = k.asked; len(knobs) > 1 {
			if whole, there := try(); there != nil {
				spec, where = whole, there
				continue
			}
		}
		sort.Search(k.asked-k.least-1, func(more int) bool {
			values[i] = k.least + more + 1
			raised, there := try()
			if there != nil {
				best, spec, where = values[i], raised, there
			}
			return there == nil
		})
		values[i] = best
	}
	for i, k := range knobs {
		if option, key := k.words(spec); values[i] < k.asked && !slices.Contains(a.Keys, key) {
			a.Options, a.Keys = append(a.Options, option), append(a.Keys, key)
		}
	}
	a.Where = where
	return a, a.Keys != nil
}

// startsOn returns the nodes on which the job, or the next task of an array, would start now with another spec.
func (s *State) startsOn(r *record, spec *api.Spec, now api.Time, responding func(node string) bool) []string {
	job, rest := r.Job, r.Job
	job.Spec, job.Array.Tasks = spec, job.Array.Tasks.Lowest(1)
	rest.Array.Tasks = rest.Array.Tasks.Minus(job.Array.Tasks)
	demand, err := plan.NewDemand(spec.Need, job.User)
	if err != nil || s.vet(&job, spec, now) != nil {
		return nil
	}
	queue := s.queue()
	queue.Without, queue.With = r.class, []*plan.Class{{Demand: demand, Jobs: []*api.Job{&job}}}
	others := slices.Clone(r.class.Jobs)
	if i := slices.Index(others, &r.Job); len(rest.Array.Tasks) > 0 {
		others[i] = &rest
	} else {
		others = slices.Delete(others, i, i+1)
	}
	if len(others) > 0 {
		queue.With = append(queue.With, &plan.Class{Demand: r.class.Demand, Jobs: others})
	}
	for _, start := range plan.Plan(s.busySite(responding), queue, now).Starts {
		if start.Job.ID == job.ID && slices.Equal(start.Job.Tasks, job.Array.Tasks) {
			job.Shares = start.Shares
			return job.Nodes()
		}
	}
	return nil
}

// knobsOf lists them in the order in which a user would most like to keep what they asked for.
func knobsOf(job *api.Job) []knob {
	need := &job.Spec.Need
	count := func(option, key string, field func(*api.Need) *int) knob {
		return knob{1, *field(need), func(s *api.Spec, n int) { *field(&s.Need) = n }, func(s *api.Spec) (string, string) {
			return fmt.Sprint(option, *field(&s.Need)), fmt.Sprint(key, *field(&s.Need))
		}}
	}
	// A size is counted in steps that are round for its magnitude.
	size := func(asked api.MiB, set func(*api.Need, api.MiB), words func(*api.Spec) (string, string)) knob {
		step := api.MiB(100)
		if asked > 4096 {
			step = 1024
		}
		return knob{1, int((asked + step - 1) / step), func(s *api.Spec, n int) { set(&s.Need, api.MiB(n)*step) }, words}
	}
	drop := func(asked bool, option, key string, set func(*api.Need)) knob {
		k := knob{0, 0, func(s *api.Spec, _ int) { set(&s.Need) }, func(*api.Spec) (string, string) { return option, key }}
		if asked {
			k.asked = 1
		}
		return k
	}
	memory, per := need.Memory, need.MemoryPer
	if memory == 0 || per == api.PerGPU {
		memory, per = job.Forecast.Memory/api.MiB(max(1, job.Forecast.Nodes)), api.PerNode
	}
	anyType := knob{0, min(1, len(need.GPUType)), func(s *api.Spec, _ int) { s.Need.GPUType = "" }, gpuWords}
	return []knob{
		{1, need.GPUs, func(s *api.Spec, n int) { s.Need.GPUs = n }, gpuWords},
		{1, need.GPUsPerNode, func(s *api.Spec, n int) { s.Need.GPUsPerNode = n }, gresWords},
		size(need.GPUMemory, func(n *api.Need, m api.MiB) { n.GPUMemory = m }, gresWords),
		{1, need.MinNodes, func(s *api.Spec, n int) { s.Need.MinNodes, s.Need.MaxNodes = n, n }, count("--nodes=", "NumNodes=", func(n *api.Need) *int { return &n.MinNodes }).words},
		count("--ntasks=", "NumTasks=", func(n *api.Need) *int { return &n.Tasks }),
		count("--ntasks-per-node=", "TasksPerNode=", func(n *api.Need) *int { return &n.TasksPerNode }),
		count("--cpus-per-task=", "CPUsPerTask=", func(n *api.Need) *int { return &n.CPUsPerTask }),
		count("--cpus-per-gpu=", "CpusPerTres=gres/gpu:", func(n *api.Need) *int { return &n.CPUsPerGPU }),
		size(memory, func(n *api.Need, m api.MiB) { n.Memory, n.MemoryPer = m, per }, memoryWords),
		size(need.TmpDisk, func(n *api.Need, m api.MiB) { n.TmpDisk = m }, func(s *api.Spec) (string, string) {
			return "--tmp=" + units.FormatMemory(s.Need.TmpDisk), "MinTmpDiskNode=" + units.FormatMemory(s.Need.TmpDisk)
		}),
		{1, int(plan.End(0, job.TimeLimit).Sub(0) / time.Minute), func(s *api.Spec, n int) { s.TimeLimit = time.Duration(n) * time.Minute }, timeWords},
		anyType,
		drop(need.Exclusive, "no --exclusive", "OverSubscribe=yes", func(n *api.Need) { n.Exclusive = false }),
		drop(need.Nodes != "", "no --nodelist", "ReqNodeList=", func(n *api.Need) { n.Nodes = "" }),
		drop(need.Constraint != "", "no --constraint", "Features=", func(n *api.Need) { n.Constraint = "" }),
	}
}

func timeWords(s *api.Spec) (option, key string) {
	limit := units.FormatClock(s.TimeLimit)
	return "--time=" + limit, "TimeLimit=" + limit
}

func memoryWords(s *api.Spec) (option, key string) {
	amount := units.FormatMemory(s.Need.Memory)
	if s.Need.MemoryPer == api.PerCPU {
		return "--mem-per-cpu=" + amount, "MinMemoryCPU=" + amount
	}
	return "--mem=" + amount, "MinMemoryNode=" + amount
}

func typed(need *api.Need, count int) string {
	return strings.TrimPrefix(fmt.Sprintf("%s:%d", need.GPUType, count), ":")
}

// gpuWords is for whichever of the options for GPUs the job has used.
func gpuWords(s *api.Spec) (option, key string) {
	switch n := &s.Need; {
	case n.GPUs > 0:
		return "--gpus=" + typed(n, n.GPUs), "TresPerJob=gres/gpu:" + typed(n, n.GPUs)
	case n.GPUsPerTask > 0:
		return "--gpus-per-task=" + typed(n, n.GPUsPerTask), "TresPerTask=gres/gpu:" + typed(n, n.GPUsPerTask)
	}
	return gresWords(s)
}

func gresWords(s *api.Spec) (option, key string) {
	n := &s.Need
	var terms []string
	if n.GPUsPerNode > 0 {
		terms = append(terms, "gpu:"+typed(n, n.GPUsPerNode))
	}
	if n.GPUMemory > 0 {
		terms = append(terms, strings.ReplaceAll("gpumem:"+n.GPUType+":"+units.FormatMemory(n.GPUMemory), "::", ":"))
	}
	if n.Resources != "" {
		terms = append(terms, n.Resources)
	}
	list := cmp.Or(strings.Join(terms, ","), "none")
	return "--gres=" + list, "Gres=" + list
}
