package courier

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/duplex"
	"sitebox/internal/notify"
	"sitebox/internal/wire"
	"sitebox/node/account"
	"sitebox/node/runner"
	"sitebox/scratch/stage"
)

const ledgerName = ".ledger"

// copyRecord is what a later agent needs to see a copy through.
type copyRecord struct {
	Name    string
	To      address
	Account account.Account
	// Shared means that an array's tasks take turns in it, so that it outlasts each.
	Shared bool
	// Ready means that all has arrived. Holders names the jobs that are using it.
	Ready   bool
	Holders []string
	// Runs has the attempt of each of those, and of each that has left results which are not yet home.
	Runs map[string]api.Attempt
	// Owed counts the jobs that have left it, and Delivered those whose results are home.
	Owed, Delivered int
	// Notes are still to be added to the file Report, at home.
	Notes  []string
	Report string
}

// stagedCopy is a submit directory, on this node.
type stagedCopy struct {
	c *Courier
	// fetching is held by the job that fills it.
	fetching chan struct{}
	wake     notify.Bell
	ctx      context.Context
	drop     context.CancelFunc

	// Guarded by c.mu, but for Name, To, Account and Shared, which do not change.
	copyRecord
	trouble error
	// tried is what Owed was when the last try began that has ended.
	tried int
	gone  bool
}

// newCopy adds a copy to c.copies. The caller holds c.mu, or is alone.
func (c *Courier) newCopy(r copyRecord) *stagedCopy {
	s := &stagedCopy{c: c, copyRecord: r, fetching: make(chan struct{}, 1), wake: notify.NewBell()}
	s.ctx, s.drop = context.WithCancel(c.ctx)
	c.copies[r.Name] = s
	return s
}

func sharesCopy(g runner.Guest) bool { return g.Job.Array.ID != 0 && !g.Job.Spec.Origin.Paired }

func copyName(g runner.Guest) string {
	if sharesCopy(g) {
		return fmt.Sprint(g.Job.Array.ID)
	}
	return g.Name
}

// place keeps the directory's own name, by which some tools name a project.
func (s *stagedCopy) place() stage.Copy {
	top, name := s.c.area.Path(s.Name), filepath.Base(s.To.Dir)
	if name == "/" || strings.HasPrefix(name, ".") {
		name = "files"
	}
	return stage.Copy{Dir: filepath.Join(top, name), Ledger: filepath.Join(top, ledgerName), Strays: "above." + s.tag()}
}

func (s *stagedCopy) tag() string { return fmt.Sprintf("job-%s-%s", s.Name, s.c.Node) }

// hold returns a job's copy, which may yet have to be filled.
func (c *Courier) hold(g runner.Guest) (*stagedCopy, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.copies[copyName(g)]
	if s == nil {
		r := copyRecord{Name: copyName(g), To: addressOf(&g.Job), Account: g.Account, Shared: sharesCopy(g)}
		if r.Shared {
			r.To.Job = g.Job.Array.ID
		}
		if err := cmp.Or(c.claim(), c.area.Make(r.Name, g.Account.UID, g.Account.GID)); err != nil {
			return nil, err
		}
		s = c.newCopy(r)
		c.working.Go(s.run)
	}
	if !slices.Contains(s.Holders, g.Name) {
		s.Holders = append(slices.Clone(s.Holders), g.Name)
	}
	if s.Runs == nil {
		s.Runs = map[string]api.Attempt{}
	}
	s.Runs[g.Name] = g.Job.Attempt()
	return s, s.save()
}

// save needs c.mu.
func (s *stagedCopy) save() error { return save(s.c, copyRecords, s.Name, s.copyRecord) }

// update saves a change that holds whether or not it can be saved. The caller holds c.mu.
func (s *stagedCopy) update() {
	if s.gone {
		return
	}
	if err := s.save(); err != nil {
		s.c.Log.Warn("cannot save the state of a staged directory", "error", err)
	}
}

