package sched

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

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
	id  string
	log *store.Log
	// overlap must be awaited before an entry is read from log.
	overlap   overlap
	snapshots raft.SnapshotStore
	raft      *raft.Raft
	// leader is set while this replica leads and has applied all earlier terms.
	leader atomic.Pointer[leader]
	// changed tells the seat that its standing has.
	changed func()
	// untidy rings when the state has changed, and gapped when it has jumped.
	untidy, gapped notify.Bell
	// leftovers means that the log's tail may hold blobs that have been erased elsewhere.
	leftovers atomic.Bool
	// departing holds the names of the nodes that this replica, as the leader, is removing.
	departing sync.Map
	// refused has when each node last failed to make a replica. It belongs to the leader's keepVoters.
	refused map[string]time.Time

	// ctx ends when the replica is closed, or fails. Its cause says which.
	ctx context.Context
	// compacting is held while the snapshot is replaced, or checked.
	compacting sync.Mutex
	tuning     sync.Mutex
	// auditing is held while this replica, as the leader, has the replicas compared.
	auditing sync.Mutex
	loops    sync.WaitGroup
}

// openReplica starts the replica in cfg.Dir, if its log and snapshot are sound.
func openReplica(cfg Config, id string, changed func()) (_ *replica, err error) {
	r := &replica{Config: cfg, id: id, changed: changed, untidy: notify.NewBell(), gapped: notify.NewBell()}
	r.ctx, r.fail = context.WithCancelCause(context.Background())
	r.state, r.applied = state.New(), r.passOn
	r.leftovers.Store(true)
	if r.log, err = store.OpenLog(filepath.Join(cfg.Dir, logFile)); err != nil {
		return nil, err
	}
	if err := r.openStores(cfg.Dir); err != nil {
		return nil, errors.Join(err, r.log.Close())
	}
	r.blobs.OnDamage, r.history.OnDamage = r.fail, func(err error) { r.fail(historyFault{err}) }
	if err := r.startRaft(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the replica in %s: %w", cfg.Dir, err), r.log.Close(), r.history.Close())
	}
	for _, loop := range []func(context.Context){r.follow, r.observe, r.tidy, r.fillHistory, r.keepChecking, r.watchEpoch} {
		r.loops.Go(func() { loop(r.ctx) })
	}
	return r, nil
}

func (r *replica) startRaft() (err error) {
	config := raftConfig(r.id, r.Log)
	if r.snapshots, err = openSnapshots(r.Dir); err != nil {
		return err
	}
	if err := errors.Join(dropUnfinishedSnapshots(r.Dir), r.checkLog(r.ctx)); err != nil {
		return err
	}
	log := &guardedLog{Log: r.log, replica: r}
	cache, err := raft.NewLogCache(cachedEntries, log)
	if err != nil {
		return err
	}
	transport := newTransport(r.Peers.Mesh, r.id, config.Logger)
	if r.raft, err = raft.NewRaft(config, &r.machine, anchoredLog{cache, r.snapshots}, log, r.snapshots, heldTransport{transport, &r.overlap}); err != nil {
		return errors.Join(err, transport.Close())
	}
	log.running.Store(r.raft)
	return nil
}

func (r *replica) close() error {
	r.fail(errClosed)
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
		for try := 0; try < maxYields && l.yieldToBetterClock(); try++ { // which ends the term, unless it fails
			if !pause(ctx, retryPause) {
				return
			}
		}
		r.Log.Info("this node is now the scheduler", "term", l.term)
		r.leader.Store(l)
		r.changed()
		var watch sync.WaitGroup
		watch.Go(l.watchClock)
		l.run()
		watch.Wait()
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
