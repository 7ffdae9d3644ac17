package deputy

import (
	"context"

	"sitebox/internal/duplex"
	"sitebox/internal/wire"
)

// Relay lets other agents make a call of this node's deputies. The request's user says whose.
func Relay[In, Out any](p *Pool, cluster *wire.Mux, method wire.Method[In, Out]) {
	method.Handle(cluster, func(ctx context.Context, req wire.Request, in In) (out Out, err error) {
		line, err := p.For(req.User)
		if err != nil {
			return out, err
		}
		out, err = method.Call(ctx, line, in)
		return out, p.unanswered(err)
	})
}

// RelayStream is Relay for a stream.
func RelayStream[In any](p *Pool, cluster *wire.Mux, method wire.StreamMethod[In]) {
	method.Handle(cluster, func(ctx context.Context, req wire.Request, in In) (func(*wire.Conn), error) {
		line, err := p.For(req.User)
		if err != nil {
			return nil, err
		}
		near, err := method.Open(ctx, line, in)
		return func(far *wire.Conn) { duplex.Join(near, far) }, p.unanswered(err)
	})
}

// unanswered keeps a broken connection from passing for the deputy's answer.
func (p *Pool) unanswered(err error) error {
	if err == nil || wire.Answered(err) {
		return err
	}
	return wire.Errorf(wire.Unreachable, "on %s: %v", p.node, err)
}
