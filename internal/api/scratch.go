package api

import (
	"time"

	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

// The calls about users' scratch, answered by the local agent.
const (
	// MakeScratch returns the caller's $SCRATCH on this node, which it makes if need be.
	MakeScratch wire.Method[wire.None, string] = "agent.make-scratch"
	// ReadScratch asks every node that is on.
	ReadScratch  wire.Method[wire.None, ScratchReport]      = "agent.read-scratch"
	PurgeScratch wire.Method[ScratchPurge, []ScratchPurged] = "agent.purge-scratch"
)

// ScratchReport is what users keep in their $SCRATCH.
type ScratchReport struct {
	Rules settings.Scratch
	Disks []ScratchDisk
	// Silent names the nodes that did not answer.
	Silent []string
}

// Totals returns each user's bytes on all disks together.
func (r ScratchReport) Totals() map[string]int64 {
	totals := map[string]int64{}
	for _, disk := range r.Disks {
		for _, use := range disk.Uses {
			totals[use.User] += use.Bytes
		}
	}
	return totals
}

// ScratchDisk is one root, and the nodes that see it.
type ScratchDisk struct {
	Nodes []string
	Root  string
	Uses  []ScratchUse
	// Trouble says why Uses may be incomplete.
	Trouble string
}

// Tally is an amount of files.
type Tally struct{ Files, Bytes int64 }

// ScratchUse is one user's directory on one disk.
type ScratchUse struct {
	User string
	Tally
	// Doomed is what the purge at Due will remove, if it stays unused. Due is zero if the user has had no warning.
	Doomed Tally
	Due    Time
}

// ScratchPurge asks for files to be removed now, or with DryRun only listed.
type ScratchPurge struct {
	// User is the caller, unless an administrator names another or, in a dry run, nobody.
	User string
	// Nodes, if any, picks the disks.
	Nodes []string
	// Path, if set, is a file or directory within $SCRATCH.
	Path string
	// Unused is how long a file must have lain unused. Nil stands for what the site's purge takes.
	Unused *time.Duration
	DryRun bool
}

// MaxScratchPaths bounds the paths in one ScratchPurged.
const MaxScratchPaths = 1000

// ScratchPurged is what a purge took from one user's directory on one disk.
type ScratchPurged struct {
	Nodes []string
	User  string
	Tally
	// Paths are bytes, since a file's name need not be UTF-8.
	Paths   [][]byte
	Trouble string
}
