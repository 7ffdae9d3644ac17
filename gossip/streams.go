package gossip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"sync"
	"time"
)

// maxPending bounds the connections that have yet to show a certificate or a
// token. The oldest gives way, so idle ones cannot keep members out.
const maxPending = 256

// streams keeps track of a node's listeners and TCP connections.
type streams struct {
	mu        sync.Mutex
	listeners map[Protocol]*listener
	pending   []pending // oldest first
	open      map[*conn]struct{}
	closed    bool
}

// pending is a connection from someone unknown.
type pending struct {
	conn net.Conn
	// abandon ends the work that is being done for it.
	abandon context.CancelFunc
}

func (p pending) close() {
	p.abandon()
	p.conn.Close()
}

func newStreams() *streams {
	return &streams{listeners: map[Protocol]*listener{}, open: map[*conn]struct{}{}}
}

func (s *streams) addPending(p pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		p.close()
		return
	}
	if len(s.pending) == maxPending {
		s.pending[0].close()
		s.pending = slices.Delete(s.pending, 0, 1)
	}
	s.pending = append(s.pending, p)
}

func (s *streams) dropPending(c net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = slices.DeleteFunc(s.pending, func(p pending) bool { return p.conn == c })
}

// add records an open connection, unless the mesh has closed.
func (s *streams) add(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.open[c] = struct{}{}
	}
	return !s.closed
}

// cut breaks the connections with unwanted peers.
func (s *streams) cut(unwanted func(*x509.Certificate) bool) {
	s.cutIf(func(c *conn) bool { return unwanted(c.peer) })
}

func (s *streams) cutIf(unwanted func(*conn) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		if unwanted(c) {
			c.NetConn().Close() // closing TLS itself might wait for the peer
			delete(s.open, c)
		}
	}
}

func (s *streams) close() {
	s.mu.Lock()
	s.closed = true
	for _, l := range s.listeners {
		l.Close()
	}
	for _, p := range s.pending {
		p.close()
	}
	s.mu.Unlock()
	s.cut(func(*x509.Certificate) bool { return true })
}

func (s *streams) listen(p Protocol, addr net.Addr) *listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.listeners[p]; old != nil {
		old.Close()
	}
	l := &listener{addr: addr, conns: make(chan net.Conn), done: make(chan struct{})}
	s.listeners[p] = l
	if s.closed {
		l.Close()
	}
	return l
}

// listener returns the open listener for p, or nil.
func (s *streams) listener(p Protocol) *listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.listeners[p]
	if l == nil {
		return nil
	}
	select {
	case <-l.done:
		return nil
	default:
		return l
	}
}

// deliver reports whether a listener took c.
func (s *streams) deliver(p Protocol, c net.Conn) bool {
	if l := s.listener(p); l != nil {
		select {
		case l.conns <- c:
			return true
		case <-l.done:
		case <-time.After(handshakeTimeout):
		}
	}
	return false
}

type listener struct {
	addr  net.Addr
	conns chan net.Conn
	done  chan struct{}
	once  sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.done) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }

// conn is a connection with a member.
type conn struct {
	*tls.Conn
	peer    *x509.Certificate
	streams *streams
}

func (c *conn) Close() error {
	c.streams.mu.Lock()
	delete(c.streams.open, c)
	c.streams.mu.Unlock()
	return c.Conn.Close()
}
