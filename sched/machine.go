package sched

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

// machine is Raft's view of the state: it applies commands, and passes their effects to the disk and the leader.
type machine struct {
	history *store.History
	blobs   *store.Blobs
	// applied is told of every command's effects, and of a jump to a snapshot.
	applied func(*state.Effects)
	// fail is told why the machine cannot go on.
	fail func(error)
	// copying counts the backups in hand, which need the blobs as they were.
	copying atomic.Int32
	audits  audits

	mu    sync.RWMutex
	state *state.State
	// index is that of the last command that was applied or, after a snapshot, no lower than any row's.
	index uint64
}

// openStores opens the history and the blobs in dir.
func (m *machine) openStores(dir string) (err error) {
	if m.blobs, err = store.OpenBlobs(filepath.Join(dir, blobsDir)); err != nil {
		return err
	}
	if m.history, err = store.OpenHistory(filepath.Join(dir, historyFile)); store.Damaged(err) {
		return historyFault{err}
	}
	return err
}

// read runs look on a state that is holding still.
func (m *machine) read(look func(*state.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	look(m.state)
}

// Apply implements raft.FSM.
func (m *machine) Apply(entry *raft.Log) any {
	c, err := decodeEntry(entry)
	if err != nil { // to skip an entry would be to differ from the other replicas
		m.fail(err)
		runtime.Goexit()
	}
	m.mu.Lock()
	m.index = entry.Index
	if c.Submit != nil && c.Submit.Like == 0 {
		m.blobs.Put(c.Submit.Script)
		m.blobs.Put(c.Submit.Context)
	}
	effects := m.state.Apply(entry.Index, c)
	m.history.Add(entry.Index, effects.History) // under the lock, so that a reader finds each job in one or the other
	m.mu.Unlock()
	if c.Audit {
		m.audits.begin(entry.Index, m.state.Snapshot())
	}
	m.applied(&effects)
	return &effects
}

func decodeEntry(entry *raft.Log) (*state.Command, error) {
	c, err := state.Decode(entry.Data)
	if err != nil && !errors.Is(err, state.ErrTooNew) {
		err = store.Damage("entry %d of the log cannot be read: %v", entry.Index, err)
	}
	return c, err
}

// StoreConfiguration implements raft.ConfigurationStore, without which Raft takes no snapshot after a change of voters until a command follows.
func (*machine) StoreConfiguration(uint64, raft.Configuration) {}

// Snapshot implements raft.FSM. It is also the only time that blobs are erased,
// so the snapshot can read those that it needs while commands go on.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	s := &snapshot{m, m.state.Snapshot(), m.state.Blobs()}
	if m.copying.Load() > 0 {
		return s, nil
	}
	return s, m.blobs.Keep(s.blobs)
}

// Restore implements raft.FSM.
func (m *machine) Restore(from io.ReadCloser) error {
	restored, err := loadSnapshot(bufio.NewReader(from), m.blobs.Put)
	if err != nil {
		return err
	}
	if err := m.history.Flush(); err != nil { // what is queued lies before the gap
		return err
	}
	m.mu.Lock()
	m.history.Want(restored.HistoryCursor)
	m.state, m.index = restored, max(m.index, restored.HistoryCursor)
	m.mu.Unlock()
	m.applied(&state.Effects{Site: true})
	return nil
}

// loadSnapshot reads a snapshot, and nothing that follows it.
func loadSnapshot(in io.Reader, useBlob func([]byte)) (*state.State, error) {
	s, err := state.Load(in)
	if err != nil {
		return nil, err
	}
	for range s.Blobs() {
		var blob []byte
		if err := wire.ReadFrame(in, wire.MaxRequest, &blob); err != nil {
			return nil, err
		}
		useBlob(blob)
	}
	return s, nil
}

// snapshot is the state, followed by a frame for each blob.
type snapshot struct {
	machine *machine
	state   *state.Snapshot
	blobs   map[state.Hash]bool
}

// Persist syncs the history first: the log entries that it could be rebuilt from are about to go.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if err := errors.Join(s.machine.history.Sync(), s.write(sink)); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s *snapshot) write(w io.Writer) error {
	if err := s.state.Save(w); err != nil {
		return err
	}
	for hash := range s.blobs {
		blob, err := s.machine.blobs.Read(hash)
		if err != nil {
			return err
		}
		if err := wire.WriteFrame(w, blob); err != nil {
			return err
		}
	}
	return nil
}

func (*snapshot) Release() {}
