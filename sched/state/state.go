// Package state is the replicated state machine: everything that a cluster must not lose.
//
// It is pure. [State.Apply] reads no clock, dice or map order, so every replica
// that applies the same commands holds the same state. Judgement that may differ
// between releases, such as whether a request can be met, is passed by the leader
// beforehand ([State.Admit], [State.Amend]), and the command records the outcome.
//
// A job's life:
//
//	Pending -> Running <-> Suspended -> an ended state, nodes still busy -> settled
//	   ^                                                                      |
//	   +------------------------------ requeued ------------------------------+
//
// Settling an attempt frees its last node and yields its row for the history.
package state

import (
	"crypto/sha256"
	"maps"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
	"sitebox/sched/policy"
)

// State is not safe for use while Apply runs. Its other methods only read.
type State struct {
	core

	ledger policy.Ledger
	nodes  map[string]*node
	jobs   map[api.JobID]*record
	arrays map[api.JobID]*array

	// The rest follows from the above, and is kept by index and unindex.
	nodeOrder  []*node
	classes    map[classKey]*plan.Class
	dependents index
	namesakes  map[nameKey]*namesakes
	tasks      map[policy.Queued]int // unsettled
	queued     map[string]int        // unsettled records, by user
	licenses   map[string]int        // in use
	unsettled  map[api.JobID]*record
	running    map[api.JobID]*record
	// answers has the place of each key in Answered, counting those that have been forgotten.
	answers   map[string]int
	forgotten int
	planning

	// These belong to the command being applied.
	now     api.Time
	effects Effects
	stirred []stir
}

// core is the part of the state that a snapshot holds in one piece.
type core struct {
	// Epoch rises when a cluster is made again from a copy.
	Epoch        uint64
	Owner        string
	Authority    []byte
	Roster       api.Roster
	Config       api.Configuration
	Catalogue    api.Catalogue
	Book         book.Book         `cbor:",omitzero"`
	People       api.People        `cbor:",omitzero"`
	Reservations []api.Reservation `cbor:",omitempty"`
	NextJob      api.JobID
	// HistoryCursor is the log index of the last command that settled a job.
	HistoryCursor uint64
	// Settled and Answered are queues, oldest first, of what is kept for a while.
	Settled  []settled
	Answered []answered
	Outbox   outbox `cbor:",omitzero"`
}

// Hash names a script or a context.
type Hash [sha256.Size]byte

// HashOf returns the name of a blob.
func HashOf(blob []byte) Hash { return sha256.Sum256(blob) }

// record is a job with what only the scheduler knows of it.
type record struct {
	api.Job
	// Script and Context are dropped once the job cannot run again.
	Script  Hash `cbor:"101,keyasint,omitzero"`
	Context Hash `cbor:"102,keyasint,omitzero"`
	// Args are the script's, unless they are in the Context.
	Args []string `cbor:"107,keyasint,omitempty"`
	// Lost is the attempt that went missing with its node, until its replacement starts.
	Lost *api.Job `cbor:"104,keyasint,omitempty"`
	// Again sends the job back to the queue when this attempt has settled.
	Again bool `cbor:"103,keyasint,omitempty"`
	// RequeueHeld means that the job's hold, if it has one, came with a requeue.
	RequeueHeld bool `cbor:"105,keyasint,omitempty"`
	// MadeWayFor is the job that last preempted this one.
	MadeWayFor api.JobID `cbor:"106,keyasint,omitempty"`
	// Told lists the events of this attempt that have had their letter.
	Told []string `cbor:"120,keyasint,omitempty"`

	class *plan.Class
}

