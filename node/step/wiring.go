package step

import (
	"path/filepath"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/mpi"
	"sitebox/mpi/world"
)

// wiring is the servers through which the ranks of an MPI program find each other.
type wiring struct {
	world   world.World
	server  *mpi.Server // nil if there are none
	failure error
}

// wire starts them. Env is what all the node's tasks have.
func (h *host) wire(spec *api.Tasks, env []string) *wiring {
	w := &wiring{world: world.World{Job: &h.Job, Layout: h.Layout, Part: h.index, Peers: &h.peers}}
	if spec.Terminal != nil && isInteractiveShell(spec.Context.Args) { // the other tasks end at once: what is typed runs alone
		w.world.Layout.Parts, w.world.Part = []api.Part{{Node: h.Node, Ranks: ranges.Of(0)}}, 0
	}
	if spec.MPI != api.MPINone {
		w.server, w.failure = mpi.Serve(&w.world, spec.MPI, env, h.Local.TmpDir)
	}
	return w
}

func isInteractiveShell(argv []string) bool {
	isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	return len(argv) > 0 && !slices.ContainsFunc(argv[1:], isOperand) &&
		slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"}, filepath.Base(argv[0]))
}

// connect adds to a task's plan before it starts.
func (w *wiring) connect(t *task) error {
	if w.server == nil || !w.world.Here().Ranks.Has(t.rank) {
		return w.failure
	}
	env, socket, err := w.server.Connect(t.rank, t.plan.Env, len(t.plan.Files))
	if t.plan.Env = env; socket != nil {
		t.plan.Files = append(t.plan.Files, socket)
	}
	return err
}

// exited is told of each task's end, from that task's goroutine. One that was stopped is no news.
func (w *wiring) exited(t *task) {
	t.mu.Lock()
	stopped := t.stopped != 0
	t.mu.Unlock()
	if !stopped {
		w.world.Exited(t.rank, t.result.Exit)
	}
}

func (w *wiring) close() {
	if w.server != nil {
		w.server.Close()
	}
}
