package sge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"sitebox/internal/hostlist"
)

// confine keeps the job off the nodes that -q and hostname do not allow. Those name where it may run, not where it must.
func (q *Qsub) confine() error {
	site, err := q.Site()
	if err != nil {
		return err
	}
	expression := fmt.Sprintf("(%s)&(%s)", cmp.Or(q.asked.queueHosts, "*"), cmp.Or(q.asked.hosts, "*"))
	if expression == "(*)&(*)" {
		return nil
	}
	typed := strings.Trim(q.asked.queueHosts+" "+q.asked.hosts, "* ")
	if len(expression) > maxExpression {
		return fmt.Errorf("the names of hosts take over %d bytes: use a pattern such as gpu*", maxExpression)
	}
	var allowed, barred []string
	for _, n := range site.Nodes {
		m := matcher{host: strings.ToLower(n.Name), rest: strings.ToLower(expression)}
		switch matches := m.either(); {
		case m.broken || m.rest != "":
			return fmt.Errorf("%.60q is not a pattern of hosts: write it like n1|n2, gpu* or !(n1|n2)", typed)
		case matches:
			allowed = append(allowed, n.Name)
		default:
			barred = append(barred, n.Name)
		}
	}
	need := &q.Spec.Need
	switch len(allowed) {
	case 0:
		return fmt.Errorf("no node matches %.60q: `sinfo -N` lists them", typed)
	case 1:
		need.Nodes, need.MinNodes, need.MaxNodes = allowed[0], 1, 1
	default:
		slices.Sort(barred)
		need.Exclude = hostlist.Fold(barred)
	}
	return nil
}

const maxExpression = 16 << 10

// matcher judges one host by an expression of patterns, with !, &, | and brackets.
type matcher struct {
	host, rest string
	broken     bool
}

func (m *matcher) take(symbol string) (found bool) {
	m.rest, found = strings.CutPrefix(m.rest, symbol)
	return found
}

func (m *matcher) either() bool {
	matches := m.both()
	for m.take("|") {
		matches = m.both() || matches
	}
	return matches
}

func (m *matcher) both() bool {
	matches := m.one()
	for m.take("&") {
		matches = m.one() && matches
	}
	return matches
}

func (m *matcher) one() bool {
	if m.take("!") {
		return !m.one()
	}
	if m.take("(") {
		matches := m.either()
		m.broken = !m.take(")") || m.broken
		return matches
	}
	end := strings.IndexAny(m.rest+")", "|&()")
	pattern := m.rest[:end]
	matches, err := path.Match(pattern, m.host)
	m.rest, m.broken = m.rest[end:], m.broken || err != nil || pattern == ""
	return matches
}
