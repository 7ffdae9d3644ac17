package layout

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

// job has 4, 4 and 2 CPUs, and two GPUs on each of the last two nodes.
func job() *api.Job {
	return &api.Job{Spec: &api.Spec{}, Shares: []api.Share{
		{Node: "a", Tasks: 4, CPUs: ranges.Of(0, 1, 2, 3), Memory: 400},
		{Node: "b", Tasks: 1, CPUs: ranges.Of(4, 5, 6, 7), Memory: 400, GPUs: ranges.Of(0, 1), GPUType: "a100"},
		{Node: "c", Tasks: 1, CPUs: ranges.Of(0, 1), Memory: 200, GPUs: ranges.Of(2, 3), GPUType: "t4"},
	}}
}

func TestAStepUsesOnlyTheThreadsThatWereAskedFor(t *testing.T) {
	j := job()
	j.Shares[0].Threads = 2
	exact := api.StepNeed{Need: api.Need{Tasks: 1, CPUsPerTask: 2}, Exact: true}
	both := show(Place(j, exact, nil))
	j.Spec.Need.ThreadsPerCore = 1
	if one := show(Place(j, exact, nil)); both != "a:0/0-1" || one != "a:0/0,2" {
		t.Errorf("got %s, and with one thread %s", both, one)
	}
}

func TestAnExactStepKeepsToItsJobsLimitsForEachSocketAndCore(t *testing.T) {
	for want, need := range map[string]api.Need{"0-1,4": {}, "0,2,4": {TasksPerCore: 1}, "0,2": {TasksPerCore: 1, Tasks: 2}, "0,4": {TasksPerSocket: 1, Tasks: 2}} {
		j := &api.Job{Spec: &api.Spec{Need: need}, Shares: []api.Share{{Node: "a", CPUs: ranges.Of(0, 1, 2, 3, 4, 5), Threads: 2, Cores: 2}}}
		l, err := Place(j, api.StepNeed{Need: api.Need{Tasks: cmp.Or(need.Tasks, 3)}, Exact: true, OverSockets: map[int]string{2: "block"}[need.Tasks]}, nil)
		if err != nil || l.Parts[0].CPUs.String() != want {
			t.Errorf("%+v: got %s, want %s", need, show(l, err), want)
		}
	}
}

// show writes each part as node:ranks/CPUs/GPUs.
func show(l api.Layout, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, p := range l.Parts {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s:%s/%s/%s", p.Node, p.Ranks, p.CPUs, p.GPUs), "/"))
	}
	return strings.Join(parts, " ")
}

