package state

import (
	"bytes"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// Peer returns the member of that name.
func (s *State) Peer(name string) (api.Peer, bool) {
	i := slices.IndexFunc(s.Roster.Peers, func(p api.Peer) bool { return p.Name == name })
	if i < 0 {
		return api.Peer{}, false
	}
	return s.Roster.Peers[i], true
}

// CheckName refuses a name that belongs to a member with another key.
func (s *State) CheckName(name string, key []byte) *wire.Error {
	if known, ok := s.Peer(name); ok && !bytes.Equal(known.Key, key) {
		return wire.Errorf(wire.Conflict, "the cluster already has a node named %s, last seen at %s", name, known.Address).
			Hintf("give this machine another name with --node NAME; if it takes the place of that one, switch that off and add --replace")
	}
	return nil
}

func (s *State) join(p api.Peer) *wire.Error {
	if err := s.CheckName(p.Name, p.Key); err != nil {
		return err
	}
	if known, ok := s.Peer(p.Name); ok {
		p.Serial = known.Serial // its earlier try was admitted, but did not hear so
	} else {
		s.Roster.Serial++
		p.Serial = s.Roster.Serial
	}
	s.putPeer(p)
	return nil
}

func (s *State) putPeer(p api.Peer) {
	others := slices.DeleteFunc(slices.Clone(s.Roster.Peers), func(q api.Peer) bool { return q.Name == p.Name })
	at, _ := slices.BinarySearchFunc(others, p.Serial, func(q api.Peer, serial uint64) int { return int(q.Serial) - int(serial) })
	s.Roster.Peers = slices.Insert(others, at, p)
	s.effects.Site = true
}

// Dismissal takes a machine out of the roster.
type Dismissal struct {
	Node string
	// Serial is that of its certificate, so that a successor of the same name is safe from a late repeat.
	Serial uint64
	// Succeeded keeps what administrators have said of the node, for a machine that is taking its name.
	Succeeded bool `cbor:",omitempty"`
	// Authority, if set, replaces the keys that the machine may have known, and Locks their part in the roster.
	Authority []byte    `cbor:",omitempty"`
	Locks     api.Locks `cbor:",omitzero"`
}

func (s *State) dismiss(d *Dismissal) {
	if peer, ok := s.Peer(d.Node); !ok || peer.Serial != d.Serial {
		return
	}
	s.lose(d.Node)
	s.Roster.Peers = slices.DeleteFunc(slices.Clone(s.Roster.Peers), func(p api.Peer) bool { return p.Name == d.Node })
	if d.Authority != nil {
		s.Authority, s.Roster.Locks = d.Authority, d.Locks
	}
	s.effects.Site = true
	if d.Succeeded {
		return
	}
	delete(s.nodes, d.Node)
	s.nodeOrder = slices.DeleteFunc(slices.Clone(s.nodeOrder), func(n *node) bool { return n.Name == d.Node })
	s.Reservations = slices.Clone(s.Reservations)
	for i := range s.Reservations {
		r := &s.Reservations[i]
		r.Portions = slices.DeleteFunc(slices.Clone(r.Portions), func(p api.Portion) bool { return p.Node == d.Node })
	}
	config := s.Config
	config.Revision++
	config.Settings.PinnedVoters = without(config.Settings.PinnedVoters, d.Node)
	config.Settings.Partitions = slices.Clone(config.Settings.Partitions)
	for _, name := range s.PartitionsNaming(d.Node) {
		p := config.Settings.Partition(name)
		nodes, _ := hostlist.Expand(p.Nodes) // checked when it was set
		p.Nodes = hostlist.Fold(without(nodes, d.Node))
	}
	s.Config = config
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// PartitionsNaming returns those that list a node by its name.
func (s *State) PartitionsNaming(node string) (names []string) {
	for _, p := range s.Config.Settings.Partitions {
		if nodes, _ := hostlist.Expand(p.Nodes); slices.Contains(nodes, node) {
			names = append(names, p.Name)
		}
	}
	return names
}

// What a state that is made again from a copy leaves unused, since the cluster may have gone on after the copy was made.
const (
	skippedJobs    = 1_000_000
	skippedSerials = 10_000
)

// Refound begins a new epoch from a copy of the state, on the machine that self describes.
// If that is not a member with its key, it becomes one, in the place of any other of its name.
// No log holds this: the result is the first snapshot of the new epoch.
func (s *State) Refound(epoch uint64, self api.Peer) api.Peer {
	s.Epoch, s.NextJob = epoch, s.NextJob+skippedJobs
	s.Roster.Serial += skippedSerials
	s.Roster.Peers = slices.Clone(s.Roster.Peers)
	if known, ok := s.Peer(self.Name); ok && bytes.Equal(known.Key, self.Key) {
		self = known
	} else {
		s.Roster.Serial++
		self.Serial = s.Roster.Serial
		s.putPeer(self)
	}
	for i := range s.Roster.Peers {
		s.Roster.Peers[i].Unheard = true
	}
	if pinned := s.Config.Settings.PinnedVoters; len(pinned) > 0 {
		s.Config.Settings.PinnedVoters = []string{self.Name}
	}
	s.Config.Revision++
	return self
}

// hearFrom takes a node's first account of itself in a new epoch. An attempt that it
// does not know may have run and been forgotten, so it must not be launched as if it were new.
func (s *State) hearFrom(a *api.Hello) {
	peer, ok := s.Peer(a.Node)
	if !ok || !peer.Unheard {
		return
	}
	peer.Unheard = false
	s.putPeer(peer)
	n := s.nodes[a.Node]
	if n == nil {
		return
	}
	for _, r := range inOrder(n.jobs) {
		if slices.ContainsFunc(a.Reports, func(report api.Report) bool { return report.Attempt == r.Attempt() }) {
			continue
		}
		if r.active() {
			s.nodeFailed(r, "its end on "+n.Name+" is not in the copy from which the cluster was made again")
		}
		s.release(r, n.Name)
	}
}
