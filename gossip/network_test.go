package gossip

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"sitebox/internal/wire"
	"sitebox/test/netns"
)

// anyAddress lets a node choose.
var anyAddress netip.Addr

// withDocker gives a host the bridge that Docker puts on every machine, and a live link like a container's.
func withDocker(t *testing.T, name string) *netns.Host {
	h := netns.NewHost(t, name)
	h.Run("ip link add name docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0")
	netns.NewBridge(t).Attach(h, "veth1a2b", "172.18.0.1/16")
	return h
}

// pair returns a cluster of two on one network.
func pair(t *testing.T) (lan *netns.Bridge, n1, n2 *machine) {
	lan = netns.NewBridge(t)
	n1 = found(t, lan.Host("n1", "10.0.0.1/24"), anyAddress)
	n2 = n1.admit(lan.Host("n2", "10.0.0.2/24"), n1.token())
	n1.sees(n2, "10.0.0.2")
	n2.sees(n1, "10.0.0.1")
	return lan, n1, n2
}

func readdress(m *machine, address string) {
	m.Run("ip address flush dev eth0; ip address add " + address + " dev eth0")
}

func TestDockerAndPublicAddresses(t *testing.T) {
	t.Parallel()
	lan := netns.NewBridge(t)
	h1, h2 := withDocker(t, "n1"), withDocker(t, "n2")
	lan.Attach(h1, "eth0", "203.0.113.1/24")
	lan.Attach(h2, "eth0", "203.0.113.2/24")
	n1 := found(t, h1, anyAddress)
	if got := fmt.Sprint(n1.do(order{}).Addresses); got != "[203.0.113.1:7817]" {
		t.Errorf("addresses: %s", got)
	}
	n2 := n1.admit(h2, n1.token())
	n1.sees(n2, "203.0.113.2")
	n2.sees(n1, "203.0.113.1")
	n2.sees(n2, "203.0.113.2")
}

func TestIPv6Only(t *testing.T) {
	t.Parallel()
	lan := netns.NewBridge(t)
	n1 := found(t, lan.Host("n1", "2001:db8::1/64 nodad"), anyAddress)
	n2 := n1.admit(lan.Host("n2", "2001:db8::2/64 nodad"), n1.token())
	n1.sees(n2, "2001:db8::2")
}

func TestBroadcastFindsClusterWhenTokenIsStale(t *testing.T) {
	t.Parallel()
	for _, bind := range []netip.Addr{anyAddress, netip.MustParseAddr("10.0.0.1")} {
		lan := netns.NewBridge(t)
		found(t, lan.Host("neighbour", "10.0.0.9/24"), anyAddress)
		n1 := found(t, lan.Host("n1", "10.0.0.1/24"), bind)
		stale := n1.lab.authority.Token(tomorrow(), []netip.AddrPort{
			netip.MustParseAddrPort("10.0.0.9:7817"), netip.MustParseAddrPort("10.0.0.77:7817"), netip.MustParseAddrPort("10.0.0.2:7817"),
		})
		n1.sees(n1.admit(lan.Host("n2", "10.0.0.2/24"), stale), "10.0.0.2")
	}
}

func TestFounderWithTwoNetworks(t *testing.T) {
	t.Parallel()
	campus, private := netns.NewBridge(t), netns.NewBridge(t)
	h1 := private.Host("n1", "10.1.0.1/24")
	campus.Attach(h1, "eth1", "198.51.100.1/24")
	h1.Run("ip route add default via 198.51.100.254")
	n1 := found(t, h1, anyAddress)
	n1.sees(n1, "198.51.100.1")

	n2 := n1.admit(private.Host("n2", "10.1.0.2/24"), n1.token())
	n3 := n1.admit(private.Host("n3", "10.1.0.3/24"), n1.token())
	n2.sees(n1, "10.1.0.1")
	n3.sees(n1, "10.1.0.1")
	// A peer on the first network cannot use the advertised address, and reaches n1 all the same.
	n1.admit(campus.Host("n4", "198.51.100.4/24"), n1.token()).sees(n1, "10.1.0.1")
}

// routed returns a founder, a host on another subnet, and the router between them.
func routed(t *testing.T) (n1 *machine, h2, router *netns.Host) {
	left, right := netns.NewBridge(t), netns.NewBridge(t)
	router = left.Host("router", "10.1.0.254/24")
	right.Attach(router, "eth1", "10.2.0.254/24")
	router.Run("echo 1 >/proc/sys/net/ipv4/ip_forward")
	h1, h2 := left.Host("n1", "10.1.0.1/24"), right.Host("n2", "10.2.0.2/24")
	h1.Run("ip route add default via 10.1.0.254")
	h2.Run("ip route add default via 10.2.0.254")
	return found(t, h1, anyAddress), h2, router
}

func TestAnotherSubnet(t *testing.T) {
	t.Parallel()
	n1, h2, _ := routed(t)
	n2 := n1.admit(h2, n1.lab.authority.Token(tomorrow(), nil), "10.1.0.1")
	n1.sees(n2, "10.2.0.2")
	n2.sees(n1, "10.1.0.1")
}

func TestNATIsExplained(t *testing.T) {
	t.Parallel()
	n1, h2, router := routed(t)
	router.Run(`nft 'add table ip nat; add chain ip nat out { type nat hook postrouting priority 100; }; add rule ip nat out oifname eth0 masquerade'`)
	wantError(t, n1.lab.machine(h2).join(n1.token()), "cannot reach this machine at 10.1.0.254:7817", "NAT")
}

