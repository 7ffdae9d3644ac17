// Package wire carries messages between commands and agents, and between agents.
//
// A frame is a four-byte big-endian length and that much CBOR. A call is one
// [Request] frame answered by one reply frame, after which the connection may
// carry another call, or become a stream of frames if the method says so. A
// connection never carries two calls at once: a [Client] opens more instead,
// which keeps back-pressure the kernel's business.
//
// Readers ignore fields that they do not know, so adding a field needs no new
// [Version].
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"sitebox/internal/cbor"
)

// Version numbers the protocol. A request from a later version is refused.
const Version = 1

const (
	// MaxRequest bounds the frames that a server reads.
	MaxRequest = 16 << 20
	// MaxReply bounds the frames that a client reads.
	MaxReply = 1 << 30
	// usualSize is room for most messages.
	usualSize = 512
)

// Raw is a message that has not been decoded.
type Raw = cbor.Raw

// Marshal encodes a message. It panics on types that have no encoding, such as channels.
func Marshal(v any) Raw { return cbor.Append(make([]byte, 0, usualSize), v) }

// Unmarshal decodes a message.
func Unmarshal(data []byte, v any) error { return cbor.Decode(data, v) }

// WriteFrame writes v as one frame, in one Write.
func WriteFrame(w io.Writer, v any) error {
	frame := cbor.Append(make([]byte, 4, usualSize), v)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := w.Write(frame)
	return err
}

// ReadFrame reads one frame of at most limit bytes into v. It returns io.EOF
// only between frames. Memory grows with what arrives, not with what is announced.
func ReadFrame(r io.Reader, limit int, v any) error {
	size, err := readSize(r, limit)
	if err != nil {
		return err
	}
	body, err := readBody(r, size)
	if err != nil {
		return err
	}
	return Unmarshal(body, v)
}

func readSize(r io.Reader, limit int) (int, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > int64(limit) {
		return 0, Errorf(Invalid, "a message of %d bytes is over the limit of %d", size, limit)
	}
	return int(size), nil
}

func readBody(r io.Reader, size int) ([]byte, error) {
	var body []byte
	for len(body) < size {
		had, room := len(body), min(size, max(64<<10, 4*len(body)))
		body = append(make([]byte, 0, room), body...)[:room]
		if _, err := io.ReadFull(r, body[had:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// Conn is a connection that carries frames. Several goroutines may send, and one may receive.
type Conn struct {
	net.Conn
	in    *bufio.Reader
	limit int
}

// NewConn wraps c, and refuses incoming frames of more than limit bytes.
func NewConn(c net.Conn, limit int) *Conn {
	return &Conn{Conn: c, in: bufio.NewReader(c), limit: limit}
}

// Read reads bytes that follow the last frame received.
func (c *Conn) Read(p []byte) (int, error) { return c.in.Read(p) }

// Send writes one frame.
func (c *Conn) Send(v any) error { return WriteFrame(c.Conn, v) }

// Receive reads one frame.
func (c *Conn) Receive(v any) error { return ReadFrame(c.in, c.limit, v) }
