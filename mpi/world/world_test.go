package world

import (
	"fmt"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

type peers struct {
	Peers
	aborts []string
}

func (p *peers) Abort(status int, message string) {
	p.aborts = append(p.aborts, fmt.Sprint(status, " ", message))
}

func TestAStepEndsOnlyIfARankWouldWaitForEver(t *testing.T) {
	killed := api.Exit{Signal: 9}
	for name, c := range map[string]struct {
		story func(w *World)
		want  string
	}{
		"no MPI":                {func(w *World) { w.Exited(0, killed); w.Exited(1, killed) }, ""},
		"failing afterwards":    {func(w *World) { w.Join(0); w.Join(1); w.Leave(0); w.Exited(0, killed) }, ""},
		"success, unfinalized":  {func(w *World) { w.Join(0); w.Join(1); w.Exited(0, api.Exit{}) }, ""},
		"dying in the middle":   {func(w *World) { w.Join(0); w.Join(1); w.Exited(1, killed); w.Exited(0, killed) }, "137 MPI rank 1 ended"},
		"gone before any came":  {func(w *World) { w.Exited(1, api.Exit{Code: 2}); w.Join(0) }, "2 task 1 ended without"},
		"gone while one waited": {func(w *World) { w.Join(0); w.Exited(1, api.Exit{}) }, "1 task 1 ended without"},
	} {
		p := new(peers)
		c.story(&World{Layout: api.Layout{Parts: []api.Part{{Ranks: ranges.Of(0, 1)}}}, Peers: p})
		if len(p.aborts) != min(len(c.want), 1) || c.want != "" && !strings.HasPrefix(p.aborts[0], c.want) {
			t.Errorf("%s: aborted with %q, want %q", name, p.aborts, c.want)
		}
	}
}

func TestTooLargeAnExchangeEndsTheStep(t *testing.T) {
	p := new(peers)
	w := &World{Layout: api.Layout{Parts: make([]api.Part, 64)}, Peers: p}
	if _, err := w.Gather(t.Context(), "big", nil, make([]byte, 1<<18)); err == nil || len(p.aborts) != 1 || !strings.Contains(p.aborts[0], "mpirun") {
		t.Errorf("got %v, and aborted with %q", err, p.aborts)
	}
}
