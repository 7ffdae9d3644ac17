package binding

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// machine has two sockets of two cores of two threads, which the kernel numbers as Intel's firmware does.
func machine() api.Hardware {
	return api.Hardware{
		Sockets: 2, CoresPerSocket: 2, ThreadsPerCore: 2, NUMA: []ranges.Set{span(0, 4), span(4, 4)}, KernelCPUs: []int{0, 4, 1, 5, 2, 6, 3, 7},
		GPUs: []api.GPU{{Near: span(4, 4)}, {Near: span(4, 4)}, {Near: span(0, 4)}, {Near: span(0, 4)}},
	}
}

func show(sets []ranges.Set, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.Trim(fmt.Sprint(sets), "[]")
}

func TestCPUs(t *testing.T) {
	for _, c := range []struct {
		bind string
		step Step
		want string
	}{
		{"", Step{Tasks: 3}, "0-7 0-7 0-7"},
		{"", Step{Tasks: 2}, "0-3 4-7"},
		{"", Step{Tasks: 2, CPUs: span(1, 6)}, "1-6 1-6"},
		{"", Step{Tasks: 4}, "0-1 4-5 2-3 6-7"},
		{"", Step{Tasks: 4, OverSockets: "block"}, "0-1 2-3 4-5 6-7"},
		{"q", Step{Tasks: 2, CPUsPerTask: 4}, "0-3 4-7"},
		{"", Step{Tasks: 2, CPUsPerTask: 4, OverSockets: "fcyclic"}, "0-1,4-5 2-3,6-7"},
		{"", Step{Tasks: 2, CPUs: ranges.Of(2, 4)}, "2 4"},
		{"", Step{Tasks: 3, CPUsPerTask: 2, CPUs: span(1, 6)}, "1-2 3-4 5-6"},
		{"none", Step{Tasks: 4}, "0-7 0-7 0-7 0-7"},
		{"Threads", Step{Tasks: 3}, "0 4 1"},
		{"threads", Step{Tasks: 3, TasksPerCore: 1}, "0 4 2"},
		{"threads", Step{Tasks: 4, TasksPerSocket: 2, OverSockets: "block"}, "0 1 4 5"},
		{"rank", Step{Tasks: 3}, "0 1 2"},
		{"v,cores", Step{Tasks: 3}, "0-1 4-5 2-3"},
		{"cores", Step{Tasks: 4, TasksPerCore: 2}, "0-1 4-5 0-1 4-5"},
		{"cores", Step{Tasks: 2, CPUsPerTask: 2}, "0-1 4-5"},
		{"cores", Step{Tasks: 2, CPUsPerTask: 3}, "0-3 4-7"},
		{"cores", Step{Tasks: 3, CPUs: span(2, 2)}, "2-3 2-3 2-3"},
		{"sockets", Step{Tasks: 2}, "0-3 4-7"},
		{"sockets", Step{Tasks: 3, CPUs: span(2, 4)}, "2-3 4-5 2-3"},
		{"ldoms", Step{Tasks: 3}, "0-3 4-7 0-3"},
		{"rank_ldom", Step{Tasks: 3}, "0-3 4-7 0-3"},
		{"map_ldom:1", Step{Tasks: 1}, "4-7"},
		{"map_cpu:4*2,1", Step{Tasks: 4}, "1 1 2 1"},
		{"mask_cpu:0x11,c,verbose", Step{Tasks: 2}, "0-1 4,6"},
		{"map_cpu:3", Step{Tasks: 1, CPUs: span(0, 2)}, "CPU binding outside of job step allocation, allocated CPUs are: 0x11"},
	} {
		if c.step.Hardware = machine(); c.step.CPUs == nil {
			c.step.CPUs = span(0, 8)
		}
		b, err := ParseCPUs(c.bind)
		if got := show(b.Assign(c.step)); got != c.want || err != nil {
			t.Errorf("%q with %+v: got %s, want %s (%v)", c.bind, c.step, got, c.want, err)
		}
	}
}

func TestTasksAreToldOfTheirBinding(t *testing.T) {
	for bind, want := range map[string]string{
		"": "", "none": "VERBOSE=quiet TYPE=none LIST=", "v,cores": "VERBOSE=verbose TYPE=mask_cpu: LIST=0x11,0x44",
	} {
		b, _ := ParseCPUs(bind)
		told := strings.Join(b.Variables(machine(), []ranges.Set{span(0, 2), span(4, 2)}), " ")
		if got := strings.ReplaceAll(told, "SLURM_CPU_BIND_", ""); got != want {
			t.Errorf("%q: got %s, want %s", bind, got, want)
		}
	}
}