func TestEveryAddressChanges(t *testing.T) {
	t.Parallel()
	_, n1, n2 := pair(t)
	readdress(n1, "10.5.0.1/24")
	readdress(n2, "10.5.0.2/24")
	n1.sees(n2, "10.5.0.2")
	n2.sees(n1, "10.5.0.1")

	// Again while they are off, and they start before the network does.
	for _, m := range []*machine{n1, n2} {
		m.Kill()
		m.Run("ip address flush dev eth0")
		m.boot()
		m.open()
		m.sees(m, "127.0.0.1")
	}
	readdress(n1, "10.6.0.1/24")
	readdress(n2, "10.6.0.2/24")
	n1.sees(n2, "10.6.0.2")
	n2.sees(n1, "10.6.0.1")
}

func TestFixedAddressArrivesLate(t *testing.T) {
	t.Parallel()
	lan, h1 := netns.NewBridge(t), netns.NewHost(t, "n1")
	n1 := found(t, h1, netip.MustParseAddr("10.0.0.1"))
	mistaken := n1.lab.machine(h1)
	mistaken.address = n1.address
	wantError(t, mistaken.join(n1.token()), "10.0.0.1 is not an address of this machine")

	lan.Attach(h1, "eth0", "10.0.0.1/24")
	n1.admit(lan.Host("n2", "10.0.0.2/24"), n1.lab.authority.Token(tomorrow(), nil)).sees(n1, "10.0.0.1")
}

func TestPartitionHeals(t *testing.T) {
	t.Parallel()
	lan, n1, n2 := pair(t)
	lan.Cut(n2.Host)
	eventually(t, "each misses the other", func() bool { return !n1.member("n2").Alive && !n2.member("n1").Alive })
	// memberlist heals a short partition at the old addresses. At a new one, only our own calls can.
	readdress(n2, "10.0.0.22/24")
	n2.sees(n2, "10.0.0.22")
	lan.Mend(n2.Host)
	n1.sees(n2, "10.0.0.22")
	n2.sees(n1, "10.0.0.1")
}

func TestRestartWhileUDPIsBlocked(t *testing.T) {
	t.Parallel()
	_, n1, n2 := pair(t)
	n2.Kill()
	for _, m := range []*machine{n1, n2} {
		m.Run(`nft 'add table ip t; add chain ip t in { type filter hook input priority 0; }; add rule ip t in meta l4proto udp drop'`)
	}
	n2.boot()
	n2.open()
	n2.sees(n1, "10.0.0.1")
}

func TestLoopbackNodeSendsNowhereElse(t *testing.T) {
	t.Parallel()
	lan, n1, n2 := pair(t)
	h := lan.Host("shy", "10.0.0.3/24")
	h.Run(`nft 'add table ip t; add chain ip t out { type filter hook output priority 0; }; add rule ip t out ip daddr != 127.0.0.0/8 counter'`)
	h.Run("echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet") // or the kernel itself would refuse

	shy := n1.lab.machine(h)
	shy.address = loopback()
	wantError(t, shy.join(n1.token()), "out of reach of a node bound to 127.0.0.1")
	shy.identity = n1.identity
	shy.open()
	wantError(t, shy.do(order{Dial: n2.Name}).Error, "out of reach")
	if rules := h.Run("nft list ruleset"); !strings.Contains(rules, "counter packets 0 ") {
		t.Errorf("packets left:\n%s", rules)
	}
}

func TestFirewalls(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, host, allowed string
		want                []string
	}{
		{"joiner", "n2", "", []string{"n1 cannot reach this machine at 10.0.0.2:7817 by TCP or UDP", "this machine has a firewall (nftables)"}},
		{"joiner's UDP", "n2", "tcp", []string{"10.0.0.2:7817 by UDP"}},
		{"joiner's TCP", "n2", "udp", []string{"10.0.0.2:7817 by TCP\n"}},
		{"member's UDP", "n1", "tcp", []string{"this machine cannot reach n1 at 10.0.0.1:7817 by UDP", "n1 has a firewall (nftables)"}},
		{"member's TCP", "n1", "udp", []string{"by UDP, but not by TCP", "ufw allow 7817"}},
		{"member", "n1", "", []string{"10.0.0.1:7817 (no answer)", "ufw allow 7817", "firewall-cmd", "iptables -I"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			lan := netns.NewBridge(t)
			n1 := found(t, lan.Host("n1", "10.0.0.1/24"), anyAddress)
			n2 := n1.lab.machine(lan.Host("n2", "10.0.0.2/24"))
			walled := map[string]*machine{"n1": n1, "n2": n2}[c.host]
			walled.Run(`nft 'add table inet filter; add chain inet filter input { type filter hook input priority 0; policy drop; }
				add rule inet filter input ct state established,related accept'`)
			if c.allowed != "" {
				walled.Run("nft add rule inet filter input " + c.allowed + " dport 7817 accept")
			}

			err := n2.join(n1.token())
			wantError(t, err, append(c.want, "sudo nft")...)
			if roster := n1.do(order{}).Roster; roster.Serial != 1 {
				t.Errorf("it was admitted: %+v", roster)
			}
			for line := range strings.Lines(wire.AsError(err).Hint) {
				if command, ok := strings.CutPrefix(strings.TrimSpace(line), "sudo nft "); ok {
					walled.Run("nft " + command)
				}
			}
			if err := n2.join(n1.token()); err != nil {
				t.Fatalf("after the advice was taken: %v", err)
			}
			n1.sees(n2, "10.0.0.2")
		})
	}
}
