package view

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"sitebox/internal/api"
)

// Node is a node as it is now.
type Node struct {
	*api.NodeStatus
	// Reservation names the one that has all of it now, and Maintenance means that this has the flag MAINT.
	Reservation string
	Maintenance bool
}

// Nodes returns the site's nodes.
func Nodes(site api.SiteInfo) []Node {
	nodes := make([]Node, len(site.Nodes))
	for i := range site.Nodes {
		nodes[i].NodeStatus = &site.Nodes[i]
	}
	for _, r := range site.Reservations {
		if !r.Extent.Whole() || !r.Active(site.Now) {
			continue
		}
		for i, n := range nodes {
			if _, ok := r.PortionOn(n.Name); ok && !n.Maintenance {
				nodes[i].Reservation, nodes[i].Maintenance = r.Name, r.Has(api.Maint)
			}
		}
	}
	return nodes
}

// Base returns the state that flags are added to: DOWN, IDLE, MIXED or ALLOCATED.
func (n Node) Base() string {
	switch used := n.UsedCPUs.Len(); {
	case n.Down:
		return "DOWN"
	case used == 0:
		return "IDLE"
	case used < n.Hardware.CPUs()-n.Condition.Kept.CPUs.Len():
		return "MIXED"
	}
	return "ALLOCATED"
}

// States returns the base state and then the flags, as scontrol shows them.
func (n Node) States() []string {
	states := []string{n.Base()}
	if n.Completing {
		states = append(states, "COMPLETING")
	}
	if n.Drain {
		states = append(states, "DRAIN")
	}
	if n.Maintenance {
		states = append(states, "MAINTENANCE")
	}
	if n.Reservation != "" {
		states = append(states, "RESERVED")
	}
	if !n.Responding {
		states = append(states, "NOT_RESPONDING")
	}
	return states
}

// Busy reports whether anything of a job is on the node.
func (n Node) Busy() bool { return !n.Down && (len(n.UsedCPUs) > 0 || n.Completing) }

// Serving reports whether new jobs may start on the node.
func (n Node) Serving() bool { return n.Responding && !n.Drain && !n.Down }

// State returns the one word that sinfo shows, in its long and short forms.
// A * marks a node that is out of reach, and a $ one that is under maintenance.
func (n Node) State() (long, short string) {
	switch base := n.Base(); {
	case n.Drain && n.Busy():
		long, short = "draining", "drng"
	case n.Drain:
		long, short = "drained", "drain"
	case n.Completing && !n.Down:
		long, short = "completing", "comp"
	case base == "MIXED":
		long, short = "mixed", "mix"
	case base == "ALLOCATED":
		long, short = "allocated", "alloc"
	case base == "IDLE" && n.Maintenance:
		long, short = "maint", "maint"
	case base == "IDLE" && n.Reservation != "":
		long, short = "reserved", "resv"
	default:
		long, short = strings.ToLower(base), strings.ToLower(base)
	}
	switch {
	case !n.Responding:
		return long + "*", short + "*"
	case n.Maintenance && long != "maint":
		return long + "$", short + "$"
	}
	return long, short
}

// Why says why the node is out of service, or is empty.
func (n Node) Why() string {
	if n.Reason == "" && !n.Responding {
		return "Not responding"
	}
	return n.Reason
}

// Capacity returns what the node offers.
func (n Node) Capacity() Size {
	h := n.Hardware
	return Size{CPUs: h.CPUs(), Memory: h.Memory, GPUs: len(h.GPUs), Billing: h.CPUs()}
}

// InUse returns what jobs hold of the node.
func (n Node) InUse() Size {
	return Size{CPUs: n.UsedCPUs.Len(), Memory: n.UsedMemory, GPUs: n.UsedGPUs.Len()}
}

// LoadPercent returns the load average in hundredths.
func (n Node) LoadPercent() int64 { return int64(n.Load.Average*100 + 0.5) }

// Host returns the node's address without its port.
func (n Node) Host() string {
	host, _ := n.hostAndPort()
	return host
}

// Port returns the node's one port, or 0 if it is not known.
func (n Node) Port() int {
	_, port := n.hostAndPort()
	return port
}

func (n Node) hostAndPort() (string, int) {
	if address, err := netip.ParseAddrPort(n.Address); err == nil {
		return address.Addr().String(), int(address.Port())
	}
	return cmp.Or(n.Address, n.Name), 0
}

// Names returns the names of nodes.
func Names(nodes []Node) []string {
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return names
}

// Span returns the least and the most that nodes have of something, or zeros if there are none.
func Span(nodes []Node, get func(Node) int64) (least, most int64) {
	for i, n := range nodes {
		value := get(n)
		if i == 0 {
			least = value
		}
		least, most = min(least, value), max(most, value)
	}
	return least, most
}

// Tally counts what is in use, free, and out of service.
type Tally struct{ Allocated, Idle, Other int }

// Total returns the sum.
func (t Tally) Total() int { return t.Allocated + t.Idle + t.Other }

func (t Tally) String() string {
	return fmt.Sprintf("%d/%d/%d/%d", t.Allocated, t.Idle, t.Other, t.Total())
}

// Tallies counts nodes, and their CPUs.
func Tallies(members []Node) (nodes, cpus Tally) {
	for _, n := range members {
		switch {
		case n.Busy():
			nodes.Allocated++
		case n.Serving():
			nodes.Idle++
		default:
			nodes.Other++
		}
		cpus.Allocated += n.UsedCPUs.Len()
		if spare := n.Hardware.CPUs() - n.UsedCPUs.Len(); n.Serving() {
			kept := n.Condition.Kept.CPUs.Minus(n.UsedCPUs).Len()
			cpus.Idle, cpus.Other = cpus.Idle+spare-kept, cpus.Other+kept
		} else {
			cpus.Other += spare
		}
	}
	return nodes, cpus
}
