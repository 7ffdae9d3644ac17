package firewall

import (
	"fmt"
	"strings"
	"testing"
)

// listing is nft's JSON for chains given as "FAMILY TABLE NAME HOOK".
func listing(chains ...string) string {
	items := []string{`{"metainfo": {}}`}
	for _, c := range chains {
		f := strings.Fields(c)
		items = append(items, fmt.Sprintf(`{"chain": {"family": %q, "table": %q, "name": %q, "hook": %q, "type": "filter"}}`, f[0], f[1], f[2], f[3]))
	}
	return `{"nftables": [` + strings.Join(items, ",") + `]}`
}

func TestFind(t *testing.T) {
	type outputs = map[string]string
	for _, c := range []struct {
		name, ufwConf string
		outputs       outputs
		want          []string
	}{
		{"none", "ENABLED=no\n", outputs{"nft": listing(), "iptables": "-P INPUT ACCEPT\n"}, nil},
		{"only Docker", "", outputs{"nft": listing("ip filter FORWARD forward")}, nil},
		{"ufw", "# on\nENABLED=yes\n", outputs{"nft": listing("ip filter INPUT input")}, []string{"ufw allow 7817"}},
		{"firewalld", "", outputs{"firewall-cmd": "running\n", "nft": listing("inet firewalld filter_INPUT input")}, []string{"--add-port=7817/udp"}},
		{"nftables", "", outputs{"nft": listing("inet a in input", "inet a out output", "ip b guard input")}, []string{"rule inet a in ", "rule ip b guard "}},
		{"iptables over nftables", "", outputs{"nft": listing("ip filter INPUT input"), "iptables": "-P INPUT DROP\n"}, []string{"iptables -I INPUT -p udp --dport 7817"}},
		{"legacy iptables", "", outputs{"iptables": "-P INPUT ACCEPT\n-A INPUT -j REJECT\n"}, []string{"iptables -I INPUT -p tcp --dport 7817"}},
		{"iptables' names without iptables", "", outputs{"nft": listing("ip filter INPUT input")}, []string{"rule ip filter INPUT "}},
		{"a name that is shell code", "", outputs{"nft": listing("inet a;b in input")}, nil},
	} {
		var got []string
		if r := find(7817, c.ufwConf, func(name string, _ ...string) string { return c.outputs[name] }); r != nil {
			got = r.Commands
		}
		if len(got) != len(c.want) {
			t.Fatalf("%s: got %q, want %q", c.name, got, c.want)
		}
		for i := range got {
			if !strings.Contains(got[i], c.want[i]) {
				t.Errorf("%s: got %q, want %q", c.name, got[i], c.want[i])
			}
		}
	}
}
