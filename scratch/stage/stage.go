// Package stage moves a job's files between the machine that it was submitted from, its home, and one of its nodes.
//
// A tree goes either way by one exchange between a sender and a receiver:
//
//	sender: entries -> receiver: wants -> sender: each wanted file, in pieces -> receiver: receipts
//
// A file is written under a passing name and then renamed, so none is ever seen
// in part. An exchange that is cut short can be made again, and sends only what
// has not arrived. The node keeps a ledger of how each file was at both ends when
// they last agreed: what differs from it there is a result, and what differs from
// it at home was edited meanwhile, and is never replaced.
//
// All of this runs as the user. Even so, nothing is written through a link.
package stage

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"sitebox/internal/wire"
)

// The calls that are made at home.
const (
	// Offer is the sender of a directory, less what its ignore file names.
	Offer wire.StreamMethod[string] = "stage.offer"
	// Accept is the receiver of results.
	Accept wire.StreamMethod[Homecoming] = "stage.accept"
	// Append adds to a job's output.
	Append wire.Method[Addition, Added] = "stage.append"
)

// The calls that are made on the node. The streams are to be joined to those at home.
const (
	// Fetch is the receiver for Offer.
	Fetch wire.StreamMethod[Copy] = "stage.fetch"
	// Return is the sender for Accept.
	Return wire.StreamMethod[Copy] = "stage.return"
	// Ask says how far the Fetch or Return of a copy has got, if one is under way.
	Ask wire.Method[Copy, Progress] = "stage.ask"
	// Outcome waits for the end of the latest, and says how it went.
	Outcome wire.Method[Copy, Status] = "stage.outcome"
)

// Copy is a staged directory on a node.
type Copy struct {
	// Dir has the files, and Ledger is a file beside it.
	Dir, Ledger string
	// Strays names the directory at home for whatever else the job puts beside it.
	Strays string
}

// Homecoming says where results go.
type Homecoming struct {
	Dir string
	// Tag goes into the name of a result whose own is taken. No two senders have the same.
	Tag string
	// Aside means that every file's own name counts as taken.
	Aside bool
}

// Progress counts the bytes that an exchange has moved, of all that it is to.
type Progress struct{ Done, Total int64 }

// Status is how an exchange went.
type Status struct {
	// Over means that it was not cut short, and Failure what still kept it from being complete.
	Over    bool
	Failure string
	// Notes are sentences for the user.
	Notes []string
}

// meter counts the bytes of an exchange.
type meter struct{ done, total atomic.Int64 }

// failure is what the files, and not the connection, are to blame for.
type failure struct{ error }

// Handle makes mux answer the package's calls, with this process's rights. The directory own is never offered.
func Handle(mux *wire.Mux, own string) {
	Append.Handle(mux, (&appender{}).add)
	serve(mux, Offer, func(dir string, conn io.ReadWriter) { offer(dir, own, conn) })
	serve(mux, Accept, accept)
	var x exchanges
	x.serve(mux, Fetch, fetch)
	x.serve(mux, Return, giveBack)
	Ask.Handle(mux, x.progress)
	Outcome.Handle(mux, x.outcome)
}

// exchanges holds the latest of each Copy, until its outcome is taken.
type exchanges struct{ latest sync.Map }

type exchange struct {
	meter
	ended  chan struct{}
	status Status
}

func (x *exchanges) serve(mux *wire.Mux, method wire.StreamMethod[Copy], run func(Copy, io.ReadWriter, *meter) ([]string, error)) {
	method.Handle(mux, func(_ context.Context, _ wire.Request, c Copy) (func(*wire.Conn), error) {
		e := &exchange{ended: make(chan struct{})}
		x.latest.Store(c, e)
		return func(conn *wire.Conn) {
			defer close(e.ended)
			notes, err := run(c, conn, &e.meter)
			e.status = Status{Over: err == nil, Notes: notes}
			if _, failed := errors.AsType[failure](err); failed {
				e.status.Over, e.status.Failure = true, err.Error()
			}
		}, nil
	})
}

func (x *exchanges) progress(_ context.Context, _ wire.Request, c Copy) (Progress, error) {
	if found, ok := x.latest.Load(c); ok {
		return Progress{Done: found.(*exchange).done.Load(), Total: found.(*exchange).total.Load()}, nil
	}
	return Progress{}, nil
}

func (x *exchanges) outcome(ctx context.Context, _ wire.Request, c Copy) (Status, error) {
	found, ok := x.latest.Load(c)
	if !ok { // it was another deputy's
		return Status{}, nil
	}
	select {
	case <-found.(*exchange).ended:
		x.latest.CompareAndDelete(c, found)
		return found.(*exchange).status, nil
	case <-ctx.Done():
		return Status{}, nil
	}
}

func serve[In any](mux *wire.Mux, method wire.StreamMethod[In], run func(In, io.ReadWriter)) {
	method.Handle(mux, func(_ context.Context, _ wire.Request, in In) (func(*wire.Conn), error) {
		return func(conn *wire.Conn) { run(in, conn) }, nil
	})
}
