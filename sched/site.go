package sched

import (
	"context"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

func (l *leader) site(_ context.Context, req wire.Request, _ *wire.None) (info api.SiteInfo, err error) {
	err = l.verified(func(s *state.State) { info = s.Site(now()) })
	if info.Scheduler = l.Node; !req.User.Admin {
		info.Settings.Mail = info.Settings.Mail.Veiled()
	}
	for i := range info.Nodes {
		n := &info.Nodes[i]
		n.Responding = l.responding(n.Name)
		if m, ok := l.Peers.Mesh.Member(n.Name); ok {
			beacon := api.ReadBeacon(m.Meta)
			n.Address, n.Load, n.Version = m.Address.String(), beacon.Load, beacon.Version
		}
	}
	return info, err
}

// administer commits a command that only an administrator may give, and logs who gave it.
func (l *leader) administer(req wire.Request, what string, c state.Command) (wire.None, error) {
	if !req.User.Admin {
		return wire.None{}, adminOnly(what)
	}
	return l.commitLogged(req, what, c)
}

// operate is administer for a command that an operator may give too.
func (l *leader) operate(req wire.Request, what string, c state.Command) (wire.None, error) {
	if !l.operator(req.User) {
		return wire.None{}, adminOnly(what)
	}
	return l.commitLogged(req, what, c)
}

func (l *leader) commitLogged(req wire.Request, what string, c state.Command) (wire.None, error) {
	details := l.detailsOf(&c)
	_, err := l.commitFor(req, c)
	if err == nil {
		l.Log.Info("done by an administrator: "+what, append([]any{"user", req.User.Name, "from", req.User.Node}, details...)...)
	}
	return wire.None{}, err
}

func adminOnly(what string) error { return api.Denied("only an administrator may %s: use sudo", what) }

func (l *leader) configure(_ context.Context, req wire.Request, c *api.Configuration) (none wire.None, err error) {
	const what = "change the settings"
	if current := l.mailSettings(); c.Settings.Mail == current.Veiled() { // the caller is sending back what site gave them
		c.Settings.Mail = current
	}
	if !l.mayConfigure(req.User, c) {
		return none, adminOnly(what)
	}
	if err := c.Settings.Check(); err != nil {
		return none, wire.Errorf(wire.Invalid, "%v", err)
	}
	l.read(func(s *state.State) {
		err = s.CheckLenders(&c.Settings)
		for _, name := range c.Settings.PinnedVoters {
			if peer, ok := s.Peer(name); !ok || peer.SubmitOnly {
				err = wire.Errorf(wire.Invalid, "pinned_voters names %s, which is not a node that runs jobs", name)
			}
		}
	})
	if err != nil {
		return none, err
	}
	return l.operate(req, what, state.Command{Configure: c})
}

func (l *leader) updateNodes(_ context.Context, req wire.Request, c *api.NodeChange) (none wire.None, err error) {
	outOfService := c.State == api.DrainNode || c.State == api.DownNode
	if l.operator(req.User) && outOfService && (c.Reason == nil || strings.TrimSpace(*c.Reason) == "") {
		return none, wire.Errorf(wire.Invalid, "You must specify a reason when DOWNING or DRAINING a node. Request denied")
	}
	if _, err := l.operate(req, "change "+strings.Join(c.Nodes, ","), state.Command{Nodes: c}); err != nil {
		return none, err
	}
	for _, node := range c.Nodes {
		if c.State == api.DownNode && !l.responding(node) { // it is not going to say that its jobs have ended
			if err := l.lose(node); err != nil {
				return none, err
			}
		}
	}
	return none, nil
}

func (l *leader) readCatalogue(context.Context, wire.Request, *wire.None) (c api.Catalogue, err error) {
	err = l.verified(func(s *state.State) { c = s.Catalogue })
	return c, err
}

func (l *leader) editCatalogue(_ context.Context, req wire.Request, edit *api.CatalogueEdit) (wire.None, error) {
	return l.administer(req, "change the module catalogue", state.Command{Catalogue: edit})
}