func TestOtherOptionsImplyABinding(t *testing.T) {
	type need = api.Need
	for _, c := range []struct {
		step, job need
		want      string
	}{
		{need{}, need{Sockets: 2}, ""},
		{need{Sockets: 2}, need{}, "sockets"},
		{need{Sockets: 2, CoresPerSocket: 2}, need{}, "cores"},
		{need{}, need{TasksPerSocket: 1}, "sockets"},
		{need{TasksPerCore: 1}, need{TasksPerSocket: 1}, "cores"},
		{need{TasksPerSocket: 1}, need{ThreadsPerCore: 1}, "threads"},
		{need{}, need{ThreadsPerCore: 1, CPUsPerGPU: 4}, ""},
	} {
		if got := Implied(c.step, c.job); got != c.want {
			t.Errorf("%+v within %+v: got %q, want %q", c.step, c.job, got, c.want)
		}
	}
}

func TestGPUs(t *testing.T) {
	cpus := []ranges.Set{span(0, 2), span(2, 2), span(4, 2), span(6, 2)}
	for bind, want := range map[string]string{
		"": "1-3 1-3 1-3 1-3", "closest": "2-3 2-3 1 1", "single:1": "2 3 1 1", "single:2": "2 2 1 1", "per_task:2": "2-3 1-2 1,3 1-2",
		"map_gpu:2,0": "3 1 3 1", "verbose,mask_gpu:0x3*3,4": "1-2 1-2 1-2 3", "map_gpu:3": "--gpu-bind names GPU 3, and those of the step here are 0 to 2",
	} {
		b, err := ParseGPUs(bind)
		if got := show(b.Assign(machine().GPUs, span(1, 3), 0, cpus)); got != want || err != nil {
			t.Errorf("%q: got %s, want %s (%v)", bind, got, want, err)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for _, text := range []string{"shelves", "cores:2", "map_cpu", "map_cpu:1*0", "map_cpu:-1", "mask_cpu:0", "mask_cpu:g", "map_cpu:1*99999999"} {
		if _, err := ParseCPUs(text); err == nil {
			t.Errorf("--cpu-bind=%s passes", text)
		}
	}
	for _, text := range []string{"near", "single", "single:0", "closest:1", "map_gpu:"} {
		if _, err := ParseGPUs(text); err == nil {
			t.Errorf("--gpu-bind=%s passes", text)
		}
	}
	for _, text := range []string{"fast", "2-1", "low-", "low-high:eager", "0", "99999999999"} {
		if _, err := ParseFrequency(text); err == nil {
			t.Errorf("--cpu-freq=%s passes", text)
		}
	}
}

func TestEveryTaskGetsSomeOfTheStepAndNothingElse(t *testing.T) {
	dice := rand.New(rand.NewPCG(5, 5))
	kinds := strings.Split(",none,threads,cores,sockets,ldoms,rank,rank_ldom", ",")
	for range 2000 {
		s := Step{
			Hardware: machine(), CPUs: ranges.Of(dice.IntN(8), dice.IntN(8), dice.IntN(8), dice.IntN(8)),
			Tasks: 1 + dice.IntN(9), CPUsPerTask: dice.IntN(4), TasksPerSocket: dice.IntN(3), TasksPerCore: dice.IntN(3),
			OverSockets: []string{"", "block", "fcyclic"}[dice.IntN(3)],
		}
		if exact := s.Exact(); exact.Len() != min(s.CPUs.Len(), s.Tasks*max(1, s.CPUsPerTask)) || len(exact.Minus(s.CPUs)) > 0 {
			t.Fatalf("%+v sits on %v", s, exact)
		}
		kind := kinds[dice.IntN(len(kinds))]
		cpus, err := CPUs{Kind: kind}.Assign(s)
		if err != nil {
			t.Fatalf("%s with %+v: %v", kind, s, err)
		}
		own := ranges.Of(dice.IntN(4), dice.IntN(4))
		gpus, err := GPUs{kind: "single", count: cmp.Or(s.CPUsPerTask, 1)}.Assign(s.Hardware.GPUs, own, 0, cpus)
		for task := range s.Tasks {
			if err != nil || len(cpus[task].Minus(s.CPUs)) > 0 || gpus[task].Intersect(own).Len() != 1 {
				t.Fatalf("%s with %+v: %v and %v (%v)", kind, s, cpus, gpus, err)
			}
		}
	}
}
