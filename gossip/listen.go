package gossip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"sitebox/gossip/port"
)

// handshakeTimeout bounds each step before a connection is known to be a member's.
const handshakeTimeout = 10 * time.Second

// Protocol names what a connection is for, such as "sitebox-raft/1". It is chosen by ALPN.
type Protocol string

const (
	gossipProtocol Protocol = "sitebox-gossip/1"
	// joinProtocol has its version inside, so that a mismatch can be explained.
	joinProtocol Protocol = "sitebox-join"
)

// Listen returns the listener for members' connections of one protocol, and
// closes any earlier one. While a protocol has none, its connections are refused.
func (m *Mesh) Listen(p Protocol) net.Listener {
	return m.streams.listen(p, net.TCPAddrFromAddrPort(m.Address()))
}

// PeerName returns the name in the certificate at the other end of a connection
// that a Mesh accepted or dialled, and "" for any other connection.
func PeerName(c net.Conn) string {
	if c, ok := c.(*conn); ok {
		return holderOf(c.peer).name
	}
	return ""
}

// accept takes a connection from the port.
func (m *Mesh) accept(raw net.Conn) {
	ctx, cancel := context.WithCancel(m.ctx)
	m.streams.addPending(pending{raw, cancel})
	m.loops.Go(func() {
		defer cancel()
		defer m.streams.dropPending(raw)
		c := tls.Server(raw, &tls.Config{GetConfigForClient: m.serverConfig})
		_ = raw.SetDeadline(time.Now().Add(handshakeTimeout))
		if err := c.Handshake(); err != nil {
			if errors.Is(err, errStranger) {
				m.complain.warn("refused a connection", "from", raw.RemoteAddr(), "error", err)
			}
			raw.Close()
			return
		}
		p := Protocol(c.ConnectionState().NegotiatedProtocol)
		switch p {
		case joinProtocol:
			m.serveJoin(ctx, c)
			return
		case inquiryProtocol:
			m.testify(c)
			return
		}
		m.streams.dropPending(raw)
		_ = raw.SetDeadline(time.Time{})
		if adopted, err := m.adopt(c); err == nil && !m.streams.deliver(p, adopted) {
			adopted.Close()
		}
	})
}

// serverConfig demands a member's certificate for every protocol but joining and inquiries.
func (m *Mesh) serverConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if len(hello.SupportedProtos) != 1 {
		return nil, errors.New("not a sitebox connection")
	}
	p := Protocol(hello.SupportedProtos[0])
	config := tlsConfig(p, func(chain []*x509.Certificate) error {
		_, err := m.verify(chain)
		if p == inquiryProtocol && errors.Is(err, errStranger) {
			return nil
		}
		return err
	})
	config.Certificates, config.ClientAuth = []tls.Certificate{m.cert}, tls.RequireAnyClientCert
	switch {
	case p == joinProtocol && m.admit != nil:
		config.ClientAuth, config.VerifyConnection = tls.NoClientCert, nil
	case p != inquiryProtocol && m.streams.listener(p) == nil:
		// Offering another protocol has TLS tell the caller that this one is not served.
		config.NextProtos = []string{string(gossipProtocol)}
	}
	return config, nil
}

var errStranger = errors.New("is no longer a member")

// verify checks that a chain is that of a present member.
func (m *Mesh) verify(chain []*x509.Certificate) (holder, error) {
	h, err := verify(chain, m.cluster)
	if err == nil && !m.directory.accepts(chain[0]) {
		err = fmt.Errorf("%s (certificate %d) %w", h.name, h.serial, errStranger)
	}
	return h, err
}

// adopt takes charge of a member's connection, or closes it.
func (m *Mesh) adopt(c *tls.Conn) (net.Conn, error) {
	adopted := &conn{Conn: c, peer: c.ConnectionState().PeerCertificates[0], streams: m.streams}
	// The roster is asked again since it may have changed before the connection could be cut.
	if !m.streams.add(adopted) || !m.directory.accepts(adopted.peer) {
		adopted.Close()
		return nil, net.ErrClosed
	}
	if local, _ := port.Ends(c); m.directory.connected(PeerName(adopted), local.Addr()) {
		m.cardChanged.raise()
	}
	return adopted, nil
}
