package gossip

// A node must not go on as a member once it has been removed, nor beside an older
// copy of itself, as from a cloned disk. Packets only raise the suspicion, since a
// removed machine could forge them. It is settled by an inquiry, over TLS.

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const (
	// inquiryProtocol is served to whoever the CA has certified, member or not.
	inquiryProtocol Protocol = "sitebox-inquiry/1"
	// openingInquiry is how long Open waits for peers that may all be off.
	openingInquiry = time.Second
	// inquiryPause bounds the rate of inquiries.
	inquiryPause = 200 * time.Millisecond
	// sameAge is the difference within which neither of two copies counts as the older.
	sameAge      = time.Second
	maxTestimony = 4 << 10
)

// The reasons for which a node is ousted.
var (
	ErrRemoved = errors.New("has been removed from its cluster")
	ErrCloned  = errors.New("is already running")
)

// testimony is the answer to an inquiry.
type testimony struct {
	// Removed and Seen are about the caller: Seen is where its name is thought to be alive.
	Removed bool
	Seen    []netip.AddrPort
	// Run and Age are about the witness.
	Run uint64
	Age time.Duration
}

// Ousted delivers [ErrRemoved] or [ErrCloned], wrapped, if the node must stop.
func (m *Mesh) Ousted() <-chan error { return m.ousted }

func (m *Mesh) testify(c *tls.Conn) {
	defer c.Close()
	caller := holderOf(c.ConnectionState().PeerCertificates[0])
	t := testimony{Removed: !m.directory.admits(caller), Run: m.self.Run, Age: time.Since(m.opened)}
	if member, _ := m.Member(caller.name); member.Alive && !t.Removed {
		t.Seen = m.directory.routes(caller.name)
	}
	_ = wire.WriteFrame(c, t) // the caller may ask again
}

// inquireAtOpening asks every address that the roster has, until one other member has answered.
func (m *Mesh) inquireAtOpening(roster api.Roster) error {
	ctx, cancel := context.WithTimeout(m.ctx, openingInquiry)
	defer cancel()
	var routes []netip.AddrPort
	for _, peer := range roster.Peers {
		if to, err := netip.ParseAddrPort(peer.Address); err == nil && !slices.Contains(m.Addresses(), to) {
			routes = append(routes, to)
		}
	}
	type outcome struct {
		answered bool
		verdict  error
	}
	outcomes := make(chan outcome, len(routes))
	for _, to := range routes {
		go func() {
			answered, verdict := m.inquire(ctx, to, true)
			outcomes <- outcome{answered, verdict}
		}()
	}
	for range routes {
		if o := <-outcomes; o.answered {
			return o.verdict
		}
	}
	return nil
}

// followSuspicions makes an inquiry at each address that gives cause for one.
func (m *Mesh) followSuspicions() {
	for m.pause(inquiryPause) {
		select {
		case <-m.ctx.Done():
		case to := <-m.suspicions:
			ctx, cancel := context.WithTimeout(m.ctx, probeTimeout)
			if _, verdict := m.inquire(ctx, to, false); verdict != nil {
				offer(m.ousted, verdict)
			}
			cancel()
		}
	}
}

// inquire asks whoever is at an address and, with follow, whoever that one takes for this node.
func (m *Mesh) inquire(ctx context.Context, to netip.AddrPort, follow bool) (answered bool, verdict error) {
	witness, t, err := m.hear(ctx, to)
	switch {
	case err != nil || t.Run == m.self.Run:
		return false, nil
	case t.Removed:
		return true, fmt.Errorf("%s %w, as %s says", m.self.Name, ErrRemoved, witness.name)
	case witness == holder{m.self.Name, m.self.Serial}:
		if lead := t.Age - time.Since(m.opened); lead > sameAge || lead > -sameAge && t.Run > m.self.Run {
			return true, fmt.Errorf("%s %w at %s: this machine has a copy of its files, as from a cloned disk", m.self.Name, ErrCloned, to)
		}
		m.complain.warn("another machine is using this node's name, and will stop", "address", to)
	case follow:
		for _, seen := range t.Seen {
			if _, verdict := m.inquire(ctx, seen, false); verdict != nil {
				return true, verdict
			}
		}
	}
	return true, nil
}

func (m *Mesh) hear(ctx context.Context, to netip.AddrPort) (witness holder, t testimony, err error) {
	config := tlsConfig(inquiryProtocol, func(chain []*x509.Certificate) (err error) {
		witness, err = m.verify(chain)
		return err
	})
	config.Certificates = []tls.Certificate{m.cert}
	c, err := dialTLS(ctx, m.port, to, config)
	if err != nil {
		return witness, t, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.NetConn().Close() })()
	err = wire.ReadFrame(c, maxTestimony, &t)
	return witness, t, err
}
