package wire

import (
	"context"
	"fmt"
)

// Request opens a call.
type Request struct {
	Version int    `cbor:"1,keyasint"`
	Method  string `cbor:"2,keyasint"`
	// Key is the same on every try of one request, so that it takes effect once.
	Key string `cbor:"3,keyasint,omitempty"`
	// User is set by the agent that the command reached, whatever the command sent.
	User User `cbor:"4,keyasint,omitzero"`
	Body Raw  `cbor:"5,keyasint"`
	// Tunnel asks for a stream that gives the connection back when it ends.
	Tunnel bool `cbor:"6,keyasint,omitempty"`
	// PID is the calling process, on the local socket only.
	PID int `cbor:"-"`
}

type reply struct {
	Error *Error `cbor:"1,keyasint,omitempty"`
	Body  Raw    `cbor:"2,keyasint,omitempty"`
}

// User is who made a request, in the words of the kernel and NSS where they made it.
type User struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	Group string `cbor:"3,keyasint,omitempty"`
	UID   uint32 `cbor:"2,keyasint,omitempty"`
	GID   uint32 `cbor:"4,keyasint,omitempty"`
	// Groups names every group of the user. Stored jobs leave it out.
	Groups []string `cbor:"5,keyasint,omitempty"`
	// Node is where the request was made.
	Node string `cbor:"6,keyasint,omitempty"`
	// Admin marks root, and the user who owns the agent.
	Admin bool `cbor:"7,keyasint,omitempty"`
	// Local marks a system account, which is nobody on any node but Node.
	Local bool `cbor:"8,keyasint,omitempty"`
	// Operator marks, in the log, one who may manage others' jobs. Only the scheduler sets it.
	Operator bool `cbor:"9,keyasint,omitempty"`
}

// Is reports whether u and other are one person. Numbers differ between machines, so names decide.
func (u User) Is(other User) bool {
	return u.Name == other.Name && (!u.Local && !other.Local || u.Node == other.Node)
}

// May reports whether u may read the secrets of, or change, what belongs to owner.
func (u User) May(owner User) bool { return u.Admin || u.Is(owner) }

// A Caller sends a request and returns the body of its reply.
type Caller interface {
	Call(ctx context.Context, req Request) (Raw, error)
}

// A Streamer sends a request and, once it is accepted, returns the connection.
type Streamer interface {
	Stream(ctx context.Context, req Request) (*Conn, error)
}

// Method names a call, and ties the type of its request to that of its reply.
type Method[In, Out any] string

// None is the body of a request or reply that has nothing to say.
type None struct{}

// Call makes the call.
func (m Method[In, Out]) Call(ctx context.Context, c Caller, in In) (Out, error) {
	var out Out
	body, err := c.Call(ctx, Request{Method: string(m), Body: Marshal(in)})
	if err != nil {
		return out, err
	}
	if err := Unmarshal(body, &out); err != nil {
		return out, fmt.Errorf("read the reply to %s: %w", m, err)
	}
	return out, nil
}

// Handle makes mux answer m with serve.
func (m Method[In, Out]) Handle(mux *Mux, serve func(ctx context.Context, req Request, in In) (Out, error)) {
	mux.set(string(m), func(ctx context.Context, req Request) (Response, error) {
		in, err := decode[In](req)
		if err != nil {
			return Response{}, err
		}
		out, err := serve(ctx, req, in)
		if err != nil {
			return Response{}, err
		}
		return Response{Body: Marshal(out)}, nil
	})
}

// StreamMethod names a call that turns its connection into a stream of frames.
type StreamMethod[In any] string

// Open makes the call. The caller closes the connection.
func (m StreamMethod[In]) Open(ctx context.Context, s Streamer, in In) (*Conn, error) {
	return s.Stream(ctx, Request{Method: string(m), Body: Marshal(in)})
}

// Handle makes mux answer m. Accept refuses the request, or returns the
// function that has the connection until it returns.
func (m StreamMethod[In]) Handle(mux *Mux, accept func(ctx context.Context, req Request, in In) (func(*Conn), error)) {
	mux.set(string(m), func(ctx context.Context, req Request) (Response, error) {
		in, err := decode[In](req)
		if err != nil {
			return Response{}, err
		}
		stream, err := accept(ctx, req, in)
		return Response{Stream: stream}, err
	})
}

func decode[In any](req Request) (in In, err error) {
	if err := Unmarshal(req.Body, &in); err != nil {
		return in, Errorf(Invalid, "malformed %s request: %v", req.Method, err)
	}
	return in, nil
}
