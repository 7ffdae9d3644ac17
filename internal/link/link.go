// Package link carries messages between two processes, in order and once each,
// over a series of connections, any of which may break at any point.
//
// A message is kept by its sender until the other side has taken it, and all
// that are kept are sent again on a new connection. Senders that call [Link.Room]
// are held to a window, which bounds the memory on both sides.
package link

import (
	"cmp"
	"errors"
	"sync"

	"sitebox/internal/wire"
)

const (
	window = 512 << 10
	// overhead is what a message costs beyond its bytes.
	overhead = 64
)

// GCPercent suits a process that does little but feed a link. All that it allocates
// is garbage at once, and at Go's default it would spend much of its time collecting.
const GCPercent = 400

// ErrClosed is returned once a link has been closed, and all that had arrived has been taken.
var ErrClosed = errors.New("the link is closed")

// ErrRefused is returned for good once a message has come that no later connection could put right.
var ErrRefused = errors.New("a message was refused")

// Link is one end. It sends Out and receives In.
type Link[Out, In any] struct {
	mu      sync.Mutex
	changed *sync.Cond
	conn    *wire.Conn
	closed  error // nil while it is open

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
		if l.closed == nil {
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
		if len(l.inbox) == 0 {
			err = l.closed
		} else {
			body, l.inbox[0] = l.inbox[0], nil
			l.inbox, l.taken = l.inbox[1:], l.taken+1
		}
	})
	if err != nil {
		return message, err
	}
	return message, wire.Unmarshal(body, &message)
}

// Close gives up on what has not been taken.
func (l *Link[Out, In]) Close() { l.close(ErrClosed) }

func (l *Link[Out, In]) close(cause error) {
	l.change(func() {
		l.closed, l.outbox = cmp.Or(l.closed, cause), nil
		l.replace(nil)
	})
}

// Carry uses conn, in place of any earlier one, until it breaks or is replaced. It closes conn.
func (l *Link[Out, In]) Carry(conn *wire.Conn) {
	l.change(func() { l.replace(conn) })
	var writer sync.WaitGroup
	writer.Go(func() { l.write(conn) })
	for {
		f, err := readFrame(conn)
		if errors.Is(err, ErrRefused) {
			l.close(err)
		}
		if err != nil {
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
	if l.conn = conn; l.closed != nil && conn != nil {
		l.replace(nil)
	}
}

func (l *Link[Out, In]) accept(f frame) {
	for l.settled < f.taken && len(l.outbox) > 0 {
		l.outBytes -= len(l.outbox[0]) + overhead
		l.outbox[0] = nil
		l.outbox, l.settled = l.outbox[1:], l.settled+1
	}
	if f.number == l.taken+uint64(len(l.inbox))+1 {
		l.inbox = append(l.inbox, f.body)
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
		current, f := l.conn == conn, frame{taken: l.taken}
		if sent, told = max(sent, l.settled), l.taken; sent-l.settled < uint64(len(l.outbox)) {
			f.number, f.body = sent+1, l.outbox[sent-l.settled]
			sent++
		}
		l.mu.Unlock()
		if !current || f.write(conn) != nil {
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
	for l.closed == nil && !ready() {
		l.changed.Wait()
	}
}
