// Package voters decides which nodes hold the state and vote.
//
// [Next] is a function from how things stand to the one change to make next.
// A replacement is enlisted, catches up and gets its vote before the old voter
// loses its own, so the set never shrinks but by a setting.
package voters

import (
	"cmp"
	"slices"
)

// holders is how many nodes keep the state at the least, with a vote or without.
const holders = 3

// Server is a replica in Raft's configuration.
type Server struct {
	ID, Node string
	Voter    bool
}

// Node is a member that could hold a replica.
type Node struct {
	Name string
	// Replica is the id of the one that it says it has.
	Replica string
	Alive   bool
	// Gone means that it is shutting down, or has been away too long.
	Gone bool
	// Unable means that it cannot be given a replica now.
	Unable bool
}

// Situation is how things stand, for the leader.
type Situation struct {
	Leader  string
	Servers []Server
	Nodes   []Node
	// Voters is how many there should be, unless Pinned names them.
	Voters int
	Pinned []string
}

// Kind is a kind of change.
type Kind int

// The kinds of change.
const (
	None      Kind = iota
	Enlist         // give Server.Node a new replica, without a vote
	Promote        // give Server its vote, once it and all of Also have caught up
	Demote         // take Server's vote, if most of Also answer
	Remove         // drop Server from the configuration, if most of Also answer
	Discharge      // have Server.Node delete a replica that has been dropped
	HandOver       // make Server the leader
)

// Move is one change.
type Move struct {
	Kind   Kind
	Server Server
	Also   []Server
}

// Next returns the change to make now.
func Next(s Situation) Move {
	voters, copies := s.choose()
	var unpromoted []Server
	complete := true
	for _, n := range slices.Concat(voters, copies) {
		server, enlisted := s.serverOf(n)
		switch {
		case !enlisted && n.Alive && !n.Unable:
			return Move{Kind: Enlist, Server: Server{Node: n.Name}}
		case !slices.Contains(voters, n) || server.Voter:
		case n.Alive && enlisted:
			unpromoted = append(unpromoted, server)
		default:
			complete = false // a voter that is off or unable, and that nobody can replace
		}
	}
	if len(unpromoted) > 0 {
		return Move{Kind: Promote, Server: unpromoted[0], Also: unpromoted[1:]}
	}
	if move := s.handOver(voters); move.Kind != None || !complete {
		return move
	}
	if move := s.retire(voters, copies); move.Kind != None {
		return move
	}
	for _, n := range s.Nodes {
		if _, enlisted := s.serverOf(n); !enlisted && n.Alive && n.Replica != "" {
			return Move{Kind: Discharge, Server: Server{Node: n.Name}}
		}
	}
	return Move{}
}

// retire takes the vote or the replica from a node that should not have it, unless the voters that are left would lack a majority.
func (s Situation) retire(voters, copies []Node) Move {
	for _, server := range s.Servers {
		is := func(n Node) bool { own, _ := s.serverOf(n); return own == server }
		leads := slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Name == s.Leader && is(n) })
		left := slices.DeleteFunc(slices.Clone(s.Servers), func(other Server) bool { return other == server || !other.Voter })
		switch {
		case leads || slices.ContainsFunc(voters, is) || !s.quorate(left):
		case !slices.ContainsFunc(copies, is):
			return Move{Kind: Remove, Server: server, Also: left}
		case server.Voter:
			return Move{Kind: Demote, Server: server, Also: left}
		}
	}
	return Move{}
}

func (s Situation) quorate(voters []Server) bool {
	live := 0
	for _, server := range voters {
		if slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Alive && n.Replica == server.ID }) {
			live++
		}
	}
	return live > len(voters)/2
}

// serverOf finds a node's replica in the configuration. One that is away is taken to have it still.
func (s Situation) serverOf(n Node) (Server, bool) {
	for _, server := range s.Servers {
		if server.Node == n.Name && (server.ID == n.Replica || !n.Alive) {
			return server, true
		}
	}
	return Server{}, false
}

func (s Situation) votes(n Node) bool {
	return slices.ContainsFunc(s.Servers, func(server Server) bool { return server.Voter && server.Node == n.Name })
}

// choose returns who should vote, and who should keep a copy.
func (s Situation) choose() (voters, copies []Node) {
	const unfit = 6
	rank := func(n Node) int {
		_, holds := s.serverOf(n)
		n.Gone = n.Gone || n.Unable
		return slices.Index([]bool{
			!n.Gone && n.Name == s.Leader,
			!n.Gone && n.Alive && s.votes(n),
			!n.Gone && s.votes(n),
			!n.Gone && n.Alive && holds,
			!n.Gone && n.Alive,
			s.votes(n), // nobody can take its place
			true,
		}, true)
	}
	ranked := slices.SortedStableFunc(slices.Values(s.Nodes), func(a, b Node) int { return cmp.Compare(rank(a), rank(b)) })
	var fit, voting int
	for _, n := range ranked {
		if rank(n) < unfit {
			fit++
		}
		if s.votes(n) {
			voting++
		}
	}
	// An even number survives no more failures than one fewer, and stops at more.
	size := min(s.Voters, fit)
	if size%2 == 0 && size > voting || size == 2 && len(s.Nodes) == 2 {
		size--
	}
	voters = slices.DeleteFunc(slices.Clone(ranked), func(n Node) bool { return !slices.Contains(s.Pinned, n.Name) })
	if len(voters) == 0 {
		voters = ranked[:size]
	}
	for _, n := range ranked {
		if _, holds := s.serverOf(n); len(voters)+len(copies) < holders && !slices.Contains(voters, n) && (holds || rank(n) < unfit) {
			copies = append(copies, n)
		}
	}
	return voters, copies
}

// handOver moves the leadership off a node that is leaving, or that should not vote.
func (s Situation) handOver(voters []Node) Move {
	if slices.ContainsFunc(voters, func(n Node) bool { return n.Name == s.Leader && !n.Gone }) {
		return Move{}
	}
	for _, n := range voters {
		if server, _ := s.serverOf(n); server.Voter && n.Alive && !n.Gone {
			return Move{Kind: HandOver, Server: server}
		}
	}
	return Move{}
}
