package sinfo

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
)

type options struct {
	c *console.Console

	partitions, nodes []string
	// states holds alternatives, each of which a node must meet in full.
	states                [][]stateTest
	all, dead, responding bool

	format                                 table.Format
	order                                  string
	interval                               int
	byNode, summary, reasons, reservations bool
	long, exact, noHeads, json             bool
}

// Manual returns the command's tables.
func Manual() *console.Manual { return (&options{c: new(console.Console)}).manual() }

func (o *options) manual() *console.Manual {
	own := []getopt.Option{
		getopt.New("-p --partition=LIST", "these partitions", getopt.List(&o.partitions)).Env("SINFO_PARTITION"),
		getopt.New("-n --nodes=LIST", "these nodes", getopt.Parsed(&o.nodes, hostlist.Expand)),
		getopt.New("-t --states=LIST", "nodes in any of these states; & joins states that must all hold, and ~ negates one",
			getopt.Parsed(&o.states, parseStates)),
		getopt.New("-d --dead", "nodes that are out of reach", getopt.Flag(&o.dead)),
		getopt.New("-r --responding", "nodes that are in reach", getopt.Flag(&o.responding)),
		getopt.New("-R --list-reasons", "nodes that are out of service, and why", getopt.Flag(&o.reasons)),
		getopt.New("-T --reservation", "list the reservations, and nothing else", getopt.Flag(&o.reservations)),
		getopt.New("-N --Node", "give each node a line in each of its partitions", getopt.Flag(&o.byNode)),
		getopt.New("-s --summarize", "count each partition's nodes as allocated/idle/other/total", getopt.Flag(&o.summary)),
		getopt.New("-l --long", "add the date and more columns", getopt.Flag(&o.long)),
		getopt.New("-e --exact", "part nodes whose sizes differ, in place of showing the least with a +", getopt.Flag(&o.exact)),
		getopt.New("-S --sort=KEYS", "order by these letters or names, each reversed by a minus; #P is the order of the settings",
			getopt.String(&o.order)).Env("SINFO_SORT"),
		getopt.New("-h --noheader", "leave the heads out", getopt.Flag(&o.noHeads)),
		getopt.New("-i --iterate=SECONDS", "list again at this interval", getopt.Int(&o.interval, 1)),
		getopt.New("-a --all", "add the partitions that are closed to your groups", getopt.Flag(&o.all)).Env("SINFO_ALL"),
		getopt.New("--hide", "leave them out; the default", getopt.Assign(&o.all, false)),
		getopt.Ignore("-F --future", "no node is declared before it joins"),
		getopt.Ignore("--noconvert", "sizes are always in megabytes"),
		getopt.Ignore("-v --verbose", "there is no more to tell"),
	}
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sinfo [OPTION...]",
			Summary: "Lists partitions and nodes. Nodes share a line if its columns cannot tell them apart.",
			Options: slices.Concat(own, o.format.Options([]string{"SINFO_FORMAT"}, nil), slurmjson.Options(&o.json),
				o.c.Common(), console.OneCluster("--federation", "--local")),
		},
		Sections: func() []console.Section { return []console.Section{o.fields("").all().Section("Fields")} },
	}
}

// wants reports whether a node passes every filter.
func (o *options) wants(n view.Node) bool {
	switch {
	case len(o.nodes) > 0 && !slices.Contains(o.nodes, n.Name), o.dead && n.Responding, o.responding && !n.Responding:
		return false
	case len(o.states) == 0:
		return !o.reasons || !n.Serving()
	}
	return slices.ContainsFunc(o.states, func(all []stateTest) bool {
		return !slices.ContainsFunc(all, func(holds stateTest) bool { return !holds(n) })
	})
}

type stateTest func(view.Node) bool

func parseStates(list string) ([][]stateTest, error) {
	var alternatives [][]stateTest
	for _, entry := range getopt.Split(list) {
		var all []stateTest
		for word := range strings.SplitSeq(entry, "&") {
			name, negated := strings.CutPrefix(strings.ToLower(word), "~")
			test := testFor(name)
			if test == nil {
				return nil, fmt.Errorf("%.40q is not one of idle, mixed, allocated, completing, drain, draining, drained, down, no_respond, reserved, maint, all", word)
			}
			all = append(all, func(n view.Node) bool { return test(n) != negated })
		}
		alternatives = append(alternatives, all)
	}
	return alternatives, nil
}

// testFor returns nil for an unknown state. Slurm's states that never occur here match nothing.
func testFor(name string) stateTest {
	switch name {
	case "all":
		return func(view.Node) bool { return true }
	case "idle", "down", "mixed", "mix":
		return func(n view.Node) bool { return strings.HasPrefix(n.Base(), strings.ToUpper(name)) }
	case "allocated", "alloc":
		return func(n view.Node) bool { return len(n.UsedCPUs) > 0 } // mixed nodes too
	case "completing", "comp":
		return func(n view.Node) bool { return n.Completing }
	case "drain":
		return func(n view.Node) bool { return n.Drain }
	case "draining", "drng":
		return func(n view.Node) bool { return n.Drain && n.Busy() }
	case "drained":
		return func(n view.Node) bool { return n.Drain && !n.Busy() }
	case "no_respond", "not_responding", "noresp":
		return func(n view.Node) bool { return !n.Responding }
	case "reserved", "resv":
		return func(n view.Node) bool { return n.Reservation != "" }
	case "maint", "maintenance":
		return func(n view.Node) bool { return n.Maintenance }
	case "cloud", "error", "err", "fail", "failing", "failg", "future", "futr", "inval", "invalid_reg", "npc",
		"perfctrs", "planned", "plnd", "power_down", "powered_down", "powering_down", "power_up", "powering_up", "reboot",
		"reboot_issued", "reboot_requested", "unknown", "unk":
		return func(view.Node) bool { return false }
	}
	return nil
}
