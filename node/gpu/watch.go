// Package gpu keeps watch over a node's GPUs: which there are, which have failed, and who uses them.
//
// A [Watch] looks at the drivers every few seconds. From each look it brings the [Ledger] up to date,
// works out each GPU's condition, and ends the jobs that exceed their shares. Whoever asks it
// gets the last [View] at once, so a driver that hangs holds nobody else up.
package gpu

import (
	"context"
	"io/fs"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/notify"
	"sitebox/internal/ranges"
	"sitebox/node/gpu/driver"
)

// The times between looks.
const (
	whileShared = time.Second
	whileHeld   = 2 * time.Second
	whileFree   = 5 * time.Second
	whileAloof  = 30 * time.Second
)

// Source is one maker's driver.
type Source interface {
	Look(context.Context) driver.Report
	HangUp()
}

// Tenant is a job on this node.
type Tenant struct {
	Attempt api.Attempt
	Job     api.JobID
	Share   api.Share
	// PIDs lists its processes, at the time of the call.
	PIDs func() []int
}

// Config is what a Watch needs of its agent.
type Config struct {
	// Sources are by vendor.
	Sources map[string]Source
	// Root is the file system.
	Root fs.FS
	Boot string
	// Ledger is the one that was last given to Save.
	Ledger Ledger
	Save   func(Ledger) error
	// Tenants lists every job on the node, with GPUs or not, from its arrival until none of its processes is left.
	Tenants func() []Tenant
	End     func(a api.Attempt, cause api.Cause, detail string)
	// EndStrays ends those who compute outside jobs, except on the Kept GPUs.
	EndStrays bool
	Kept      ranges.Set
	// Aloof reports whether to let go of the drivers between looks, if no job holds a GPU.
	Aloof func() bool
	// Changed is called when a view differs from the last in its GPUs or their conditions.
	Changed func()
	Log     *slog.Logger
}

// View is the GPUs at one look.
type View struct {
	GPUs       []api.GPU
	Conditions []api.GPUCondition
	// Readings go with GPUs.
	Readings              []api.GPUReading
	Driver, DriverTrouble string
}

// Watch watches the GPUs of one node.
type Watch struct {
	cfg      Config
	view     atomic.Pointer[View]
	wake     notify.Bell
	pardoned atomic.Bool
	looked   notify.All
	// vacant is set while no job holds a GPU, when the time between looks is long.
	vacant atomic.Bool

	// The rest is Run's alone.
	ledger Ledger
	// closing is when the GPUs whose indices are to change, those from closedFrom on, were taken out of service.
	closing    time.Time
	closedFrom int
	trackers   map[string]*tracker
	overdraw   map[api.Attempt]bool
	strays     strays
	onBus      func() bool
}

// New returns a watch whose view, until the first look, has the GPUs that the ledger knows, out of service.
func New(cfg Config) *Watch {
	w := &Watch{cfg: cfg, wake: notify.NewBell(), ledger: cfg.Ledger}
	w.onBus = sync.OnceValue(func() bool { return driver.NVIDIAOnBus(cfg.Root) })
	if w.ledger.Boot != cfg.Boot {
		w.ledger.Boot = cfg.Boot
		w.ledger.forgive()
	}
	var v View
	for i, slot := range w.ledger.Slots {
		v.GPUs, v.Readings = append(v.GPUs, slot.GPU), append(v.Readings, api.Unmeasured())
		v.Conditions = append(v.Conditions, api.GPUCondition{Index: i, Fault: "its driver has not answered yet"})
	}
	w.view.Store(&v)
	return w
}

// View returns the last look's, which must not be changed.
func (w *Watch) View() *View { return w.view.Load() }

// Looked returns a channel that closes at the end of the next look.
func (w *Watch) Looked() <-chan struct{} { return w.looked.Next() }

// Wake asks for a look now.
func (w *Watch) Wake() { w.wake.Ring() }

// Expect says that a job has been given GPUs.
func (w *Watch) Expect() {
	if w.vacant.Load() {
		w.Wake()
	}
}

// Pardon returns to service the GPUs that have had an accident, and drops those that have gone. It returns when that is done.
func (w *Watch) Pardon(ctx context.Context) error {
	w.pardoned.Store(true)
	for done := false; !done; {
		looked := w.Looked()
		done = !w.pardoned.Load() // by a look that may not have ended yet
		w.Wake()
		select {
		case <-looked:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Run looks until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	defer w.hangUp()
	for {
		reports := map[string]driver.Report{}
		for vendor, source := range w.cfg.Sources {
			reports[vendor] = source.Look(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		pause := w.take(reports, time.Now())
		w.looked.Changed()
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-time.After(pause):
		}
	}
}

func (w *Watch) hangUp() {
	for _, source := range w.cfg.Sources {
		source.HangUp()
	}
}

// take acts on one look, and returns the time until the next.
func (w *Watch) take(reports map[string]driver.Report, now time.Time) time.Duration {
	w.vacant.Store(true) // ahead of the listing, so that no job slips in between
	jobs := &census{tenants: w.cfg.Tenants()}
	held := slices.ContainsFunc(jobs.tenants, func(t Tenant) bool { return len(t.Share.GPUs) > 0 })
	w.vacant.Store(!held)
	open := w.record(reports, held, now)
	v := w.survey(reports, jobs, open, now)
	w.publish(v)
	w.enforceShares(v, jobs)
	if w.cfg.EndStrays {
		w.strays = w.strays.end(v, w.cfg.Kept.Union(jobs.unsettled()), now, w.cfg.Log)
	}
	switch {
	case slices.ContainsFunc(jobs.tenants, func(t Tenant) bool { return t.Share.GPUMemory > 0 }):
		return whileShared
	case held || !w.closing.IsZero():
		return whileHeld
	case w.cfg.Aloof():
		w.hangUp()
		return whileAloof
	}
	return whileFree
}

// record brings the ledger up to date, and returns how many of its places, from the first, may be given out.
// Places change only after they have been out of service for a while, since a job may be on its way to one.
func (w *Watch) record(reports map[string]driver.Report, held bool, now time.Time) (open int) {
	if w.pardoned.Swap(false) {
		w.ledger.forgive()
		w.ledger.abandon(reports)
	}
	w.ledger.refresh(reports)
	ideal := w.ledger.ideal(reports)
	open = w.ledger.unmoved(ideal)
	closed := !w.closing.IsZero() && open == w.closedFrom
	switch {
	case open == len(w.ledger.Slots) || !held && closed && now.Sub(w.closing) >= whileHeld:
		w.ledger.Slots, w.closing, open = ideal, time.Time{}, len(ideal)
	case held:
		w.closing, open = time.Time{}, len(w.ledger.Slots)
	case !closed:
		w.closing, w.closedFrom = now, open
	}
	if len(w.ledger.Slots)+len(w.cfg.Ledger.Slots) > 0 && !reflect.DeepEqual(w.ledger, w.cfg.Ledger) {
		if err := w.cfg.Save(w.ledger); err != nil {
			w.cfg.Log.Error("cannot save the list of GPUs", "error", err)
		}
		w.cfg.Ledger = w.ledger
	}
	return open
}
