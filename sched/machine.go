package sched

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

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

	mu    sync.RWMutex
	state *state.State
}

// read runs look on a state that is holding still.
func (m *machine) read(look func(*state.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	look(m.state)
}

// Apply implements raft.FSM.
func (m *machine) Apply(entry *raft.Log) any {
	var c state.Command
	err := wire.Unmarshal(entry.Data, &c)
	if c.Version > state.Version {
		err = state.TooNew(c.Version)
	}
	if err != nil { // to skip an entry would be to differ from the other replicas
		panic(fmt.Sprintf("cannot apply entry %d of the log: %v", entry.Index, err))
	}
	m.mu.Lock()
	if c.Submit != nil {
		m.blobs.Put(c.Submit.Script)
		m.blobs.Put(c.Submit.Context)
	}
	effects := m.state.Apply(entry.Index, &c)
	m.history.Add(entry.Index, effects.History) // under the lock, so that a reader finds each job in one or the other
	m.mu.Unlock()
	m.applied(&effects)
	return &effects
}

// StoreConfiguration implements raft.ConfigurationStore, without which Raft takes no snapshot after a change of voters until a command follows.
func (*machine) StoreConfiguration(uint64, raft.Configuration) {}

// Snapshot implements raft.FSM. It is also the only time that blobs are erased,
// so the snapshot can read those that it needs while commands go on.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	needed := m.state.Blobs()
	return &snapshot{m, m.state.Snapshot(), needed}, m.blobs.Keep(needed)
}

// Restore implements raft.FSM.
func (m *machine) Restore(from io.ReadCloser) error {
	in := bufio.NewReader(from)
	restored, err := state.Load(in)
	if err != nil {
		return err
	}
	for range restored.Blobs() {
		var blob []byte
		if err := wire.ReadFrame(in, wire.MaxRequest, &blob); err != nil {
			return err
		}
		m.blobs.Put(blob)
	}
	if err := m.history.Flush(); err != nil { // what is queued lies before the gap
		return err
	}
	m.mu.Lock()
	m.history.Want(restored.HistoryCursor)
	m.state = restored
	m.mu.Unlock()
	m.applied(&state.Effects{Site: true})
	return nil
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
		blob, err := s.machine.blobs.Get(hash)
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
