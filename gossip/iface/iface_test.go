package iface

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// parse reads "NAME PREFIX [default|unplugged|p2p]".
func parse(s string) Address {
	f := strings.Fields(s)
	a := Address{f[0], netip.MustParsePrefix(f[1]), net.FlagUp | net.FlagBroadcast | net.FlagRunning, slices.Contains(f, "default")}
	if slices.Contains(f, "unplugged") {
		a.Flags &^= net.FlagRunning
	}
	if slices.Contains(f, "p2p") {
		a.Flags ^= net.FlagBroadcast | net.FlagPointToPoint
	}
	return a
}

func TestRank(t *testing.T) {
	for _, c := range []struct{ name, machine, used, want string }{
		{"Docker", "docker0 172.17.0.1/16, eno1 192.168.1.5/24", "", "192.168.1.5"},
		{"guests and pods", "virbr0 192.168.122.1/24, br-1a2b 172.18.0.1/16, cni0 10.42.0.1/24, veth9 10.9.0.1/24, ib0 10.1.0.2/16", "", "10.1.0.2"},
		{"a public address", "docker0 172.17.0.1/16, eth0 203.0.113.7/24 default", "", "203.0.113.7"},
		{"the default route", "eth0 10.0.0.1/24, eth1 10.1.0.1/24 default", "", "10.1.0.1 10.0.0.1"},
		{"a bridged uplink", "br-lan 10.0.0.1/24 default, eth1 10.1.0.1/24", "", "10.0.0.1 10.1.0.1"},
		{"a VPN with the default route", "corp 10.8.0.2/24 p2p default, zt0 10.9.0.2/24, wlan0 192.168.1.5/24", "", "192.168.1.5 10.8.0.2 10.9.0.2"},
		{"IPv6", "eth0 2001:db8::1/64 default, eth1 10.0.0.1/24", "", "10.0.0.1 2001:db8::1"},
		{"dead links", "eth0 10.0.0.1/24 unplugged, eth1 169.254.3.3/16, eth2 10.2.0.1/24", "", "10.2.0.1 10.0.0.1 169.254.3.3"},
		{"nothing better", "docker0 172.17.0.1/16", "", "172.17.0.1"},
		{"peers on the second network", "eth0 10.0.0.1/24 default, eth1 10.1.0.1/24", "10.1.0.1", "10.1.0.1 10.0.0.1"},
		{"peers that are guests", "eth0 10.0.0.1/24 default, virbr0 192.168.122.1/24", "192.168.122.1", "192.168.122.1 10.0.0.1"},
		{"an address that has gone", "eth0 10.0.0.2/24", "10.0.0.1", "10.0.0.2"},
	} {
		var list []Address
		for s := range strings.SplitSeq(c.machine, ",") {
			list = append(list, parse(s))
		}
		used, _ := netip.ParseAddr(c.used)
		if got := fmt.Sprint(Rank(list, map[netip.Addr]int{used: 1})); got != "["+c.want+"]" {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestBroadcast(t *testing.T) {
	for address, want := range map[string]string{
		"eth0 10.1.2.3/22": "10.1.3.255", "eth0 10.1.2.1/30": "10.1.2.3",
		"eth0 10.1.2.3/32": "", "eth0 2001:db8::1/16": "", "tun0 10.8.0.2/24 p2p": "",
	} {
		if got, ok := parse(address).Broadcast(); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%s: got %v, want %q", address, got, want)
		}
	}
}
