package wire

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// frameTimeout is how long a peer may take to finish a request that it has begun, or to read a reply.
const frameTimeout = 30 * time.Second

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

// Serve answers the connections to l until ctx ends, then closes them all and
// waits for their handlers. Admit is asked once for each connection: it returns
// the handler for it, and a function to call when it has closed, or nil.
func Serve(ctx context.Context, l net.Listener, admit func(net.Conn) (Handler, func())) {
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
			h, done := admit(c)
			if done != nil {
				defer done()
			}
			ServeConn(ctx, c, h)
		})
	}
}

// ServeConn answers calls on c until it closes or ctx ends.
func ServeConn(ctx context.Context, c net.Conn, h Handler) {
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
		req, err := readRequest(conn)
		if err != nil {
			if Answered(err) {
				_ = sendReply(conn, reply{Error: AsError(err)}) // the connection ends either way
			}
			return
		}
		spoke = watch()
		response, err := h(ctx, req)
		sendErr := sendReply(conn, reply{Error: AsError(err), Body: response.Body})
		if err == nil && response.Stream != nil {
			_ = conn.SetReadDeadline(time.Now()) // ends the watch
			<-spoke
			_ = conn.SetDeadline(time.Time{})
			response.Stream(conn) // even on a dead connection, so that it can clean up
			return
		}
		if sendErr != nil {
			return
		}
	}
}

func readRequest(conn *Conn) (req Request, err error) {
	_ = conn.SetReadDeadline(time.Now().Add(frameTimeout))
	if err := conn.Receive(&req); err != nil {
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
