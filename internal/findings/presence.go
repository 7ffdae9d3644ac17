package findings

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"sitebox/internal/api"
)

// away reports whether a member is out of the cluster. The scheduler misses an agent that has died seconds before gossip does.
func (e *examination) away(m api.Member) bool {
	n := e.node(m.Name)
	return !m.Alive || e.Checkups[m.Name] == nil && n != nil && !n.Responding
}

func (e *examination) majority() {
	var voters, missing []string
	for _, m := range e.Members {
		if m.Voter {
			if voters = append(voters, m.Name); e.away(m) {
				missing = append(missing, m.Name)
			}
		}
	}
	switch spare := len(voters) - len(missing) - (len(voters)/2 + 1); {
	case e.Trouble != "":
		cause, cure := part(e.Trouble, "See the voters' logs.")
		e.add(Majority, Fault, missing, "There is no scheduler: "+cause+". Running jobs go on, and the queue is safe.", cure)
	case e.Site == nil || spare > 0:
	case len(missing) > 0:
		e.add(Majority, Warning, missing,
			fmt.Sprintf("One more failure would lose the majority, and with it the scheduler: of the voters (%s), %s away.",
				strings.Join(voters, ", "), subject(missing, "is", "are")),
			fmt.Sprintf("Bring %s back, or join another machine: a spare takes the vote by itself.", List(missing)))
	case len(voters) > 0 && len(e.Members) > 1:
		e.add(Majority, Note, voters,
			fmt.Sprintf("One failure would lose the majority: only %s.", subject(voters, "votes", "vote")),
			"With three machines that run jobs, and three voters, any one of them may fail.")
	}
}

// copies finds the replicas that have stopped, on nodes that seem well otherwise.
func (e *examination) copies() {
	group(e, func(c *api.Checkup) string { return c.ReplicaTrouble }, func(trouble string, nodes []string) {
		e.add(Majority, Warning, nodes, fmt.Sprintf("On %s, the copy of the cluster's state has stopped, and cannot vote: %s.", List(nodes), trouble),
			"Make room on its disk, or mend it: the copy then starts again by itself.")
	})
}

// absence is what is known of why a node is away.
type absence uint8

const (
	unexplained absence = iota
	agentDown
	takenOut
)

func (e *examination) absences() {
	var groups [takenOut + 1][]string
	for _, m := range e.Members {
		if m.SubmitOnly || !e.away(m) || len(e.blocked(m).from) > 0 {
			continue
		}
		why := unexplained
		if n := e.node(m.Name); n != nil && (n.Drain || n.Down) && n.Reason != "" && n.Reason != "Not responding" {
			why = takenOut
		} else if slices.ContainsFunc(e.trialsOf(m.Name), func(t trial) bool { return t.TCP == api.PortRefused }) {
			why = agentDown
		}
		groups[why] = append(groups[why], m.Name)
	}
	if nodes := groups[unexplained]; len(nodes) > 0 {
		cure := "Check the power and the network, and run `sitebox doctor` there."
		if e.Site != nil {
			cure += " For a machine that is gone for good: `sitebox node remove " + nodes[0] + "`."
		}
		e.add(Nodes, Fault, nodes, subject(nodes, "does", "do")+" not answer."+e.stranded(nodes), cure)
	}
	if nodes := groups[agentDown]; len(nodes) > 0 {
		e.add(Nodes, Fault, nodes, subject(nodes, "does", "do")+" not answer: the machine is on, but its agent is not running."+e.stranded(nodes),
			"Run `sitebox start` there. If it stops again, `sitebox doctor` there says why.")
	}
	if nodes := groups[takenOut]; len(nodes) > 0 {
		e.add(Nodes, Note, nodes, subject(nodes, "is", "are")+" out of service, and switched off or away.", "`sinfo -R` gives the reason.")
	}
}

// stranded says what becomes of the jobs on nodes that are away.
func (e *examination) stranded(nodes []string) string {
	if !slices.ContainsFunc(nodes, func(name string) bool { return e.Board.Jobs[name] > 0 }) {
		return ""
	}
	return fmt.Sprintf(" Jobs there count as lost after %s away.", e.Site.Settings.NodeTimeout)
}

type trial struct {
	api.PortTrial
	from string
}

