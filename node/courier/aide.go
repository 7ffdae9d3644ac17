package courier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
	"sitebox/node/lookout"
	"sitebox/node/runner"
	"sitebox/scratch/sight"
	"sitebox/scratch/stage"
)

// catchUpLimit is how long a job that follows another waits to hear from a node that may have that one's results.
const catchUpLimit = 20 * time.Second

// Aide is the courier's part in the life of each batch job.
func (c *Courier) Aide() runner.Aide { return runner.Aide{Before: c.before, After: c.after} }

func concerns(g runner.Guest) bool { return !g.Job.Spec.Interactive && g.Job.Spec.Origin.Node != "" }

func (c *Courier) before(ctx context.Context, g runner.Guest, s *runner.Setting) error {
	if !concerns(g) {
		return nil
	}
	if err := c.checkPlace(ctx, g); err != nil {
		return err
	}
	if g.Job.Spec.Origin.Follows || g.Job.Restarts > 0 {
		c.awaitResults(ctx, addressOf(&g.Job))
	}
	if g.Job.Spec.Stage {
		if err := c.stage(ctx, g, s); err != nil {
			return err
		}
	}
	if !g.First {
		return nil
	}
	return c.routeOutput(ctx, g, s)
}

// checkPlace turns a job away if its directory is not what the scheduler was told: a mount may have gone since.
func (c *Courier) checkPlace(ctx context.Context, g runner.Guest) error {
	spec := g.Job.Spec
	look := spec.Look()
	if look.Same == "" || look.Home == c.Node {
		return nil
	}
	found, err := c.Lookout.Check(ctx, g.Job.User, c.Deputies.As(g.Account), api.Inspection{Look: look, Print: spec.Origin.Print})
	switch {
	case found.View == api.InSight || errors.Is(err, lookout.ErrUnsure):
		return nil
	case err != nil:
		return errors.New("cannot look at the job's directory: " + err.Error()) // whatever lies beneath it, it concerns one user
	case found.View == api.NoDir && c.isGone(ctx, addressOf(&g.Job)):
		return nil // no other node would do better, so the job is left to fail
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.misplaced[g.Name] = true
	return fmt.Errorf("%s is no longer the directory that it is on %s", look.Same, look.Home)
}

func (c *Courier) isGone(ctx context.Context, to address) (gone bool) {
	_ = c.try(ctx, to.Home, func(ctx context.Context) error {
		seen, err := sight.Glance.Call(ctx, c.far(to), sight.Target{Path: to.Dir})
		gone = err == nil && seen.Path == ""
		return err
	})
	return gone
}

// awaitResults waits for those that other jobs left while home was off. They go as soon as it is back, and so may this job.
func (c *Courier) awaitResults(ctx context.Context, to address) {
	coming := func(p api.Parcel) bool {
		_, within := api.Rebase(p.HomePath, to.Dir, "")
		_, around := api.Rebase(to.Dir, p.HomePath, "")
		return p.Kind == api.ResultParcel && !p.Stuck && p.User == to.User.Name && p.Home == to.Home && (within || around)
	}
	began := time.Now()
	var awaited []api.Parcel
	for pause := (backoff{}); ctx.Err() == nil; pause.wait(ctx, longestPause, nil) {
		list := c.gather(ctx, listOwn, to.User, api.ParcelQuery{})
		if time.Since(began) < catchUpLimit && c.anyResponds(ctx, list.Silent) {
			continue
		}
		parcels := slices.DeleteFunc(list.Parcels, func(p api.Parcel) bool {
			// Those of jobs that end later are none of its business, and might never cease.
			return !coming(p) || awaited != nil && !slices.ContainsFunc(awaited, func(a api.Parcel) bool { return a.Node == p.Node && a.Path == p.Path })
		})
		if awaited = parcels; len(awaited) == 0 {
			return
		}
	}
}

// anyResponds reports whether the scheduler can reach one of some nodes. A machine that has just woken has yet to hear of them.
func (c *Courier) anyResponds(ctx context.Context, nodes []string) bool {
	if len(nodes) == 0 {
		return false
	}
	site, _ := api.Site.Call(ctx, c.Scheduler, wire.None{}) // with no scheduler, none does
	return slices.ContainsFunc(site.Nodes, func(n api.NodeStatus) bool { return n.Responding && slices.Contains(nodes, n.Name) })
}

// stage gives the job its copy.
func (c *Courier) stage(ctx context.Context, g runner.Guest, s *runner.Setting) error {
	held, err := c.hold(g)
	if err != nil {
		return err
	}
	to, dir := held.To, held.place().Dir
	if err := held.fill(ctx); err != nil {
		err = fmt.Errorf("cannot copy %s from %s: %w", to.Dir, to.Home, err)
		_ = c.tell(ctx, to, s.Stderr, fmt.Sprintf("job %d did not start on %s: %v", g.Job.ID, c.Node, err)) // its record says so too
		return err
	}
	s.Dir, _ = api.Rebase(s.Dir, to.Dir, dir)
	s.Stdin, _ = api.Rebase(s.Stdin, to.Dir, dir)
	v := jobenv.Variables(s.Env)
	v.Add(dir, api.StageDirVariable, "SLURM_SUBMIT_DIR")
	v.Add(to.Home+":"+to.Dir, api.StageFromVariable)
	v.AddIf(g.Job.Spec.Dialect == "pbs", dir, "PBS_O_WORKDIR")
	v.AddIf(g.Job.Spec.Dialect == "sge", dir, "SGE_O_WORKDIR")
	s.Env = v
	return nil
}

// routeOutput puts a feed in the place of each output file that home would not see.
func (c *Courier) routeOutput(ctx context.Context, g runner.Guest, s *runner.Setting) (err error) {
	joined := s.Stderr == s.Stdout
	if !c.seenAtHome(ctx, g, s.Stdout) {
		s.Stdout, err = c.openFeed(g, "out", s.Stdout)
	}
	if joined {
		s.Stderr = s.Stdout
	} else if err == nil && !c.seenAtHome(ctx, g, s.Stderr) {
		s.Stderr, err = c.openFeed(g, "err", s.Stderr)
	}
	return err
}

func isDevice(path string) bool {
	return strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/") || strings.HasPrefix(path, "/proc/")
}

// seenAtHome errs towards no: a feed arrives whether or not it was needed.
func (c *Courier) seenAtHome(ctx context.Context, g runner.Guest, path string) bool {
	look := g.Job.Spec.Look()
	dir, _ := filepath.Split(path)
	if dir = cmp.Or(strings.TrimRight(dir, "/"), "/"); isDevice(path) || dir == look.Same {
		return true
	}
	shared, err := c.Lookout.Shares(ctx, g.Job.User, c.Deputies.As(g.Account), look.Home, dir)
	if err != nil {
		rest, within := api.Rebase(dir, look.Same, "")
		return within && !strings.Contains(rest, "..")
	}
	return shared
}

// tell adds notes to a job's output at home.
func (c *Courier) tell(ctx context.Context, to address, path string, notes ...string) error {
	if len(notes) == 0 || path == "" || isDevice(path) {
		return nil
	}
	text := "sitebox: " + strings.Join(notes, "\nsitebox: ") + "\n"
	_, err := c.add(ctx, to, stage.Addition{Path: path, At: stage.Anywhere, Data: []byte(text)})
	return err
}

// after holds the report of the end back until all is home, unless home is off or refuses.
func (c *Courier) after(ctx context.Context, g runner.Guest, end *api.End) {
	if !concerns(g) {
		return
	}
	c.mu.Lock()
	if c.misplaced[g.Name] {
		end.Cause = api.Misplaced
	}
	delete(c.misplaced, g.Name)
	c.mu.Unlock()
	output := c.endFeeds(ctx, g)
	if results := c.endCopy(ctx, g); end.Detail == "" && (!output || !results) {
		end.Detail = fmt.Sprintf("when it ended, files of the job were still on %s: see `sitebox stage`", c.Node)
	}
}

// endFeeds reports whether all the job's output is home.
func (c *Courier) endFeeds(ctx context.Context, g runner.Guest) (delivered bool) {
	delivered = true
	for _, kind := range []string{".out", ".err"} {
		c.mu.Lock()
		f := c.feeds[g.Name+kind]
		if f != nil {
			f.end()
		}
		c.mu.Unlock()
		var gone bool
		if f != nil && !(c.await(ctx, f.To.Home, func() bool { gone = f.gone; return gone || stuck(f.trouble) }) && gone) {
			delivered = false
			flush(f.file())
		}
	}
	return delivered
}

// flush keeps a file that has to wait safe from a power cut.
func flush(path string) {
	if file, err := os.Open(path); err == nil {
		_ = file.Sync() // nothing better can be done with it
		file.Close()
	}
}

// endCopy reports whether all the job's results are home.
func (c *Courier) endCopy(ctx context.Context, g runner.Guest) (delivered bool) {
	_, _, stderr := jobenv.Streams(&g.Job)
	c.mu.Lock()
	s := c.copies[copyName(g)]
	if s == nil || !g.Job.Spec.Stage {
		c.mu.Unlock()
		return true
	}
	s.release(g.Name, stderr)
	owed := s.Owed
	c.mu.Unlock()
	c.await(ctx, s.To.Home, func() bool {
		delivered = s.Delivered >= owed
		return delivered || s.gone || s.tried >= owed && !wire.Is(s.trouble, wire.Unreachable)
	})
	return delivered
}