// fill returns once the files are here, however long home stays away.
func (s *stagedCopy) fill(ctx context.Context) error {
	select {
	case s.fetching <- struct{}{}:
		defer func() { <-s.fetching }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c := s.c
	c.mu.Lock()
	ready := s.Ready
	c.mu.Unlock()
	for pause := (backoff{}); !ready; {
		notes, err := s.exchange(ctx, stage.Fetch, func(ctx context.Context) (*wire.Conn, error) {
			return stage.Offer.Open(ctx, c.far(s.To), s.To.Dir)
		})
		c.mu.Lock()
		if s.trouble, ready = err, err == nil; ready {
			s.Ready, s.Notes = true, notes
			err = s.save()
		}
		c.mu.Unlock()
		if ready || stuck(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		c.recover(ctx, s.To.Home, err, &pause, nil)
	}
	return nil
}

// exchange joins the deputy here to the one at home, until they have finished.
func (s *stagedCopy) exchange(ctx context.Context, here wire.StreamMethod[stage.Copy], atHome func(context.Context) (*wire.Conn, error)) (notes []string, err error) {
	line := s.c.Deputies.As(s.Account)
	err = s.c.try(ctx, s.To.Home, func(ctx context.Context) error {
		far, err := atHome(ctx)
		if err != nil {
			return err
		}
		defer far.Close()
		defer context.AfterFunc(ctx, func() { far.Close() })()
		near, err := here.Open(ctx, line, s.place())
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { near.Close() })()
		duplex.Join(near, far)
		status, err := s.outcome(ctx)
		if notes = status.Notes; err != nil || !status.Over {
			return cmp.Or(err, os.ErrClosed)
		} else if status.Failure != "" {
			return wire.Errorf(wire.Failed, "%s", status.Failure)
		}
		return nil
	})
	return notes, err
}

func (s *stagedCopy) outcome(ctx context.Context) (stage.Status, error) {
	return stage.Outcome.Call(ctx, s.c.Deputies.As(s.Account), s.place())
}

// release says that a job has left the copy. Report is the file at home for what its user should hear. The caller holds c.mu.
func (s *stagedCopy) release(holder, report string) {
	s.Holders = slices.DeleteFunc(slices.Clone(s.Holders), func(name string) bool { return name == holder })
	if s.Ready {
		s.Owed, s.Report = s.Owed+1, cmp.Or(report, s.Report)
	}
	s.update()
	s.wake.Ring()
}

// run delivers what is owed, and removes the copy once no job will use it.
func (s *stagedCopy) run() {
	defer s.drop()
	c := s.c
	for pause := (backoff{}); s.ctx.Err() == nil; {
		c.mu.Lock()
		r := s.copyRecord
		c.mu.Unlock()
		switch {
		case r.Owed > r.Delivered:
			if err := s.deliver(r.Owed); err != nil {
				c.recover(s.ctx, s.To.Home, err, &pause, s.wake)
			} else {
				pause = backoff{}
			}
		case len(r.Holders) > 0:
			select {
			case <-s.wake:
			case <-s.ctx.Done():
			}
		case r.Shared && pause.pause == 0, (r.Shared || !r.Ready) && s.isQueued(): // an array's next task is likely on its way
			pause.wait(s.ctx, stuckPause, s.wake)
		default:
			c.mu.Lock()
			if len(s.Holders) == 0 && s.Owed == s.Delivered && s.ctx.Err() == nil {
				s.retire()
			}
			c.mu.Unlock()
		}
	}
}

// deliver sends the results home, and then the notes.
func (s *stagedCopy) deliver(owed int) error {
	c := s.c
	c.mu.Lock()
	left := maps.Clone(s.Runs)
	maps.DeleteFunc(left, func(name string, _ api.Attempt) bool { return slices.Contains(s.Holders, name) })
	c.mu.Unlock()
	notes, err := s.exchange(s.ctx, stage.Return, func(ctx context.Context) (*wire.Conn, error) {
		aside := s.isOvertaken(ctx, slices.Collect(maps.Values(left)))
		return stage.Accept.Open(ctx, c.far(s.To), stage.Homecoming{Dir: s.To.Dir, Tag: s.tag(), Aside: aside})
	})
	c.mu.Lock()
	if stuck(err) && !stuck(s.trouble) {
		notes = append(notes, fmt.Sprintf("%v; the results are kept on %s, in %s, and will be tried again: see `sitebox stage`", err, c.Node, s.place().Dir))
	}
	notes, report := slices.Concat(s.Notes, notes), s.Report
	c.mu.Unlock()
	if (err == nil || stuck(err)) && !wire.Is(c.tell(s.ctx, s.To, report, notes...), wire.Unreachable) {
		notes = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.trouble, s.tried, s.Notes = err, owed, notes; err == nil {
		s.Delivered = owed
		for name := range left {
			delete(s.Runs, name)
		}
	}
	s.update()
	c.changed.Changed()
	return err
}

// isQueued reports whether the copy's job, or a task of its array, may yet start.
func (s *stagedCopy) isQueued() bool {
	query := api.JobQuery{Filter: api.Filter{Jobs: []api.Ref{{ID: s.To.Job}}, States: []api.State{api.Pending, api.Running, api.Suspended}}}
	list, err := api.Jobs.Call(s.ctx, s.c.Scheduler, query)
	return len(list.Jobs) > 0 || err != nil && !wire.Is(err, wire.NotFound)
}

// retire removes the copy. The record goes first: beside no files, it would only be delivered as empty. The caller holds c.mu.
func (s *stagedCopy) retire() {
	if s.drop(); !s.gone {
		s.gone = true
		delete(s.c.copies, s.Name)
		s.c.forget(copyRecords, s.Name)
		s.c.area.Discard(s.Name)
	}
}
