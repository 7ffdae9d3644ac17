// Package findings tells what is wrong with a cluster, each time with the cause and the cure.
//
// It is the one list behind the page's banner, `sitebox status` and `sitebox doctor`. The rules
// are functions of an [api.Overview], and look at nothing themselves. A finding hides behind
// its cause: a node that is away is not also said to have a port that does not answer.
package findings

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	Topic Topic `json:"topic"`
	Level Level `json:"level"`
	// Nodes are those on which the cure is needed.
	Nodes []string `json:"nodes"`
	// Cause and Cure are sentences on one line, with commands between backquotes.
	Cause string `json:"cause"`
	Cure  string `json:"cure"`
}

// Level is how much a finding matters.
type Level string

// A Fault costs the cluster work now, and a Warning soon may. A Note is no cause for alarm.
const (
	Fault   Level = "fault"
	Warning Level = "warning"
	Note    Level = "note"
)

// Levels lists them, the worst first.
func Levels() []Level { return []Level{Fault, Warning, Note} }

// Topic is what a finding is about. Programs may rely on the words.
type Topic string

// The topics. Only a command can tell of Agent and Path.
const (
	Agent       Topic = "agent"
	Majority    Topic = "majority"
	Nodes       Topic = "nodes"
	Ports       Topic = "ports"
	Names       Topic = "names"
	Clocks      Topic = "clocks"
	Accounts    Topic = "accounts"
	Directories Topic = "directories"
	GPUs        Topic = "gpus"
	Cgroups     Topic = "cgroups"
	PMIx        Topic = "pmix"
	Disks       Topic = "disks"
	Versions    Topic = "versions"
	Page        Topic = "page"
	Path        Topic = "path"
)

// New makes a finding. What nodes and their users have said may be in it, so it is made safe for a terminal.
func New(topic Topic, level Level, nodes []string, cause, cure string) Finding {
	printable := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}
	return Finding{topic, level, append([]string{}, nodes...), strings.Map(printable, cause), strings.Map(printable, cure)}
}

// Of applies every rule, and puts the worst first.
func Of(o *api.Overview) []Finding {
	e := &examination{Overview: o, found: []Finding{}}
	for _, rule := range []func(){
		e.majority, e.copies, e.absences, e.ports, e.faults, e.drains, e.disks, e.drivers, e.clocks,
		e.versions, e.names, e.accounts, e.directories, e.cgroups, e.pmix, e.pages,
	} {
		rule()
	}
	levels := Levels()
	slices.SortStableFunc(e.found, func(a, b Finding) int {
		return cmp.Compare(slices.Index(levels, a.Level), slices.Index(levels, b.Level))
	})
	return e.found
}

// Alarming leaves out the notes.
func Alarming(all []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return f.Level == Note })
}

// Print writes a finding for a terminal. Lines are left whole, so that a command in one can be copied.
func (f Finding) Print(w io.Writer) {
	level := string(f.Level)
	if f.Level != Note {
		level = strings.ToUpper(level)
	}
	fmt.Fprintf(w, "%-8s %s\n%-8s %s\n", level, f.Cause, "", f.Cure)
}

type examination struct {
	*api.Overview
	found []Finding
	// trials are by the node that was called.
	trials map[string][]trial
}

func (e *examination) add(topic Topic, level Level, nodes []string, cause, cure string) {
	e.found = append(e.found, New(topic, level, nodes, cause, cure))
}

// group sorts the nodes that answered by what key says of each, and passes on each group, in the
// order of their first nodes. The zero key leaves a node out. So a hundred like nodes make one finding.
func group[K comparable](e *examination, key func(*api.Checkup) K, report func(key K, nodes []string)) {
	var none K
	var keys []K
	groups := map[K][]string{}
	for _, name := range e.answered() {
		if k := key(e.Checkups[name]); k != none {
			if groups[k] == nil {
				keys = append(keys, k)
			}
			groups[k] = append(groups[k], name)
		}
	}
	for _, k := range keys {
		report(k, groups[k])
	}
}

func (e *examination) answered() []string {
	return slices.SortedFunc(maps.Keys(e.Checkups), hostlist.Compare)
}

// node returns what the scheduler says of a node, or nil.
func (e *examination) node(name string) *api.NodeStatus {
	if e.Site != nil {
		for i := range e.Site.Nodes {
			if e.Site.Nodes[i].Name == name {
				return &e.Site.Nodes[i]
			}
		}
	}
	return nil
}

// List names nodes in a sentence: a few one by one, and more as a host list.
func List(nodes []string) string {
	switch n := len(nodes); {
	case n > 4:
		return hostlist.Fold(nodes)
	case n > 1:
		return strings.Join(nodes[:n-1], ", ") + " and " + nodes[n-1]
	}
	return strings.Join(nodes, "")
}

// subject is List with the form of a verb that suits it.
func subject(nodes []string, singular, plural string) string {
	if len(nodes) == 1 {
		return List(nodes) + " " + singular
	}
	return List(nodes) + " " + plural
}

// where lists the nodes that have each of some values, as "1.0 on a and b; 1.1 on c".
func where(nodesByValue map[string][]string) string {
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(nodesByValue)) {
		parts = append(parts, value+" on "+List(nodesByValue[value]))
	}
	return strings.Join(parts, "; ")
}

// part divides a message of the agent's, which ends with what to do after a colon, or else has the usual cure.
func part(message, usual string) (cause, cure string) {
	at := strings.LastIndex(message, ": ")
	if at < 0 || at+2 == len(message) {
		return message, usual
	}
	cure = message[at+2:]
	return message[:at], strings.ToUpper(cure[:1]) + cure[1:] + "."
}
