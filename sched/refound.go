package sched

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/clock"
	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

// Refounding makes the only replica of a new epoch from a copy of the state. Nothing in Dir changes unless it succeeds.
type Refounding struct {
	Dir string
	// Self describes this machine, and Owner is the user whose agent it has.
	Self  api.Peer
	Owner string
	// Epoch is the latest that this machine has heard of.
	Epoch uint64
}

// Refounded is a cluster that has been made again.
type Refounded struct {
	Contents
	Credentials gossip.Credentials
	Charter     api.Charter
	NextJob     api.JobID
	FromBackup  bool
	// Damage is what kept part of the copy from being read, if anything did.
	Damage error
}

// Restore makes the cluster again from a backup.
func (f Refounding) Restore(archive io.Reader) (Refounded, error) {
	return f.run(func(m *machine, done *Refounded) (err error) {
		done.FromBackup = true
		m.state, m.index, done.Contents, err = readArchive(bufio.NewReader(archive), m.blobs.Put, m.takeRows)
		return err
	})
}

// Recover makes the cluster again from the replica in Dir or, failing that, from what is left of a damaged one.
// It takes every entry of the log, since any of them may have been acknowledged.
func (f Refounding) Recover(ctx context.Context) (Refounded, error) {
	source, ok := Survivor(f.Dir)
	if !ok {
		return Refounded{}, errors.New("this node has no copy of the cluster's state")
	}
	return f.run(func(m *machine, done *Refounded) error {
		if source != f.Dir {
			done.Damage = errors.New("the agent had found it damaged")
		}
		switch err := m.replay(ctx, source); {
		case m.state.Epoch == 0 || errors.Is(err, state.ErrTooNew):
			return wire.Errorf(wire.Failed, "the copy in %s is of no use: %v", source, errors.Join(done.Damage, err)).
				Hintf("try `sitebox recover` on another node, or `sitebox restore` with a backup")
		case err != nil:
			done.Damage = err
		}
		done.Contents = contentsOf(m.state, api.At(clock.Now()))
		for _, name := range []string{damagedHistory, historyFile} {
			if _, err := store.SalvageHistory(ctx, filepath.Join(source, name), m.takeRows); err != nil {
				return err
			}
		}
		return nil
	})
}

// Survivor returns the copy of the state from which the node with that Dir would recover, if it has one.
func Survivor(dir string) (string, bool) {
	if exists(dir) {
		return dir, true
	}
	return dir + damagedSuffix, exists(dir + damagedSuffix)
}

// Reach is how far a replica's log goes: the term and the index of its last entry. Of two, the one that sorts later has all that was acknowledged.
type Reach [2]uint64

// AskReach asks a node about its replica. One that has none running reaches nowhere.
const AskReach wire.Method[wire.None, Reach] = "seat.reach"

func (s *Seat) reach(context.Context, wire.Request, wire.None) (Reach, error) {
	r := s.current()
	if r == nil {
		return Reach{}, nil
	}
	index := r.raft.LastIndex()
	if err := r.overlap.await(index); err != nil {
		return Reach{}, err
	}
	var last raft.Log
	err := anchoredLog{r.log, r.snapshots}.GetLog(index, &last)
	return Reach{last.Term, last.Index}, err
}

// takeRows stores rows of the history, in any order, in a machine that is being made.
func (m *machine) takeRows(rows []store.Row) error {
	for _, row := range rows {
		m.index = max(m.index, row.Seq) // a damaged log may end before the history does
	}
	return m.history.Fill(store.Page{Rows: rows})
}

// replay loads the snapshot in a replica's directory, and applies the entries after it as far as they can be read.
func (m *machine) replay(ctx context.Context, dir string) error {
	snapshots, err := openSnapshots(dir)
	if err != nil {
		return err
	}
	if m.index, err = readSnapshot(snapshots, func(r io.Reader) error { return m.Restore(io.NopCloser(r)) }); err != nil {
		return err
	}
	return store.SalvageLog(ctx, filepath.Join(dir, logFile), m.index, func(entry *raft.Log) (err error) {
		if entry.Type == raft.LogCommand {
			if _, err = decodeEntry(entry); err == nil {
				m.Apply(entry)
			}
		}
		return err
	})
}

func (f Refounding) run(fill func(*machine, *Refounded) error) (done Refounded, err error) {
	fresh := f.Dir + ".new"
	defer os.RemoveAll(fresh)
	_, err = createReplica(fresh, f.Self.Name, func(id string, log *store.Log) error {
		m := &machine{state: state.New(), applied: func(*state.Effects) {}}
		if err := m.openStores(fresh); err != nil {
			return err
		}
		m.history.Want(endOfLog) // so that it takes rows from anywhere in the log
		err := fill(m, &done)
		if err == nil {
			err = f.begin(m, &done, id)
		}
		if err == nil {
			err = m.seed(fresh, log, id, done.Charter.Term)
		}
		return errors.Join(err, m.history.Close())
	})
	if err != nil {
		return done, err
	}
	if exists(f.Dir) {
		if _, err := setAside(f.Dir, supersededSuffix); err != nil {
			return done, err
		}
	}
	return done, errors.Join(os.Rename(fresh, f.Dir), atomicfile.SyncDir(filepath.Dir(f.Dir)))
}

// endOfLog is beyond every entry.
const endOfLog = 1 << 62

// begin turns the state into that of a new epoch.
func (f Refounding) begin(m *machine, done *Refounded, id string) (err error) {
	s := m.state
	if s.Owner != f.Owner {
		return fmt.Errorf("the cluster belongs to %s, and this node would belong to %s: run this as %[1]s", s.Owner, f.Owner)
	}
	var authority gossip.Authority
	if err := wire.Unmarshal(s.Authority, &authority); err != nil {
		return fmt.Errorf("read the cluster's keys: %w", err)
	}
	epoch := ownEpoch(max(s.Epoch+1, f.Epoch+1, uint64(clock.Now().Unix())), s.Roster, f.Self.Name)
	if done.Credentials, err = authority.Certify(s.Refound(epoch, f.Self)); err != nil {
		return err
	}
	done.NextJob = s.NextJob
	done.Charter = api.Charter{Epoch: epoch, Term: epoch << termBits, Roster: s.Roster, Settings: s.Config.Settings, Voters: []string{id}}
	if err := errors.Join(m.history.Flush(), m.history.Fill(store.Page{Through: m.index})); err != nil {
		return err
	}
	done.Rows, _, err = m.history.Tally(context.Background(), m.index)
	return err
}

// seed makes the machine's state the first snapshot of the replica in dir.
func (m *machine) seed(dir string, log *store.Log, id string, term uint64) error {
	snapshots, err := openSnapshots(dir)
	if err != nil {
		return err
	}
	_, encoder := raft.NewInmemTransport("")
	sink, err := snapshots.Create(raft.SnapshotVersionMax, m.index+1, term, soleVoter(id), m.index+1, encoder)
	if err != nil {
		return err
	}
	if err := (&snapshot{m, m.state.Snapshot(), m.state.Blobs()}).Persist(sink); err != nil {
		return err
	}
	return errors.Join(log.SetUint64([]byte("CurrentTerm"), term), log.SetUint64(snapshotKey, m.index+1))
}
