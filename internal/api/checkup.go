package api

import (
	"net/netip"
	"time"

	"sitebox/internal/wire"
)

// Examine asks one agent for the facts from which trouble is told. Only agents may call it, and it needs no scheduler.
const Examine wire.Method[CheckupQuery, Checkup] = "node.examine"

// CheckupQuery asks for a Checkup.
type CheckupQuery struct {
	// Thorough waits for a new Outlook. Otherwise a recent one will do, or none.
	Thorough bool `cbor:",omitempty"`
	// People are the accounts to look up.
	People []string `cbor:",omitempty"`
}

// Checkup is what a node says of itself. It holds facts, and no judgement of them.
type Checkup struct {
	Readings Readings
	// Now is by the node's clock as it answers. Skew is the least by which that is ahead of the caller's, who fills it in.
	Now  Time
	Skew time.Duration `cbor:",omitempty"`
	// Uptime is the agent's.
	Uptime time.Duration
	// Root means that the agent runs as root.
	Root      bool
	Addresses []netip.Addr `cbor:",omitempty"`
	Disks     []Disk       `cbor:",omitempty"`
	// Unconfined lists the limits that jobs are not held to for want of a cgroup controller, each as "limit: why".
	Unconfined []string `cbor:",omitempty"`
	// ReplicaTrouble says why the node's copy of the state has stopped, if it has.
	ReplicaTrouble string `cbor:",omitempty"`
	// PMIx and OpenMPI say whether each is installed.
	PMIx, OpenMPI bool
	// Residents are the people in the machine's own /etc/passwd, if the agent is root.
	Residents []string `cbor:",omitempty"`
	// UIDs answers for the query's People. It has NoUID for one who has no account.
	UIDs    map[string]int64 `cbor:",omitempty"`
	Page    PageState
	Outlook Outlook
}

// Disk is a file system that a node depends on.
type Disk struct {
	Path string
	// Scratch marks one that holds only jobs' scratch space.
	Scratch    bool `cbor:",omitempty"`
	Free, Size MiB
	// NoInodes means that no file can be made, whatever is Free.
	NoInodes bool `cbor:",omitempty"`
}

// PageState is how a node serves the status page.
type PageState struct {
	// Address has no secret in it. It is empty if the page is not served.
	Address string `cbor:",omitempty"`
	// Trouble says why the page is not served as the settings ask.
	Trouble string `cbor:",omitempty"`
}

// Outlook is how the others look from a node. In a large cluster it covers a few of them.
type Outlook struct {
	Age   time.Duration
	Ports []PortTrial `cbor:",omitempty"`
	// Names has the addresses that members' names resolve to, for those that resolve.
	Names map[string][]netip.Addr `cbor:",omitempty"`
	// Opening has the commands that open the cluster's port in the node's own firewall, if it knows of one.
	Opening []string `cbor:",omitempty"`
}

// NoUID stands in for a uid.
const NoUID = -1

// PortTrial is what came of calling a member's port afresh.
type PortTrial struct {
	Node     string
	TCP, UDP Reception
	// On means that the machine showed some sign of life.
	On bool `cbor:",omitempty"`
}

// Reception is what a port did when it was called.
type Reception uint8

// A port is refused if nothing listens there, or by a firewall that says so.
const (
	PortSilent Reception = iota
	PortRefused
	PortOpen
)
