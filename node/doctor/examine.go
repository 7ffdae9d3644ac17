// Package doctor gathers the facts from which trouble is told, and is `sitebox doctor`.
//
// It measures and does not judge: the rules are in package findings. Nothing here needs the
// agent, so the command can still look at a machine whose agent is down. Nothing is measured
// until someone asks, and no question waits on a disk, a name server or a peer that hangs.
package doctor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sitebox/internal/api"
)

const (
	// Facts are measured again when they are older than stale, and are not used when they are older than expired.
	stale   = 15 * time.Second
	expired = 45 * time.Second
	// A question that finds no facts waits quickWait for some, or thoroughWait.
	quickWait    = 700 * time.Millisecond
	thoroughWait = 2*lookLimit + time.Second // an earlier look may have to end first
)

// Scene is a node and those around it.
type Scene struct {
	Node string
	// Dir is the node's directory, and Scratch its jobs'.
	Dir, Scratch string
	Members      []api.Member
	// PagePort is where the others serve the status page, as a rule.
	PagePort int
}

// Examiner keeps the latest facts about one node. It is ready when zero.
type Examiner struct {
	machine recent[api.Checkup]
	outlook recent[api.Outlook]
	uids    recent[map[string]int64]
}

// Examine fills in all of a checkup that does not come from the agent itself.
func (e *Examiner) Examine(ctx context.Context, scene Scene, q api.CheckupQuery) api.Checkup {
	wait := quickWait
	if q.Thorough {
		wait = thoroughWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var c api.Checkup
	var found map[string]int64
	var measuring sync.WaitGroup
	measuring.Go(func() {
		found, _ = e.uids.get(ctx, fmt.Sprint(q.People), q.Thorough, func() map[string]int64 { return uids(q.People) })
	})
	measuring.Go(func() { c, _ = e.machine.get(ctx, "", q.Thorough, func() api.Checkup { return machine(scene) }) })
	outlook, age := e.outlook.get(ctx, fmt.Sprint(scene.Members), q.Thorough, func() api.Outlook { return look(scene, q) })
	measuring.Wait()
	c.UIDs, c.Outlook, c.Outlook.Age = found, outlook, age
	return c
}

// recent holds the last result of a measurement, and makes one at a time.
type recent[T any] struct {
	mu    sync.Mutex
	value T
	// about is what the value depends on, and began is when its measurement did.
	about string
	began time.Time
	// done is nil unless a measurement is being made.
	done chan struct{}
}

// get returns a result and its age, or the zero result if there is none by the end of ctx. Afresh takes none that began earlier.
func (r *recent[T]) get(ctx context.Context, about string, afresh bool, measure func() T) (none T, age time.Duration) {
	asked := time.Now()
	for {
		r.mu.Lock()
		value, age := r.value, time.Since(r.began)
		good := r.about == about && age < expired && (!afresh || !r.began.Before(asked))
		if r.done == nil && (!good || age > stale) {
			r.done = make(chan struct{})
			go r.run(about, measure)
		}
		done := r.done
		if r.mu.Unlock(); good {
			return value, age
		}
		select {
		case <-done:
		case <-ctx.Done():
			return none, 0
		}
	}
}

func (r *recent[T]) run(about string, measure func() T) {
	began := time.Now()
	value := measure()
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.done)
	r.value, r.about, r.began, r.done = value, about, began, nil
}
