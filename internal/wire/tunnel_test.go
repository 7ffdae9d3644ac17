package wire

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"
)

const echoSome StreamMethod[int64] = "echo-some"

// echoing returns the client of a server that echoes so many bytes, and the count of its connections.
func echoing(t *testing.T) (client *Client, dials *int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	mux := &Mux{}
	echoSome.Handle(mux, func(_ context.Context, _ Request, most int64) (func(*Conn), error) {
		return func(c *Conn) { _, _ = io.CopyN(c, c, most) }, nil
	})
	var server sync.WaitGroup
	t.Cleanup(server.Wait)
	server.Go(func() { Serve(t.Context(), listener, mux.Answer) })
	dials = new(int)
	client = &Client{Dial: func(context.Context) (net.Conn, error) { *dials++; return net.Dial("tcp", listener.Addr().String()) }}
	t.Cleanup(client.Close)
	return client, dials
}

// part closes a tunnel, and gives its connection time to come back.
func part(client *Client, tunnel *Conn) {
	tunnel.Close()
	for began := time.Now(); time.Since(began) < partingTime; time.Sleep(time.Millisecond) {
		if idle := client.take(); idle != nil {
			client.keep(idle)
			return
		}
	}
}

func TestASlowReaderKeepsNoDeadConnection(t *testing.T) {
	client, _ := echoing(t)
	for _, delay := range []time.Duration{partingTime * 5 / 4, 0} {
		conn, err := client.Tunnel(t.Context(), Request{Method: string(echoSome), Body: Marshal(0)})
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(delay)
		part(client, conn)
	}
}

func TestATunnelGivesItsConnectionBack(t *testing.T) {
	client, dials := echoing(t)
	const rounds = 40
	source := rand.NewChaCha8([32]byte{})
	for round := range rounds { // either end may be the first to close, with bytes on their way
		sent := make([]byte, 1+rand.New(source).IntN(200_000))
		_, _ = source.Read(sent)
		echoed, read := len(sent), len(sent)/2
		if round%2 == 0 {
			echoed, read = len(sent)/2, len(sent)
		}
		conn, err := client.Tunnel(t.Context(), Request{Method: string(echoSome), Body: Marshal(echoed)})
		if err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = conn.Write(sent) }()
		if got, err := io.ReadAll(io.LimitReader(conn, int64(read))); err != nil || !bytes.Equal(got, sent[:len(sent)/2]) {
			t.Fatalf("round %d: %d bytes of %d came back: %v", round, len(got), len(sent)/2, err)
		}
		part(client, conn)
	}
	if *dials > rounds/2 { // on a busy machine, some partings take too long
		t.Errorf("%d tunnels took %d connections", rounds, *dials)
	}
}