func TestPlace(t *testing.T) {
	type need = api.Need
	type step = api.StepNeed
	half := []api.Part{{Node: "a", CPUs: ranges.Of(0, 1), Memory: 300}, {Node: "b", CPUs: ranges.Of(4), GPUs: ranges.Of(0)}}
	for _, c := range []struct {
		name string
		need step
		held []api.Part
		want string
	}{
		{"one task a node, with all of it", step{}, nil, "a:0/0-3 b:1/4-7/0-1 c:2/0-1/2-3"},
		{"the job's own count follows its shares", step{Need: need{Tasks: 6}, NoGPUs: true}, nil, "a:0-3/0-3 b:4/4-7 c:5/0-1"},
		{"any other is dealt evenly", step{Need: need{Tasks: 9}, NoGPUs: true}, nil, "a:0-3/0-3 b:4-6/4-7 c:7-8/0-1"},
		{"packed", step{Need: need{Tasks: 7}, Pack: true, Exact: true, NoGPUs: true}, nil, "a:0-3/0-3 b:4-5/4-5 c:6/0"},
		{"cyclic", step{Need: need{Tasks: 5}, Plane: 1, NoGPUs: true}, nil, "a:0,3/0-3 b:1,4/4-7 c:2/0-1"},
		{"arbitrary", step{Arbitrary: []string{"c", "a", "c"}, NoGPUs: true}, nil, "a:1/0-3 c:0,2/0-1"},
		{"relative", step{Need: need{Tasks: 1}, Relative: 2}, nil, "c:0/0-1/2-3"},
		{"a named node and another", step{Need: need{Tasks: 2, Nodes: "c"}, Exact: true, NoGPUs: true}, nil, "a:0/0 c:1/0"},
		{"nodes follow from tasks for each", step{Need: need{Tasks: 4, TasksPerNode: 2, Exclude: "a"}, NoGPUs: true}, nil, "b:0-1/4-7 c:2-3/0-1"},
		{"the usual count gives way", step{Need: need{Tasks: 3, MinNodes: 1}, UsualTasksPerNode: 2}, nil, "a:0-2/0-3"},
		{"GPUs choose the node", step{Need: need{Tasks: 1, GPUs: 1, GPUType: "t4"}}, nil, "c:0/0-1/2"},
		{"GPUs in all", step{Need: need{Tasks: 2, GPUs: 3}}, nil, "b:0/4-7/0-1 c:1/0-1/2"},
		{"CPUs for each GPU", step{Need: need{Tasks: 1, GPUsPerNode: 2, CPUsPerGPU: 2}, Exact: true}, nil, "b:0/4-7/0-1"},
		{"overcommitted", step{Need: need{Tasks: 9, MinNodes: 1, Overcommit: true}}, nil, "a:0-8/0-3"},
		{"exact beside others", step{Need: need{Tasks: 1, CPUsPerTask: 2}, Exact: true}, half, "a:0/2-3"},
		{"the next GPU", step{Need: need{Tasks: 1, GPUsPerTask: 1}, Exact: true}, half, "b:0/5/1"},
		{"a whole step needs a whole node", step{Need: need{Tasks: 1}}, half, "c:0/0-1/2-3"},
		{"memory that is held", step{Need: need{Tasks: 1, Nodes: "a", Memory: 200, MemoryPer: api.PerNode}, Exact: true}, half, "Requested nodes are busy"},
		{"overlap", step{Need: need{Tasks: 1}, Overlap: true}, half, "a:0/0-3"},
		{"too many tasks", step{Need: need{Tasks: 11}}, half, "More processors requested than permitted"},
		{"too much memory", step{Need: need{Tasks: 1, Memory: 401, MemoryPer: api.PerCPU}}, nil, "Memory required by task is not available"},
		{"too many GPUs", step{Need: need{Tasks: 1, GPUsPerNode: 3}}, nil, "Invalid generic resource (gres) specification"},
		{"another job's node", step{Need: need{Nodes: "d"}}, nil, "Requested node configuration is not available"},
	} {
		if got := show(Place(job(), c.need, c.held)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// The agent is root and the request is a user's, so wild numbers are part of the test.
func TestNothingIsGivenOutTwice(t *testing.T) {
	dice := rand.New(rand.NewPCG(3, 4))
	number := func() int {
		return []int{0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 5, math.MaxInt, mostOfAny}[dice.IntN(17)]
	}
	often := func() bool { return dice.IntN(3) > 0 }
	placed := 0
	for range 1500 {
		var held []api.Part
		for range 12 {
			need := api.StepNeed{
				Need: api.Need{
					Tasks: number(), MinNodes: number(), TasksPerNode: number(), CPUsPerTask: number(), Overcommit: !often(),
					GPUs: number(), GPUsPerTask: number(), CPUsPerGPU: number(), Memory: 90 * int64(number()), MemoryPer: api.Per(dice.IntN(4)),
				},
				UsualTasksPerNode: number(), Plane: number(), Exact: often(), NoGPUs: !often(), Pack: !often(),
			}
			layout, err := Place(job(), need, held)
			if _, alone := Place(job(), need, nil); wire.Is(err, wire.Conflict) != (err != nil && alone == nil) {
				t.Fatalf("%+v: %v beside others, and %v alone", need, err, alone)
			}
			if held = append(held, layout.Parts...); err == nil {
				placed++
				check(t, need, layout, held)
			}
		}
	}
	if placed < 500 {
		t.Errorf("only %d steps were placed", placed)
	}
}

func check(t *testing.T, need api.StepNeed, layout api.Layout, held []api.Part) {
	var ranks ranges.Set
	for _, part := range layout.Parts {
		ranks = ranks.Union(part.Ranks)
		if !need.NoGPUs && part.GPUs.Len() < layout.GPUsPerTask*part.Ranks.Len() || len(part.CPUs) == 0 {
			t.Fatalf("%+v is short in %s", need, show(layout, nil))
		}
	}
	if n := layout.Tasks(); ranks.Len() != n || ranks.Max() != n-1 || need.Need.Tasks != 0 && need.Need.Tasks != n {
		t.Fatalf("%+v has the ranks of %s", need, show(layout, nil))
	}
	for _, free := range job().Shares {
		for _, part := range held {
			if part.Node != free.Node {
				continue
			}
			if len(part.CPUs.Minus(free.CPUs))+len(part.GPUs.Minus(free.GPUs)) > 0 || part.Memory > free.Memory || part.Memory < 0 {
				t.Fatalf("%+v got what was not free: %+v", need, held)
			}
			free.CPUs, free.GPUs, free.Memory = free.CPUs.Minus(part.CPUs), free.GPUs.Minus(part.GPUs), free.Memory-part.Memory
		}
	}
}
