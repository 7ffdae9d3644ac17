package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"sitebox/internal/wire"
)

// MaxMessage bounds a message once it is encoded.
const MaxMessage = 256 << 20

// frame is a message with its number, an acknowledgement, or both. It is written as
// a header and then the body, and not as CBOR, which would copy every byte twice more.
type frame struct {
	number uint64 // from 1
	taken  uint64 // the number of the last message that its sender has taken
	body   wire.Raw
}

// A header is a version byte, the two numbers, and the body's length in four bytes, all big-endian.
const (
	version    = 1
	headerSize = 1 + 8 + 8 + 4
)

func (f frame) write(conn *wire.Conn) error {
	header := append(make([]byte, 0, headerSize), version)
	header = binary.BigEndian.AppendUint64(header, f.number)
	header = binary.BigEndian.AppendUint64(header, f.taken)
	header = binary.BigEndian.AppendUint32(header, uint32(len(f.body)))
	_, err := (&net.Buffers{header, f.body}).WriteTo(conn.Conn)
	return err
}

func readFrame(from io.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[17:])
	if header[0] > version {
		return frame{}, fmt.Errorf("%w: it is from a later release of sitebox", ErrRefused)
	} else if size > MaxMessage {
		return frame{}, fmt.Errorf("%w: its %d bytes are over the limit of %d", ErrRefused, size, MaxMessage)
	}
	f := frame{number: binary.BigEndian.Uint64(header[1:]), taken: binary.BigEndian.Uint64(header[9:]), body: make([]byte, size)}
	_, err := io.ReadFull(from, f.body)
	return f, err
}
