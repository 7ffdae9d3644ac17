package api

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
}

// Roster is the membership, against which certificates are checked.
type Roster struct {
	// Serial is the last one given out. A certificate with a higher one is newer
	// than this roster, and is good. One that is neither higher nor listed has been removed.
	Serial uint64
	Peers  []Peer
}
