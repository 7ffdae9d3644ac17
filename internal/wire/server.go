package wire

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"sitebox/internal/cbor"
)

const (
	// frameTimeout is how long a peer may take to finish a request that it has begun, or to read a reply.
	frameTimeout = 30 * time.Second
	// smallReply is the size up to which a reply is never withheld: it may be the only word that a request took effect.
	smallReply = 4 << 10
)

// Response is a body, or a function that takes the connection over.
type Response struct {
	Body   Raw
	Stream func(*Conn)
}

// Handler answers a request. Its context ends when the caller hangs up.
type Handler func(ctx context.Context, req Request) (Response, error)

// Mux picks a handler by method. Fill it before serving.
type Mux struct {
	// Otherwise answers the methods that have no handler. If nil, they are refused.
	Otherwise Handler
	handlers  map[string]Handler
}

func (m *Mux) set(method string, h Handler) {
	if m.handlers == nil {
		m.handlers = map[string]Handler{}
	}
	m.handlers[method] = h
}

// Answer is the Handler of the whole Mux.
func (m *Mux) Answer(ctx context.Context, req Request) (Response, error) {
	if h := m.handlers[req.Method]; h != nil {
		return h(ctx, req)
	}
	if m.Otherwise != nil {
		return m.Otherwise(ctx, req)
	}
	return Response{}, UnknownMethod(req.Method)
}

// UnknownMethod is the error for a request that a server does not take.
func UnknownMethod(method string) error {
	return Errorf(Invalid, "this agent does not know the request %q", method).Hintf("run the same release of sitebox on every node")
}

// Guest says how one connection is served.
type Guest struct {
	Handler Handler
	Ration  *Ration
	// Gone, if set, is called once the connection has closed.
	Gone func()
}

// Serve is [Host] with one handler for all, and no ration.
func Serve(ctx context.Context, l net.Listener, h Handler) {
	Host(ctx, l, func(net.Conn) Guest { return Guest{Handler: h} })
}

// Host answers the connections to l until ctx ends, then closes them all and waits for their handlers.
func Host(ctx context.Context, l net.Listener, admit func(net.Conn) Guest) {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	var conns sync.WaitGroup
	defer conns.Wait()
	for {
		c, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, as a rule
			time.Sleep(50 * time.Millisecond)
			continue
		}
		conns.Go(func() {
			g := admit(c)
			if g.Gone != nil {
				defer g.Gone()
			}
			g.serve(ctx, c)
		})
	}
}

// serve answers calls on c until it closes or ctx ends.
func (g Guest) serve(ctx context.Context, c net.Conn) {
	bill := tab{ration: g.Ration}
	defer bill.settle()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { c.Close() })
	conn := NewConn(c, MaxRequest)

	// A caller is silent while it waits, so the next byte is a new request, or the
	// start of a stream, and its absence is the only sign of a hang-up.
	watch := func() <-chan struct{} {
		spoke := make(chan struct{})
		go func() {
			defer close(spoke)
			if _, err := conn.in.Peek(1); err != nil && !isTimeout(err) {
				hangUp()
			}
		}()
		return spoke
	}

	for spoke := watch(); ; {
		<-spoke
		req, err := readRequest(conn, &bill)
		if err != nil {
			if Answered(err) {
				_ = sendReply(conn, reply{Error: AsError(err)}) // the connection ends either way
			}
			return
		}
		spoke = watch()
		response, err := g.Handler(ctx, req)
		if len(response.Body) > smallReply {
			if err = bill.charge(2 * len(response.Body)); err != nil { // as it is, and in its frame
				response.Body = nil
			}
		}
		sendErr := sendReply(conn, reply{Error: AsError(err), Body: response.Body})
		bill.settle()
		if err == nil && response.Stream != nil {
			_ = conn.SetReadDeadline(time.Now()) // ends the watch
			<-spoke
			_ = conn.SetDeadline(time.Time{})
			if !stream(conn, response.Stream, req.Tunnel) { // even on a dead connection, so that it can clean up
				return
			}
			spoke = watch()
		}
		if sendErr != nil {
			return
		}
	}
}

// stream reports whether the connection can carry another call afterwards.
func stream(conn *Conn, use func(*Conn), tunnelled bool) bool {
	if !tunnelled {
		use(conn)
		return false
	}
	t := newTunnel(conn, conn.SetWriteDeadline)
	use(NewConn(t, MaxRequest))
	t.Close()
	return <-t.parted
}

func readRequest(conn *Conn, bill *tab) (req Request, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(frameTimeout))
	size, err := readSize(conn.in, conn.limit)
	if err == nil {
		err = bill.charge(2 * size) // the frame, and what is decoded from it
	}
	if err != nil {
		return req, err
	}
	frame, err := readBody(conn.in, size)
	if err != nil {
		return req, err
	}
	if items := cbor.Count(frame); items > MaxItems && bill.ration != nil {
		return req, Errorf(Invalid, "a request of %d values is over the limit of %d", items, MaxItems)
	} else if err := cmp.Or(bill.charge(items*itemCost), Unmarshal(frame, &req)); err != nil {
		return req, err
	}
	if req.Version > Version {
		return req, Errorf(Invalid, "the request is in protocol %d, and this agent speaks only %d", req.Version, Version).
			Hintf("restart the agent from the newer sitebox")
	}
	return req, conn.SetReadDeadline(time.Time{})
}

func sendReply(conn *Conn, r reply) error {
	_ = conn.SetWriteDeadline(time.Now().Add(frameTimeout))
	return conn.Send(r)
}

func isTimeout(err error) bool {
	e, ok := errors.AsType[net.Error](err)
	return ok && e.Timeout()
}
