package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
	"sitebox/sched"
)

// statusPatience is how long a status waits for a scheduler before it answers from gossip alone.
const statusPatience = 2500 * time.Millisecond

func (a *agent) status(ctx context.Context, _ wire.Request, _ wire.None) (api.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	site, err := api.Site.Call(ctx, a.router, wire.None{})
	status := api.ClusterStatus{
		Cluster: a.currentCharter().Settings.Cluster, Node: a.name,
		Confinement: a.runner.Confinement(), Members: a.members(),
	}
	if err != nil {
		status.Trouble = a.trouble()
	} else {
		status.Site, status.Cluster = &site, site.Settings.Cluster
	}
	return status, nil
}

// holders returns the ids of the replicas that vote, and of those that do not.
func (a *agent) holders() (voters, copies []string) {
	if standing := a.seat.Standing(); slices.Contains(standing.Voters, standing.Replica) { // a voter's own log is the last word
		return standing.Voters, standing.Copies
	}
	charter := a.currentCharter()
	return charter.Voters, charter.Copies
}

// holds reports whether a member has that replica, or had it when it was last seen.
func holds(m gossip.Member, replica string) bool {
	return sched.NodeOf(replica) == m.Name && (!m.Alive || api.ReadBeacon(m.Meta).Replica == replica)
}

// members lists the cluster's machines as this one sees them.
func (a *agent) members() (members []api.Member) {
	roster := a.currentCharter().Roster
	voters, copies := a.holders()
	for _, m := range a.mesh.Members() {
		its := func(replica string) bool { return holds(m, replica) }
		members = append(members, api.Member{
			Name: m.Name, Address: m.Address.String(), Alive: m.Alive, Version: api.ReadBeacon(m.Meta).Version,
			Voter: slices.ContainsFunc(voters, its), Copy: slices.ContainsFunc(copies, its),
			SubmitOnly: slices.ContainsFunc(roster.Peers, func(p api.Peer) bool { return p.Name == m.Name && p.SubmitOnly }),
		})
	}
	slices.SortFunc(members, func(a, b api.Member) int { return hostlist.Compare(a.Name, b.Name) })
	return members
}

// trouble says why there may be no scheduler, and what would bring one back.
func (a *agent) trouble() string {
	const orRecover = "; after a loss for good, see `sitebox help recover`"
	if own := a.seat.Standing().Trouble; own != "" {
		return fmt.Sprintf("this node's copy of the state has stopped (%s), and the other voters have elected no scheduler: check their disks too", own)
	}
	var voters, missing, wiped []string
	replicas, _ := a.holders()
	for _, replica := range slices.SortedFunc(slices.Values(replicas), hostlist.Compare) {
		name := sched.NodeOf(replica)
		voters = append(voters, name)
		if m, _ := a.mesh.Member(name); !m.Alive {
			missing = append(missing, name)
		} else if !holds(m, replica) {
			wiped = append(wiped, name)
		}
	}
	all, lacking := strings.Join(voters, ", "), len(voters)/2+1-(len(voters)-len(missing)-len(wiped))
	switch {
	case len(voters) == 0:
		return "this node has not heard from a scheduler yet: check that the other machines are on"
	case lacking <= 0:
		return fmt.Sprintf("the voters (%s) have not elected a scheduler: if it lasts, see the agents' logs, and check that they can all reach each other", all)
	case lacking > len(missing):
		return fmt.Sprintf("a scheduler needs most of the voters (%s), and the state is gone from %s: put their files back"+orRecover, all, strings.Join(wiped, ", "))
	case len(voters) == 1:
		return fmt.Sprintf("the only voter, %s, cannot be reached: switch it on, or run `sitebox start` there"+orRecover, all)
	}
	return fmt.Sprintf("a scheduler needs most of the voters (%s), and %s cannot be reached: switch on %d of them, or run `sitebox start` there"+orRecover,
		all, strings.Join(missing, ", "), lacking)
}
