package user

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/units"
	"sitebox/scratch"
)

// warningName is the file in $SCRATCH that announces a purge.
const warningName = "PURGE-WARNING.txt"

// Warning is a purge that a user has been told of. It takes nothing that was used after Cutoff.
type Warning struct{ Due, Cutoff api.Time }

// Ledger knows how much each user keeps under a root, and who has been warned of a purge.
//
// Its times are the machine's own, like those of the files.
type Ledger struct {
	// Warnings are by the path of a user's directory. Save is given them whenever they change.
	Warnings map[string]Warning
	Save     func(map[string]Warning) error
	// Tell sends a user a warning.
	Tell func(user, subject, text string)

	working sync.Mutex // held for a whole review or purge; it guards Warnings, and is taken first
	counts  map[string]count

	mu      sync.Mutex
	purging string // the user whose files are being purged
	stop    context.CancelFunc
}

type count struct {
	api.ScratchUse
	rules settings.Scratch
	at    time.Time
	took  time.Duration
}

// Review returns each user's use, and warns those who have files that will soon be old enough to purge.
//
// A count serves for 200 times as long as all counts took, so that a large
// disk is walked seldom. That of an urgent user serves ten times as long as it took.
func (l *Ledger) Review(ctx context.Context, root Root, rules settings.Scratch, urgent []string) (uses []api.ScratchUse, err error) {
	l.working.Lock()
	defer l.working.Unlock()
	owners, err := root.owners()
	var all time.Duration
	for _, c := range l.counts {
		all += c.took
	}
	counts := map[string]count{}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		c, keep := l.counts[root.Path(name)], 200*all
		if slices.Contains(urgent, name) {
			keep = 10 * c.took
		}
		if time.Since(c.at) >= keep || c.rules != rules {
			var trouble error
			c, trouble = l.count(ctx, root.Path(name), owners[name], rules)
			err = errors.Join(err, trouble)
		}
		counts[root.Path(name)], uses = c, append(uses, c.ScratchUse)
	}
	l.counts = counts
	return uses, err
}

// Withdraw drops every warning, so that a site that turns purging on again warns afresh.
func (l *Ledger) Withdraw() (err error) {
	l.working.Lock()
	defer l.working.Unlock()
	for dir := range l.Warnings {
		if owner, ok := ownerOf(dir); ok {
			removeWarning(dir, owner)
		}
		delete(l.Warnings, dir)
		err = l.Save(l.Warnings)
	}
	return err
}

func (l *Ledger) count(ctx context.Context, dir string, owner scratch.Owner, rules settings.Scratch) (count, error) {
	c, began := count{rules: rules}, time.Now()
	c.User = filepath.Base(dir)
	warning, warned := l.Warnings[dir]
	if !warned {
		warning.Due = api.At(began.Add(rules.Warning()))
		warning.Cutoff = warning.Due.Add(-rules.PurgeAfter.Std())
	}
	cutoff := warning.cutoff(rules)
	err := owner.Walk(ctx, dir, func(f *scratch.File) {
		if f.AddTo(&c.Tally); rules.PurgeAfter > 0 && !f.IsDir() && unusedSince(f, cutoff) {
			f.AddTo(&c.Doomed)
		}
	})
	c.at, c.took = time.Now(), time.Since(began)
	switch {
	case err != nil:
	case c.Doomed.Files == 0 && warned:
		err = l.drop(dir, owner)
	case c.Doomed.Files > 0 && !warned:
		err = l.warn(dir, owner, warning, c.Doomed)
	}
	c.Due = l.Warnings[dir].Due
	return c, err
}

// cutoff heeds a site that has since chosen to keep files for longer.
func (w Warning) cutoff(rules settings.Scratch) time.Time {
	return min(w.Cutoff, w.Due.Add(-rules.PurgeAfter.Std())).Std()
}

func (l *Ledger) warn(dir string, owner scratch.Owner, w Warning, doomed api.Tally) error {
	if l.Warnings == nil {
		l.Warnings = map[string]Warning{}
	}
	l.Warnings[dir] = w
	const layout = "2006-01-02 15:04 MST"
	text := fmt.Sprintf("On %s, the files in %s that have not been used since %s will be removed.\n"+
		"There are %d of them now, which take %s. `sitebox scratch purge --dry-run` lists them.\nCopy what you want to keep to another place.\n",
		w.Due.Std().Format(layout), dir, w.Cutoff.Std().Format(layout), doomed.Files, units.RoughBytes(doomed.Bytes))
	l.Tell(filepath.Base(dir), "Old files in your $SCRATCH will be removed on "+w.Due.Std().Format(time.DateOnly), text)
	removeWarning(dir, owner)
	return errors.Join(l.Save(l.Warnings), owner.Do(func() error {
		file, err := os.OpenFile(filepath.Join(dir, warningName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		return errors.Join(err, file.Close())
	}))
}

func (l *Ledger) drop(dir string, owner scratch.Owner) error {
	removeWarning(dir, owner)
	delete(l.Warnings, dir)
	return l.Save(l.Warnings)
}

func removeWarning(dir string, owner scratch.Owner) {
	_ = owner.Do(func() error { return os.Remove(filepath.Join(dir, warningName)) }) // the user may have
}

// Purge removes what a user was warned of, if its time has come and the user is not busy. It stops
// if ctx ends or [Ledger.Spare] is called, and the next call then goes on with it.
func (l *Ledger) Purge(ctx context.Context, root Root, rules settings.Scratch, name string, busy func() bool) (purged api.ScratchPurged, err error) {
	l.working.Lock()
	defer l.working.Unlock()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	l.mu.Lock()
	l.purging, l.stop = name, stop
	l.mu.Unlock()
	dir := root.Path(name)
	warning, warned := l.Warnings[dir]
	owner, there := ownerOf(dir)
	if !warned || !there || rules.PurgeAfter == 0 || time.Now().Before(warning.Due.Std()) || busy() {
		return purged, nil
	}
	delete(l.counts, dir)
	cutoff := warning.cutoff(rules)
	if purged = root.sweep(ctx, name, owner, false, func(f *scratch.File) bool { return unusedSince(f, cutoff) }); ctx.Err() != nil {
		return purged, nil
	}
	return purged, l.drop(dir, owner)
}

// Spare stops a purge of a user's files, since a job of theirs is starting.
func (l *Ledger) Spare(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.purging == name {
		l.stop()
	}
}
