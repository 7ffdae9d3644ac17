package api

import (
	"slices"
	"strings"
	"time"

	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

// Reserve makes, changes or deletes a reservation. It is for administrators.
const Reserve wire.Method[ReservationEdit, wire.None] = "site.reserve"

// ReservationEdit is one of those three.
type ReservationEdit struct {
	// Reservation is all that is wanted, less its Portions. To delete one, its Name is enough.
	Reservation Reservation
	Create      bool `cbor:",omitempty"`
	Delete      bool `cbor:",omitempty"`
}

// Reservation keeps part of the site for some people, once or again and again.
type Reservation struct {
	Name string
	// Revision counts its changes. An edit of an earlier one fails with wire.Conflict.
	Revision uint64 `cbor:",omitempty"`
	// Start is that of the first occurrence.
	Start    Time
	Duration time.Duration
	// Zone is the time zone by whose clocks it recurs. It is spelt out so that all replicas reckon alike.
	Zone  []Shift           `cbor:",omitempty"`
	Flags []ReservationFlag `cbor:",omitempty"`
	// A job must suit both Users and Accounts. Either may be empty, or list those who may not, each after a minus.
	Users     []string `cbor:",omitempty"`
	Accounts  []string `cbor:",omitempty"`
	Partition string   `cbor:",omitempty"`
	Comment   string   `cbor:",omitempty"`
	// Licenses is a list such as "matlab:2".
	Licenses string `cbor:",omitempty"`
	Extent   Extent `cbor:",omitzero"`
	// Portions is what the scheduler has picked to meet Extent, in the plain order of the nodes' names.
	Portions []Portion `cbor:",omitempty"`
}

// Extent is how much of the machines was asked for. With no cores, CPUs or GPUs, it means whole nodes.
type Extent struct {
	// Nodes is a host list, or settings.AllNodes.
	Nodes     string `cbor:",omitempty"`
	NodeCount int    `cbor:",omitempty"`
	Features  string `cbor:",omitempty"`
	// Cores has one count for all the nodes together, or one for each of Nodes.
	Cores   []int  `cbor:",omitempty"`
	CPUs    int    `cbor:",omitempty"`
	GPUs    int    `cbor:",omitempty"`
	GPUType string `cbor:",omitempty"`
}

// CountsCores reports whether a number of cores or CPUs was asked for.
func (e *Extent) CountsCores() bool { return len(e.Cores) > 0 || e.CPUs > 0 }

// Whole reports whether the nodes are reserved whole.
func (e *Extent) Whole() bool { return !e.CountsCores() && e.GPUs == 0 }

// Portion is what a reservation has of one node: all of it, unless Cores is set.
type Portion struct {
	Node  string
	Cores int        `cbor:",omitempty"`
	GPUs  ranges.Set `cbor:",omitempty"`
}

// ReservationFlag is a word of Slurm's Flags=.
type ReservationFlag string

// The flags.
const (
	// Maint and Overlap let a reservation share nodes with others. Maint also keeps their jobs out.
	Maint   ReservationFlag = "MAINT"
	Overlap ReservationFlag = "OVERLAP"
	// IgnoreJobs allows it to be made on what running jobs will still hold.
	IgnoreJobs ReservationFlag = "IGNORE_JOBS"
	// PartNodes makes it follow its partition's nodes.
	PartNodes ReservationFlag = "PART_NODES"
	// AnyNodes lets its jobs run outside its nodes too.
	AnyNodes ReservationFlag = "ANY_NODES"

	Hourly  ReservationFlag = "HOURLY"
	Daily   ReservationFlag = "DAILY"
	Weekday ReservationFlag = "WEEKDAY"
	Weekend ReservationFlag = "WEEKEND"
	Weekly  ReservationFlag = "WEEKLY"
)

// Has reports whether a flag is set.
func (r *Reservation) Has(flag ReservationFlag) bool { return slices.Contains(r.Flags, flag) }

// PortionOn returns what the reservation has of a node.
func (r *Reservation) PortionOn(node string) (Portion, bool) {
	i, found := slices.BinarySearchFunc(r.Portions, node, func(p Portion, name string) int { return strings.Compare(p.Node, name) })
	if !found {
		return Portion{}, false
	}
	return r.Portions[i], true
}

// Nodes names the nodes of which it has some.
func (r *Reservation) Nodes() []string {
	names := make([]string, len(r.Portions))
	for i, part := range r.Portions {
		names[i] = part.Node
	}
	return names
}

// Admits reports whether a user's job may use the reservation. Charged says whether the job's account is, or is beneath, another.
func (r *Reservation) Admits(user string, charged func(account string) bool) bool {
	suits := func(list []string, is func(string) bool) bool {
		barring := len(list) == 0 || strings.HasPrefix(list[0], "-")
		return barring != slices.ContainsFunc(list, func(name string) bool { return is(strings.TrimPrefix(name, "-")) })
	}
	return suits(r.Users, func(name string) bool { return name == user }) && suits(r.Accounts, charged)
}
