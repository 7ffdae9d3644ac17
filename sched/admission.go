package sched

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

func (l *leader) authority() (a gossip.Authority, err error) {
	var stored []byte
	if err := l.verified(func(s *state.State) { stored = s.Authority }); err != nil {
		return a, err
	}
	return a, wire.Unmarshal(stored, &a)
}

// token names the machine on which it was asked for, which its user knows to be on, and then the scheduler's.
func (l *leader) token(_ context.Context, req wire.Request, lifetime *time.Duration) (string, error) {
	if !req.User.Admin {
		return "", adminOnly("make a join token")
	}
	authority, err := l.authority()
	if err != nil {
		return "", err
	}
	addresses := l.Peers.Mesh.Addresses()
	if m, ok := l.Peers.Mesh.Member(req.User.Node); ok && !slices.Contains(addresses, m.Address) {
		addresses = append([]netip.AddrPort{m.Address}, addresses...)
	}
	l.Log.Info("a join token was made", "user", req.User.Name, "from", req.User.Node, "lifetime", *lifetime)
	return authority.Token(clock.Now().Add(*lifetime), addresses), nil
}

func (l *leader) admit(_ context.Context, _ wire.Request, app *gossip.Application) (admission gossip.Admission, err error) {
	authority, err := l.authority()
	if err != nil {
		return admission, err
	}
	if err := authority.Check(*app, clock.Now()); err != nil {
		return admission, err
	}
	l.read(func(s *state.State) { admission.Cluster, err = s.Config.Settings.Cluster, vetApplicant(s, app) })
	if err != nil {
		return admission, err
	}
	if err := l.freeName(app); err != nil || app.CheckOnly {
		return admission, err
	}
	peer := api.Peer{Name: app.Name, Key: app.Key, Address: app.Address, SubmitOnly: app.SubmitOnly}
	if _, err := l.commit(state.Command{Join: &peer}); err != nil {
		return admission, err
	}
	l.read(func(s *state.State) {
		admission.Roster = s.Roster
		peer, _ = s.Peer(app.Name)
	})
	l.Log.Info("a machine has joined", "node", peer.Name, "address", peer.Address)
	admission.Credentials, err = authority.Certify(peer)
	return admission, err
}

func vetApplicant(s *state.State, app *gossip.Application) error {
	if err := settings.CheckName("node", app.Name); err != nil {
		return wire.AsError(err).Hintf("choose another with --node NAME")
	}
	if app.Owner != s.Owner {
		advice := "run join as " + s.Owner + ", without sudo"
		if s.Owner == "root" {
			advice = "run join with sudo"
		}
		return wire.Errorf(wire.Denied, "the cluster belongs to %s, and this node would belong to %s", s.Owner, app.Owner).Hintf("%s", advice)
	}
	return nil
}

// freeName lets a machine that has been reinstalled have its name back. A member that answers keeps
// its name. So does one that is off, unless the applicant has its address or has asked to replace it.
func (l *leader) freeName(app *gossip.Application) error {
	var holder api.Peer
	var taken *wire.Error
	l.read(func(s *state.State) {
		holder, _ = s.Peer(app.Name)
		taken = s.CheckName(app.Name, app.Key)
	})
	if taken == nil {
		return nil
	}
	was, _ := netip.ParseAddrPort(holder.Address)
	is, _ := netip.ParseAddrPort(app.Address)
	if !app.Replace && was.Addr() != is.Addr() {
		return taken
	}
	// The applicant may be listening where the holder was, and will not pass for it.
	if _, err := call(l, holder.Name, askStanding, wire.None{}); err == nil {
		return taken.Hintf("it is running: give this machine another name with --node NAME")
	}
	if app.CheckOnly {
		return nil
	}
	l.Log.Warn("a machine takes the place of the node of its name", "node", app.Name, "was", holder.Address, "address", app.Address)
	return l.dismiss(&state.Dismissal{Node: holder.Name, Serial: holder.Serial, Succeeded: !app.SubmitOnly})
}
