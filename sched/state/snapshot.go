package state

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"sitebox/internal/wire"
	"sitebox/sched/policy"
)

// Snapshot is the state at one moment. Later commands do not change it.
//
// Written, it is frames: the version, the head, and then each job.
type Snapshot struct {
	head head
	jobs []record
}

type head struct {
	Core   core
	Nodes  []node
	Arrays []array
	Ledger []policy.Entry `cbor:",omitempty"`
	Jobs   int
}

// Snapshot copies the state. It is cheap, since the parts of a job are never written to.
func (s *State) Snapshot() *Snapshot {
	snap := &Snapshot{head: head{Core: s.core, Ledger: s.ledger.Entries(), Jobs: len(s.jobs)}, jobs: make([]record, 0, len(s.jobs))}
	for _, n := range s.nodeOrder {
		snap.head.Nodes = append(snap.head.Nodes, *n)
	}
	for _, id := range slices.Sorted(maps.Keys(s.arrays)) {
		snap.head.Arrays = append(snap.head.Arrays, *s.arrays[id])
	}
	for _, r := range inOrder(s.jobs) {
		snap.jobs = append(snap.jobs, *r)
	}
	return snap
}

// Blobs returns the names of the scripts and contexts that jobs still need.
func (s *State) Blobs() map[Hash]bool {
	needed := map[Hash]bool{}
	for _, r := range s.jobs {
		needed[r.Script], needed[r.Context] = true, true
	}
	delete(needed, Hash{})
	return needed
}

// Save writes the snapshot.
func (snap *Snapshot) Save(w io.Writer) error {
	if err := wire.WriteFrame(w, Version); err != nil {
		return err
	}
	if err := wire.WriteFrame(w, &snap.head); err != nil {
		return err
	}
	for i := range snap.jobs {
		if err := wire.WriteFrame(w, &snap.jobs[i]); err != nil {
			return err
		}
	}
	return nil
}

// TooNew is the error for a command or snapshot from a later release.
func TooNew(version int) error {
	return fmt.Errorf("the cluster's state is in format %d, and this sitebox reads only up to %d: %w", version, Version, ErrTooNew)
}

// CheckVersion reads the start of a snapshot, and refuses one from a later release.
func CheckVersion(r io.Reader) error {
	var version int
	if err := wire.ReadFrame(r, wire.MaxReply, &version); err != nil || version <= Version {
		return err
	}
	return TooNew(version)
}

// Load reads a snapshot, and nothing that follows it.
func Load(r io.Reader) (*State, error) {
	if err := CheckVersion(r); err != nil {
		return nil, err
	}
	var h head
	if err := wire.ReadFrame(r, wire.MaxReply, &h); err != nil {
		return nil, err
	}
	s := New()
	s.core = h.Core
	s.restoreLedger(h.Ledger)
	for i, a := range s.Answered {
		s.answers[a.Key] = i
	}
	for i := range h.Nodes {
		s.addNode(&h.Nodes[i])
	}
	for i := range h.Arrays {
		s.addArray(&h.Arrays[i])
	}
	var last *record
	for range h.Jobs {
		rec := &record{}
		if err := wire.ReadFrame(r, wire.MaxReply, rec); err != nil {
			return nil, err
		}
		rec.shareWith(last)
		s.index(rec)
		last = rec
	}
	return s, nil
}
