package node

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/account"
	"sitebox/node/courier"
	"sitebox/node/probe"
	"sitebox/node/runner"
	"sitebox/node/supervisor"
	"sitebox/scratch"
)

// askSpot asks a node where it keeps its jobs' directories.
const askSpot wire.Method[wire.None, api.Spot] = "scratch.spot"

// spotLimit is how long a job's start waits for its other nodes to say.
const spotLimit = 10 * time.Second

func (a *agent) spot() api.Spot { return scratch.SpotOf(a.scratch(), probe.BootID()) }

// tmpAide gives TMPDIR one path on all of a job's nodes, and the job a /tmp of its own if the site wants that.
// It must come after the aides that move the job's files.
func (a *agent) tmpAide() runner.Aide {
	return runner.Aide{
		Before: func(ctx context.Context, g runner.Guest, s *runner.Setting) error {
			if len(g.Job.Shares) > 1 && a.needsAlias(ctx, g.Job.Nodes()) {
				if path, err := g.Area.Alias(g.Name, g.Job.Started); err == nil {
					s.TmpDir = path
				} else {
					a.log.Warn("a job's TMPDIR has another path here than on its other nodes", "job", g.Name, "error", err)
				}
			}
			if !a.currentCharter().Settings.Scratch.PrivateTmp {
				return nil
			}
			if !g.CanMount {
				a.log.Warn("a job has the machine's /tmp, since scratch.private_tmp needs root and mount namespaces", "job", g.Name)
				return nil
			}
			return a.makePrivate(g, s)
		},
		After: func(_ context.Context, g runner.Guest, _ *api.End) {
			if len(g.Job.Shares) > 1 {
				scratch.RemoveAlias(g.Name, g.Job.Started)
			}
		},
	}
}

// needsAlias comes to the same answer on each of a job's nodes. It asks only those that gossip has yet to tell of, since all of them do.
func (a *agent) needsAlias(ctx context.Context, nodes []string) bool {
	var spots []api.Spot
	var unheard []string
	for _, node := range nodes {
		m, _ := a.mesh.Member(node)
		if spot := api.ReadBeacon(m.Meta).Spot; spot != (api.Spot{}) {
			spots = append(spots, spot)
		} else {
			unheard = append(unheard, node)
		}
	}
	for _, answer := range canvass(ctx, a, unheard, spotLimit, askSpot, wire.None{}) {
		if answer.err == nil {
			spots = append(spots, answer.out)
		}
	}
	return scratch.NeedAlias(spots)
}

func (a *agent) makePrivate(g runner.Guest, s *runner.Setting) error {
	needed := []string{
		string(a.home.Dir), g.TmpDir, string(a.userRoot()), g.Account.Home,
		g.Job.Spec.SubmitDir, g.Job.Spec.WorkDir, s.Dir, s.Stdin, s.Stdout, s.Stderr,
	}
	mounts, err := g.Area.PrivateTmp(g.Name, needed)
	// Open MPI takes ranks with one kernel for neighbours, and fails if they then share no memory.
	if sharesHost := a.local.Simulation != nil && len(g.Job.Shares) > 1; err == nil && !sharesHost {
		var shm []scratch.Mount
		shm, err = g.Area.PrivateShm(g.Name, ownerOf(g.Account), needed)
		mounts = slices.Concat(shm, mounts)
	}
	if err != nil {
		return fmt.Errorf("make the job's /tmp and /dev/shm: %w", err)
	}
	for _, mount := range mounts {
		s.Binds = append(s.Binds, supervisor.Bind(mount))
	}
	if filepath.Clean(s.Dir) == "/tmp" { // or else its results would go with its own
		s.Dir = scratch.HostTmp
	}
	return nil
}

func ownerOf(who account.Account) scratch.Owner {
	return scratch.Owner{UID: who.UID, GID: who.GID, Groups: who.Groups}
}

// keepGuard holds jobs to their --tmp, and tells the scheduler how much there is to give.
func (a *agent) keepGuard(ctx context.Context) {
	guard := scratch.Guard{Root: a.scratch()}
	var told api.MiB
	for !a.SubmitOnly && ctx.Err() == nil {
		bytes, pause, _ := guard.Check(ctx, a.tenants(), a.currentCharter().Settings.Scratch.KeepFree.Bytes()) // a disk that is gone has no room
		// Every change is committed, so the figure is a little low, and follows a rise only if that is large.
		if room := max(1, bytes>>20); room < told || room > told+told/8 {
			told = coarse(room - room/32)
			a.amend(func(c *api.Condition) { c.TmpRoom = told })
		}
		rest(ctx, pause, nil)
	}
}

func (a *agent) tenants() (tenants []scratch.Tenant) {
	for _, g := range a.runner.Guests() {
		tenants = append(tenants, scratch.Tenant{
			Name: g.Name, Area: g.Area, Owner: ownerOf(g.Account), Limit: g.Job.Spec.Need.TmpDisk << 20, PIDs: g.PIDs,
			Also: courier.Holdings(a.scratch(), g),
			End: func(why string) {
				a.log.Warn("a job is ended for its temporary files", "job", g.Name, "cause", why)
				a.runner.End(g.Job.Attempt(), api.OverScratch, a.name+": "+why)
			},
		})
	}
	return tenants
}
