// Package fabric helps a job's programs to find each other on the cluster's
// network, whatever the machine says of names and whatever other networks it has.
package fabric

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Host is a name that must resolve to an address.
type Host struct {
	Name    string
	Address netip.Addr
}

// Hosts returns the text of /etc/hosts, changed so that each of hosts has its
// address and no other. A name's aliases follow it, since programs ask for the
// full name of their machine and then resolve that. If it was right already, changed is false.
func Hosts(system string, hosts []Host) (text string, changed bool) {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return shortName(h.Name) == "localhost" })
	var out strings.Builder
	listed := map[string]bool{}
	for line := range strings.Lines(system) {
		fixed := correct(line, hosts, listed)
		changed = changed || fixed != line
		out.WriteString(strings.TrimSuffix(fixed, "\n") + "\n")
	}
	for _, host := range hosts {
		if name := strings.ToLower(host.Name); !listed[name] {
			listed[name], changed = true, true
			fmt.Fprintf(&out, "%s\t%s\n", host.Address, host.Name)
		}
	}
	return out.String(), changed
}

// correct returns one line of /etc/hosts as it should be, and notes the hosts that it then gives.
func correct(line string, hosts []Host, listed map[string]bool) string {
	entry, _, _ := strings.Cut(line, "#")
	fields := strings.Fields(entry)
	if len(fields) < 2 {
		return line
	}
	address, _ := netip.ParseAddr(fields[0])
	names := fields[1:]
	var moved string
	for _, host := range hosts {
		is := func(name string) bool { return strings.EqualFold(name, host.Name) }
		if !slices.ContainsFunc(names, is) {
			continue
		}
		listed[strings.ToLower(host.Name)] = true
		if address == host.Address {
			continue
		}
		var taken, left []string
		for _, name := range names {
			if is(name) || is(shortName(name)) {
				taken, listed[strings.ToLower(name)] = append(taken, name), true
			} else {
				left = append(left, name)
			}
		}
		moved += fmt.Sprintf("%s\t%s\n", host.Address, strings.Join(taken, " "))
		names = left
	}
	switch {
	case moved == "":
		return line
	case len(names) == 0:
		return moved
	}
	return fmt.Sprintf("%s\t%s\n%s", fields[0], strings.Join(names, " "), moved)
}

func shortName(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}
