package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	echo  Method[string, string] = "echo"
	block Method[None, None]     = "block"
	count StreamMethod[int]      = "count"
)

// serve runs a server until the test ends, and returns a client and the number of connections that it has made.
func serve(t *testing.T, mux *Mux) (*Client, *atomic.Int32) {
	path := filepath.Join(t.TempDir(), "s")
	l, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		Serve(t.Context(), l, mux.Answer)
	}()
	dials := new(atomic.Int32)
	client := &Client{Dial: func(context.Context) (net.Conn, error) {
		dials.Add(1)
		return net.Dial("unix", path)
	}}
	t.Cleanup(func() {
		client.Close()
		<-done
	})
	return client, dials
}

func TestCallsShareAConnectionAndKeepTheirErrors(t *testing.T) {
	var mux Mux
	echo.Handle(&mux, func(_ context.Context, _ Request, text string) (string, error) {
		if text == "" {
			return "", Errorf(Denied, "no").Hintf("say something")
		}
		return text, nil
	})
	client, dials := serve(t, &mux)
	if _, err := echo.Call(t.Context(), client, ""); !Is(err, Denied) || AsError(err).Hint != "say something" {
		t.Errorf("the error came back as %#v", err)
	}
	if _, err := block.Call(t.Context(), client, None{}); !Is(err, Invalid) {
		t.Errorf("an unknown method gave %v", err)
	}
	if _, err := Method[int, string](echo).Call(t.Context(), client, 7); !Is(err, Invalid) {
		t.Errorf("a body of the wrong type gave %v", err)
	}
	if got, err := echo.Call(t.Context(), client, "not \xff UTF-8"); got != "not \xff UTF-8" || err != nil {
		t.Errorf("echo = %q, %v", got, err)
	}
	if dials.Load() != 1 {
		t.Errorf("four calls took %d connections", dials.Load())
	}
}

func TestHangingUpEndsTheHandler(t *testing.T) {
	var mux Mux
	ctx, hangUp := context.WithCancel(t.Context())
	ended := make(chan struct{})
	block.Handle(&mux, func(ctx context.Context, _ Request, _ None) (None, error) {
		hangUp()
		<-ctx.Done()
		close(ended)
		return None{}, nil
	})
	client, _ := serve(t, &mux)
	if _, err := block.Call(ctx, client, None{}); !errors.Is(err, context.Canceled) || Answered(err) {
		t.Errorf("the call gave %v", err)
	}
	<-ended
}

func TestStream(t *testing.T) {
	var mux Mux
	count.Handle(&mux, func(_ context.Context, _ Request, step int) (func(*Conn), error) {
		return func(conn *Conn) {
			for n := 0; conn.Receive(&n) == nil && conn.Send(n+step) == nil; {
				continue
			}
		}, nil
	})
	client, _ := serve(t, &mux)
	conn, err := count.Open(t.Context(), client, 3)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	n := 0
	for range 100 {
		if err := errors.Join(conn.Send(n), conn.Receive(&n)); err != nil {
			t.Fatal(err)
		}
	}
	if n != 300 {
		t.Errorf("counted to %d", n)
	}
}

func TestRefusesTooNewAndTooLarge(t *testing.T) {
	client, _ := serve(t, &Mux{})
	var tooNew bytes.Buffer
	if err := WriteFrame(&tooNew, Request{Version: Version + 1, Method: "echo", Body: Marshal("")}); err != nil {
		t.Fatal(err)
	}
	for want, request := range map[string][]byte{"protocol 2": tooNew.Bytes(), "over the limit": {0xff, 0xff, 0xff, 0xff}} {
		conn, err := client.Dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var answer reply
		_, err = conn.Write(request)
		if err := errors.Join(err, ReadFrame(conn, MaxReply, &answer), conn.Close()); err != nil || !strings.Contains(answer.Error.Text, want) {
			t.Errorf("got %v, %v; want %q", answer.Error, err, want)
		}
	}
}

// A frame that is cut short is an error and never the end of the stream; one that is garbled does no harm.
func TestDamagedFrames(t *testing.T) {
	var whole bytes.Buffer
	if err := WriteFrame(&whole, Request{Version: 1, Method: "echo", User: User{Name: "ada", Groups: []string{"a", "b"}}, Body: Marshal("x")}); err != nil {
		t.Fatal(err)
	}
	for n := 1; n < whole.Len(); n++ {
		if err := ReadFrame(bytes.NewReader(whole.Bytes()[:n]), MaxRequest, new(Request)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("%d bytes of a frame gave %v", n, err)
		}
	}
	dice := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		frame := bytes.Clone(whole.Bytes())
		frame[dice.IntN(len(frame))] = byte(dice.Uint32())
		var req Request
		if ReadFrame(bytes.NewReader(frame), 1<<10, &req) == nil && len(req.Method)+len(req.User.Name)+len(req.Body) > len(frame) {
			t.Fatalf("%x gave more than it holds: %+v", frame, req)
		}
	}
}

func TestUsersAreMatchedByName(t *testing.T) {
	ada, daemon := User{Name: "ada", UID: 1000, Node: "n1"}, User{Name: "daemon", Node: "n1", Local: true}
	for _, c := range []struct {
		a, b User
		same bool
	}{
		{ada, User{Name: "ada", UID: 1007, Node: "n2"}, true},
		{ada, User{Name: "bob", UID: 1000, Node: "n2"}, false},
		{ada, User{Name: "ada", Node: "n2", Local: true}, false},
		{daemon, daemon, true},
		{daemon, User{Name: "daemon", Node: "n2", Local: true}, false},
	} {
		if c.a.Is(c.b) != c.same || c.b.May(c.a) != c.same {
			t.Errorf("%+v and %+v: want same = %v", c.a, c.b, c.same)
		}
	}
}
