package sched

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

// The scheduler's clock dates every job, and decides when each may begin or has run out of time.
// So a node whose clock is far from the others' does not lead, if one with a better clock can.

const (
	askTime wire.Method[wire.None, api.Time] = "seat.time"

	// maxWitnesses is how many other nodes are asked the time, and witnessLimit how long they may take.
	maxWitnesses = 6
	witnessLimit = time.Second
	// clockPause is how often a scheduler asks again.
	clockPause = 30 * time.Second
	// maxYields is how often a new leader tries to hand over before it leads after all: a wrong clock is better than no scheduler.
	maxYields = 5
)

// reading is how far a node's clock is ahead of this one's.
type reading struct {
	node string
	skew time.Duration
}

func (l *leader) watchClock() {
	for pause(l.ctx, clockPause) {
		l.yieldToBetterClock()
	}
}

// yieldToBetterClock passes the leadership to a voter whose clock more nodes agree with, and reports whether there is one.
func (l *leader) yieldToBetterClock() bool {
	readings := l.readClocks()
	voters, _ := l.holders()
	for _, r := range readings {
		i := slices.IndexFunc(voters, func(id string) bool { return NodeOf(id) == r.node })
		if i < 0 || r.skew.Abs() <= clock.Tolerance || support(readings, r.skew) <= support(readings, 0) || !l.mayLead(r.node, voters[i]) {
			continue
		}
		l.Log.Warn("this node's clock is far from the others', so it declines to be the scheduler", "ahead", -r.skew.Round(time.Second), "of", r.node)
		_ = wait(l.ctx, l.raft.LeadershipTransferToServer(raft.ServerID(voters[i]), raft.ServerAddress(voters[i]))) // it is tried again
		return true
	}
	return false
}

// mayLead reports whether a node still has that replica, and would not hand the leadership straight back.
func (l *leader) mayLead(node, replica string) bool {
	var pinned []string
	l.read(func(s *state.State) { pinned = s.Config.Settings.PinnedVoters })
	m, _ := l.Peers.Mesh.Member(node)
	beacon := api.ReadBeacon(m.Meta)
	return beacon.Replica == replica && !beacon.Leaving && (len(pinned) == 0 || slices.Contains(pinned, node))
}

// support counts the clocks that agree with one.
func support(readings []reading, skew time.Duration) (count int) {
	for _, r := range readings {
		if (r.skew - skew).Abs() <= clock.Tolerance {
			count++
		}
	}
	return count
}

// readClocks returns this node's reading and its witnesses'. It stops as soon as half
// agree with this node, so that a machine that has just died does not slow a fail-over.
func (l *leader) readClocks() []reading {
	ctx, cancel := context.WithTimeout(l.ctx, witnessLimit)
	defer cancel()
	witnesses := l.witnesses()
	answers := make(chan *reading, len(witnesses))
	for _, node := range witnesses {
		go func() {
			var answer *reading
			if theirs, err := askTime.Call(ctx, l.Peers.Client(node), wire.None{}); err == nil {
				answer = &reading{node, clock.Until(theirs.Std())}
			}
			answers <- answer
		}()
	}
	readings := []reading{{node: l.Node}}
	for range witnesses {
		if 2*support(readings, 0) > len(witnesses) {
			break
		}
		if answer := <-answers; answer != nil {
			readings = append(readings, *answer)
		}
	}
	return readings
}

// witnesses names the other voters, whom gossip may not have found yet, and then some other live nodes.
func (l *leader) witnesses() (nodes []string) {
	voters, _ := l.holders()
	for _, id := range voters {
		nodes = append(nodes, NodeOf(id))
	}
	for _, m := range l.Peers.Mesh.Members() {
		if m.Alive && !slices.Contains(nodes, m.Name) {
			nodes = append(nodes, m.Name)
		}
	}
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == l.Node })
	return nodes[:min(len(nodes), maxWitnesses)]
}
