package site

import (
	"fmt"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/overview"
)

func TestTheStatusOfALargeClusterFitsAScreen(t *testing.T) {
	o := &api.Overview{ClusterStatus: api.ClusterStatus{Cluster: "lab", Node: "n1", Site: &api.SiteInfo{Scheduler: "n1"}}}
	for i := 1; i <= 200; i++ {
		name, hardware := fmt.Sprint("n", i), api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, Memory: 8 << 10}
		o.Members = append(o.Members, api.Member{Name: name, Alive: i != 200, Voter: i <= 3})
		o.Site.Nodes = append(o.Site.Nodes, api.NodeStatus{Node: api.Node{Name: name, Hardware: hardware, Drain: i < 100 && i%2 == 0}, Responding: i != 200})
	}
	status := func(all bool) (lines int, words string) {
		var out strings.Builder
		if err := printStatus(&out, overview.Of(o), all); err != nil {
			t.Fatal(err)
		}
		return strings.Count(out.String(), "\n"), strings.Join(strings.Fields(out.String()), " ")
	}
	lines, words := status(false)
	for _, want := range []string{"600 of 800 cores", "idle 150 n[1,3,", "drained 49 n[2,4,", "away 1 n200", "the scheduler is n1", "n200 does not answer"} {
		if !strings.Contains(words, want) || lines > 24 {
			t.Errorf("the status should say %q within a screen, and in %d lines says: %s", want, lines, words)
		}
	}
	if _, words := status(true); !strings.Contains(words, "n199 idle worker 4 of 4") {
		t.Errorf("--all leaves out a node: %s", words)
	}
}
