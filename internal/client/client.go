// Package client connects a command to the agent on its machine.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
)

// restartGrace is how long a command waits for an agent that seems to be restarting.
const restartGrace = 3 * time.Second

// Agent is the local agent. It passes on to the scheduler whatever it cannot answer itself.
type Agent struct {
	Dir    sitedir.Dir
	client wire.Client
}

// New returns the agent of the node in dir. It connects on first use.
func New(dir sitedir.Dir) *Agent {
	a := &Agent{Dir: dir}
	a.client.Dial = func(ctx context.Context) (net.Conn, error) { return sitedir.Dial(ctx, dir.Socket()) }
	return a
}

// Call makes a call. Its key lets it be sent again if the agent restarts meanwhile.
func (a *Agent) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	req.Key = rand.Text()
	return retry(ctx, a.Dir, func() (wire.Raw, error) { return a.client.Call(ctx, req) })
}

// Stream opens a stream.
func (a *Agent) Stream(ctx context.Context, req wire.Request) (*wire.Conn, error) {
	return retry(ctx, a.Dir, func() (*wire.Conn, error) { return a.client.Stream(ctx, req) })
}

// Close closes the connections.
func (a *Agent) Close() { a.client.Close() }

func retry[T any](ctx context.Context, dir sitedir.Dir, try func() (T, error)) (T, error) {
	var firstFailure time.Time
	for {
		result, err := try()
		if err == nil || wire.Answered(err) || ctx.Err() != nil {
			return result, err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		switch {
		case errors.Is(err, fs.ErrPermission):
			return result, api.Unreachable("you may not reach %s", dir.Socket())
		case !dir.Exists():
			return result, api.Unreachable("this machine is in no cluster (%s has no node): run `sitebox init` or `sitebox join TOKEN`", dir)
		case time.Since(firstFailure) > restartGrace:
			return result, api.Unreachable("the agent of %s is not running: start it with `sitebox start`", dir)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
