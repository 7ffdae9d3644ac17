package pmi

import (
	"context"
	"maps"
	"sync"

	"sitebox/internal/notify"
	"sitebox/internal/wire"
	"sitebox/mpi/world"
)

// store holds what ranks publish. A value reaches the other nodes at the next barrier.
type store struct {
	world *world.World

	mu         sync.Mutex
	values     map[string]string
	unshared   map[string]string
	attributes map[string]string // for this node's ranks alone
	attributed notify.All
	round      *round
}

// round is one barrier.
type round struct {
	arrived int
	done    chan struct{}
	err     error
}

func newStore(w *world.World) *store {
	s := &store{world: w, values: map[string]string{}, unshared: map[string]string{}, attributes: map[string]string{}}
	if text := mapping(w.Layout); text != "" {
		s.values[mappingKey] = text
	}
	return s
}

func (s *store) put(key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[key], s.unshared[key] = value, value
}

func (s *store) get(key string) (value string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found = s.values[key]
	return value, found
}

func (s *store) putAttribute(key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attributes[key] = value
	s.attributed.Changed()
}

func (s *store) attribute(ctx context.Context, key string, wait bool) (value string, found bool) {
	for {
		s.mu.Lock()
		value, found = s.attributes[key]
		changed := s.attributed.Next()
		s.mu.Unlock()
		if found || !wait {
			return value, found
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", false
		}
	}
}

// barrier returns when every rank of the world has called it. The last on this node does the exchange.
func (s *store) barrier(ctx context.Context) error {
	r, unshared := s.arrive()
	if unshared != nil {
		r.err = s.exchange(ctx, unshared)
		close(r.done)
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// arrive gives the last rank of a round what the node has to share.
func (s *store) arrive() (r *round, unshared map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.round == nil {
		s.round = &round{done: make(chan struct{})}
	}
	r = s.round
	if r.arrived++; r.arrived == s.world.Here().Ranks.Len() {
		unshared, s.unshared, s.round = s.unshared, map[string]string{}, nil
	}
	return r, unshared
}

func (s *store) exchange(ctx context.Context, own map[string]string) error {
	all, err := s.world.Gather(ctx, "pmi", nil, wire.Marshal(own))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, data := range all {
		var values map[string]string
		if err := wire.Unmarshal(data, &values); err != nil {
			return err
		}
		maps.Copy(s.values, values)
	}
	return nil
}