// New returns the state before any command.
func New() *State {
	return &State{
		nodes:      map[string]*node{},
		jobs:       map[api.JobID]*record{},
		arrays:     map[api.JobID]*array{},
		classes:    map[classKey]*plan.Class{},
		planning:   newPlanning(),
		dependents: index{},
		namesakes:  map[nameKey]*namesakes{},
		tasks:      map[policy.Queued]int{},
		ledger:     policy.Ledger{},
		queued:     map[string]int{},
		licenses:   map[string]int{},
		unsettled:  map[api.JobID]*record{},
		running:    map[api.JobID]*record{},
		answers:    map[string]int{},
	}
}

func (r *record) active() bool  { return r.State == api.Running || r.State == api.Suspended }
func (r *record) settled() bool { return r.State.Ended() && len(r.Busy) == 0 }

// respec changes a job's Spec, which the other tasks of its array may share.
func (r *record) respec(edit func(*api.Spec)) {
	spec := *r.Spec
	edit(&spec)
	r.Spec = &spec
}

// change edits a job and keeps every index true. No job is edited any other way.
func (s *State) change(r *record, edit func()) {
	s.unindex(r)
	edit()
	s.index(r)
}

func (s *State) index(r *record) {
	s.jobs[r.ID] = r
	s.tally(r, +1)
	s.enqueue(r)
	s.occupy(r)
	s.watch(r, index.add)
	if len(r.Busy) > 0 {
		s.running[r.ID] = r
	}
	for _, name := range r.Busy {
		s.nodes[name].jobs[r.ID] = r
		s.effects.Nodes = append(s.effects.Nodes, name)
	}
	if a := s.arrays[r.Array.ID]; a != nil {
		a.records[r.ID] = r
	}
}

func (s *State) unindex(r *record) {
	delete(s.jobs, r.ID)
	s.tally(r, -1)
	s.dequeue(r)
	s.vacate(r)
	s.watch(r, index.remove)
	delete(s.running, r.ID)
	for _, name := range r.Busy {
		delete(s.nodes[name].jobs, r.ID)
		s.effects.Nodes = append(s.effects.Nodes, name)
	}
	if a := s.arrays[r.Array.ID]; a != nil {
		delete(a.records, r.ID)
	}
}

// tally adds a job to the counts, or takes it out.
func (s *State) tally(r *record, sign int) {
	if r.settled() {
		return
	}
	if sign > 0 {
		s.unsettled[r.ID] = r
	} else {
		delete(s.unsettled, r.ID)
	}
	count(s.queued, r.User.Name, sign)
	count(s.tasks, policy.QueuedOf(&r.Job), sign*policy.Tasks(&r.Job))
	s.tallyName(r, sign)
	a := s.arrays[r.Array.ID]
	if a != nil {
		a.live += sign
	}
	if len(r.Busy) == 0 {
		return
	}
	if a != nil {
		a.running += sign
	}
	for name, n := range r.licenses() {
		count(s.licenses, name, sign*n)
	}
}

func (r *record) licenses() map[string]int {
	counts, _ := plan.ParseLicenses(r.Spec.Need.Licenses) // checked at submission
	return counts
}

func count[K comparable](counts map[K]int, key K, more int) {
	if counts[key] += more; counts[key] == 0 {
		delete(counts, key)
	}
}

// index finds jobs by the id of another.
type index map[api.JobID]map[api.JobID]*record

func (x index) add(key api.JobID, r *record) {
	if x[key] == nil {
		x[key] = map[api.JobID]*record{}
	}
	x[key][r.ID] = r
}

func (x index) remove(key api.JobID, r *record) {
	if delete(x[key], r.ID); len(x[key]) == 0 {
		delete(x, key)
	}
}

// inOrder lists jobs by id, since the order of a map must never matter.
func inOrder(jobs map[api.JobID]*record) []*record {
	list := make([]*record, 0, len(jobs))
	for _, id := range slices.Sorted(maps.Keys(jobs)) {
		list = append(list, jobs[id])
	}
	return list
}

func invalid(text, hintFormat string, args ...any) *wire.Error {
	return wire.Errorf(wire.Invalid, "%s", text).Hintf(hintFormat, args...)
}
