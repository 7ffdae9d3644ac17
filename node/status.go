package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
		Confinement: a.runner.Confinement(), Members: a.members(a.seat.Standing()),
	}
	if err != nil {
		status.Trouble = a.trouble()
	} else {
		status.Site, status.Cluster = &site, site.Settings.Cluster
	}
	return status, nil
}

// members lists the cluster's machines as this one sees them.
func (a *agent) members(standing sched.Standing) []api.Member {
	charter := a.currentCharter()
	voters, copies := charter.Voters, charter.Copies
	if slices.Contains(standing.Voters, a.name) { // a voter's own log is the last word
		voters, copies = standing.Voters, standing.Copies
	}
	var members []api.Member
	for _, m := range a.mesh.Members() {
		members = append(members, api.Member{
			Name: m.Name, Address: m.Address.String(), Alive: m.Alive, Version: api.ReadBeacon(m.Meta).Version,
			Voter: slices.Contains(voters, m.Name), Copy: slices.Contains(copies, m.Name),
			SubmitOnly: slices.ContainsFunc(charter.Roster.Peers, func(p api.Peer) bool { return p.Name == m.Name && p.SubmitOnly }),
		})
	}
	slices.SortFunc(members, func(a, b api.Member) int { return hostlist.Compare(a.Name, b.Name) })
	return members
}

// trouble says why there may be no scheduler, and what would bring one back.
func (a *agent) trouble() string {
	var voters, missing []string
	for _, m := range a.members(a.seat.Standing()) {
		if m.Voter {
			voters = append(voters, m.Name)
			if !m.Alive {
				missing = append(missing, m.Name)
			}
		}
	}
	all, lacking := strings.Join(voters, ", "), len(voters)/2+1-(len(voters)-len(missing))
	switch {
	case len(voters) == 0:
		return "this node has not heard from a scheduler yet: check that the other machines are on"
	case lacking <= 0:
		return fmt.Sprintf("the voters (%s) have not elected a scheduler: if it lasts, see the agents' logs, and check that they can all reach each other", all)
	case len(voters) == 1:
		return fmt.Sprintf("the only voter, %s, cannot be reached: switch it on, or run `sitebox start` there", all)
	}
	return fmt.Sprintf("a scheduler needs most of the voters (%s), and %s cannot be reached: switch on %d of them, or run `sitebox start` there",
		all, strings.Join(missing, ", "), lacking)
}
