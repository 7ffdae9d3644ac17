package courier

import (
	"context"
	"time"

	"sitebox/internal/notify"
	"sitebox/internal/wire"
)

const (
	// grace is how long a job that has ended keeps its place for a home that does not answer, as while its agent restarts.
	grace = 15 * time.Second

	firstPause   = 200 * time.Millisecond
	longestPause = 5 * time.Second
	// stuckPause is the longest between tries that home refuses.
	stuckPause = 30 * time.Second
)

// stuck reports whether an error is a refusal, which home's mere return will not cure.
func stuck(err error) bool { return wire.Answered(err) && !wire.Is(err, wire.Unreachable) }

// try does something that needs a home node. It is cut short if that node is found dead: one that has lost power closes no connection.
func (c *Courier) try(ctx context.Context, home string, do func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error = wire.Errorf(wire.Unreachable, "%s is off, or out of reach", home)
	if c.Peers.Alive(home) {
		go func() {
			c.awaitLife(ctx, home, false)
			cancel()
		}()
		if failed := do(ctx); failed == nil || stuck(failed) {
			err = failed
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !wire.Is(err, wire.Unreachable) {
		delete(c.away, home)
	} else if c.away[home].IsZero() {
		c.away[home] = time.Now()
	}
	return err
}

func (c *Courier) awaitLife(ctx context.Context, node string, alive bool) {
	for changed := c.Peers.Changed(); c.Peers.Alive(node) != alive; changed = c.Peers.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// backoff spaces tries out.
type backoff struct{ pause time.Duration }

// wait returns after a pause that doubles up to longest, when wake rings, or when ctx ends.
func (b *backoff) wait(ctx context.Context, longest time.Duration, wake notify.Bell) {
	b.pause = min(max(firstPause, 2*b.pause), longest)
	select {
	case <-time.After(b.pause):
	case <-wake:
	case <-ctx.Done():
	}
}

// recover waits until it is worth trying again after an error. Nothing is polled while home is off.
func (c *Courier) recover(ctx context.Context, home string, err error, b *backoff, wake notify.Bell) {
	switch {
	case stuck(err):
		b.wait(ctx, stuckPause, wake)
	case c.Peers.Alive(home):
		b.wait(ctx, longestPause, wake)
	default:
		c.awaitLife(ctx, home, true)
	}
}

// await returns once done, which is called with mu held, is true, or home has been away too long. It reports which.
func (c *Courier) await(ctx context.Context, home string, done func() bool) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		finished, since, changed := done(), c.away[home], c.changed.Next()
		c.mu.Unlock()
		left := grace
		if !since.IsZero() {
			left -= time.Since(since)
		}
		// One that is back gets its chance, whenever it was last tried.
		if finished || left <= 0 && !c.Peers.Alive(home) {
			return finished
		}
		select {
		case <-changed:
			if left <= 0 && c.isAway(home) {
				return false
			}
		case <-time.After(max(left, time.Second)):
		case <-ctx.Done():
		}
	}
	return false
}

func (c *Courier) isAway(home string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.away[home].IsZero()
}
