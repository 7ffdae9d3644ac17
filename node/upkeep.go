package node

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched"
)

// reachLimit is how long a node may take to say how far its replica goes.
const reachLimit = 3 * time.Second

// handleUpkeep answers the calls that look after this node and the cluster's state. They are for the agent's owner.
func (a *agent) handleUpkeep(socket *wire.Mux, handOver func(leaving bool)) {
	denied := api.Denied("only an administrator may do that: use sudo")
	api.HandOver.Handle(socket, func(_ context.Context, req wire.Request, leaving bool) (none wire.None, err error) {
		if !req.User.Admin {
			return none, denied
		}
		handOver(leaving)
		return none, nil
	})
	api.BestCopy.Handle(socket, func(ctx context.Context, req wire.Request, _ wire.None) (string, error) {
		if !req.User.Admin {
			return "", denied
		}
		return a.bestCopy(ctx), nil
	})
	api.Backup.Handle(socket, a.relayBackup)
}

// relayBackup leaves it to the scheduler to authorise the caller.
func (a *agent) relayBackup(ctx context.Context, req wire.Request, _ wire.None) (func(*wire.Conn), error) {
	var from *wire.Conn
	err := a.router.Try(ctx, func(ctx context.Context, scheduler string) (err error) {
		from, err = a.peers.Client(scheduler).Stream(ctx, req)
		return err
	})
	return func(to *wire.Conn) {
		defer from.Close()
		defer context.AfterFunc(ctx, func() { from.Close() })()
		_, _ = io.Copy(to, from) // a backup that is cut short fails its check
	}, err
}

// bestCopy names the live node whose log goes furthest, and prefers this one. It returns "" if none has a replica running.
func (a *agent) bestCopy(ctx context.Context) (best string) {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	var furthest sched.Reach
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, m := range a.mesh.Members() {
		if !m.Alive || api.ReadBeacon(m.Meta).Replica == "" {
			continue
		}
		asking.Go(func() {
			reach, _ := sched.AskReach.Call(ctx, a.peers.Client(m.Name), wire.None{}) // one that does not answer has nothing
			mu.Lock()
			defer mu.Unlock()
			if order := slices.Compare(reach[:], furthest[:]); order > 0 || order == 0 && best != "" && m.Name == a.name {
				best, furthest = m.Name, reach
			}
		})
	}
	asking.Wait()
	return best
}
