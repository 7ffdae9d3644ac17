package step

import "sitebox/internal/api"

// wiring is the servers through which the ranks of an MPI program find each other.
type wiring struct{}

// wire starts them. Env is what all the node's tasks have; h.peers reaches the other hosts.
func (h *host) wire(spec *api.Tasks, env []string) *wiring { return &wiring{} }

// connect adds to a task's plan before it starts: variables to Env, and descriptors from 3 on to Files.
func (w *wiring) connect(t *task) error { return nil }

// exited is told of each task's end, from that task's goroutine.
func (w *wiring) exited(t *task) {}

func (w *wiring) close() {}
