package node

import (
	"context"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/version"
	"sitebox/internal/wire"
	"sitebox/node/service"
	"sitebox/sched"
)

// leave passes on what others can take over. If the machine is going down, the jobs are ended first, so that they are requeued.
func (a *agent) leave() {
	a.log.Info("the agent is stopping")
	if service.MachineStopping() {
		ctx, cancel := context.WithTimeout(context.Background(), a.currentCharter().Settings.KillWait.Std())
		a.runner.Evacuate(ctx)
		cancel()
	}
	a.handOver(true)
}

// handOver asks for the node's vote and leadership to be passed on, and waits a while for that. With false, it takes the request back.
func (a *agent) handOver(leaving bool) {
	a.mu.Lock()
	a.leaving = leaving
	a.mu.Unlock()
	a.moved.Changed()
	limit := time.After(handOverLimit)
	for leaving {
		seat, mesh, moved := a.seat.Changed(), a.mesh.Changed(), a.moved.Next()
		if !a.replaceable() {
			return
		}
		select {
		case <-seat:
		case <-mesh:
		case <-moved:
		case <-limit:
			return
		}
	}
}

// replaceable reports whether this node has a vote or leadership that another could take now.
// An even number of voters means that one has, but that the change still needs this node's vote to commit.
func (a *agent) replaceable() bool {
	standing := a.seat.Standing()
	var votes, spare, heir bool
	for _, m := range a.members() {
		info, _ := a.mesh.Member(m.Name)
		if m.Name == a.name {
			votes = m.Voter
		} else if m.Alive && !m.SubmitOnly && !api.ReadBeacon(info.Meta).Leaving {
			spare, heir = spare || !m.Voter, heir || m.Voter
		}
	}
	pinned := len(a.currentCharter().Settings.PinnedVoters) > 0
	return standing.Leader == a.name && heir || votes && !pinned && (spare || heir && len(standing.Voters)%2 == 0)
}

// keepBeacon keeps what gossip says of this node true.
func (a *agent) keepBeacon(ctx context.Context) {
	var last api.Beacon
	spot := a.spot()
	for {
		seat, moved := a.seat.Changed(), a.moved.Next()
		standing := a.seat.Standing()
		a.mu.Lock()
		beacon := api.Beacon{
			Version: version.Number, Kinds: sched.Kinds(), Epoch: a.charter.Epoch, Load: a.load, Spot: spot,
			Replica: standing.Replica, Leaving: a.leaving || standing.Trouble != "",
		}
		a.mu.Unlock()
		if standing.Leading {
			beacon.Leads = standing.Term
		}
		if beacon != last {
			a.mesh.SetMeta(wire.Marshal(beacon))
			last = beacon
		}
		select {
		case <-ctx.Done():
			return
		case <-seat:
		case <-moved:
		}
	}
}
