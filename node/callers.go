package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const (
	// maxConnections bounds one user's, so that nobody can use up the agent's descriptors.
	maxConnections = 4096
	// maxListings is how many long lists are made for one user at a time, and listingPatience how long another waits for its turn.
	maxListings     = 4
	listingPatience = 30 * time.Second
)

// callers keeps each user of the socket to a share of the agent, so that none can crowd the others out.
type callers struct {
	mu     sync.Mutex
	shares map[uint32]*share // by uid, while it has a connection
}

type share struct {
	connections int
	ration      wire.Ration
	listings    chan struct{}
}

// arrive counts a connection, allowed or not, until leave.
func (c *callers) arrive(uid uint32) (s *share, allowed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shares == nil {
		c.shares = map[uint32]*share{}
	}
	if s = c.shares[uid]; s == nil {
		s = &share{listings: make(chan struct{}, maxListings)}
		c.shares[uid] = s
	}
	s.connections++
	return s, s.connections <= maxConnections
}

func (c *callers) leave(uid uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shares[uid].connections--; c.shares[uid].connections == 0 {
		delete(c.shares, uid)
	}
}

// awaitTurn holds back a call whose answer may be far larger than its request.
func (s *share) awaitTurn(ctx context.Context, method string) (done func(), err error) {
	listings := []string{
		string(api.Jobs), string(api.History), string(api.Script), string(api.Site), string(api.ReadCatalogue), string(api.UseReport), string(api.ReadOverview),
	}
	if !slices.Contains(listings, method) {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listingPatience)
	defer cancel()
	select {
	case s.listings <- struct{}{}:
		return func() { <-s.listings }, nil
	case <-ctx.Done():
		return nil, api.Unreachable("too many of your commands on this machine are waiting for the scheduler: `sitebox status` says whether there is one")
	}
}
