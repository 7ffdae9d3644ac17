package sched

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/voters"
)

// refusalMemory is how long a node that could not make a replica, as with a full disk, is passed over.
const refusalMemory = 5 * time.Second

var errCatchingUp = errors.New("the replica is still catching up")

// keepVoters makes the changes that the voters package calls for, one at a time.
func (l *leader) keepVoters() {
	l.refused = map[string]time.Time{}
	for {
		changed := l.Peers.Mesh.Changed()
		sleep := time.Second
		if move := voters.Next(l.situation()); move.Kind != voters.None {
			sleep, changed = retryPause/4, nil
			if err := l.move(move); err != nil {
				l.Log.Debug("cannot change the voters yet", "node", move.Server.Node, "error", err)
				sleep = retryPause
			}
			l.wakeAll()
		}
		select {
		case <-l.ctx.Done():
			return
		case <-changed:
		case <-l.rewatch:
		case <-time.After(sleep):
		}
	}
}

func (l *leader) situation() voters.Situation {
	var roster api.Roster
	var timeout time.Duration
	situation := voters.Situation{Leader: l.Node}
	l.read(func(s *state.State) {
		config := &s.Config.Settings
		roster, timeout, situation.Voters, situation.Pinned = s.Roster, config.VoterTimeout.Std(), config.Voters, config.PinnedVoters
	})
	for _, server := range l.servers() {
		situation.Servers = append(situation.Servers, voters.Server{ID: string(server.ID), Node: NodeOf(server.ID), Voter: server.Suffrage == raft.Voter})
	}
	for _, peer := range roster.Peers {
		if _, departing := l.departing.Load(peer.Name); peer.SubmitOnly || departing {
			continue
		}
		m, _ := l.Peers.Mesh.Member(peer.Name)
		beacon := api.ReadBeacon(m.Meta)
		if peer.Name == l.Node {
			beacon.Replica = l.id
		}
		if m.Alive || l.lastSeen[peer.Name].IsZero() {
			l.lastSeen[peer.Name] = time.Now()
		}
		// A new replica starts from a snapshot, of which an older release might overlook a part.
		unable := beacon.Replica == "" && (!knows(beacon, state.Known()) || time.Since(l.refused[peer.Name]) < refusalMemory)
		situation.Nodes = append(situation.Nodes, voters.Node{
			Name: peer.Name, Replica: beacon.Replica, Alive: m.Alive, Unable: unable,
			Gone: beacon.Leaving || time.Since(l.lastSeen[peer.Name]) > timeout,
		})
	}
	return situation
}

func (l *leader) move(move voters.Move) error {
	id := raft.ServerID(move.Server.ID)
	change := func(what string, future raft.Future) error {
		err := wait(l.ctx, future)
		if err == nil {
			l.Log.Info(what, "replica", id)
		}
		return err
	}
	if (move.Kind == voters.Demote || move.Kind == voters.Remove) && !l.mostAnswer(move.Also) {
		return errors.New("too few of the other voters answer")
	}
	switch move.Kind {
	case voters.Enlist:
		standing, err := l.assign(move.Server.Node, true)
		if wire.Is(err, wire.Failed) && wire.Answered(err) {
			l.refused[move.Server.Node] = time.Now()
		}
		if id = raft.ServerID(standing.Replica); err != nil || l.hasServer(id) {
			return err // gossip is behind, if there is no error
		}
		return change("a node takes a copy of the state", l.raft.AddNonvoter(id, raft.ServerAddress(id), 0, 0))
	case voters.Promote:
		for _, server := range append(move.Also, move.Server) {
			if err := l.caughtUp(server); err != nil {
				return err
			}
		}
		delete(l.goals, move.Server.ID)
		return change("a node becomes a voter", l.raft.AddVoter(id, raft.ServerAddress(id), 0, 0))
	case voters.Demote:
		return change("a node gives up its vote", l.raft.DemoteVoter(id, 0, 0))
	case voters.Remove:
		return change("a replica is dropped", l.raft.RemoveServer(id, 0, 0))
	case voters.HandOver:
		return change("another node takes over as the scheduler", l.raft.LeadershipTransferToServer(id, raft.ServerAddress(id)))
	}
	_, err := l.assign(move.Server.Node, false)
	return err
}

// mostAnswer asks for itself, since gossip takes seconds to miss a node, and a change that cannot commit would end the cluster.
func (l *leader) mostAnswer(servers []voters.Server) bool {
	answered := 0
	for _, server := range servers {
		if standing, err := call(l, server.Node, askStanding, wire.None{}); err == nil && standing.Replica == server.ID && standing.Trouble == "" {
			answered++
		}
	}
	return answered > len(servers)/2
}

func (l *leader) hasServer(id raft.ServerID) bool {
	return slices.ContainsFunc(l.servers(), func(server raft.Server) bool { return server.ID == id })
}

// assign tells a node whether to hold a replica. The barrier proves that the
// configuration is committed and ours, since the node deletes a replica that is not in it.
func (l *leader) assign(node string, hold bool) (Standing, error) {
	a := assignment{Term: l.term, Hold: hold}
	for _, server := range l.servers() {
		a.Servers = append(a.Servers, string(server.ID))
	}
	if err := wait(l.ctx, l.raft.Barrier(0)); err != nil {
		return Standing{}, err
	}
	return call(l, node, assign, a)
}

// caughtUp fails unless a replica has the state as it was when it was first asked, and all of the history.
// To measure it against the present would be never to promote it on a busy cluster.
func (l *leader) caughtUp(server voters.Server) error {
	if l.goals[server.ID] == 0 {
		l.goals[server.ID] = l.raft.AppliedIndex()
	}
	standing, err := call(l, server.Node, askStanding, wire.None{})
	if err == nil && (standing.Replica != server.ID || standing.Applied < l.goals[server.ID] || !standing.Whole) {
		return errCatchingUp
	}
	return err
}

func call[In any](l *leader, node string, method wire.Method[In, Standing], in In) (Standing, error) {
	ctx, cancel := context.WithTimeout(l.ctx, transportTimeout)
	defer cancel()
	return method.Call(ctx, l.Peers.Client(node), in)
}
