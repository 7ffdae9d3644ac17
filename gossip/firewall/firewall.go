// Package firewall finds this machine's firewall, and words the commands that
// open a port in it. It changes nothing itself.
package firewall

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Remedy is how to open a port, for TCP and UDP, in one kind of firewall.
type Remedy struct {
	Firewall string
	Commands []string
}

// Find returns the remedy for the firewall that is active here, or nil if it
// sees none. Without root it can see only ufw and firewalld.
func Find(ctx context.Context, port uint16) *Remedy {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	ufwConf, _ := os.ReadFile("/etc/ufw/ufw.conf")
	return find(port, string(ufwConf), func(name string, args ...string) string { return output(ctx, name, args) })
}

// output returns what a command prints, or nothing if it is absent or fails.
func output(ctx context.Context, name string, args []string) string {
	for _, path := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if out, err := exec.CommandContext(ctx, path, args...).Output(); err == nil {
			return string(out)
		}
	}
	return ""
}

// find asks the managers first, since they would undo a change to the rules beneath them.
func find(port uint16, ufwConf string, run func(name string, args ...string) string) *Remedy {
	if slices.Contains(strings.Fields(ufwConf), "ENABLED=yes") {
		return ufw(port)
	}
	if strings.TrimSpace(run("firewall-cmd", "--state")) == "running" {
		return firewalld(port)
	}
	chains := inputChains(run("nft", "--json", "list", "chains"))
	if native := slices.DeleteFunc(slices.Clone(chains), chain.isIptables); len(native) > 0 {
		return nftables(port, native)
	}
	if rules := run("iptables", "-S", "INPUT"); strings.Contains(rules, "-P INPUT DROP") || strings.Contains(rules, "-A INPUT") {
		return iptables(port)
	}
	if len(chains) > 0 {
		return nftables(port, chains)
	}
	return nil
}

type chain struct{ Family, Table, Name, Type, Hook string }

// isIptables reports whether c is a chain that the iptables command keeps in nftables.
func (c chain) isIptables() bool { return c.Family != "inet" && c.Name == "INPUT" }

// inputChains picks the chains that filter incoming packets from nft's listing.
func inputChains(listing string) []chain {
	var parsed struct{ Nftables []struct{ Chain chain } }
	if json.Unmarshal([]byte(listing), &parsed) != nil {
		return nil
	}
	var chains []chain
	for _, item := range parsed.Nftables {
		c := item.Chain
		if c.Type == "filter" && c.Hook == "input" && slices.Contains([]string{"inet", "ip", "ip6"}, c.Family) && isWord(c.Table+c.Name) {
			chains = append(chains, c)
		}
	}
	return chains
}

// isWord reports whether s may be put in a shell command as it is.
func isWord(s string) bool {
	return strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789_-./") == ""
}

func ufw(port uint16) *Remedy {
	return &Remedy{"ufw", []string{fmt.Sprintf("sudo ufw allow %d", port)}}
}

func firewalld(port uint16) *Remedy {
	return &Remedy{"firewalld", []string{
		fmt.Sprintf("sudo firewall-cmd --permanent --add-port=%d/tcp --add-port=%[1]d/udp && sudo firewall-cmd --reload", port),
	}}
}

// nftables opens every chain, because a packet that one accepts may be dropped by the next.
func nftables(port uint16, chains []chain) *Remedy {
	r := &Remedy{Firewall: "nftables"}
	for _, c := range chains {
		r.Commands = append(r.Commands, fmt.Sprintf(
			"sudo nft insert rule %s %s %s meta l4proto '{ tcp, udp }' th dport %d accept", c.Family, c.Table, c.Name, port))
	}
	return r
}

func iptables(port uint16) *Remedy {
	const rule = "sudo iptables -I INPUT -p %s --dport %d -j ACCEPT"
	return &Remedy{"iptables", []string{fmt.Sprintf(rule, "tcp", port) + " && " + fmt.Sprintf(rule, "udp", port)}}
}

// Advice tells a person how to open a port on the machine called where. If the
// remedy is nil, since that machine's firewall is not known, it gives the usual ones.
func Advice(r *Remedy, where string, port uint16) string {
	if r != nil {
		return fmt.Sprintf("%s has a firewall (%s); to open the port, run there:\n    %s", where, r.Firewall, strings.Join(r.Commands, "\n    "))
	}
	advice := fmt.Sprintf("open port %d for TCP and UDP on %s, and in any firewall on the way; the command there is one of these:", port, where)
	usual := []chain{{Family: "inet", Table: "filter", Name: "input"}}
	for _, r := range []*Remedy{ufw(port), firewalld(port), nftables(port, usual), iptables(port)} {
		advice += "\n    " + r.Commands[0]
	}
	return advice
}
