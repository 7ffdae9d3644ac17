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

	"sitebox/internal/api"
	"sitebox/internal/clock"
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
	// ailing is set instead while there is a replica that cannot run.
	ailing *ailment
}

// Open starts the replica in cfg.Dir, if there is one. A damaged one, or a full disk, is no error: see [Seat.mend].
func Open(cfg Config) (*Seat, error) {
	s := &Seat{Config: cfg}
	s.assigning.Lock()
	defer s.assigning.Unlock()
	id, err := s.resume()
	if store.DiskFault(err) {
		s.ail(id, err)
		err = nil
	}
	return s, err
}

func (s *Seat) start(id string) error {
	r, err := openReplica(s.Config, id, s.changed.Changed)
	if err == nil {
		s.put(r, nil)
		context.AfterFunc(r.ctx, func() { s.mend(r) })
	}
	return err
}

func (s *Seat) put(r *replica, ailing *ailment) {
	s.mu.Lock()
	s.replica, s.ailing = r, ailing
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
	if s.put(nil, nil); r == nil {
		return nil
	}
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
	// Trouble says why the replica is not running, if it is not. Nothing else is known of it then.
	Trouble string `cbor:",omitempty"`
}

// Standing reports on the seat.
func (s *Seat) Standing() Standing {
	s.mu.Lock()
	r, ailing := s.replica, s.ailing
	s.mu.Unlock()
	switch {
	case r != nil:
		return r.standing()
	case ailing != nil:
		return Standing{Replica: ailing.id, Trouble: ailing.cause.Error()}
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
	case now.Term > a.Term || epochOf(a.Term) < s.latestEpoch():
		return now, wire.Errorf(wire.Conflict, "term %d is over", a.Term)
	case slices.Contains(a.Servers, now.Replica):
		return now, nil
	case now.Trouble != "" && now.Replica == "": // it may be among them
		return now, errors.New(now.Trouble)
	case superseded(now.Term, epochOf(a.Term)):
		if err := errors.Join(s.stop(), s.standDown()); err != nil {
			return now, err
		}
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

// handleUpkeep answers the methods by which a cluster looks after its members and replicas.
func (s *Seat) handleUpkeep(mux *wire.Mux) {
	askTime.Handle(mux, func(context.Context, wire.Request, wire.None) (api.Time, error) { return api.At(clock.Now()), nil })
	AskReach.Handle(mux, s.reach)
	askAudit.Handle(mux, s.audit)
	api.Backup.Handle(mux, s.backup)
	lead(s, mux, api.Verify, (*leader).verify)
	lead(s, mux, api.RemoveNode, (*leader).removeNode)
}
