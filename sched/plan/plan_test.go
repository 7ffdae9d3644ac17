package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
)

// The planner's stories are in ../state/testdata, where they run through the state machine too.

func TestConstraints(t *testing.T) {
	node := &Node{Node: &api.Node{Features: []string{"intel", "fast"}}, Modules: []string{"cuda/12.4"}}
	for text, want := range map[string]bool{
		"": true, "intel": true, "amd": false, "intel&fast": true, "intel,amd": false, "amd|fast": true,
		"(intel)&(fast)": true, "amd&(intel|fast)": false, "fast|intel&amd": false, "amd&intel|fast": true, "intel & fast": true,
		"[amd|intel]": true, "amd&[fast|intel]": false, "[(amd&fast)|(intel&fast)]": true,
		"module:cuda/12.4": true, "module:cuda": true, "module:cuda/12": false, "module:cu": false,
	} {
		alternatives, err := parseConstraint(text)
		if got := slices.ContainsFunc(alternatives, func(e *expression) bool { return e.holds(node) }); got != want || err != nil {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"&", "a&", "|a", "(a", "a)", "()", "a&&b", "[a|b", "[a|]", "[a][b]", "(a)b", strings.Repeat("(", 2000)} {
		if _, err := parseConstraint(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestCountsInConstraints(t *testing.T) {
	for text, want := range map[string]int{"a": 1, "a*2": 2, "[a*3&b]": 3, "(a&b)*2": 2, "a*": 0, "*2": 0, "a*0": 0, "a*1|b": 0, "[a*1&b*1]": 0} {
		got := 0
		if d, err := NewDemand(api.Need{Constraint: text}, api.User{}); err == nil {
			got = d.minNodes
		}
		if got != want {
			t.Errorf("%q needs %d nodes, want %d (0 for a refusal)", text, got, want)
		}
	}
}

// A random expression must mean what it was built to mean.
func TestRandomConstraints(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	node := &Node{Node: &api.Node{Features: []string{"f0", "f1"}}}
	var build func(depth int) (string, bool)
	build = func(depth int) (string, bool) {
		if depth == 0 || dice.IntN(3) == 0 {
			n := dice.IntN(4)
			return fmt.Sprint("f", n), n < 2
		}
		left, a := build(depth - 1)
		right, b := build(depth - 1)
		if dice.IntN(2) == 0 {
			return left + "&(" + right + ")", a && b
		}
		return left + "|(" + right + ")", a || b
	}
	for range 2000 {
		text, want := build(5)
		if parsed, err := parseConstraint(text); err != nil || parsed[0].holds(node) != want {
			t.Fatalf("%s: %v; want %v", text, err, want)
		}
	}
}

// However many jobs are blocked ahead of it, one that fits starts.
func TestABlockedQueueHidesNoRunnableJob(t *testing.T) {
	hardware := api.Hardware{Sockets: 1, CoresPerSocket: 2, ThreadsPerCore: 1, Memory: 2000}
	site := &Site{
		Nodes:      []Node{{Node: &api.Node{Name: "n1", Hardware: hardware}, Up: true}, {Node: &api.Node{Name: "n2", Hardware: hardware}, Up: true}},
		Partitions: []Partition{{&settings.Partition{Name: "main", State: settings.Up}, []int{0, 1}}},
	}
	var family, other Family
	queue := Queue{Families: slices.Values([]*Family{&family, &other}), Room: func(*Class) int { return 1 }}
	add := func(f *Family, need api.Need) {
		demand, err := NewDemand(need, api.User{})
		if err != nil {
			t.Fatal(err)
		}
		job := &api.Job{ID: api.JobID(queue.Classes + 1), Spec: &api.Spec{Need: need, Partitions: []string{"main"}, TimeLimit: time.Hour}}
		f.Add(&Class{Demand: demand, Jobs: []*api.Job{job}})
		queue.Classes++
	}
	for memory := range api.MiB(1000) {
		add(&family, api.Need{Nodes: "n1", CPUsPerTask: 2, Memory: memory + 1, MemoryPer: api.PerNode})
	}
	add(&other, api.Need{})
	result := Plan(site, queue, 1)
	if len(result.Starts) != 2 || result.Starts[1].Job.ID != 1001 || result.Starts[1].Shares[0].Node != "n2" || len(result.Waits.Tried) != bookings {
		t.Errorf("started %+v, and tried %d more", result.Starts, len(result.Waits.Tried))
	}
}

// A limit that is cut to a reservation's end is in whole seconds, so it may reach just into whatever comes next.
func TestAJobStartsInAReservationThatAnotherFollows(t *testing.T) {
	const start = api.Time(1_000_000)
	hardware, all := api.Hardware{Sockets: 1, CoresPerSocket: 2, ThreadsPerCore: 1, Memory: 2000}, []api.Portion{{Node: "n1"}}
	site := &Site{
		Nodes:      []Node{{Node: &api.Node{Name: "n1", Hardware: hardware}, Up: true}},
		Partitions: []Partition{{&settings.Partition{Name: "main", State: settings.Up}, []int{0}}},
		Reservations: []api.Reservation{
			{Name: "first", Start: start, Duration: time.Hour, Portions: all},
			{Name: "second", Start: start.Add(time.Hour), Duration: time.Hour, Portions: all},
		},
	}
	job := &api.Job{ID: 1, Spec: &api.Spec{Need: api.Need{Reservation: "first"}, Partitions: []string{"main"}}}
	class, err := NewClass(job)
	if err != nil {
		t.Fatal(err)
	}
	var family Family
	class.Jobs = []*api.Job{job}
	family.Add(class)
	queue := Queue{Families: slices.Values([]*Family{&family}), Classes: 1, Room: func(*Class) int { return 1 }}
	if result := Plan(site, queue, start+500); len(result.Starts) != 1 {
		t.Errorf("it waits: %+v", result.Waits.Tried[class])
	}
}
