package gossip

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"sitebox/gossip/token"
	"sitebox/internal/wire"
)

// Key is a private key: the seed of an Ed25519 pair.
type Key []byte

// NewKey makes a key.
func NewKey() (Key, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return private.Seed(), nil
}

// Public returns the half that others may know, or nil if k is not a key.
func (k Key) Public() []byte {
	if k.check() != nil {
		return nil
	}
	return k.private().Public().(ed25519.PublicKey)
}

func (k Key) private() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k) }

func (k Key) check() error {
	if len(k) != ed25519.SeedSize {
		return errors.New("the private key is damaged")
	}
	return nil
}

func checkPublic(key []byte) error {
	if len(key) != ed25519.PublicKeySize {
		return wire.Errorf(wire.Invalid, "the machine's key is not an Ed25519 key")
	}
	return nil
}

// Credentials are what a cluster gives to a machine that it admits.
type Credentials struct {
	Version         int
	Certificate, CA []byte
	GossipKey       []byte
}

// Identity is all that a node must keep in order to be itself. It is secret.
type Identity struct {
	Name        string
	Key         Key
	Credentials Credentials
}

// holder is whom a certificate was given to.
type holder struct {
	name   string
	serial uint64
}

// load checks that the parts of an identity belong together, and readies it for TLS.
func (id Identity) load() (tls.Certificate, holder, error) {
	if err := errors.Join(checkVersion("the credentials", id.Credentials.Version), id.Key.check()); err != nil {
		return tls.Certificate{}, holder{}, err
	}
	der := [][]byte{id.Credentials.Certificate, id.Credentials.CA}
	chain := make([]*x509.Certificate, len(der))
	for i := range der {
		var err error
		if chain[i], err = x509.ParseCertificate(der[i]); err != nil {
			return tls.Certificate{}, holder{}, err
		}
	}
	self, err := verify(chain, fingerprint(id.Credentials.CA))
	if err != nil {
		return tls.Certificate{}, holder{}, err
	}
	if self.name != id.Name {
		return tls.Certificate{}, holder{}, fmt.Errorf("the certificate is for %q", self.name)
	}
	if !ed25519.PublicKey(id.Key.Public()).Equal(chain[0].PublicKey) {
		return tls.Certificate{}, holder{}, errors.New("the certificate is for another key")
	}
	return tls.Certificate{Certificate: der, PrivateKey: id.Key.private(), Leaf: chain[0]}, self, nil
}

var errOtherCluster = errors.New("it belongs to another cluster")

// verify checks that chain is a node's certificate followed by the CA of the
// given cluster. Dates play no part: a cluster that was off for years, or whose
// clocks are wrong, must still form.
func verify(chain []*x509.Certificate, cluster token.Fingerprint) (holder, error) {
	if len(chain) != 2 || fingerprint(chain[1].Raw) != cluster {
		return holder{}, errOtherCluster
	}
	if err := chain[0].CheckSignatureFrom(chain[1]); err != nil {
		return holder{}, fmt.Errorf("its certificate is not the cluster's: %w", err)
	}
	return holderOf(chain[0]), nil
}

func holderOf(cert *x509.Certificate) holder {
	return holder{cert.Subject.CommonName, cert.SerialNumber.Uint64()}
}

// tlsConfig is the part that both ends of every connection share. Check stands in
// for the standard verification, which wants host names and dates.
func tlsConfig(p Protocol, check func(chain []*x509.Certificate) error) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{string(p)},
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true,
		VerifyConnection:       func(s tls.ConnectionState) error { return check(s.PeerCertificates) },
	}
}