// trialsOf lists the calls that were made to a node's port, less those from before its agent started.
func (e *examination) trialsOf(name string) (trials []trial) {
	if e.trials == nil {
		e.trials = map[string][]trial{}
		for _, from := range e.answered() {
			outlook := &e.Checkups[from].Outlook
			for _, t := range outlook.Ports {
				if to := e.Checkups[t.Node]; to == nil || to.Uptime > outlook.Age {
					e.trials[t.Node] = append(e.trials[t.Node], trial{t, from})
				}
			}
		}
	}
	return e.trials[name]
}

type block struct {
	from     []string
	tcp, udp bool
}

// blocked finds the calls that failed though there was an agent to take them, or that a machine that is on let fall.
func (e *examination) blocked(m api.Member) (b block) {
	for _, t := range e.trialsOf(m.Name) {
		tcp, udp := t.TCP != api.PortOpen, t.UDP != api.PortOpen
		if (tcp || udp) && (e.Checkups[m.Name] != nil || !udp || t.On && t.TCP == api.PortSilent) {
			b = block{append(b.from, t.from), b.tcp || tcp, b.udp || udp}
		}
	}
	return b
}

func (e *examination) ports() {
	for _, m := range e.Members {
		b := e.blocked(m)
		if len(b.from) == 0 {
			continue
		}
		level, protocols := Fault, "TCP and UDP"
		if !b.tcp {
			level, protocols = Warning, "UDP"
		} else if !b.udp {
			protocols = "TCP"
		}
		address, _ := netip.ParseAddrPort(m.Address)
		cure := fmt.Sprintf("Open port %d for TCP and UDP on %s, and in any firewall on the way. `sudo sitebox doctor` there prints the command.", address.Port(), m.Name)
		if c := e.Checkups[m.Name]; c != nil && len(c.Outlook.Opening) > 0 {
			cure = fmt.Sprintf("Run on %s: `%s`", m.Name, strings.Join(c.Outlook.Opening, " && "))
		}
		e.add(Ports, level, []string{m.Name},
			fmt.Sprintf("Port %d of %s is blocked: %s from %s cannot get through.", address.Port(), m.Name, protocols, List(b.from)), cure)
	}
}

// faults are what nodes have taken themselves out of service for.
func (e *examination) faults() {
	group(e, func(c *api.Checkup) string { return c.Readings.Fault }, func(fault string, nodes []string) {
		e.add(Nodes, Fault, nodes, subject(nodes, "takes", "take")+" no jobs: "+fault, "Mend that: the node then returns to service by itself.")
	})
	for _, closure := range []struct {
		kind api.ClosureKind
		cure string
	}{
		{api.Unhealthy, "Mend what the health check names: the node returns to service once it passes."},
		{api.Unkillable, "Look there for a mount or a device that hangs, or restart the machine. The node returns to service once the process has gone."},
	} {
		group(e, func(c *api.Checkup) string {
			closures := c.Readings.Condition.Closures
			if i := slices.IndexFunc(closures, func(c api.Closure) bool { return c.Kind == closure.kind }); i >= 0 {
				return closures[i].Reason
			}
			return ""
		}, func(reason string, nodes []string) {
			if reason == api.Unchecked {
				e.add(Nodes, Note, nodes, subject(nodes, "takes", "take")+" no jobs yet: the health check is running.", "Wait for it to end.")
				return
			}
			e.add(Nodes, Fault, nodes, subject(nodes, "takes", "take")+" no jobs: "+reason, closure.cure)
		})
	}
}

// drains finds the nodes that have drained themselves, as only their reason tells. One that a person has drained is no alarm.
func (e *examination) drains() {
	group(e, func(c *api.Checkup) string {
		n := e.node(c.Readings.Node)
		if n == nil || !n.Drain || !strings.HasPrefix(n.Reason, "Prolog error: ") && !strings.HasPrefix(n.Reason, "Epilog error: ") {
			return ""
		}
		return n.Reason
	}, func(reason string, nodes []string) {
		e.add(Nodes, Fault, nodes, subject(nodes, "takes", "take")+" no jobs: "+reason,
			fmt.Sprintf("Mend what the script names, and then: `sudo scontrol update NodeName=%s State=RESUME`", strings.Join(nodes, ",")))
	})
}
