package findings

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
)

// These rules are about what the machines must agree on.

// skewLimit is where clocks begin to mislead make, and the order of lines in logs.
const skewLimit = 3 * time.Second

// clocks holds each clock against the middle one, so that the odd one out is blamed whichever node asks.
func (e *examination) clocks() {
	var skews []time.Duration
	for _, c := range e.Checkups {
		skews = append(skews, c.Skew)
	}
	if len(skews) < 2 {
		return
	}
	slices.Sort(skews)
	low, high := skews[(len(skews)-1)/2], skews[len(skews)/2]
	middle := min(max(0, low), high) // of two, the one that is nearer this node's
	for _, name := range e.answered() {
		off, way := e.Checkups[name].Skew-middle, "ahead of"
		if off < 0 {
			off, way = -off, "behind"
		}
		if off < skewLimit {
			continue
		}
		level := Warning
		if off >= clock.Tolerance {
			level = Fault
		}
		e.add(Clocks, level, []string{name}, fmt.Sprintf("The clock of %s is %s %s the others.", name, off.Round(time.Second), way),
			"Have it set from the network: `sudo timedatectl set-ntp true` there.")
	}
}

func (e *examination) versions() {
	nodes := map[string][]string{}
	var all []string
	for _, m := range e.Members {
		if m.Alive && m.Version != "" {
			nodes[m.Version], all = append(nodes[m.Version], m.Name), append(all, m.Name)
		}
	}
	if len(nodes) > 1 {
		e.add(Versions, Warning, all, "The nodes run different releases of sitebox: "+where(nodes)+".",
			"Copy the newest to each of the others and run it there, one machine at a time: `sudo ./sitebox restart`. Jobs go on meanwhile.")
	}
}

// names finds a member's name that leads to none of its addresses. One that does not resolve at all misleads nobody.
func (e *examination) names() {
	var own []string
	for _, m := range e.Members {
		address, _ := netip.ParseAddrPort(m.Address)
		target := e.Checkups[m.Name]
		if target == nil {
			continue // its other addresses are not known
		}
		group(e, func(c *api.Checkup) (wrong netip.Addr) {
			found := c.Outlook.Names[m.Name]
			if len(found) == 0 || slices.ContainsFunc(found, func(a netip.Addr) bool { return a == address.Addr() || slices.Contains(target.Addresses, a) }) {
				return wrong
			}
			if c == target && found[0].IsLoopback() { // as Debian and Ubuntu install it
				if !c.Root && !m.SubmitOnly && len(e.Members) > 1 {
					own = append(own, m.Name)
				}
				return wrong
			}
			return found[0]
		}, func(wrong netip.Addr, nodes []string) {
			e.add(Names, Warning, nodes, fmt.Sprintf("On %s, the name %s resolves to %s, but that node is at %s.", List(nodes), m.Name, wrong, address.Addr()),
				fmt.Sprintf("Correct DNS, or have this line and no other for it in /etc/hosts there: `%s %s`", address.Addr(), m.Name))
		})
	}
	if len(own) > 0 {
		e.add(Names, Note, own, "On "+List(own)+", the machine's own name resolves to loopback, so a job's programs may tell other nodes to call them there.",
			"Give the name the machine's real address in /etc/hosts. An agent that runs as root does that for each job by itself.")
	}
}

// accounts warns only of people whose jobs wait. Any workstation has accounts that are nothing to do with the cluster.
func (e *examination) accounts() {
	people := map[string]bool{}
	for _, c := range e.Checkups {
		for name := range c.UIDs {
			people[name] = true
		}
	}
	for _, person := range slices.Sorted(maps.Keys(people)) {
		var lacking, having []string
		uids := map[string][]string{}
		for _, m := range e.Members {
			c := cmp.Or(e.Checkups[m.Name], &api.Checkup{})
			if uid, asked := c.UIDs[person]; asked && uid != api.NoUID {
				key := fmt.Sprint(uid)
				uids[key], having = append(uids[key], m.Name), append(having, m.Name)
			} else if asked && !m.SubmitOnly {
				lacking = append(lacking, m.Name)
			}
		}
		level := Note
		if slices.ContainsFunc(e.Board.Users, func(u api.UserLoad) bool { return u.Name == person && u.Waiting > 0 }) {
			level = Warning
		}
		if len(lacking) > 0 && len(having) > 0 {
			e.add(Accounts, level, lacking, fmt.Sprintf("%s has no account on %s, and so cannot run jobs there.", person, List(lacking)),
				fmt.Sprintf("`sudo sitebox user add %s` makes it on every node that lacks it.", person))
		}
		if len(uids) > 1 {
			e.add(Accounts, Note, having, fmt.Sprintf("The uid of %s differs: %s. Jobs run all the same, but files on a shared disk get the wrong owner.", person, where(uids)),
				fmt.Sprintf("If the nodes share a disk, give the account one uid everywhere: `sudo usermod --uid UID %s`", person))
		}
	}
}

func (e *examination) directories() {
	for _, dir := range slices.Sorted(maps.Keys(e.Unshared)) {
		nodes := e.Unshared[dir]
		e.add(Directories, Note, nodes, fmt.Sprintf("%s is not shared with %s: a job there cannot read your files in it.", dir, List(nodes)),
			"Submit with `sbatch --stage`, which copies the directory there and the results back; or mount it on every node, as with NFS.")
	}
}

func (e *examination) pages() {
	group(e, func(c *api.Checkup) api.PageState {
		if c.Page.Trouble == "" {
			return api.PageState{}
		}
		if c.Page.Address != "" {
			return api.PageState{Address: "moved", Trouble: c.Page.Trouble}
		}
		return c.Page
	}, func(page api.PageState, nodes []string) {
		trouble := strings.TrimSuffix(page.Trouble, ".")
		if page.Address == "" {
			e.add(Page, Warning, nodes, fmt.Sprintf("%s no status page: %s.", subject(nodes, "serves", "serve"), trouble),
				"Mend that, or the [web] table of `sitebox config`: the node tries again by itself.")
		} else {
			e.add(Page, Note, nodes, fmt.Sprintf("The status page of %s is on another port than usual: %s.", List(nodes), trouble),
				"`sitebox web` there prints its address. To fix a port, set page_port in its node.toml.")
		}
	})
}
