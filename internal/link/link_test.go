package link

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"sitebox/internal/wire"
)

type numbered struct {
	N       int
	Padding []byte
}

// connect joins two ends through a relay that dies after so many bytes either way, even in the middle of a frame.
func connect(a, b *Link[numbered, numbered], bytes int64) {
	aEnd, aRelay := net.Pipe()
	bEnd, bRelay := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.CopyN(to, from, bytes)
		to.Close()
		from.Close()
	}
	go relay(aRelay, bRelay)
	go relay(bRelay, aRelay)
	go a.Carry(wire.NewConn(aEnd, wire.MaxRequest))
	b.Carry(wire.NewConn(bEnd, wire.MaxRequest))
}

func TestEveryMessageArrivesOnceAndInOrder(t *testing.T) {
	const count = 2000
	a, b := New[numbered, numbered](), New[numbered, numbered]()
	go func() {
		for dice := rand.New(rand.NewPCG(1, 1)); t.Context().Err() == nil; {
			connect(a, b, dice.Int64N(2*window))
		}
	}()
	finished := make(chan bool)
	for _, end := range []*Link[numbered, numbered]{a, b} {
		defer end.Close()
		go func() {
			for n := range count {
				end.Room()
				end.Send(numbered{N: n, Padding: make([]byte, n*7%9000)})
			}
			end.Drain()
			finished <- true
		}()
		go func() {
			for n := range count {
				if got, err := end.Receive(); err != nil || got.N != n {
					t.Errorf("message %d came as %d, %v", n, got.N, err)
				}
				end.change(func() {
					if end.outBytes > window+10000 {
						t.Errorf("%d bytes are kept", end.outBytes)
					}
				})
			}
			finished <- true
		}()
	}
	for range 4 {
		<-finished
	}
}

func TestCloseKeepsWhatHasArrived(t *testing.T) {
	a, b := New[numbered, numbered](), New[numbered, numbered]()
	defer a.Close()
	a.Send(numbered{N: 5})
	go connect(a, b, window)
	b.await(func() bool { return len(b.inbox) > 0 })
	b.Close()
	first, _ := b.Receive()
	if _, err := b.Receive(); first.N != 5 || !errors.Is(err, ErrClosed) {
		t.Errorf("got %d, then %v", first.N, err)
	}
}

func TestALaterVersionIsRefused(t *testing.T) {
	ours, theirs := net.Pipe()
	go func() { _, _ = theirs.Write(append([]byte{version + 1}, make([]byte, headerSize)...)) }()
	l := New[numbered, numbered]()
	l.Carry(wire.NewConn(ours, 0))
	if _, err := l.Receive(); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
}
