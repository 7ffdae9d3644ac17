package gossip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"

	"sitebox/gossip/port"
)

// A Visitor calls on members without taking a place among them: they learn nothing of it by gossip.
type Visitor struct {
	identity Identity
	cert     tls.Certificate
	port     *port.Port
}

// Visit takes the address and port that the node would have, until Close.
func Visit(id Identity, address netip.Addr, number int) (v *Visitor, err error) {
	v = &Visitor{identity: id}
	if v.cert, _, err = id.load(); err != nil {
		return nil, err
	}
	v.port, err = bind(address, number)
	return v, err
}

// Dial connects to whichever node of the cluster is at an address.
func (v *Visitor) Dial(ctx context.Context, to netip.AddrPort, p Protocol) (net.Conn, error) {
	config := tlsConfig(p, func(chain []*x509.Certificate) error {
		_, err := verify(chain, fingerprint(v.identity.Credentials.CA))
		return err
	})
	config.Certificates = []tls.Certificate{v.cert}
	c, err := dialTLS(ctx, v.port, to, config)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close gives the port back.
func (v *Visitor) Close() error { return v.port.Close() }
