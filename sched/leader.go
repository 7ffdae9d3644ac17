package sched

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/notify"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
	"sitebox/sched/state"
)

// leader is the scheduler, for one term. It keeps nothing that its successor would miss.
type leader struct {
	*replica
	// ctx ends with the term.
	ctx  context.Context
	term uint64

	// replan and rewatch wake the planner and the watch on voters and nodes, and progress whoever awaits a job.
	replan, rewatch notify.Bell
	progress        notify.All
	waits           atomic.Pointer[state.Waits]
	// deciding is held from reading jobs' specs until a plan or a change that rests on them is committed.
	deciding sync.Mutex
	surveys  surveys
	post     postOffice

	// These belong to keepVoters: when gossip last saw each node, and the entry that each new replica must reach.
	lastSeen map[string]time.Time
	goals    map[string]uint64

	// sessionsMu is taken after the machine's lock.
	sessionsMu sync.Mutex
	sessions   map[string]*session
	// lastContact is when each node's last session of this term ended.
	lastContact map[string]time.Time
	elected     time.Time
}

func newLeader(ctx context.Context, r *replica) *leader {
	l := &leader{
		replica: r, ctx: ctx, term: r.raft.CurrentTerm(), elected: time.Now(),
		replan: notify.NewBell(), rewatch: notify.NewBell(),
		lastSeen: map[string]time.Time{}, goals: map[string]uint64{},
		sessions: map[string]*session{}, lastContact: map[string]time.Time{},
	}
	l.waits.Store(new(state.Waits))
	return l
}

func (l *leader) run() {
	var loops sync.WaitGroup
	loops.Go(l.keepPlanning)
	loops.Go(l.keepVoters)
	loops.Go(l.watchNodes)
	loops.Go(l.keepLooking)
	loops.Go(l.keepPosting)
	loops.Go(l.keepPulse)
	loops.Wait()
}

func now() api.Time { return api.At(clock.Now()) }

// notice wakes whoever a command concerns. It never blocks.
func (l *leader) notice(effects *state.Effects) {
	l.replan.Ring()
	l.progress.Changed()
	if effects.Site {
		l.rewatch.Ring()
		l.wakeAll()
	}
	for _, node := range effects.Nodes {
		if s := l.session(node); s != nil {
			s.wake.Ring()
		}
	}
}

// commitLimit is how long a leader waits for voters that answer its heartbeats and store nothing.
const commitLimit = time.Minute

// commit returns once a majority has the command on disk and it has been applied.
// After wire.NotLeader it may yet take effect, which is what a command's key is for.
func (l *leader) commit(c state.Command) (*state.Effects, error) {
	c.Version, c.Now = state.Version, now()
	c.User.Groups = nil
	if err := l.understood(&c); err != nil {
		return nil, err
	}
	future := l.raft.Apply(wire.Marshal(c), 0)
	ctx, cancel := context.WithTimeout(l.ctx, commitLimit)
	defer cancel()
	if err := wait(ctx, future); errors.Is(err, context.DeadlineExceeded) {
		return nil, api.Unreachable("most of the voters answer the scheduler, %s, but are not storing what it sends: check their disks and logs", l.Node)
	} else if err != nil {
		return nil, notLeader("")
	}
	effects := future.Response().(*state.Effects)
	if effects.Error != nil {
		return nil, effects.Error
	}
	return effects, nil
}

// commitFor is commit on a user's behalf, at most once for each request.
func (l *leader) commitFor(req wire.Request, c state.Command) (*state.Effects, error) {
	c.Key, c.User = keyOf(req), req.User
	c.User.Operator = !req.User.Admin && l.operator(req.User) // the log has no groups to tell it by
	return l.commit(c)
}

// keyOf keeps each user's keys apart, and bounds their size.
func keyOf(req wire.Request) string {
	if req.Key == "" {
		return ""
	}
	hash := state.HashOf([]byte(req.User.Name + "\x00" + req.Key))
	return string(hash[:16])
}

// verified reads the state once a majority has confirmed that no later leader can have changed it.
func (l *leader) verified(look func(*state.State)) error {
	if wait(l.ctx, l.raft.VerifyLeader()) != nil {
		return notLeader("")
	}
	l.read(look)
	return nil
}

// keepPlanning makes a pass after every change, and when time alone calls for one.
func (l *leader) keepPlanning() {
	for {
		var result plan.Result
		var expiry api.Time
		l.deciding.Lock()
		l.read(func(s *state.State) { result, expiry = s.Plan(now(), l.responding), s.NextExpiry() })
		l.waits.Store(&result.Waits)
		progressed := l.carryOut(result, expiry)
		l.deciding.Unlock()
		if !progressed && !pause(l.ctx, replanPause) {
			return
		}
		sleep := time.Minute // at most, since the wall clock may be set meanwhile
		if result.Wake != 0 {
			sleep = min(sleep, clock.Until(result.Wake.Std()))
		}
		if expiry != 0 {
			sleep = min(sleep, clock.Until(expiry.Std())+expirySlack)
		}
		select {
		case <-l.ctx.Done():
			return
		case <-l.replan:
		case <-time.After(sleep):
		}
	}
}

// replanPause keeps a plan that the state turns down from being offered in a tight loop.
const replanPause = 10 * time.Millisecond

// expirySlack lets ended jobs leave memory in batches, on a cluster so quiet that no other command sweeps them out.
const expirySlack = time.Second

// carryOut commits a plan, and reports whether that got anywhere.
func (l *leader) carryOut(result plan.Result, expiry api.Time) bool {
	var c state.Command
	switch {
	case len(result.Late) > 0:
		c.Late = result.Late
	case len(result.Preempt) > 0:
		c.Preempt = result.Preempt
	case len(result.Starts) > 0:
		c.Start = result.Starts
	case expiry == 0 || now() < expiry.Add(expirySlack):
		return true
	}
	effects, err := l.commit(c)
	if err != nil {
		l.replan.Ring()
	} else if c.Preempt != nil {
		l.warn(c.Preempt)
	}
	return err == nil && (c.Start == nil || len(effects.Nodes) > 0)
}
