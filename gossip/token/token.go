// Package token spells join tokens.
//
// A token is "sb", a version digit, and the lower-case base32 of a body and a
// CRC-32. That envelope is the same in every version, so that a token from a
// later one can be told from a slip of the hand. docs/network.md has the layout.
package token

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"net/netip"
	"strings"
	"time"
	"unicode"
)

// MaxAddresses is the most that a token carries, to keep it short.
const MaxAddresses = 4

const (
	prefix    = "sb1"
	macSize   = 12
	fixedSize = len(Fingerprint{}) + 4
)

// The reasons that text is not a token.
var (
	ErrNotToken = errors.New("that is not a join token")
	ErrDamaged  = errors.New("the token is mistyped or cut off")
	ErrTooNew   = errors.New("the token is from a later version of sitebox")
)

// Fingerprint names a cluster by its CA. It is no secret.
type Fingerprint [16]byte

// Token says which cluster to join and where to look, and proves the right to.
type Token struct {
	Cluster   Fingerprint
	Expires   time.Time
	Addresses []netip.AddrPort
	mac       [macSize]byte
}

// New makes a token, signed with key, that has the first few of the addresses.
func New(key []byte, cluster Fingerprint, expires time.Time, addresses []netip.AddrPort) Token {
	t := Token{Cluster: cluster, Expires: time.Unix(min(max(expires.Unix(), 0), math.MaxUint32), 0)}
	for _, a := range addresses {
		if a.IsValid() && len(t.Addresses) < MaxAddresses {
			t.Addresses = append(t.Addresses, netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port()))
		}
	}
	copy(t.mac[:], t.sign(key))
	return t
}

// SignedBy reports whether the token was made with key, and has not been altered.
func (t Token) SignedBy(key []byte) bool { return hmac.Equal(t.mac[:], t.sign(key)) }

func (t Token) sign(key []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(t.appendClaims([]byte(prefix)))
	return mac.Sum(nil)[:macSize]
}

func (t Token) appendClaims(b []byte) []byte {
	b = append(b, t.Cluster[:]...)
	b = binary.BigEndian.AppendUint32(b, uint32(t.Expires.Unix()))
	for _, a := range t.Addresses {
		ip := a.Addr().AsSlice()
		b = append(append(b, byte(len(ip))), ip...)
		b = binary.BigEndian.AppendUint16(b, a.Port())
	}
	return b
}

// String spells the token as one word of letters and digits.
func (t Token) String() string { return wrap(prefix, append(t.appendClaims(nil), t.mac[:]...)) }

func encoding() *base32.Encoding {
	return base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
}

func wrap(head string, body []byte) string {
	sum := crc32.Update(crc32.ChecksumIEEE([]byte(head)), crc32.IEEETable, body)
	return head + encoding().EncodeToString(binary.BigEndian.AppendUint32(body[:len(body):len(body)], sum))
}

// Parse reads a token in either case, and overlooks what pasting adds to one.
func Parse(text string) (Token, error) {
	text = strings.Map(dropStray, text)
	if !strings.HasPrefix(text, prefix[:2]) {
		return Token{}, ErrNotToken
	}
	head := text[:min(len(text), len(prefix))]
	raw, err := encoding().DecodeString(text[len(head):])
	if err != nil || len(raw) < crc32.Size {
		return Token{}, ErrDamaged
	}
	body := raw[:len(raw)-crc32.Size]
	switch {
	case wrap(head, body) != text:
		return Token{}, ErrDamaged
	case head != prefix:
		return Token{}, ErrTooNew
	}
	return parseBody(body)
}

func dropStray(r rune) rune {
	if unicode.In(r, unicode.White_Space, unicode.Quotation_Mark, unicode.Cf) || r == '`' || r == '\\' {
		return -1
	}
	return unicode.ToLower(r)
}

func parseBody(body []byte) (Token, error) {
	if len(body) < fixedSize+macSize {
		return Token{}, ErrDamaged
	}
	t := Token{
		Cluster: Fingerprint(body),
		Expires: time.Unix(int64(binary.BigEndian.Uint32(body[len(Fingerprint{}):])), 0),
		mac:     [macSize]byte(body[len(body)-macSize:]),
	}
	for rest := body[fixedSize : len(body)-macSize]; len(rest) > 0; {
		end := 1 + int(rest[0])
		if len(rest) < end+2 || len(t.Addresses) == MaxAddresses {
			return Token{}, ErrDamaged
		}
		ip, ok := netip.AddrFromSlice(rest[1:end])
		if !ok {
			return Token{}, ErrDamaged
		}
		t.Addresses = append(t.Addresses, netip.AddrPortFrom(ip, binary.BigEndian.Uint16(rest[end:])))
		rest = rest[end+2:]
	}
	return t, nil
}
