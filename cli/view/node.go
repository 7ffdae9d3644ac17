package view

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// Node is a node as it is now.
type Node struct{ *api.NodeStatus }

// Nodes returns the site's nodes.
func Nodes(site api.SiteInfo) []Node {
	nodes := make([]Node, len(site.Nodes))
	for i := range site.Nodes {
		nodes[i] = Node{&site.Nodes[i]}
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
	case used < n.Hardware.CPUs():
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
	if !n.Responding {
		states = append(states, "NOT_RESPONDING")
	}
	return states
}

// Busy reports whether anything of a job is on the node.
func (n Node) Busy() bool { return !n.Down && (len(n.UsedCPUs) > 0 || n.Completing) }

// Serving reports whether new jobs may start on the node.
func (n Node) Serving() bool { return n.Responding && !n.Drain && !n.Down }

// State returns the one word that sinfo shows, in its long and short forms. A star marks a node that is out of reach.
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
	default:
		long, short = strings.ToLower(base), strings.ToLower(base)
	}
	if !n.Responding {
		return long + "*", short + "*"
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

// gpusByType returns the types of the node's GPUs, and the devices of each.
func (n Node) gpusByType() (kinds []string, devices map[string]ranges.Set) {
	devices = map[string]ranges.Set{}
	for i, gpu := range n.Hardware.GPUs {
		if !slices.Contains(kinds, gpu.Type) {
			kinds = append(kinds, gpu.Type)
		}
		devices[gpu.Type] = devices[gpu.Type].Union(ranges.Of(i))
	}
	return kinds, devices
}

// Gres lists the node's GPUs as gpu:a100:2, or is empty.
func (n Node) Gres() string {
	terms, devices := n.gpusByType()
	for i, kind := range terms {
		terms[i] = GPUs(kind, devices[kind].Len())
	}
	return strings.Join(terms, ",")
}

// GresUsed lists the GPUs that jobs hold.
func (n Node) GresUsed() string {
	terms, devices := n.gpusByType()
	for i, kind := range terms {
		terms[i] = GPUsInUse(kind, devices[kind].Intersect(n.UsedGPUs))
	}
	return cmp.Or(strings.Join(terms, ","), "gpu:0")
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

// Partition is a partition, with its nodes.
type Partition struct {
	*settings.Partition
	// Place is its position in the settings.
	Place   int
	Members []Node
}

// Partitions returns the site's partitions, in the order of the settings.
func Partitions(site api.SiteInfo) []Partition {
	partitions := make([]Partition, len(site.Settings.Partitions))
	for i := range partitions {
		p := &site.Settings.Partitions[i]
		members := slices.DeleteFunc(Nodes(site), func(n Node) bool { return !slices.Contains(n.Partitions, p.Name) })
		partitions[i] = Partition{p, i, members}
	}
	return partitions
}

// Limit returns the longest time limit, which may be units.Unlimited.
func (p Partition) Limit() time.Duration { return cmp.Or(p.MaxTime.Std(), units.Unlimited) }

// Capacity returns what the partition's nodes offer.
func (p Partition) Capacity() Size {
	total := Size{Nodes: len(p.Members)}
	for _, n := range p.Members {
		size := n.Capacity()
		total.CPUs += size.CPUs
		total.Memory += size.Memory
		total.GPUs += size.GPUs
	}
	total.Billing = total.CPUs
	return total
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
			cpus.Idle += spare
		} else {
			cpus.Other += spare
		}
	}
	return nodes, cpus
}
