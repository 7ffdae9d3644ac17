package gossip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"sitebox/gossip/port"
)

// headStart is how long one of a peer's addresses is tried before the next is tried too.
const headStart = 200 * time.Millisecond

// Dial connects to the named node, which may be this one, and checks that it is
// that node which answers. It fails if the node has no listener for p.
func (m *Mesh) Dial(ctx context.Context, name string, p Protocol) (net.Conn, error) {
	routes := m.directory.routes(name)
	if len(routes) == 0 {
		return nil, fmt.Errorf("connect to %s: no address is known", name)
	}
	config := tlsConfig(p, func(chain []*x509.Certificate) error {
		h, err := m.verify(chain)
		if err == nil && h.name != name {
			return fmt.Errorf("it is %s that answers", h.name)
		}
		return err
	})
	config.Certificates = []tls.Certificate{m.cert}

	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()
	c, err := race(ctx, routes, func(to netip.AddrPort) (*tls.Conn, error) { return dialTLS(ctx, m.port, to, config) })
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", name, err)
	}
	_, remote := port.Ends(c)
	m.directory.reachedAt(name, remote)
	return m.adopt(c)
}

func dialTLS(ctx context.Context, from *port.Port, to netip.AddrPort, config *tls.Config) (*tls.Conn, error) {
	raw, err := from.Dial(ctx, to)
	if err != nil {
		return nil, err
	}
	c := tls.Client(raw, config)
	if err := c.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, fmt.Errorf("%s: %w", to, err)
	}
	return c, nil
}

// attempt is the outcome of dialling one address.
type attempt struct {
	to   netip.AddrPort
	conn *tls.Conn
	err  error
}

// try dials and delivers the outcome, or discards it once ctx has ended.
func try(ctx context.Context, to netip.AddrPort, dial func(netip.AddrPort) (*tls.Conn, error), outcomes chan<- attempt) {
	c, err := dial(to)
	select {
	case outcomes <- attempt{to, c, err}:
	case <-ctx.Done():
		if err == nil {
			c.Close()
		}
	}
}

// race returns the first connection made to any of the routes, or else the first
// error. The caller ends ctx afterwards, which ends the other attempts.
func race(ctx context.Context, routes []netip.AddrPort, dial func(netip.AddrPort) (*tls.Conn, error)) (*tls.Conn, error) {
	outcomes := make(chan attempt)
	var firstErr error
	for started, failed := 0, 0; failed < len(routes); {
		var next <-chan time.Time
		if started < len(routes) {
			go try(ctx, routes[started], dial, outcomes)
			started++
			next = time.After(headStart)
		}
		select {
		case a := <-outcomes:
			if a.err == nil {
				return a.conn, nil
			}
			if failed++; failed == 1 {
				firstErr = a.err
			}
		case <-next:
		case <-ctx.Done():
			return nil, fmt.Errorf("no answer at %s: %w", routes[0], ctx.Err())
		}
	}
	return nil, firstErr
}

// routes returns the addresses at which a node may be, likeliest first.
func (d *directory) routes(name string) []netip.AddrPort {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[name]
	switch {
	case p == nil:
		return nil
	case p == d.own && !d.port.IP().IsValid():
		return slices.Insert(p.advertised(), 0, netip.AddrPortFrom(loopback(), d.port.Number()))
	case !p.reached.IsValid():
		return p.advertised()
	}
	others := slices.DeleteFunc(p.advertised(), func(a netip.AddrPort) bool { return a == p.reached })
	return slices.Insert(others, 0, p.reached)
}

func (d *directory) reachedAt(name string, address netip.AddrPort) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.find(name).reached = address
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
