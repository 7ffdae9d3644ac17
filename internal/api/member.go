package api

import "sitebox/internal/wire"

// RemoveNode takes a machine out of the cluster for good. It is for the agent's owner.
const RemoveNode wire.Method[Removal, Removed] = "site.remove-node"

// Removal names a machine to remove.
type Removal struct {
	Node string
	// Jobs allows the jobs that it is running to be ended.
	Jobs bool
	// Willing means that the machine is leaving, and will erase its keys. Otherwise those that it knew are replaced.
	Willing bool
}

// Removed is what a removal changed.
type Removed struct {
	// Jobs counts those that were ended, and Partitions names those that listed the node.
	Jobs       int
	Partitions []string
	Voted      bool
}

// Peer is a machine that has been admitted to the cluster.
type Peer struct {
	Name string
	// Serial is that of its certificate. Each admission takes the next.
	Serial uint64
	// Key is its public key, which tells a repeated join from another machine of the same name.
	Key []byte
	// Address is the host and port at which it was last known.
	Address    string
	SubmitOnly bool `cbor:",omitempty"`
	// Unheard means that the state has been made again from a copy, and the machine has not reported since.
	Unheard bool `cbor:",omitempty"`
}

// Roster is the membership, against which certificates are checked.
type Roster struct {
	// Serial is the last one given out. A certificate with a higher one is newer
	// than this roster, and is good. One that is neither higher nor listed has been removed.
	Serial uint64
	Peers  []Peer
	Locks
}

// Locks are the keys that are replaced whenever a machine is removed. Until one has been, there are none.
type Locks struct {
	// Voucher is the public key that must have signed a certificate that is newer than the roster.
	Voucher []byte `cbor:",omitempty"`
	// Seal is the key of gossip's packets. It is secret.
	Seal []byte `cbor:",omitempty"`
}
