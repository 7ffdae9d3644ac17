// Package sched is a node's part in scheduling.
//
// Every agent has a [Seat]. Most are empty. A few hold a replica: Raft, its log,
// the state machine and the history. One of those is the leader, which answers
// commands, runs the planner, keeps a session with every node, and fills the
// other seats as voters come and go. A [Router] takes a request to the leader,
// wherever that is.
//
// A replica's Raft id is its node's name and a random suffix, and serves as its
// Raft address too. So a node's address may change, and a node that has lost its
// replica cannot be mistaken for the one that it had.
package sched

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"sitebox/internal/notify"
	"sitebox/internal/wire"
	"sitebox/sched/store"
)

// Config is what a seat needs from its agent.
type Config struct {
	Node string
	// Dir is where a replica is kept. It exists only while there is one.
	Dir   string
	Peers *Peers
	Log   *slog.Logger
}

// Seat is one node's place for a replica.
type Seat struct {
	Config
	changed notify.All

	// assigning is held while the replica is replaced, and is taken before mu.
	assigning sync.Mutex
	closed    bool

	mu      sync.Mutex
	replica *replica
}

// Open starts the replica in cfg.Dir, if there is one.
func Open(cfg Config) (*Seat, error) {
	s := &Seat{Config: cfg}
	id, err := readID(cfg.Dir)
	if store.Damaged(err) {
		cause := err
		var aside string
		if aside, err = setAside(cfg.Dir); err == nil {
			cfg.Log.Error("the replica's log is damaged, so the node goes on without it", "error", cause, "kept", aside)
		}
	}
	if err != nil || id == "" {
		return s, err
	}
	return s, s.start(id)
}

func (s *Seat) start(id string) error {
	r, err := openReplica(s.Config, id, s.changed.Changed)
	if err == nil {
		s.put(r)
	}
	return err
}

func (s *Seat) put(r *replica) {
	s.mu.Lock()
	s.replica = r
	s.mu.Unlock()
	s.changed.Changed()
}

func (s *Seat) current() *replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replica
}

// Close stops the replica, and keeps its files.
func (s *Seat) Close() error {
	s.assigning.Lock()
	defer s.assigning.Unlock()
	s.closed = true
	return s.stop()
}

func (s *Seat) stop() error {
	r := s.current()
	if r == nil {
		return nil
	}
	s.put(nil)
	return r.close()
}

// Standing is a node's part in the election, as far as it knows.
type Standing struct {
	// Replica is empty for a node that has none.
	Replica string
	// Leader names the node that won Term. Leading means that it is this one, and that it is ready.
	Leader  string
	Term    uint64
	Leading bool
	// Voters and Copies are the ids of replicas, by this one's own log.
	Voters, Copies []string
	// Applied is the last entry in the state, and Whole means that the history has no gap.
	Applied uint64
	Whole   bool
}

// Standing reports on the seat.
func (s *Seat) Standing() Standing {
	if r := s.current(); r != nil {
		return r.standing()
	}
	return Standing{}
}

// Changed returns a channel that closes when the replica, the leader or the voters may have changed.
func (s *Seat) Changed() <-chan struct{} { return s.changed.Next() }

// assignment is the leader telling a node whether it should hold a replica.
type assignment struct {
	Term uint64
	// Servers are the ids in the committed configuration. A replica that is among them stays.
	Servers []string
	Hold    bool
}

const (
	assign      wire.Method[assignment, Standing] = "seat.assign"
	askStanding wire.Method[wire.None, Standing]  = "seat.standing"
)

func (s *Seat) assign(_ context.Context, _ wire.Request, a assignment) (Standing, error) {
	s.assigning.Lock()
	defer s.assigning.Unlock()
	now := s.Standing()
	switch {
	case s.closed:
		return now, errors.New("the agent is stopping")
	case now.Term > a.Term:
		return now, wire.Errorf(wire.Conflict, "term %d is over", a.Term)
	case slices.Contains(a.Servers, now.Replica):
		return now, nil
	}
	if err := errors.Join(s.stop(), removeReplica(s.Dir)); err != nil || !a.Hold {
		return Standing{}, err
	}
	id, err := createReplica(s.Dir, s.Node, nil)
	if err == nil {
		err = s.start(id)
	}
	return s.Standing(), err
}
