package sched

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

const (
	// unseatLimit is how long a removal waits for the other nodes to take over a replica.
	unseatLimit = 30 * time.Second
	// vacateSlack is how long it waits for jobs, beyond the time that they get to tidy up.
	vacateSlack = 10 * time.Second
)

// removeNode takes a machine's vote, then its jobs, then its membership. Every step may be
// repeated, since the first changes the scheduler if that is the machine to be removed.
func (l *leader) removeNode(ctx context.Context, req wire.Request, r *api.Removal) (removed api.Removed, err error) {
	if !req.User.Admin {
		return removed, adminOnly("remove a node")
	}
	var peer api.Peer
	var refusal error
	if err := l.verified(func(s *state.State) {
		peer, _ = s.Peer(r.Node)
		removed = api.Removed{Jobs: len(s.Assigned(r.Node)), Partitions: s.PartitionsNaming(r.Node)}
		refusal = l.vetRemoval(s, r)
	}); err != nil {
		return removed, err
	}
	if refusal != nil {
		return removed, refusal
	}
	voters, _ := l.holders()
	removed.Voted = slices.ContainsFunc(voters, func(id string) bool { return NodeOf(id) == r.Node })
	l.departing.Store(r.Node, true)
	defer l.departing.Delete(r.Node)
	if err := l.unseat(ctx, r.Node); err != nil {
		return removed, err
	}
	if err := l.vacate(ctx, req.User, r.Node); err != nil {
		return removed, err
	}
	d := &state.Dismissal{Node: peer.Name, Serial: peer.Serial}
	if !r.Willing {
		authority, err := l.authority()
		if err != nil {
			return removed, err
		}
		authority, d.Locks = authority.Rotate()
		d.Authority = wire.Marshal(authority)
	}
	if err = l.dismiss(d); err == nil {
		l.Log.Info("done by an administrator: remove "+r.Node, "user", req.User.Name, "from", req.User.Node, "jobs", removed.Jobs)
	}
	return removed, err
}

func (l *leader) vetRemoval(s *state.State, r *api.Removal) error {
	_, member := s.Peer(r.Node)
	heir := slices.ContainsFunc(s.Roster.Peers, func(p api.Peer) bool { return p.Name != r.Node && !p.SubmitOnly })
	switch jobs := len(s.Assigned(r.Node)); {
	case !member:
		return wire.Errorf(wire.NotFound, "the cluster has no node named %q", r.Node).Hintf("`sitebox status` lists them")
	case !heir:
		return wire.Errorf(wire.Conflict, "%s is the last node that can hold the queue and the history", r.Node).
			Hintf("to end the cluster, run `sitebox leave --force` there; `sitebox backup FILE` saves it first")
	case jobs > 0 && !r.Jobs && l.responding(r.Node):
		return wire.Errorf(wire.Conflict, "%s is running jobs (%d)", r.Node, jobs).
			Hintf("add --jobs to end them, and requeue those that allow it; or let them finish, after `scontrol update NodeName=%s State=DRAIN Reason=leaving`", r.Node)
	}
	return nil
}

// unseat returns once a departing node holds no replica.
func (l *leader) unseat(ctx context.Context, node string) error {
	var config api.Configuration
	l.read(func(s *state.State) { config = s.Config })
	if i := slices.Index(config.Settings.PinnedVoters, node); i >= 0 { // or the next scheduler would hand straight back
		config.Settings.PinnedVoters = slices.Delete(slices.Clone(config.Settings.PinnedVoters), i, i+1)
		if _, err := l.commit(state.Command{Configure: &config}); err != nil {
			return err
		}
	}
	l.rewatch.Ring()
	done, err := l.until(ctx, unseatLimit, func() bool {
		return !slices.ContainsFunc(l.servers(), func(server raft.Server) bool { return NodeOf(server.ID) == node })
	})
	switch {
	case err != nil:
		return err
	case !done:
		return wire.Errorf(wire.Conflict, "the cluster cannot do without the vote of %s while so few of the other nodes are on", node).
			Hintf("switch them on, or first remove those that are gone for good: `sitebox status` shows them")
	case l.responding(node):
		_, _ = l.assign(node, false) // a courtesy: its copy holds users' environments
	}
	return nil
}

// vacate ends a node's jobs, and gives it time to kill them, so that they do not overlap with their next attempts.
func (l *leader) vacate(ctx context.Context, by api.User, node string) error {
	change := &api.NodeChange{Nodes: []string{node}, State: api.DownNode, Reason: new("being removed")}
	if _, err := l.commit(state.Command{User: by, Nodes: change}); err != nil && !wire.Is(err, wire.NotFound) { // it may only submit
		return err
	}
	var limit time.Duration
	l.read(func(s *state.State) { limit = s.Config.Settings.KillWait.Std() + vacateSlack })
	_, err := l.until(ctx, limit, func() (empty bool) {
		l.read(func(s *state.State) { empty = len(s.Assigned(node)) == 0 })
		return empty || !l.responding(node)
	})
	return err
}

// until waits for a condition, and reports whether it came within the limit.
func (l *leader) until(ctx context.Context, limit time.Duration, holds func() bool) (bool, error) {
	for began := time.Now(); !holds(); {
		switch {
		case time.Since(began) > limit:
			return false, nil
		case !pause(l.ctx, routePause):
			return false, notLeader("")
		case ctx.Err() != nil:
			return false, ctx.Err()
		}
	}
	return true, nil
}

// dismiss commits a dismissal. It waits for any plan in hand, which may name the node.
func (l *leader) dismiss(d *state.Dismissal) error {
	l.deciding.Lock()
	defer l.deciding.Unlock()
	_, err := l.commit(state.Command{Dismiss: d})
	if s := l.session(d.Node); s != nil {
		l.detach(s)
	}
	return err
}
