package gossip

// A machine that held a replica knows the CA's key, and could certify itself again
// after its removal. So the CA's word alone is not enough. A certificate that the
// roster lists must be for the listed key, and one that is newer than the roster
// must be signed by the roster's voucher, a key that is replaced at every removal.
// It is signed by the earlier vouchers too, for members that have been off since.

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"

	"sitebox/gossip/packet"
	"sitebox/internal/api"
)

// maxVouchers is how many removals a member may sleep through, and still know the machines that joined after them.
const maxVouchers = 64

// vouchersID names the certificate's extension. It is under the arc for experiments, and means nothing outside a cluster.
func vouchersID() asn1.ObjectIdentifier { return asn1.ObjectIdentifier{1, 3, 6, 1, 3, DefaultPort, 1} }

// Rotate returns the authority with new secrets in the place of those that a removed
// machine may know, and their part in the roster. Earlier tokens are no good to it.
func (a Authority) Rotate() (Authority, api.Locks) {
	voucher := Key(random(ed25519.SeedSize))
	a.TokenKey = random(sha256.Size)
	a.Vouchers = append([]Key{voucher}, a.Vouchers[:min(len(a.Vouchers), maxVouchers-1)]...)
	return a, api.Locks{Voucher: voucher.Public(), Seal: random(packet.KeySize)}
}

func claim(h holder, key []byte) []byte {
	return fmt.Appendf(nil, "sitebox member %s %d %x", h.name, h.serial, key)
}

// vouch returns the extensions of a peer's certificate.
func (a Authority) vouch(peer api.Peer) []pkix.Extension {
	if len(a.Vouchers) == 0 {
		return nil
	}
	var signatures []byte
	for _, voucher := range a.Vouchers {
		signatures = append(signatures, ed25519.Sign(voucher.private(), claim(holder{peer.Name, peer.Serial}, peer.Key))...)
	}
	return []pkix.Extension{{Id: vouchersID(), Value: signatures}}
}

// accepts reports whether a certificate that the CA has signed is a present member's.
func (d *directory) accepts(cert *x509.Certificate) bool {
	h := holderOf(cert)
	key, _ := cert.PublicKey.(ed25519.PublicKey)
	d.mu.Lock()
	defer d.mu.Unlock()
	if h.serial <= d.serial {
		return d.isCurrent(h) && key.Equal(ed25519.PublicKey(d.peers[h.name].listed.Key))
	}
	if len(d.voucher) != ed25519.PublicKeySize { // nobody has ever been removed
		return true
	}
	for _, extension := range cert.Extensions {
		if !extension.Id.Equal(vouchersID()) || len(extension.Value) > maxVouchers*ed25519.SignatureSize {
			continue
		}
		for signature := range slices.Chunk(extension.Value, ed25519.SignatureSize) {
			if ed25519.Verify(d.voucher, claim(h, key), signature) {
				return true
			}
		}
	}
	return false
}
