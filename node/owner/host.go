package owner

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/notify"
	"sitebox/internal/wire"
)

const (
	// glance is the longest wait for a time of day, since timers stand still while the machine sleeps.
	glance = 20 * time.Second
	// linger is how often a busy machine is checked for having no jobs left. It is not for each job, since there may be thousands.
	linger = 5 * time.Second
)

// Pause is kept on disk. The zero Pause is none.
type Pause struct {
	By           string
	Since, Until api.Time
	// Evict keeps the guests off for as long as it lasts.
	Evict bool
}

func (p Pause) lasts(now api.Time) bool { return p.Since != 0 && (p.Until == 0 || now < p.Until) }

// Config is what a Host needs of its agent.
type Config struct {
	Node  string
	Terms Terms
	// Pause is the one that was last given to Save.
	Pause Pause
	Save  func(Pause) error
	// Close puts a closure on the node or, with an empty reason, lifts that of its kind.
	Close func(api.Closure)
	// Jobs lists those on the node that have not ended.
	Jobs func() []api.Job
	End  func(a api.Attempt, cause api.Cause, detail string)
	// Bus is the socket on which logind is asked to keep the machine awake. If there is none, it is not asked.
	Bus string
	Log *slog.Logger
}

// Host lends one machine.
type Host struct {
	cfg     Config
	hours   hours
	changed notify.Bell

	mu    sync.Mutex
	pause Pause
	// vigilant is set if the next job's arrival needs attention.
	vigilant bool
}

// New closes the node at once if it should be, so that the scheduler never hears otherwise.
func New(cfg Config) *Host {
	h := &Host{cfg: cfg, pause: cfg.Pause, changed: notify.NewBell()}
	h.hours, _ = parseHours(cfg.Terms.Hours) // they have been checked
	h.close(clock.Now())
	return h
}

// Paused reports whether a pause lasts.
func (h *Host) Paused() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pause.lasts(api.At(clock.Now()))
}

// Expect says that a job has arrived.
func (h *Host) Expect() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.vigilant {
		h.changed.Ring()
	}
}

// Authorise refuses anyone but the owner and root.
func (h *Host) Authorise(caller api.User) error {
	switch owner := h.cfg.Terms.User; {
	case caller.Admin || owner != "" && caller.Name == owner:
		return nil
	case owner != "":
		return wire.Errorf(wire.Denied, "only its owner, %s, and root may do that on %s", owner, h.cfg.Node)
	}
	return wire.Errorf(wire.Denied, "%s has no owner, so only root may do that", h.cfg.Node).
		Hintf("root can name one: set user under [owner] in node.toml, and restart the agent")
}

// Pause serves [api.Pause].
func (h *Host) Pause(_ context.Context, req wire.Request, b api.Break) (api.Lending, error) {
	p := Pause{By: req.User.Name, Since: api.At(clock.Now()), Evict: b.Now}
	if b.For < 0 {
		return api.Lending{}, wire.Errorf(wire.Invalid, "a pause cannot last for less than no time")
	} else if b.For > 0 {
		p.Until = p.Since.Add(b.For)
	}
	return h.set(req.User, p)
}

// Resume serves [api.Unpause].
func (h *Host) Resume(_ context.Context, req wire.Request, _ wire.None) (api.Lending, error) {
	return h.set(req.User, Pause{})
}

func (h *Host) set(caller api.User, p Pause) (api.Lending, error) {
	if err := h.Authorise(caller); err != nil {
		return api.Lending{}, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pause = p
	h.cfg.Log.Info("the owner's pause has changed", "by", caller.Name, "paused", p.Since != 0, "evict", p.Evict)
	h.changed.Ring()
	lending := h.enforce(clock.Now())
	if err := h.cfg.Save(p); err != nil { // a full disk must not keep an owner from their machine
		return lending, fmt.Errorf("it has taken effect, but only until the agent restarts: %w", err)
	}
	return lending, nil
}

// Run holds the node to its hours and pauses, and keeps the machine awake, until ctx ends.
func (h *Host) Run(ctx context.Context) {
	awake := &vigil{bus: h.cfg.Bus, log: h.cfg.Log}
	defer awake.release()
	for {
		h.mu.Lock()
		now := clock.Now()
		lending := h.enforce(now)
		busy := len(lending.Requeued)+len(lending.Ended)+len(lending.Staying) > 0
		h.vigilant = !busy || len(lending.Closures) > 0
		timer := h.timer(now, busy)
		h.mu.Unlock()
		if busy {
			awake.hold()
		} else {
			awake.release()
		}
		select {
		case <-ctx.Done():
			return
		case <-h.changed:
		case <-timer:
		}
	}
}

// timer is nil for a machine that has nothing to wait for.
func (h *Host) timer(now time.Time, busy bool) <-chan time.Time {
	var waits []time.Duration
	if busy {
		waits = append(waits, linger)
	}
	if change := h.hours.change(now); !change.IsZero() {
		waits = append(waits, change.Sub(now))
	}
	if left := h.pause.Until.Sub(api.At(now)); left > 0 {
		waits = append(waits, left)
	}
	if len(waits) == 0 {
		return nil
	}
	return time.After(min(slices.Min(waits), glance))
}

// close makes the node's closures true, and returns them. If guests must leave, it says why.
func (h *Host) close(now time.Time) (closures []api.Closure, eviction string) {
	paused, outside := api.Closure{Kind: api.Paused}, api.Closure{Kind: api.OutsideHours}
	if !h.hours.lends(now) {
		outside.Reason, outside.By, outside.Until = "outside its lending hours", h.cfg.Terms.User, api.At(h.hours.change(now))
		if closures = append(closures, outside); h.cfg.Terms.Evict {
			eviction = "the hours in which " + h.cfg.Node + " is lent have ended"
		}
	}
	if p := h.pause; p.lasts(api.At(now)) {
		paused.Reason, paused.By, paused.Since, paused.Until = "paused by "+p.By, p.By, p.Since, p.Until
		if closures = append(closures, paused); p.Evict {
			eviction = p.By + " has taken " + h.cfg.Node + " back"
		}
	}
	h.cfg.Close(paused)
	h.cfg.Close(outside)
	return closures, eviction
}

// enforce closes the node before it ends any job, so that one that is requeued does not come straight back.
func (h *Host) enforce(now time.Time) api.Lending {
	closures, eviction := h.close(now)
	lending := api.Lending{Node: h.cfg.Node, Closures: closures}
	for _, job := range h.cfg.Jobs() {
		if job.State != api.Running && job.State != api.Suspended { // it is ending anyway
			continue
		}
		list := &lending.Staying
		if eviction != "" && job.User.Name != h.cfg.Terms.User {
			h.cfg.End(job.Attempt(), api.Evicted, eviction)
			if list = &lending.Requeued; job.Spec.NoRequeue || job.Spec.Interactive {
				list = &lending.Ended
			}
		}
		*list = append(*list, job.ID)
	}
	return lending
}
