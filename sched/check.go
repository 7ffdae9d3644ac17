package sched

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

// checkPause is how often a replica reads all of its files, so that damage is found while the other copies are sound.
const checkPause = 6 * time.Hour

func (r *replica) keepChecking(ctx context.Context) {
	// The log was checked before Raft began. The history may be long, and holds no promises.
	for err := r.history.Verify(ctx); ; err = r.checkFiles(ctx) {
		if err != nil && ctx.Err() == nil {
			r.Log.Error("the check of the replica's files has failed", "error", err)
		}
		if !pause(ctx, checkPause) {
			return
		}
	}
}

// checkFiles reads all that a running replica has on its disk, and sets about mending what is damaged.
func (r *replica) checkFiles(ctx context.Context) error {
	err := r.checkLog(ctx)
	// The state in memory is sound, and a snapshot of it replaces both the old one and the log.
	if store.Damaged(err) && (r.takeSnapshot(ctx, 0) != nil || store.Damaged(r.checkLog(ctx))) {
		r.fail(err)
	}
	if err != nil {
		return err
	}
	var blobs map[state.Hash]bool
	r.read(func(s *state.State) { blobs = s.Blobs() })
	for hash := range blobs {
		if _, err := r.blobs.Read(hash); store.Damaged(err) {
			return err
		}
	}
	return r.history.Verify(ctx)
}

// checkLog fails unless the snapshot and the entries after it are sound, complete, and of a format that this release reads.
func (r *replica) checkLog(ctx context.Context) error {
	r.compacting.Lock()
	defer r.compacting.Unlock()
	needed, err := r.log.GetUint64(snapshotKey)
	if err != nil {
		return err
	}
	index, err := readSnapshot(r.snapshots, state.CheckVersion)
	if err != nil {
		return err
	} else if index < needed {
		return store.Damage("the snapshot of the first %d entries is gone", needed)
	}
	return r.log.Verify(ctx, index, func(entry *raft.Log) (err error) {
		if entry.Type == raft.LogCommand {
			_, err = decodeEntry(entry)
		}
		return err
	})
}

// readSnapshot has the latest snapshot read, if there is one, and returns its index.
func readSnapshot(snapshots raft.SnapshotStore, read func(io.Reader) error) (index uint64, err error) {
	list, err := snapshots.List()
	if err != nil || len(list) == 0 {
		return 0, err
	}
	meta, file, err := snapshots.Open(list[0].ID) // which checks its CRC
	if err != nil {
		return 0, store.Damage("snapshot %s: %v", list[0].ID, err)
	}
	defer file.Close()
	if len(meta.Configuration.Servers) == 0 || !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
		return 0, store.Damage("snapshot %s is not what it says it is", list[0].ID)
	}
	return meta.Index, read(file)
}

// audits holds the digest of the state at the latest entry that asked for one.
type audits struct {
	mu     sync.Mutex
	index  uint64
	digest string
}

func (a *audits) begin(index uint64, snapshot *state.Snapshot) {
	go func() {
		digest := digestOf(snapshot)
		a.mu.Lock()
		defer a.mu.Unlock()
		if index > a.index {
			a.index, a.digest = index, digest
		}
	}()
}

func (a *audits) latest() (index uint64, digest string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.index, a.digest
}

func digestOf(snapshot *state.Snapshot) string {
	hash := sha256.New()
	_ = snapshot.Save(hash) // a hash takes whatever is written
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

const (
	askAudit wire.Method[uint64, api.Audit] = "seat.audit"
	// auditLimit is how long a replica may take to reach the entry of an audit.
	auditLimit = 20 * time.Second
)

// audit reports on the replica as it was at an entry that asked for an audit.
func (s *Seat) audit(ctx context.Context, _ wire.Request, index uint64) (a api.Audit, err error) {
	r := s.current()
	if r == nil {
		return a, wire.Errorf(wire.NotFound, "its replica is not running").Hintf("%s", s.Standing().Trouble)
	}
	for _, path := range []string{s.Dir + damagedSuffix, s.Dir + supersededSuffix, filepath.Join(s.Dir, lostHistory)} {
		if exists(path) {
			a.SetAside = append(a.SetAside, path)
		}
	}
	if err := r.checkFiles(ctx); store.Damaged(err) {
		return a, wire.Errorf(wire.Failed, "damage has been found, and is being mended").Hintf("%v", err)
	} else if err != nil {
		return a, err
	}
	for began := time.Now(); ; {
		at, digest := r.audits.latest()
		if _, gap := r.history.Gap(); at == index && !gap {
			a.State = digest
			a.Rows, a.History, err = r.history.Tally(ctx, index)
			return a, err
		}
		if at > index || time.Since(began) > auditLimit || !pause(ctx, routePause) {
			return a, errCatchingUp
		}
	}
}

// verify has every replica check its files, and give the digest of its state at one and the same entry.
func (l *leader) verify(ctx context.Context, req wire.Request, _ *wire.None) (v api.Verdict, err error) {
	if !req.User.Admin {
		return v, adminOnly("verify the replicas")
	}
	l.auditing.Lock()
	defer l.auditing.Unlock()
	before, _ := l.audits.latest()
	if _, err := l.commit(state.Command{Audit: true}); err != nil {
		return v, err
	}
	if _, err := l.until(ctx, auditLimit, func() bool { v.Index, _ = l.audits.latest(); return v.Index > before }); err != nil {
		return v, err
	}
	servers := l.servers()
	v.Audits = make([]api.Audit, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() {
			a, err := askAudit.Call(ctx, l.Peers.Client(NodeOf(server.ID)), v.Index)
			a.Node, a.Voter, a.Trouble = NodeOf(server.ID), server.Suffrage == raft.Voter, wire.AsError(err)
			v.Audits[i] = a
		})
	}
	asking.Wait()
	return v, nil
}
