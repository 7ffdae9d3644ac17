// Package link carries messages between two processes, in order and once each,
// over a series of connections, any of which may break at any point.
//
// A message is kept by its sender until the other side has taken it, and all
// that are kept are sent again on a new connection. Senders that call [Link.Room]
// are held to a window, which bounds the memory on both sides.
package link

import (
	"errors"
	"sync"

	"sitebox/internal/wire"
)

const (
	window = 512 << 10
	// overhead is what a message costs beyond its bytes.
	overhead = 64
)

// ErrClosed is returned once a link has been closed, and all that had arrived has been taken.
var ErrClosed = errors.New("the link is closed")

// frame is a message with its number, an acknowledgement, or both.
type frame struct {
	_      struct{} `cbor:",toarray"`
	Number uint64   // from 1
	Taken  uint64   // the number of the last message that this side has taken
	Body   wire.Raw
}

// Link is one end. It sends Out and receives In.
type Link[Out, In any] struct {
	mu      sync.Mutex
	changed *sync.Cond
	conn    *wire.Conn
	closed  bool

	outbox   []wire.Raw // the messages after number settled
	settled  uint64
	outBytes int

	inbox []wire.Raw // the messages after number taken
	taken uint64
}

// New returns an end that has no connection yet.
func New[Out, In any]() *Link[Out, In] {
	l := &Link[Out, In]{}
	l.changed = sync.NewCond(&l.mu)
	return l
}

// Send queues a message, and does not wait.
func (l *Link[Out, In]) Send(message Out) {
	body := wire.Marshal(message)
	l.change(func() {
		if !l.closed {
			l.outbox, l.outBytes = append(l.outbox, body), l.outBytes+len(body)+overhead
		}
	})
}

// Room returns once the other side has taken enough for more to be sent, or the link is closed.
func (l *Link[Out, In]) Room() { l.await(func() bool { return l.outBytes < window }) }

// Drain returns once the other side has taken all that was sent, or the link is closed.
func (l *Link[Out, In]) Drain() { l.await(func() bool { return len(l.outbox) == 0 }) }

// Receive takes the next message. One goroutine may call it.
func (l *Link[Out, In]) Receive() (message In, err error) {
	l.await(func() bool { return len(l.inbox) > 0 })
	var body wire.Raw
	l.change(func() {
		if len(l.inbox) > 0 {
			body, l.inbox[0] = l.inbox[0], nil
			l.inbox, l.taken = l.inbox[1:], l.taken+1
		}
	})
	if body == nil {
		return message, ErrClosed
	}
	return message, wire.Unmarshal(body, &message)
}

// Close gives up on what has not been taken.
func (l *Link[Out, In]) Close() {
	l.change(func() {
		l.closed, l.outbox = true, nil
		l.replace(nil)
	})
}

// Carry uses conn, in place of any earlier one, until it breaks or is replaced. It closes conn.
func (l *Link[Out, In]) Carry(conn *wire.Conn) {
	l.change(func() { l.replace(conn) })
	var writer sync.WaitGroup
	writer.Go(func() { l.write(conn) })
	for {
		var f frame
		if conn.Receive(&f) != nil {
			break
		}
		l.change(func() { l.accept(f) })
	}
	l.change(func() {
		if l.conn == conn {
			l.replace(nil)
		}
	})
	writer.Wait()
}

func (l *Link[Out, In]) replace(conn *wire.Conn) {
	if l.conn != nil {
		l.conn.Close()
	}
	if l.conn = conn; l.closed && conn != nil {
		l.replace(nil)
	}
}

func (l *Link[Out, In]) accept(f frame) {
	for l.settled < f.Taken && len(l.outbox) > 0 {
		l.outBytes -= len(l.outbox[0]) + overhead
		l.outbox[0] = nil
		l.outbox, l.settled = l.outbox[1:], l.settled+1
	}
	if f.Number == l.taken+uint64(len(l.inbox))+1 {
		l.inbox = append(l.inbox, f.Body)
	}
}

// write leaves a failure for the reader to find, which may still have messages to read.
func (l *Link[Out, In]) write(conn *wire.Conn) {
	var sent, told uint64
	for {
		l.mu.Lock()
		for l.conn == conn && told == l.taken && max(sent, l.settled) == l.settled+uint64(len(l.outbox)) {
			l.changed.Wait()
		}
		current, f := l.conn == conn, frame{Taken: l.taken}
		if sent, told = max(sent, l.settled), l.taken; sent-l.settled < uint64(len(l.outbox)) {
			f.Number, f.Body = sent+1, l.outbox[sent-l.settled]
			sent++
		}
		l.mu.Unlock()
		if !current || conn.Send(f) != nil {
			return
		}
	}
}

func (l *Link[Out, In]) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
	l.changed.Broadcast()
}

func (l *Link[Out, In]) await(ready func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed && !ready() {
		l.changed.Wait()
	}
}
