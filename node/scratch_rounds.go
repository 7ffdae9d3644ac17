package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/settings"
	"sitebox/internal/units"
	"sitebox/internal/wire"
	"sitebox/scratch/user"
)

const (
	// roundPause is the time between the scheduler's rounds, while there is a quota or a purge.
	roundPause = 3 * time.Second
	// diskLimit is how long a node may take to name its disk, and walkLimit to go through it.
	diskLimit, walkLimit = 10 * time.Second, time.Hour
)

// disks returns the nodes that see each disk, and those that did not answer. The first of each works on it for all.
func (s steward) disks(ctx context.Context) (sharers [][]string, silent []string) {
	index := map[string]int{}
	for _, a := range canvass(ctx, s.agent, s.memberNames(), diskLimit, askDisk, wire.None{}) {
		switch at, known := index[a.out]; {
		case a.err != nil:
			silent = append(silent, a.node)
		case a.out == "":
		case known:
			sharers[at] = append(sharers[at], a.node)
		default:
			index[a.out], sharers = len(sharers), append(sharers, []string{a.node})
		}
	}
	return sharers, silent
}

func firstOfEach(sharers [][]string) (firsts []string) {
	for _, nodes := range sharers {
		firsts = append(firsts, nodes[0])
	}
	return firsts
}

func (s steward) report(ctx context.Context, urgent []string) api.ScratchReport {
	sharers, silent := s.disks(ctx)
	report := api.ScratchReport{Rules: s.currentCharter().Settings.Scratch, Silent: silent}
	for i, a := range canvass(ctx, s.agent, firstOfEach(sharers), walkLimit, reviewDisk, urgent) {
		if a.out.Nodes = sharers[i]; a.err != nil {
			a.out.Trouble = a.err.Error()
		}
		report.Disks = append(report.Disks, a.out)
	}
	return report
}

// keep has the scheduler's node enforce the quota and the purge for all, and every node drop what the site has turned off.
func (s steward) keep(ctx context.Context) {
	for ctx.Err() == nil {
		moved, rules := s.moved.Next(), s.currentCharter().Settings.Scratch
		var err error
		if rules.Quota == 0 {
			err = s.bar(nil)
		}
		if rules.PurgeAfter == 0 {
			_, failed := bounded(ctx, s.walks, func() (wire.None, error) { return wire.None{}, s.ledger.Withdraw() })
			err = errors.Join(err, failed)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("cannot save what is known of users' scratch", "error", err)
		}
		if rules.Quota == 0 && rules.PurgeAfter == 0 {
			rest(ctx, units.Unlimited, moved)
			continue
		}
		if s.seat.Standing().Leading {
			s.round(ctx)
		}
		rest(ctx, roundPause, moved)
	}
}

func (s steward) round(ctx context.Context) {
	report := s.report(ctx, s.currentDescription().Condition.OverQuota)
	if ctx.Err() != nil {
		return
	}
	var over []string
	totals, quota := report.Totals(), report.Rules.Quota.Bytes()
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		if quota > 0 && totals[name] > quota {
			over = append(over, name)
		}
	}
	canvass(ctx, s.agent, s.memberNames(), diskLimit, setOverQuota, over) // a node that misses it hears in the next round
	for _, disk := range report.Disks {
		for _, use := range disk.Uses {
			if use.Due != 0 && use.Due <= api.At(clock.Now()) && !s.busy(ctx, use.User, slices.Concat(disk.Nodes, report.Silent)) {
				canvass(ctx, s.agent, disk.Nodes[:1], walkLimit, purgeDue, use.User)
			}
		}
	}
}

// busy reports whether a user may have a job on any of some nodes. Nothing shows which files that job has yet to read, so it spares them all.
func (s steward) busy(ctx context.Context, name string, nodes []string) bool {
	list, err := api.Jobs.Call(ctx, s.asItself(s.router), api.JobQuery{
		Filter: api.Filter{Users: []string{name}, Nodes: nodes, States: []api.State{api.Running, api.Suspended, api.Completing}},
	})
	return err != nil || len(list.Jobs) > 0
}

// sweep removes, or lists, files that a user picks. That is how one who cannot log in to a node gets back under the quota.
func (s steward) sweep(ctx context.Context, req wire.Request, ask api.ScratchPurge) (all []api.ScratchPurged, err error) {
	sweep, err := sweepFor(req.User, ask, s.currentCharter().Settings.Scratch)
	if err != nil {
		return nil, err
	}
	sharers, silent := s.disks(ctx)
	for _, node := range ask.Nodes {
		if slices.Contains(silent, node) || !slices.Contains(s.memberNames(), node) {
			return nil, wire.Errorf(wire.NotFound, "there is no node %.70q that answers", node).Hintf("`sitebox status` lists them")
		}
	}
	sharers = slices.DeleteFunc(sharers, func(nodes []string) bool {
		asked := len(ask.Nodes) == 0 || slices.ContainsFunc(ask.Nodes, func(node string) bool { return slices.Contains(nodes, node) })
		return !asked || req.User.Local && !slices.Contains(nodes, s.name)
	})
	for _, nodes := range sharers {
		if !sweep.DryRun && sweep.Path == "" && s.busy(ctx, sweep.User, slices.Concat(nodes, silent)) {
			return nil, wire.Errorf(wire.Conflict, "%s has jobs running, which may use those files, so nothing was removed", sweep.User).
				Hintf("wait for them, or name the file or directory to remove")
		}
	}
	for i, a := range canvass(ctx, s.agent, firstOfEach(sharers), walkLimit, sweepDisk, sweep) {
		if a.err != nil {
			a.out = []api.ScratchPurged{{User: sweep.User, Trouble: a.err.Error()}}
		}
		for _, purged := range a.out {
			purged.Nodes = sharers[i]
			all = append(all, purged)
		}
	}
	for _, node := range silent {
		if len(ask.Nodes) == 0 {
			all = append(all, api.ScratchPurged{Nodes: []string{node}, User: sweep.User, Trouble: errOff.Error()})
		}
	}
	return all, nil
}

// sweepFor authorises a request, and fills in what it leaves open.
func sweepFor(caller api.User, ask api.ScratchPurge, rules settings.Scratch) (user.Sweep, error) {
	sweep := user.Sweep{User: cmp.Or(ask.User, caller.Name), DryRun: ask.DryRun}
	if caller.Admin && ask.DryRun {
		sweep.User = ask.User
	} else if !caller.Admin && sweep.User != caller.Name {
		return sweep, api.Denied("only an administrator may look into another user's scratch")
	}
	if ask.Path != "" {
		if sweep.Path = filepath.Clean(ask.Path); !filepath.IsLocal(sweep.Path) {
			return sweep, wire.Errorf(wire.Invalid, "%.200q is not within $SCRATCH", ask.Path).Hintf("write the path as from there, such as runs/old")
		} else if sweep.Path == "." {
			sweep.Path = ""
		}
	}
	switch {
	case ask.Unused != nil:
		sweep.Unused = *ask.Unused
	case ask.Path != "":
	case rules.PurgeAfter == 0:
		return sweep, wire.Errorf(wire.Invalid, "this site purges nothing by age").Hintf("say which files: --unused=30d, or a path within $SCRATCH")
	case ask.DryRun: // all that the next purge can take
		sweep.Unused = rules.PurgeAfter.Std() - rules.Warning()
	default:
		sweep.Unused = rules.PurgeAfter.Std()
	}
	return sweep, nil
}
