package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// partingTime is how long the other end of a tunnel may take to close it too. After that the connection is given up,
// unless the server has already sent its end: a client that reads that late still keeps the connection for its next call.
const partingTime = time.Second

// tunnel is a stream that only borrows its connection. It carries pieces, each after its length. An empty one is the end.
type tunnel struct {
	*Conn
	closed atomic.Bool
	// limit sets the deadline for parting.
	limit func(time.Time) error
	// parted yields, once the tunnel is closed, whether the connection can carry another call.
	parted chan bool

	reading sync.Mutex
	left    int // of the piece that is being read
	readErr error

	writing  sync.Mutex
	piece    []byte
	writeErr error
}

var errEnd = errors.New("the other end has closed the tunnel")

func newTunnel(conn *Conn, limit func(time.Time) error) *tunnel {
	return &tunnel{Conn: conn, limit: limit, parted: make(chan bool, 1)}
}

func (t *tunnel) Read(p []byte) (int, error) {
	if t.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := t.read(p)
	if errors.Is(err, errEnd) {
		err = io.EOF
	}
	return n, err
}

func (t *tunnel) read(p []byte) (n int, err error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	if t.left == 0 && t.readErr == nil {
		if t.left, t.readErr = readSize(t.Conn, math.MaxInt32); t.left == 0 && t.readErr == nil {
			t.readErr = errEnd
		}
	}
	if t.readErr == nil {
		n, t.readErr = t.Conn.Read(p[:min(len(p), t.left)])
		t.left -= n
	}
	return n, t.readErr
}

func (t *tunnel) Write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.closed.Load() {
		return 0, net.ErrClosed
	} else if len(p) > 0 && t.write(p) != nil {
		return 0, t.writeErr
	}
	return len(p), nil
}

func (t *tunnel) write(p []byte) error {
	if t.writeErr == nil {
		t.piece = append(binary.BigEndian.AppendUint32(t.piece[:0], uint32(len(p))), p...)
		_, t.writeErr = t.Conn.Write(t.piece)
	}
	return t.writeErr
}

// Close does not wait. A Write that is under way returns within partingTime, and so does a client's Read.
func (t *tunnel) Close() error {
	if t.closed.Swap(true) {
		return nil
	}
	err := t.limit(time.Now().Add(partingTime))
	go func() {
		t.writing.Lock()
		err := t.write(nil)
		t.writing.Unlock()
		for unwanted := make([]byte, 1024); err == nil; {
			_, err = t.read(unwanted)
		}
		t.parted <- errors.Is(err, errEnd) && t.SetDeadline(time.Time{}) == nil
	}()
	return err
}
