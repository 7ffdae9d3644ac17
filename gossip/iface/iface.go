// Package iface lists this machine's addresses, and judges which of them other
// machines can reach. It never asks what the host's name resolves to, which is
// often 127.0.1.1, and does not care whether an address is private.
package iface

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// Address is one address of an interface that is up.
type Address struct {
	Interface string
	Prefix    netip.Prefix
	Flags     net.Flags
	// Default marks an interface that has a default route.
	Default bool
}

// List returns every address but those of the loopback range and IPv6's link-local ones.
func List() ([]Address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	routes, _ := os.ReadFile("/proc/net/route") // without it, no interface is preferred
	defaults := defaultInterfaces(string(routes))
	var list []Address
	for _, in := range interfaces {
		if in.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := in.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addrs {
			p, err := netip.ParsePrefix(a.String())
			if ip := p.Addr(); err == nil && !ip.IsLoopback() && (ip.Is4() || ip.IsGlobalUnicast()) {
				list = append(list, Address{in.Name, p, in.Flags, slices.Contains(defaults, in.Name)})
			}
		}
	}
	return list, nil
}

func defaultInterfaces(routes string) []string {
	const name, mask = 0, 7 // columns of /proc/net/route
	var names []string
	for line := range strings.Lines(routes) {
		if f := strings.Fields(line); len(f) > mask && f[mask] == "00000000" {
			names = append(names, f[name])
		}
	}
	return names
}

// Broadcast returns the address that reaches the whole of a's subnet, if there is one.
func (a Address) Broadcast() (netip.Addr, bool) {
	if !a.Prefix.Addr().Is4() || a.Prefix.Bits() > 30 || a.Flags&net.FlagBroadcast == 0 {
		return netip.Addr{}, false
	}
	ip := a.Prefix.Addr().As4()
	binary.BigEndian.PutUint32(ip[:], binary.BigEndian.Uint32(ip[:])|^uint32(0)>>a.Prefix.Bits())
	return netip.AddrFrom4(ip), true
}

// promise is how likely an address is to be the one that peers use. Lower is better.
type promise int

const (
	routed    promise = iota // on the way to the default gateway
	wired                    // on any other real network
	ipv6                     // on a real network, but often a temporary address
	tunnelled                // on a VPN
	doubtful                 // unplugged, or self-assigned
	internal                 // leads only to this machine's containers and guests
)

func (a Address) promise() promise {
	switch {
	case a.Flags&net.FlagPointToPoint != 0 || a.named("tun", "tap", "wg", "tailscale", "zt", "nebula", "ppp", "ipsec", "cscotun", "vpn"):
		return tunnelled
	case !a.Default && a.named("docker", "br-", "virbr", "veth", "cni", "flannel", "cali", "cilium", "kube-",
		"podman", "lxcbr", "lxdbr", "incusbr", "mpqemubr", "vboxnet", "vmnet", "weave", "nodelocaldns"):
		return internal
	case a.Flags&net.FlagRunning == 0 || a.Prefix.Addr().IsLinkLocalUnicast():
		return doubtful
	case a.Prefix.Addr().Is6():
		return ipv6
	case a.Default:
		return routed
	}
	return wired
}

func (a Address) named(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(a.Interface, p) })
}

// Rank returns the addresses worth telling to others, best first. Peers counts,
// for each address, the peers that really talk to this machine through it, and
// that outweighs every guess. An internal address that no peer uses is left out,
// unless there is nothing else.
func Rank(list []Address, peers map[netip.Addr]int) []netip.Addr {
	worthy := slices.DeleteFunc(slices.Clone(list), func(a Address) bool {
		return a.promise() == internal && peers[a.Prefix.Addr()] == 0
	})
	if len(worthy) == 0 {
		worthy = slices.Clone(list)
	}
	slices.SortStableFunc(worthy, func(a, b Address) int {
		return cmp.Or(cmp.Compare(peers[b.Prefix.Addr()], peers[a.Prefix.Addr()]), cmp.Compare(a.promise(), b.promise()))
	})
	var ranked []netip.Addr
	for _, a := range worthy {
		if ip := a.Prefix.Addr(); !slices.Contains(ranked, ip) {
			ranked = append(ranked, ip)
		}
	}
	return ranked
}
