package node

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/modules"
	"sitebox/node/home"
	"sitebox/node/probe"
)

var errOldScheduler = errors.New("a later scheduler has already been heard from")

// keepSession keeps the node attached to whichever node is the scheduler.
func (a *agent) keepSession(ctx context.Context) {
	var catalogue uint64 // the revision installed by this process
	var alone bool
	for ctx.Err() == nil {
		err := a.router.Try(ctx, func(ctx context.Context, scheduler string) error {
			conn, err := api.Attach.Open(ctx, a.peers.Client(scheduler), a.hello(catalogue))
			if err != nil {
				return err
			}
			if alone {
				a.log.Info("there is a scheduler again", "scheduler", scheduler)
			}
			alone = false
			return a.session(ctx, conn, &catalogue)
		})
		if wire.Is(err, wire.Unreachable) {
			if !alone {
				a.log.Warn("there is no scheduler; running jobs go on", "cause", wire.AsError(err).Hint)
			}
			alone = true
		} else if ctx.Err() == nil {
			a.log.Warn("the scheduler refuses this node", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(surveyPause):
			}
		}
	}
}

func (a *agent) hello(catalogue uint64) api.Hello {
	return api.Hello{
		Description: a.currentDescription(), Address: a.mesh.Address().String(),
		BootID: probe.BootID(), Booted: probe.Booted(), Reports: a.reports(true), Catalogue: catalogue,
	}
}

// reports takes the runner's. The scheduler takes a node out of service for a fault in one, so the next survey must look for its cure.
func (a *agent) reports(all bool) []api.Report {
	reports := a.runner.Reports(all)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, report := range reports {
		if end := report.End; end != nil && end.Cause == api.NodeFault && a.description.Fault == "" {
			a.description.Fault = end.Detail
			a.log.Error("this node cannot take jobs", "cause", end.Detail)
		}
	}
	return reports
}

// session obeys the scheduler and tells it the news, until the connection or ctx ends.
// No order is taken after it returns, so the next Hello is the whole truth.
func (a *agent) session(ctx context.Context, conn *wire.Conn, catalogue *uint64) error {
	ctx, end := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer end()
	context.AfterFunc(ctx, func() { conn.Close() })
	reporter.Go(func() {
		defer end()
		a.report(ctx, conn)
	})
	for {
		var d api.Directive
		if err := conn.Receive(&d); err != nil {
			return errors.New(err.Error()) // never an answer, whatever its kind: the router tries again
		}
		if d.Charter != nil {
			if err := a.adopt(*d.Charter); err != nil {
				return err
			}
		}
		if d.Catalogue != nil {
			if err := modules.Install(a.home.Dir, *d.Catalogue); err != nil {
				a.log.Error("cannot install the module catalogue", "error", err)
			} else {
				*catalogue = d.Catalogue.Revision
			}
			a.resurvey.Ring()
		}
		for _, attempt := range d.Forget {
			a.runner.Forget(attempt)
		}
		for _, order := range d.Orders {
			a.runner.Apply(order)
		}
		for _, s := range d.Signals {
			a.runner.Signal(s.Attempt, s.Signal)
		}
	}
}

func (a *agent) report(ctx context.Context, conn *wire.Conn) {
	for {
		var news api.News
		select {
		case <-ctx.Done():
			return
		case <-a.described:
			news.Description = new(a.currentDescription())
		case <-a.runner.Changed():
			a.runner.Linger(ctx)
			if news.Reports = a.reports(false); len(news.Reports) == 0 {
				continue
			}
			select { // a closure must not come after the end that frees what it guards
			case <-a.described:
				news.Description = new(a.currentDescription())
			default:
			}
		}
		if conn.Send(news) != nil {
			return
		}
	}
}

// adopt takes a charter, unless it comes from a scheduler that has been succeeded.
func (a *agent) adopt(c api.Charter) error {
	a.mu.Lock()
	old := a.charter
	if cmp.Or(cmp.Compare(c.Epoch, old.Epoch), cmp.Compare(c.Term, old.Term)) < 0 {
		a.mu.Unlock()
		return errOldScheduler
	}
	a.charter = c
	a.runner.Configure(c.Settings, a.description.Hardware)
	a.mu.Unlock()
	if reflect.DeepEqual(c, old) {
		return nil
	}
	a.mesh.SetRoster(c.Roster)
	a.moved.Changed()
	if err := home.CharterFile.Write(a.home, c); err != nil { // a full disk must not stop the orders to end jobs
		a.log.Error("cannot save the cluster's membership", "error", err)
	}
	return nil
}
