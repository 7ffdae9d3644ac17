package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/modules"
	"sitebox/node/account"
	"sitebox/node/home"
	"sitebox/node/runner"
	"sitebox/node/service"
	"sitebox/scratch/user"
)

// The calls with which one agent has others work on the users' scratch that they see.
const (
	askDisk wire.Method[wire.None, string] = "scratch.disk"
	// reviewDisk takes the users whose figures must be fresh.
	reviewDisk wire.Method[[]string, api.ScratchDisk]       = "scratch.review"
	sweepDisk  wire.Method[user.Sweep, []api.ScratchPurged] = "scratch.sweep"
	// purgeDue carries out the purge that a user was warned of.
	purgeDue wire.Method[string, wire.None] = "scratch.purge"
	// setOverQuota replaces the users whose jobs must wait.
	setOverQuota wire.Method[[]string, wire.None] = "scratch.over-quota"
)

const (
	warningsFile  home.File[map[string]user.Warning] = "purge-warnings"
	overQuotaFile home.File[[]string]                = "over-quota"
)

const (
	// makeLimit is how long a job's start waits for a file server.
	makeLimit = 10 * time.Second
	// noScratch is the $SCRATCH of a user whose own cannot be made. Nothing can be put there, and unlike nothing it is safe before a slash.
	noScratch = "/dev/null/no-scratch"
	// purgeStint is how long a purge goes on before the user's jobs are looked at again.
	purgeStint = 10 * time.Second
)

// steward is the agent's part in users' $SCRATCH.
type steward struct {
	*agent
	ledger *user.Ledger
	// glances and walks are the slots for short and for long work on the disk.
	glances, walks chan struct{}
}

func (a *agent) openSteward(scheduler wire.Caller) (steward, error) {
	warnings, err := warningsFile.Read(a.home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return steward{}, err
	}
	if over, err := overQuotaFile.Read(a.home); err == nil {
		a.amend(func(c *api.Condition) { c.OverQuota = over })
	}
	return steward{agent: a, glances: make(chan struct{}, 32), walks: make(chan struct{}, 4), ledger: &user.Ledger{
		Warnings: warnings,
		Save:     func(w map[string]user.Warning) error { return warningsFile.Write(a.home, w) },
		Tell: func(name, subject, text string) {
			a.log.Info("a user is warned of a purge", "user", name)
			notice := api.Notice{To: name, Subject: subject, Text: "This is from " + a.name + ".\n\n" + text}
			if _, err := api.Notify.Call(context.Background(), a.asItself(scheduler), notice); err != nil {
				a.log.Warn("cannot send the warning", "user", name, "error", err)
			}
		},
	}}, nil
}

func (a *agent) userRoot() user.Root {
	if root := a.currentCharter().Settings.Scratch.Root; root != "" {
		return user.Root(filepath.Clean(root))
	}
	return user.Root(filepath.Join(a.scratch(), "users"))
}

// loginHooks returns the system-wide files that give login shells `module` and $SCRATCH.
func loginHooks(h home.Home) map[string][]byte {
	hooks, binary := modules.LoginHooks(h.Dir), service.Quote(h.Binary())
	hooks["/etc/profile.d/zz-sitebox-scratch.sh"] = fmt.Appendf(nil, "if [ -x %s ]; then eval \"$(%[1]s scratch env 2>/dev/null)\"; fi\n", binary)
	return hooks
}

