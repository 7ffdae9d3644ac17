package sched

import (
	"context"
	"errors"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

// A cluster's first epoch is 1. Each time that it is made again from a copy, the epoch becomes about the Unix time,
// so that of two such clusters the later wins. Its terms begin at the epoch shifted by termBits: so a term
// tells its epoch, and whoever prefers the later term prefers the later epoch.
const termBits = 24

func epochOf(term uint64) uint64 { return max(1, term>>termBits) }

// ownEpoch returns the first epoch from earliest on that is a node's to begin. Members take the numbers in turn,
// so that two which recover at the same moment never begin the same one, in which neither would stand down.
func ownEpoch(earliest uint64, roster api.Roster, node string) uint64 {
	turns := uint64(len(roster.Peers) + 1)
	turn := uint64(slices.IndexFunc(roster.Peers, func(p api.Peer) bool { return p.Name == node }) + 1) // the first is a newcomer's
	return earliest + (turns+turn-earliest%turns)%turns
}

// superseded reports whether a replica in that term is from before an epoch. One that is new has no term yet.
func superseded(term, epoch uint64) bool { return term > 0 && epochOf(term) < epoch }

var errSuperseded = errors.New("the cluster has been made again without this replica")

// latestEpoch returns the latest that any member knows of.
func (c Config) latestEpoch() (epoch uint64) {
	for _, m := range c.Peers.Mesh.Members() {
		epoch = max(epoch, api.ReadBeacon(m.Meta).Epoch)
	}
	return epoch
}

// watchEpoch stops the replica as soon as gossip tells of a later epoch, so that it cannot be part of a second scheduler.
func (r *replica) watchEpoch(ctx context.Context) {
	for {
		changed := r.Peers.Mesh.Changed()
		if superseded(r.raft.CurrentTerm(), r.latestEpoch()) {
			r.fail(errSuperseded)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
		pause(ctx, routePause) // a large cluster's gossip changes all the time
	}
}

// standDown sets aside a replica of an earlier epoch, which may hold jobs that the later one has never heard of.
func (s *Seat) standDown() error {
	aside, err := setAside(s.Dir, supersededSuffix)
	if err == nil {
		s.Log.Error("the cluster was made again by `sitebox recover` or `restore`, so this node's older copy of its state stands down: "+
			"whatever only that copy knew of is not in the queue", "kept", aside)
	}
	return err
}

// Kinds returns the kinds of command that this release can apply, for its beacon.
func Kinds() state.Kinds { return state.Known() }

// knows reports whether a node can apply those kinds of command, as far as gossip has told.
func knows(b api.Beacon, kinds state.Kinds) bool {
	return b.Kinds == state.Kinds{} || kinds[0]&^b.Kinds[0]|kinds[1]&^b.Kinds[1] == 0
}

// understood refuses a kind of command until every replica can apply it, so that nodes can be upgraded in any order.
func (l *leader) understood(c *state.Command) error {
	kinds := c.Kinds()
	for _, server := range l.servers() {
		m, _ := l.Peers.Mesh.Member(NodeOf(server.ID))
		if beacon := api.ReadBeacon(m.Meta); !knows(beacon, kinds) {
			return wire.Errorf(wire.Conflict, "that must wait until %s has been upgraded: its sitebox %s could not follow it", m.Name, beacon.Version).
				Hintf("install this release there, and restart its agent")
		}
	}
	return nil
}
