package api

import (
	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

// Attach opens a node's session with the scheduler. From then on the scheduler
// sends a [Directive] and the node its [News] whenever there is some. A node has
// one session at a time, and each begins by squaring the two sides' accounts.
const Attach wire.StreamMethod[Hello] = "node.attach"

// Hello is all that a node knows about itself.
type Hello struct {
	Description
	Address string
	BootID  string
	Booted  Time
	// Reports covers every attempt that the node knows.
	Reports []Report `cbor:",omitempty"`
	// Catalogue is the revision that the node has.
	Catalogue uint64 `cbor:",omitempty"`
}

// Description is what a node has found that it has.
type Description struct {
	Node     string
	Hardware Hardware
	Modules  []string `cbor:",omitempty"`
	// Fault says why the node can take no jobs, if it cannot.
	Fault     string    `cbor:",omitempty"`
	Condition Condition `cbor:",omitzero"`
}

// News goes from a node to the scheduler.
type News struct {
	Reports     []Report     `cbor:",omitempty"`
	Description *Description `cbor:",omitempty"`
}

// Directive goes from the scheduler to a node. The first of a session has a Charter.
type Directive struct {
	Charter   *Charter   `cbor:",omitempty"`
	Catalogue *Catalogue `cbor:",omitempty"`
	// Forget lists the attempts whose end is committed, or that the scheduler does not want.
	Forget  []Attempt       `cbor:",omitempty"`
	Orders  []Order         `cbor:",omitempty"`
	Signals []AttemptSignal `cbor:",omitempty"`
}

// AttemptSignal is a signal for one attempt.
type AttemptSignal struct {
	Attempt Attempt
	Signal  Signal
}

// Charter is what every node keeps on its disk about the cluster, so that it can start with no scheduler.
type Charter struct {
	// Epoch and Term date the charter. A node refuses a session with an earlier pair.
	Epoch, Term uint64
	Roster      Roster
	Settings    settings.Settings
	// Voters and Copies are the ids of replicas: a node's name, a slash, and a suffix.
	Voters, Copies []string
	// People is the revision of the accounts that the cluster makes.
	People uint64 `cbor:",omitempty"`
}

// Beacon is what a node tells the others by gossip. It is advice, and may be out of date.
type Beacon struct {
	Version string `cbor:"1,keyasint,omitempty"`
	// Replica is the Raft id of the node's copy of the state, if it has one.
	Replica string `cbor:"2,keyasint,omitempty"`
	// Leads is the term in which the node is the scheduler, if it is.
	Leads uint64 `cbor:"3,keyasint,omitempty"`
	// Leaving asks for the node's vote and leadership to be passed on.
	Leaving bool `cbor:"4,keyasint,omitempty"`
	Load    Load `cbor:"5,keyasint,omitzero"`
	// Epoch is that of the node's charter. A replica of an earlier one stands down.
	Epoch uint64 `cbor:"6,keyasint,omitempty"`
	// Kinds has a bit for each kind of command that the node's release can apply, by its number.
	Kinds [2]uint64 `cbor:"7,keyasint,omitzero"`
	Spot  Spot      `cbor:"8,keyasint,omitzero"`
}

// Spot stands for where a node keeps its jobs' directories.
type Spot struct {
	_ struct{} `cbor:",toarray"`
	// Root is the same for nodes that have one path, and Host for those whose aliases of it would collide.
	Root, Host uint64
}

// ReadBeacon decodes a member's gossip. One that has not been heard from has the zero Beacon.
func ReadBeacon(meta []byte) (b Beacon) {
	if wire.Unmarshal(meta, &b) != nil {
		return Beacon{}
	}
	return b
}