func (s steward) handle(local, cluster *wire.Mux) {
	api.MakeScratch.Handle(local, func(ctx context.Context, req wire.Request, _ wire.None) (string, error) {
		who, err := account.Find(req.User, s.name)
		if err != nil {
			return "", err
		}
		return s.make(ctx, who)
	})
	api.ReadScratch.Handle(local, func(ctx context.Context, req wire.Request, _ wire.None) (api.ScratchReport, error) {
		return s.report(ctx, []string{req.User.Name}), nil
	})
	api.PurgeScratch.Handle(local, s.sweep)
	askDisk.Handle(cluster, func(ctx context.Context, _ wire.Request, _ wire.None) (string, error) {
		return bounded(ctx, s.glances, func() (string, error) { return s.userRoot().Disk(), nil })
	})
	reviewDisk.Handle(cluster, s.review)
	sweepDisk.Handle(cluster, func(ctx context.Context, _ wire.Request, sweep user.Sweep) ([]api.ScratchPurged, error) {
		return bounded(ctx, s.walks, func() ([]api.ScratchPurged, error) { return s.userRoot().Sweep(ctx, sweep) })
	})
	purgeDue.Handle(cluster, func(ctx context.Context, _ wire.Request, name string) (wire.None, error) {
		return bounded(ctx, s.walks, func() (wire.None, error) { return wire.None{}, s.purge(ctx, name) })
	})
	setOverQuota.Handle(cluster, func(_ context.Context, _ wire.Request, over []string) (wire.None, error) {
		return wire.None{}, s.bar(over)
	})
}

// aide gives a job its $SCRATCH. Many have no use for one, so a job runs even if it cannot be made.
func (s steward) aide() runner.Aide {
	return runner.Aide{Before: func(ctx context.Context, g runner.Guest, setting *runner.Setting) error {
		s.ledger.Spare(g.Account.Name)
		path, err := s.make(ctx, g.Account)
		if err != nil {
			s.log.Warn("a job has no $SCRATCH", "job", g.Name, "error", err)
			path = noScratch
		}
		setting.Offered = append(setting.Offered, "SCRATCH="+path)
		return nil
	}}
}

func (s steward) make(ctx context.Context, who account.Account) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, makeLimit)
	defer cancel()
	root := s.userRoot()
	return bounded(ctx, s.glances, func() (string, error) { return root.Path(who.Name), root.Make(who.Name, ownerOf(who)) })
}

// review goes on if its caller gives up, so that a later call has the figures.
func (s steward) review(ctx context.Context, _ wire.Request, urgent []string) (api.ScratchDisk, error) {
	return bounded(ctx, s.walks, func() (api.ScratchDisk, error) {
		root := s.userRoot()
		uses, err := s.ledger.Review(context.WithoutCancel(ctx), root, s.currentCharter().Settings.Scratch, urgent)
		disk := api.ScratchDisk{Root: string(root), Uses: uses}
		if err != nil {
			disk.Trouble = err.Error()
		}
		return disk, nil
	})
}

// bounded does work that a file server may never answer, in one of a few slots, and stops waiting for it when ctx ends.
// Each such call holds a thread, and without the slots they would pile up until they ended the agent.
func bounded[T any](ctx context.Context, slots chan struct{}, work func() (T, error)) (none T, err error) {
	done := make(chan answer[T], 1)
	select {
	case slots <- struct{}{}:
		go func() {
			out, err := work()
			done <- answer[T]{out: out, err: err}
			<-slots
		}()
	case <-ctx.Done():
	}
	select {
	case result := <-done:
		return result.out, result.err
	case <-ctx.Done():
		return none, errors.New("the disk that holds $SCRATCH does not answer")
	}
}

func (s steward) purge(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, purgeStint)
	defer cancel()
	purged, err := s.ledger.Purge(ctx, s.userRoot(), s.currentCharter().Settings.Scratch, name, func() bool {
		return slices.ContainsFunc(s.runner.Guests(), func(g runner.Guest) bool { return g.Account.Name == name })
	})
	if purged.Files > 0 {
		s.log.Info("old files were purged from $SCRATCH", "user", name, "files", purged.Files, "bytes", purged.Bytes)
	}
	return err
}

// bar keeps the list on disk too, so that a restart lets no job through.
func (s steward) bar(over []string) error {
	if slices.Equal(over, s.currentDescription().Condition.OverQuota) {
		return nil
	}
	s.amend(func(c *api.Condition) { c.OverQuota = over })
	return overQuotaFile.Write(s.home, over)
}
