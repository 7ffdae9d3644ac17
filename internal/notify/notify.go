// Package notify tells goroutines that something has changed, without saying what.
package notify

import "sync"

// Bell wakes one goroutine. Rings that come while it is busy count as one.
type Bell chan struct{}

// NewBell returns a Bell that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// All wakes any number of goroutines. Its zero value is ready.
type All struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that closes at the next change. Take it before looking at what may change.
func (a *All) Next() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next == nil {
		a.next = make(chan struct{})
	}
	return a.next
}

// Changed wakes whoever waits.
func (a *All) Changed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next != nil {
		close(a.next)
		a.next = nil
	}
}
