package state

import (
	"cmp"
	"fmt"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// node is a machine that runs jobs, with what only the scheduler knows of it.
type node struct {
	api.Node
	BootID  string
	Modules []string `cbor:",omitempty"`
	// OwnFeatures means that an administrator has set Features.
	OwnFeatures bool `cbor:",omitempty"`
	// LostAt is set while the node is given up for lost.
	LostAt api.Time `cbor:",omitempty"`
	// Fault is why it can take no jobs, since FaultAt and until it says otherwise.
	Fault   string   `cbor:",omitempty"`
	FaultAt api.Time `cbor:",omitempty"`

	jobs map[api.JobID]*record
}

func (s *State) addNode(n *node) {
	n.jobs = map[api.JobID]*record{}
	s.nodes[n.Name] = n
	at, _ := slices.BinarySearchFunc(s.nodeOrder, n, func(a, b *node) int { return hostlist.Compare(a.Name, b.Name) })
	s.nodeOrder = slices.Insert(s.nodeOrder, at, n)
}

func (s *State) describe(d *api.Description) {
	if peer, ok := s.Peer(d.Node); !ok || peer.SubmitOnly {
		return
	}
	if s.nodes[d.Node] == nil {
		s.addNode(&node{Node: api.Node{Name: d.Node, Weight: 1}})
	}
	n := s.nodes[d.Node]
	n.Hardware, n.Modules, n.Condition = d.Hardware, d.Modules, d.Condition
	s.setFault(n, d.Fault)
	if !n.OwnFeatures {
		n.Features = d.Hardware.Features
	}
}

func (s *State) setFault(n *node, fault string) {
	if n.Fault == "" {
		n.FaultAt = s.now
	}
	n.Fault = fault
}

// attach squares a node's account of its jobs with ours.
func (s *State) attach(a *api.Hello) {
	if peer, ok := s.Peer(a.Node); ok && peer.Address != a.Address {
		peer.Address = a.Address
		s.putPeer(peer)
	}
	s.describe(&a.Description)
	n := s.nodes[a.Node]
	if n == nil {
		return
	}
	rebooted := n.BootID != a.BootID
	n.BootID, n.Booted, n.LostAt = a.BootID, a.Booted, 0
	for _, report := range a.Reports {
		s.reinstate(n, report)
	}
	s.report(&Reports{Node: a.Node, Reports: a.Reports})
	if rebooted {
		s.abandon(n, "restarted")
	}
}

// lose gives a node up, with whatever ran on it.
func (s *State) lose(name string) {
	if n := s.nodes[name]; n != nil {
		n.LostAt = cmp.Or(n.LostAt, s.now)
		s.abandon(n, "stopped answering")
	}
}

// abandon ends the jobs of a node that will never report on them.
func (s *State) abandon(n *node, what string) {
	for _, r := range inOrder(n.jobs) {
		if r.active() {
			attempt := r.Job
			s.nodeFailed(r, fmt.Sprintf("node %s %s", n.Name, what))
			if r.Again && len(r.Shares) == 1 && n.LostAt != 0 {
				r.Lost = &attempt
			}
		}
		s.release(r, n.Name)
	}
}

// reinstate takes back an attempt that was given up for lost, if nothing has taken its place.
func (s *State) reinstate(n *node, report api.Report) {
	r := s.jobs[report.Attempt.Job]
	if r == nil || r.Lost == nil || r.Lost.Attempt() != report.Attempt || r.State != api.Pending || r.Hold != 0 {
		return
	}
	if report.End != nil && report.End.Cause == api.Lost || n.Down || !s.hasRoom(r, r.Lost.Shares) {
		return
	}
	s.change(r, func() { r.Job, r.Lost = *r.Lost, nil })
}

func (s *State) changeNodes(c *api.NodeChange, by api.User) *wire.Error {
	for _, name := range c.Nodes {
		if s.nodes[name] == nil {
			return wire.Errorf(wire.NotFound, "Invalid node name specified").Hintf("there is no node %s: `sinfo -N` lists them", name)
		}
	}
	for _, name := range c.Nodes {
		n := s.nodes[name]
		set(&n.Comment, c.Comment)
		set(&n.Weight, c.Weight)
		if set(&n.Features, c.Features) {
			n.OwnFeatures = !slices.Equal(n.Features, n.Hardware.Features)
		}
		if set(&n.Reason, c.Reason) {
			n.ReasonBy, n.ReasonAt = by.Name, s.now
		}
		switch c.State {
		case api.DrainNode:
			n.Drain = true
		case api.UndrainNode:
			n.Drain = false
		case api.ResumeNode:
			n.Drain, n.Down = false, false
		case api.DownNode:
			n.Down = true
			for _, r := range inOrder(n.jobs) {
				if r.active() {
					s.nodeFailed(r, fmt.Sprintf("node %s was set down: %s", n.Name, n.Reason))
				}
			}
		}
		if c.State != "" && !n.Drain && !n.Down {
			n.Reason, n.ReasonBy, n.ReasonAt = "", "", 0
		}
	}
	return nil
}

// set assigns a change if there is one, and reports whether there was.
func set[T any](field, change *T) bool {
	if change != nil {
		*field = *change
	}
	return change != nil
}
