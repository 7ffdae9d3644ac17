package sched

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"sitebox/internal/notify"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

// cachedEntries is how much of the log's tail stays in memory for the followers.
const cachedEntries = 128

// replica is a running copy of the state.
type replica struct {
	Config
	machine
	id   string
	log  *store.Log
	raft *raft.Raft
	// leader is set while this replica leads and has applied all earlier terms.
	leader atomic.Pointer[leader]
	// changed tells the seat that its standing has.
	changed func()
	// untidy rings when the state has changed, and gapped when it has jumped.
	untidy, gapped notify.Bell
	// leftovers means that the log's tail may hold blobs that have been erased elsewhere.
	leftovers atomic.Bool

	stop  context.CancelFunc
	loops sync.WaitGroup
}

func openReplica(cfg Config, id string, changed func()) (_ *replica, err error) {
	r := &replica{Config: cfg, id: id, changed: changed, untidy: notify.NewBell(), gapped: notify.NewBell()}
	r.state, r.applied = state.New(), r.passOn
	r.leftovers.Store(true)
	if r.blobs, err = store.OpenBlobs(filepath.Join(cfg.Dir, blobsDir)); err != nil {
		return nil, err
	}
	if r.log, err = store.OpenLog(filepath.Join(cfg.Dir, logFile)); err != nil {
		return nil, err
	}
	if r.history, err = store.OpenHistory(filepath.Join(cfg.Dir, historyFile)); err != nil {
		if store.Damaged(err) {
			err = fmt.Errorf("%w: if another voter has the history, move the file away, and it will be fetched again", err)
		}
		return nil, errors.Join(err, r.log.Close())
	}
	if err := r.startRaft(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the replica in %s: %w", cfg.Dir, err), r.log.Close(), r.history.Close())
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	for _, loop := range []func(context.Context){r.follow, r.observe, r.tidy, r.fillHistory} {
		r.loops.Go(func() { loop(ctx) })
	}
	return r, nil
}

func (r *replica) startRaft() error {
	config := raftConfig(r.id, r.Log)
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(r.Dir, 1, config.Logger)
	if err != nil {
		return err
	}
	if err := errors.Join(dropUnfinishedSnapshots(r.Dir), checkSnapshot(snapshots)); err != nil {
		return err
	}
	cache, err := raft.NewLogCache(cachedEntries, r.log)
	if err != nil {
		return err
	}
	transport := newTransport(r.Peers.Mesh, r.id, config.Logger)
	if r.raft, err = raft.NewRaft(config, &r.machine, anchoredLog{cache, snapshots}, r.log, snapshots, transport); err != nil {
		return errors.Join(err, transport.Close())
	}
	return nil
}

// checkSnapshot says why a snapshot cannot be read, which Raft would not.
func checkSnapshot(snapshots raft.SnapshotStore) error {
	list, err := snapshots.List()
	if err != nil || len(list) == 0 {
		return err
	}
	_, file, err := snapshots.Open(list[0].ID)
	if err != nil {
		return err
	}
	defer file.Close()
	return state.CheckVersion(file)
}

func (r *replica) close() error {
	r.stop()
	err := r.raft.Shutdown().Error()
	r.loops.Wait()
	return errors.Join(err, r.history.Close(), r.log.Close())
}

// passOn hands the effects of a command to whoever acts on them.
func (r *replica) passOn(effects *state.Effects) {
	r.untidy.Ring()
	if effects.Site {
		r.gapped.Ring()
	}
	if l := r.leader.Load(); l != nil {
		l.notice(effects)
	}
}

// follow runs a leader for each term that this replica wins.
func (r *replica) follow(ctx context.Context) {
	resign := func() {}
	defer func() { resign() }()
	for {
		select {
		case <-ctx.Done():
			return
		case won := <-r.raft.LeaderCh():
			resign()
			resign = func() {}
			if won {
				resign = r.takeOffice(ctx)
			}
		}
	}
}

func (r *replica) takeOffice(ctx context.Context) (resign func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A barrier also fails while leadership is being passed on, which may come to nothing.
		for wait(ctx, r.raft.Barrier(0)) != nil {
			if !pause(ctx, retryPause) {
				return
			}
		}
		l := newLeader(ctx, r)
		r.Log.Info("this node is now the scheduler", "term", l.term)
		r.leader.Store(l)
		r.changed()
		l.run()
		r.leader.Store(nil)
		r.changed()
	}()
	return func() {
		cancel()
		<-done
	}
}

func (r *replica) observe(ctx context.Context) {
	events := make(chan raft.Observation, 1)
	observer := raft.NewObserver(events, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	})
	r.raft.RegisterObserver(observer)
	defer r.raft.DeregisterObserver(observer)
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
			r.changed()
		}
	}
}

func (r *replica) leaderName() string {
	_, id := r.raft.LeaderWithID()
	return NodeOf(id)
}

func (r *replica) servers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func (r *replica) standing() Standing {
	s := Standing{Replica: r.id, Leader: r.leaderName(), Term: r.raft.CurrentTerm(), Leading: r.leader.Load() != nil, Applied: r.raft.AppliedIndex()}
	s.Voters, s.Copies = r.holders()
	_, gap := r.history.Gap()
	s.Whole = !gap
	return s
}

// holders lists the replicas with a vote, and those that are only a copy.
func (r *replica) holders() (voters, copies []string) {
	for _, server := range r.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		} else {
			copies = append(copies, string(server.ID))
		}
	}
	return voters, copies
}

// wait is future.Error, but returns when ctx ends: Raft may leave a future unanswered as it shuts down.
func wait(ctx context.Context, future raft.Future) error {
	result := make(chan error, 1)
	go func() { result <- future.Error() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
