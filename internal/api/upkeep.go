package api

import "sitebox/internal/wire"

// The calls by which a cluster is looked after. All are for the agent's owner.
const (
	// Backup streams a backup: not frames, but the bytes of the file.
	Backup wire.StreamMethod[wire.None] = "site.backup"
	// Verify has every replica check its files, and compares them.
	Verify wire.Method[wire.None, Verdict] = "site.verify"
	// HandOver has the local agent pass on its vote or, with false, be ready for one again.
	HandOver wire.Method[bool, wire.None] = "agent.hand-over"
	// BestCopy has the local agent name the node, of those that are on, whose copy of the state goes furthest.
	BestCopy wire.Method[wire.None, string] = "agent.best-copy"
)

// Verdict is what each replica held at one entry of the log.
type Verdict struct {
	Index  uint64
	Audits []Audit
}

// Audit is about one replica.
type Audit struct {
	Node  string
	Voter bool
	// State and History are digests, and Rows counts the attempts in the history. With Trouble, there are none.
	State, History string
	Rows           int
	Trouble        *wire.Error
	// SetAside lists the files that the node has kept after finding them damaged or superseded.
	SetAside []string
}
