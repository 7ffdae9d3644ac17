package step

import (
	"sitebox/internal/api"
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
	if spec.MPI != api.MPINone {
		w.server, w.failure = mpi.Serve(&w.world, spec.MPI, env, h.Local.TmpDir)
	}
	return w
}

// connect adds to a task's plan before it starts.
func (w *wiring) connect(t *task) error {
	if w.server == nil {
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
