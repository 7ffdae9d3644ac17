package sched

import (
	"context"
	"errors"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const (
	// patience is how long a request waits for a scheduler to be elected.
	patience = 10 * time.Second
	// routePause is the wait between tries, when nothing has changed to prompt one.
	routePause = 50 * time.Millisecond
)

var errNewLeader = errors.New("another node has become the scheduler")

// Router takes requests to the scheduler, wherever it is, and sends them again across an election.
type Router struct {
	Seat *Seat
	// Local is this node's own cluster mux.
	Local *wire.Mux
	// Trouble says in words why there may be no scheduler.
	Trouble func() string
}

// Call implements wire.Caller. A request that changes anything needs a key.
func (r *Router) Call(ctx context.Context, req wire.Request) (body wire.Raw, err error) {
	err = r.Try(ctx, func(ctx context.Context, node string) error {
		if node != r.Seat.Node {
			body, err = r.Seat.Peers.Client(node).Call(ctx, req)
			return err
		}
		response, err := r.Local.Answer(ctx, req)
		body = response.Body
		return err
	})
	return body, err
}

// Try runs attempt against each likely node until one answers as the scheduler.
// An attempt's context ends if its node is succeeded or found dead.
func (r *Router) Try(ctx context.Context, attempt func(ctx context.Context, node string) error) error {
	deadline := time.Now().Add(patience)
	var hint string
	for round := 0; ; round++ {
		seatChanged, meshChanged := r.Seat.Changed(), r.Seat.Peers.Mesh.Changed()
		if node := r.pick(hint, round); node != "" {
			began := time.Now()
			err := r.watched(ctx, node, attempt)
			if err == nil || wire.Answered(err) && !wire.Is(err, wire.NotLeader) {
				return err
			}
			if time.Since(began) > patience { // it was being served, so the wait for a scheduler starts now
				deadline = time.Now().Add(patience)
			}
			followed := hint != ""
			if hint = wire.AsError(err).Hint; hint != "" && hint != node && !followed {
				continue
			}
		}
		if hint = ""; time.Now().After(deadline) {
			return api.Unreachable("%s", r.Trouble())
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-seatChanged:
		case <-meshChanged:
		case <-time.After(routePause):
		}
	}
}

// Leader returns the best guess at the scheduler and its term: the latest that Raft or gossip knows of.
func (r *Router) Leader() (node string, term uint64) {
	if replica := r.Seat.current(); replica != nil {
		if node = replica.leaderName(); node != "" {
			return node, replica.raft.CurrentTerm()
		}
	}
	for _, m := range r.Seat.Peers.Mesh.Members() {
		if leads := api.ReadBeacon(m.Meta).Leads; m.Alive && leads > term {
			node, term = m.Name, leads
		}
	}
	return node, term
}

// pick chooses whom to ask. Gossip may be wrong, so every other round goes to a replica, which can name the leader.
func (r *Router) pick(hint string, round int) string {
	if hint != "" {
		return hint
	}
	if leader, _ := r.Leader(); leader != "" && round%2 == 0 {
		return leader
	}
	var replicas []string
	for _, m := range r.Seat.Peers.Mesh.Members() {
		if m.Alive && api.ReadBeacon(m.Meta).Replica != "" {
			replicas = append(replicas, m.Name)
		}
	}
	if len(replicas) == 0 {
		return ""
	}
	return replicas[round/2%len(replicas)]
}

// watched runs an attempt, and cuts it short when its node is no longer worth
// waiting for: a machine that has lost power closes no connection.
func (r *Router) watched(ctx context.Context, node string, attempt func(context.Context, string) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if node == r.Seat.Node {
		return attempt(ctx, node)
	}
	mesh := r.Seat.Peers.Mesh
	seatChanged, meshChanged := r.Seat.Changed(), mesh.Changed()
	believed, term := r.Leader()
	before, _ := mesh.Member(node)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-seatChanged:
			case <-meshChanged:
			}
			seatChanged, meshChanged = r.Seat.Changed(), mesh.Changed()
			leader, latest := r.Leader()
			if m, _ := mesh.Member(node); before.Alive && !m.Alive || leader != "" && leader != node && (leader != believed || latest > term) {
				cancel(errNewLeader)
			} else if m.Alive {
				before = m
			}
		}
	}()
	return attempt(ctx, node)
}
