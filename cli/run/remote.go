package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/link"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

// remote is the host of the step on one node.
type remote struct {
	api.Part
	index int
	link  *link.Link[api.ToHost, api.FromHost]
	// unfed has an entry for each piece of input that the host has yet to pass on.
	unfed chan struct{}
	gone  chan struct{}

	// running belongs to the session's loop.
	running ranges.Set
}

// event is news for the session's loop: a host's message, or a failure to read it or to write its output.
type event struct {
	from *remote
	api.FromHost
	failure error
}

func newRemote(index int, part api.Part) *remote {
	return &remote{
		Part: part, index: index, running: part.Ranks, link: link.New[api.ToHost, api.FromHost](),
		unfed: make(chan struct{}, api.InputChunks), gone: make(chan struct{}),
	}
}

// connect keeps the link up until the host has gone.
func (h *remote) connect(ctx context.Context, l *launch) {
	defer h.link.Close()
	at := api.StepTarget{Target: api.Target{Node: h.Node, Attempt: l.key.Attempt}, Step: l.layout.Step}
	for !h.isGone() {
		var conn *wire.Conn
		err := l.cmd.persist(ctx, &l.job, func() (err error) {
			conn, err = api.AttachStep.Open(ctx, streamer(l.cmd.c), at)
			return err
		})
		if err != nil {
			return
		}
		h.link.Carry(conn)
		time.Sleep(10 * time.Millisecond) // not to spin if each connection breaks at once
	}
}

func (h *remote) isGone() bool {
	select {
	case <-h.gone:
		return true
	default:
		return false
	}
}

// receive writes the host's output, and passes the rest on. Its last event is Done, even if the host was lost.
func (h *remote) receive(streams *streams, events chan<- event) {
	for {
		m, err := h.link.Receive()
		switch {
		case err != nil || m.Done:
			if close(h.gone); err != nil && !errors.Is(err, link.ErrClosed) {
				events <- event{from: h, failure: fmt.Errorf("%s: %w", h.Node, err)}
			}
			events <- event{from: h, FromHost: api.FromHost{Done: true}}
			return
		case m.InputTaken:
			<-h.unfed
		case m.File != "":
			err = streams.writeFile(m.File, m.Stdout)
		case m.Stdout != nil:
			err = streams.write(streams.stdout, m.Stdout)
		case m.Stderr != nil:
			err = streams.write(streams.stderr, m.Stderr)
		default:
			events <- event{from: h, FromHost: m}
		}
		if err != nil {
			events <- event{from: h, failure: err}
		}
	}
}

func (h *remote) sendInput(data []byte) {
	select {
	case h.unfed <- struct{}{}:
		h.link.Send(api.ToHost{Input: data})
	case <-h.gone:
	}
}
