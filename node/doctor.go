package node

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/node/doctor"
)

const (
	// A node has quickCheckup to answer, or thoroughCheckup if it is to make every check afresh.
	quickCheckup    = 2 * time.Second
	thoroughCheckup = 10 * time.Second
	// boardLead is how long the checkups wait to hear from the scheduler whose accounts matter.
	boardLead = 300 * time.Millisecond
	// maxDirs bounds the directories that one command may have looked for.
	maxDirs = 16
)

func (p *page) examine(ctx context.Context, _ wire.Request, q api.CheckupQuery) (api.Checkup, error) {
	c := p.examiner.Examine(ctx, doctor.Scene{
		Node: p.name, Dir: string(p.home.Dir), Scratch: p.scratch(), Members: p.members(),
		PagePort: cmp.Or(p.currentCharter().Settings.Web.Port, settings.DefaultPagePort),
	}, q)
	c.Page, c.Uptime, c.Unconfined = p.server.State(p.mesh.Address().Addr()), time.Since(p.started), p.runner.Unenforced()
	c.ReplicaTrouble = p.seat.Standing().Trouble
	c.Readings = p.readings()
	c.Now = api.At(clock.Now())
	return c, nil
}

// overview asks the scheduler and the nodes at once, and makes do with those that answer in time.
func (p *page) overview(ctx context.Context, thorough bool) *api.Overview {
	o := &api.Overview{ClusterStatus: api.ClusterStatus{Cluster: p.currentCharter().Settings.Cluster, Node: p.name, Confinement: p.runner.Confinement()}}
	users := make(chan []api.UserLoad, 1)
	var asking sync.WaitGroup
	asking.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, statusPatience)
		defer cancel()
		board, err := api.ReadBoard.Call(ctx, p.router, wire.None{})
		if users <- board.Users; err != nil {
			o.Trouble = p.trouble()
			return
		}
		o.Site, board.Site = board.Site, nil
		o.Board, o.Cluster = board, o.Site.Settings.Cluster
	})
	var active []api.UserLoad
	select {
	case active = <-users:
	case <-time.After(boardLead):
	}
	o.Checkups = p.checkAll(ctx, thorough, active)
	asking.Wait()
	o.Members, o.Now = p.members(), api.At(clock.Now())
	return o
}

// checkAll asks the members that are alive. To be thorough is to ask the rest too, since a blocked port makes a node seem dead.
// It asks a second time if the answers name people whom the question did not, so that every node tells of the same accounts.
func (p *page) checkAll(ctx context.Context, thorough bool, active []api.UserLoad) map[string]*api.Checkup {
	var nodes []string
	for _, m := range p.mesh.Members() {
		if m.Alive || thorough {
			nodes = append(nodes, m.Name)
		}
	}
	q := api.CheckupQuery{Thorough: thorough, People: doctor.People(active, *p.residents.Load())}
	all := p.checkups(ctx, nodes, q)
	residents := doctor.Residents(all)
	p.residents.Store(&residents)
	if people := doctor.People(active, residents); !slices.Equal(people, q.People) {
		q.People = people
		for node, again := range p.checkups(ctx, slices.Collect(maps.Keys(all)), q) {
			if again.UIDs != nil { // a slow directory of accounts may not have answered
				all[node].UIDs = again.UIDs
			}
		}
	}
	return all
}

func (p *page) checkups(ctx context.Context, nodes []string, q api.CheckupQuery) map[string]*api.Checkup {
	limit := quickCheckup
	if q.Thorough {
		limit = thoroughCheckup
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	all, _ := wire.Canvass(ctx, nodes, func(ctx context.Context, node string) (*api.Checkup, error) {
		c, err := p.checkup(ctx, node, q)
		return &c, err
	})
	return all
}

func (p *page) checkup(ctx context.Context, node string, q api.CheckupQuery) (api.Checkup, error) {
	if node == p.name {
		return p.examine(ctx, wire.Request{}, q)
	}
	sent := api.At(clock.Now())
	c, err := api.Examine.Call(ctx, p.peers.Client(node), q)
	if err != nil && !wire.Answered(err) && ctx.Err() == nil { // the connection may have been to an agent that has since restarted
		c, err = api.Examine.Call(ctx, p.peers.Client(node), q)
	}
	// It read its clock at some moment between the two readings of ours.
	c.Skew = max(0, c.Now.Sub(api.At(clock.Now()))) + min(0, c.Now.Sub(sent))
	return c, err
}

func (p *page) answerOverview(ctx context.Context, req wire.Request, q api.OverviewQuery) (api.Overview, error) {
	if len(q.Dirs) > maxDirs || slices.ContainsFunc(q.Dirs, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		return api.Overview{}, wire.Errorf(wire.Invalid, "up to %d directories can be looked for, by their paths from /", maxDirs)
	}
	o := p.overview(ctx, q.Thorough)
	nodes := slices.DeleteFunc(slices.SortedFunc(maps.Keys(o.Checkups), hostlist.Compare), func(name string) bool {
		return name == p.name || o.Checkups[name].Readings.Hardware.CPUs() == 0
	})
	ctx, cancel := context.WithTimeout(ctx, thoroughCheckup)
	defer cancel()
	o.Unshared = map[string][]string{}
	for _, dir := range q.Dirs {
		views := p.carriage.lookout.Around(ctx, req.User, dir, nodes)
		for _, node := range nodes {
			if views[node] == api.OtherDir || views[node] == api.NoDir {
				o.Unshared[dir] = append(o.Unshared[dir], node)
			}
		}
	}
	return *o, nil
}
