// Package packet lays out the datagrams on the cluster's UDP port.
//
// Each begins with "sb", a version and a [Kind]. Those that a machine sends
// before it has joined are plain and all of one size, so that an answer is never
// larger than its question. Those between members are sealed with the gossip key.
package packet

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	magic      = "sb\x01"
	headerSize = len(magic) + 1
	// PlainSize is the length of every plain packet.
	PlainSize = headerSize + len(Word{})
)

// Kind says what a packet is for.
type Kind byte

// Plain kinds.
const (
	Seek  Kind = 1 // is any cluster there?
	Found Kind = 2 // the one with this fingerprint is
	Probe Kind = 3 // a nonce that tests the way to a port
)

// Sealed kinds.
const (
	Hello   Kind = 16 // answer if you have lost sight of me
	Here    Kind = 17 // the answer
	Gossip  Kind = 18 // a packet of memberlist's
	Dropped Kind = 19 // you are not in my roster
)

// Word is the content of a plain packet.
type Word = [16]byte

// Plain makes a plain packet.
func Plain(kind Kind, word Word) []byte { return append(header(kind), word[:]...) }

// ParsePlain reads a plain packet, and reports whether b is one.
func ParsePlain(b []byte) (Kind, Word, bool) {
	if len(b) != PlainSize || !bytes.HasPrefix(b, []byte(magic)) {
		return 0, Word{}, false
	}
	return Kind(b[len(magic)]), Word(b[headerSize:]), true
}

func header(kind Kind) []byte { return append([]byte(magic), byte(kind)) }

// Sender is who sealed a packet.
type Sender struct {
	Name string
	// Serial is that of its certificate.
	Serial uint64
	// Run is drawn afresh each time that its agent starts.
	Run uint64
	// Edition is that of its metadata which everyone should have by now.
	Edition uint64
}

// Sealed is the content of a sealed packet.
type Sealed struct {
	Kind Kind
	From Sender
	Body []byte
}

// KeySize is the length of a gossip key.
const KeySize = chacha20poly1305.KeySize

// Cipher seals and opens packets. It is XChaCha20-Poly1305, whose nonces are
// long enough to be drawn at random under one key for the life of a cluster.
type Cipher struct{ aead cipher.AEAD }

// NewCipher makes the Cipher for a gossip key.
func NewCipher(key []byte) (Cipher, error) {
	aead, err := chacha20poly1305.NewX(key)
	return Cipher{aead}, err
}

// Seal makes a sealed packet.
func (c Cipher) Seal(s Sealed) []byte {
	text := binary.BigEndian.AppendUint64(nil, s.From.Serial)
	text = binary.BigEndian.AppendUint64(text, s.From.Run)
	text = binary.BigEndian.AppendUint64(text, s.From.Edition)
	text = binary.BigEndian.AppendUint16(text, uint16(len(s.From.Name)))
	text = append(append(text, s.From.Name...), s.Body...)

	var nonce [chacha20poly1305.NonceSizeX]byte
	rand.Read(nonce[:])
	return c.aead.Seal(append(header(s.Kind), nonce[:]...), nonce[:], text, header(s.Kind))
}

// Open reads a sealed packet, and reports whether b is one of this cluster's.
// The result shares no memory with b.
func (c Cipher) Open(b []byte) (Sealed, bool) {
	const textAt, nameAt = headerSize + chacha20poly1305.NonceSizeX, 3*8 + 2
	if len(b) < textAt || !bytes.HasPrefix(b, []byte(magic)) {
		return Sealed{}, false
	}
	text, err := c.aead.Open(nil, b[headerSize:textAt], b[textAt:], b[:headerSize])
	if err != nil || len(text) < nameAt {
		return Sealed{}, false
	}
	bodyAt := nameAt + int(binary.BigEndian.Uint16(text[nameAt-2:]))
	if len(text) < bodyAt {
		return Sealed{}, false
	}
	from := Sender{
		Name:    string(text[nameAt:bodyAt]),
		Serial:  binary.BigEndian.Uint64(text),
		Run:     binary.BigEndian.Uint64(text[8:]),
		Edition: binary.BigEndian.Uint64(text[16:]),
	}
	return Sealed{Kind: Kind(b[len(magic)]), From: from, Body: text[bodyAt:]}, true
}

// KindOf returns what a packet claims to be for, which says what key opens it.
func KindOf(b []byte) Kind {
	if len(b) < headerSize {
		return 0
	}
	return Kind(b[len(magic)])
}
