// Package world is the ranks of one step, as the servers on one of its nodes see them.
//
// Ranks wait for each other without end. So the world keeps a roll of those on
// this node, and ends the step once it is plain that one will never come.
package world

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// Peers reaches the step's other nodes, and its srun.
type Peers interface {
	// Gather gives data to the parts in among, or to all if that is nil, and returns the data of each
	// in that order. Calls of one name go together in their order. It fails if one of the parts has ended.
	Gather(ctx context.Context, name string, among []int, data []byte) ([][]byte, error)
	// Abort ends the whole step. Srun shows the message, and exits with the status.
	Abort(status int, message string)
	// Say puts a line on srun's standard error.
	Say(message string)
	// Print puts a rank's own text there, as it is.
	Print(text string)
}

// World is safe for concurrent use. Set its exported fields once.
type World struct {
	Job    *api.Job
	Layout api.Layout
	// Part is this node's place in the layout.
	Part  int
	Peers Peers

	mu     sync.Mutex
	inside map[int]bool // of each rank that has ever joined: whether it has yet to leave
	absent *departure   // the first task to end without joining
	ended  bool
}

type departure struct {
	rank int
	exit api.Exit
}

// Name is the same on every node. Libraries name shared memory after it, and
// may leave that behind, so it differs even where a job's id comes again.
func (w *World) Name() string {
	return fmt.Sprintf("sitebox.%d.%d.%d", w.Job.ID, w.Layout.Step, w.Job.Started)
}

// Size counts the ranks.
func (w *World) Size() int { return w.Layout.Tasks() }

// Here returns this node's part.
func (w *World) Here() api.Part { return w.Layout.Parts[w.Part] }

// Join notes that a rank has begun to use MPI.
func (w *World) Join(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inside == nil {
		w.inside = map[int]bool{}
	}
	w.inside[rank] = true
	w.checkAbsence()
}

// Leave notes that a rank has finalized, after which nobody waits for it.
func (w *World) Leave(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.inside[rank] {
		w.inside[rank] = false
	}
}

// Exited notes the end of a rank's task. One that succeeds without
// finalizing is let be, since many programs end that way in all their ranks.
func (w *World) Exited(rank int, exit api.Exit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch inside, joined := w.inside[rank]; {
	case w.Size() == 1:
	case inside && exit.Status() != 0:
		w.end(exit.Status(), fmt.Sprintf("MPI rank %d ended with status %d before MPI_Finalize: ending the other ranks", rank, exit.Status()))
	case !joined && w.absent == nil:
		w.absent = &departure{rank, exit}
		w.checkAbsence()
	}
}

func (w *World) checkAbsence() {
	for _, inside := range w.inside {
		if inside && w.absent != nil {
			w.end(w.absent.exit.Status(), fmt.Sprintf("task %d ended without calling MPI_Init, so the other ranks would wait for ever", w.absent.rank))
		}
	}
}

// Aborted is a rank's own wish to end the step, and reports whether it will be
// killed. One that is alone is left to end by itself: it may have a shell around it.
func (w *World) Aborted(rank, status int) (killed bool) {
	if killed = w.Size() > 1; killed {
		w.Fail(status, fmt.Sprintf("MPI rank %d called MPI_Abort with status %d", rank, status))
	}
	return killed
}

// Fail ends the step, with a status that is never that of success.
func (w *World) Fail(status int, message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end(status, message)
}

func (w *World) end(status int, message string) {
	if !w.ended {
		w.ended = true
		w.Peers.Abort(max(status&0xff, 1), message)
	}
}

// maxExchange bounds what all the nodes give to one Gather, which must fit a message. A rank gives up to about 2 KB.
const maxExchange = wire.MaxRequest - 1<<20

// Gather is that of Peers, and ends the step if it fails.
func (w *World) Gather(ctx context.Context, name string, among []int, data []byte) (all [][]byte, err error) {
	if parts := cmp.Or(len(among), len(w.Layout.Parts)); parts > 1 && len(data) > maxExchange/parts {
		err = fmt.Errorf("their addresses would come to more than %d MB: start the program with mpirun", maxExchange>>20)
	} else {
		all, err = w.Peers.Gather(ctx, name, among, data)
	}
	if err != nil && ctx.Err() == nil {
		w.Fail(1, fmt.Sprintf("the MPI ranks cannot all meet: %v", err))
	}
	return all, err
}

// CannotSpawn explains a refusal that MPI libraries report only as an internal error.
func (w *World) CannotSpawn() {
	w.Peers.Say("MPI_Comm_spawn does not work under srun: start the program with mpirun")
}
