package fabric

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

var addr = netip.MustParseAddr

func TestHosts(t *testing.T) {
	hosts := []Host{{"n1", addr("10.0.0.1")}, {"n2", addr("10.0.0.2")}, {"n1", addr("10.0.0.1")}, {"localhost", addr("10.0.0.1")}}
	for system, want := range map[string]string{
		"127.0.0.1 localhost\n127.0.1.1 N1.lab.org n1 # me": "127.0.0.1 localhost\n10.0.0.1\tN1.lab.org n1\n10.0.0.2\tn2\n",
		"127.0.0.1 localhost n1\n# 1.2.3.4 n2\n":            "127.0.0.1\tlocalhost\n10.0.0.1\tn1\n# 1.2.3.4 n2\n10.0.0.2\tn2\n",
		"10.0.0.2 n2\n10.0.0.1 n1 www\n":                    "10.0.0.2 n2\n10.0.0.1 n1 www\n",
	} {
		got, changed := Hosts(system, hosts)
		if got != want || changed != (want != system) {
			t.Errorf("%q: got %q, %v; want %q", system, got, changed, want)
		}
		if _, changed := Hosts(got, hosts); changed {
			t.Errorf("%q is not right yet", got)
		}
	}
}

func TestSteer(t *testing.T) {
	machine := func(own string) []Interface {
		return []Interface{
			{"lo", netip.MustParsePrefix("127.0.0.1/8")}, {"eno1", netip.MustParsePrefix(own + "/24")},
			{"docker0", netip.MustParsePrefix("172.17.0.1/16")},
		}
	}
	for _, c := range []struct{ own, peer, want string }{
		{"10.0.1.5", "10.0.1.6", "10.0.1.0/24"},
		{"10.0.1.5", "10.0.2.6", "10.0.0.0/22"},
		{"172.16.0.5", "172.20.0.6", "172.16.0.0/24"},
	} {
		got := Steer(machine(c.own), addr(c.own), []netip.Addr{addr(c.own), addr(c.peer)}, false)
		if !slices.Contains(got, "OMPI_MCA_btl_tcp_if_include="+c.want) || !slices.Contains(got, "GLOO_SOCKET_IFNAME=eno1") ||
			!strings.Contains(strings.Join(got, " "), "NCCL_SOCKET_IFNAME=^lo,docker") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	loopback := addr("127.0.0.1")
	if got := Steer(machine("10.0.1.5"), loopback, []netip.Addr{loopback, loopback}, true); !slices.Equal(got, steerOpenMPI("lo")) {
		t.Errorf("for nodes that share a machine, got %q", got)
	}
	if got := Steer(machine("10.0.1.5")[:2], addr("10.0.1.5"), nil, true); got != nil {
		t.Errorf("with no bridge, got %q", got)
	}
}

func TestSteerUCX(t *testing.T) {
	if got := SteerUCX([]string{"eno1"}, []string{"eno1"}); !slices.Equal(got, []string{"UCX_NET_DEVICES=eno1"}) {
		t.Errorf("for like machines, got %q", got)
	}
	got := SteerUCX([]string{"eno1", "mlx5_0:1"}, []string{"enp3s0", "mlx5_0:1"})
	if !slices.Equal(got, []string{"UCX_NET_DEVICES=eno1,enp3s0,mlx5_0:1", "UCX_WARN_INVALID_CONFIG=n"}) {
		t.Errorf("for unlike machines, got %q", got)
	}
}
