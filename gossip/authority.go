package gossip

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"time"

	"sitebox/gossip/packet"
	"sitebox/gossip/token"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// version numbers the stored keys and the join exchange.
const version = 1

const newTokenHint = "run `sitebox token` on a member of the cluster for a new one"

// Authority holds a cluster's secrets, with which it admits machines.
type Authority struct {
	Version int
	// Key signs certificates, and CA is its own.
	Key Key
	CA  []byte
	// GossipKey seals the packets by which members find each other, and TokenKey signs tokens.
	GossipKey, TokenKey []byte
	// Vouchers sign certificates too, the latest first.
	Vouchers []Key `cbor:",omitempty"`
}

// NewAuthority makes the secrets of a new cluster.
func NewAuthority() (Authority, error) {
	key, err := NewKey()
	if err != nil {
		return Authority{}, err
	}
	a := Authority{Version: version, Key: key, GossipKey: random(packet.KeySize), TokenKey: random(sha256.Size)}
	self := template("sitebox authority", 0)
	self.IsCA, self.KeyUsage = true, x509.KeyUsageCertSign
	a.CA, err = x509.CreateCertificate(rand.Reader, self, self, key.private().Public(), key.private())
	return a, err
}

func random(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

// template describes a certificate that is good at any date.
func template(name string, serial uint64) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		SerialNumber:          new(big.Int).SetUint64(serial),
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
	}
}

func fingerprint(ca []byte) token.Fingerprint {
	sum := sha256.Sum256(ca)
	return token.Fingerprint(sum[:])
}

// Token makes a join token that names the first few of the addresses.
func (a Authority) Token(expires time.Time, addresses []netip.AddrPort) string {
	return token.New(a.TokenKey, fingerprint(a.CA), expires, addresses).String()
}

// Check returns nil if the application has a token of this cluster's that is still good.
func (a Authority) Check(app Application, now time.Time) error {
	if err := checkVersion("the cluster's keys", a.Version); err != nil {
		return err
	}
	t, err := parseToken(string(app.Proof))
	switch {
	case err != nil:
		return err
	case t.Cluster != fingerprint(a.CA):
		return wire.Errorf(wire.Denied, "the token is for another cluster").Hintf(newTokenHint)
	case !t.SignedBy(a.TokenKey) && len(a.Vouchers) > 0:
		return wire.Errorf(wire.Denied, "the token is wrong, or was made before a node was removed").Hintf(newTokenHint)
	case !t.SignedBy(a.TokenKey):
		return wire.Errorf(wire.Denied, "the token is wrong: this cluster did not issue it").Hintf(newTokenHint)
	case now.After(t.Expires):
		return wire.Errorf(wire.Denied, "the token expired at %s", t.Expires.UTC().Format(time.DateTime+" MST")).Hintf(newTokenHint)
	}
	return nil
}

func parseToken(text string) (token.Token, error) {
	t, err := token.Parse(text)
	switch {
	case errors.Is(err, token.ErrTooNew):
		return t, wire.Errorf(wire.Invalid, "%v", err).Hintf("copy the cluster's sitebox binary to this machine")
	case err != nil:
		return t, wire.Errorf(wire.Invalid, "%v", err).Hintf("copy all of the word that `sitebox token` prints on a member; it begins with sb1")
	}
	return t, nil
}

// Certify returns the credentials of an admitted machine. Equal peers get equal ones.
func (a Authority) Certify(peer api.Peer) (Credentials, error) {
	if err := errors.Join(checkVersion("the cluster's keys", a.Version), a.Key.check(), checkPublic(peer.Key)); err != nil {
		return Credentials{}, err
	}
	ca, err := x509.ParseCertificate(a.CA)
	if err != nil {
		return Credentials{}, fmt.Errorf("read the cluster's certificate: %w", err)
	}
	wanted := template(peer.Name, peer.Serial)
	wanted.ExtraExtensions = a.vouch(peer)
	cert, err := x509.CreateCertificate(rand.Reader, wanted, ca, ed25519.PublicKey(peer.Key), a.Key.private())
	if err != nil {
		return Credentials{}, fmt.Errorf("certify %s: %w", peer.Name, err)
	}
	return Credentials{Version: version, Certificate: cert, CA: a.CA, GossipKey: a.GossipKey}, nil
}

func checkVersion(what string, v int) error {
	switch {
	case v > version:
		return wire.Errorf(wire.Invalid, "%s are of version %d, and this sitebox knows only version %d", what, v, version).Hintf("upgrade sitebox")
	case v < 1:
		return wire.Errorf(wire.Invalid, "%s are missing", what)
	}
	return nil
}
