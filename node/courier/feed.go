package courier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"sitebox/internal/jobenv"
	"sitebox/internal/notify"
	"sitebox/node/runner"
	"sitebox/scratch/stage"
)

const (
	partSize = 1 << 20
	tailSize = 64
	// quietPause is the longest between looks at a file that is not growing.
	quietPause = time.Second
	// callLimit bounds one call to home, whose disk may have stopped answering.
	callLimit = time.Minute
	// maxTurns is how many of one user's feeds send at once: thousands may be waiting when home comes back.
	maxTurns = 8
)

// feedRecord is saved before each part is sent, so that a later agent can ask whether it arrived.
type feedRecord struct {
	// Holder names the job that writes it.
	Name, Holder string
	To           address
	// Path is the file at home, and Spare is for when that cannot be made.
	Path, Spare string
	Truncate    bool
	// Opened means that the file at home has been made. The part of Length bytes at Offset here goes At an offset there.
	Opened     bool
	Offset, At int64
	Length     int
	// Tail is what comes before Offset. If it no longer does, the job has emptied the file.
	Tail []byte
}

// feed sends home what a job writes to one file.
type feed struct {
	c *Courier
	// The record belongs to the feed's goroutine, but for Name, Holder and To, which do not change.
	feedRecord
	// again means that the next part may have been sent before.
	again bool
	wake  notify.Bell
	ctx   context.Context
	drop  context.CancelFunc

	// Guarded by c.mu.
	ended, gone bool
	trouble     error
	sent        int64
	shownPath   string
}

// newFeed adds a feed to c.feeds. The caller holds c.mu, or is alone.
func (c *Courier) newFeed(r feedRecord) *feed {
	f := &feed{c: c, feedRecord: r, wake: notify.NewBell(), sent: r.Offset, shownPath: r.Path}
	f.ctx, f.drop = context.WithCancel(c.ctx)
	c.feeds[r.Name] = f
	return f
}

func (f *feed) file() string { return filepath.Join(f.c.outbox(), f.Name) }

// openFeed returns the file that a job is to write in place of path. Kind is "out" or "err".
func (c *Courier) openFeed(g runner.Guest, kind, path string) (string, error) {
	name := g.Name + "." + kind
	c.mu.Lock()
	if f := c.feeds[name]; f != nil { // an earlier agent got this far
		defer c.mu.Unlock()
		f.ended = false
		return f.file(), nil
	}
	c.mu.Unlock()
	spec := g.Job.Spec
	r := feedRecord{
		Name: name, Holder: g.Name, To: addressOf(&g.Job), Truncate: !spec.Append,
		Path: path, Spare: jobenv.Resolve(spec.SubmitDir, fmt.Sprintf("slurm-%d.%s", g.Job.ID, kind)),
	}
	// The file is the user's, but they cannot put another in its place.
	file := filepath.Join(c.outbox(), name)
	err := cmp.Or(c.claim(), save(c, feedRecords, name, r), os.WriteFile(file, nil, 0o600))
	if err == nil && os.Geteuid() == 0 {
		err = os.Lchown(file, int(g.Account.UID), int(g.Account.GID))
	}
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working.Go(c.newFeed(r).run)
	return file, nil
}

// end says that nothing more will be written. The caller holds c.mu.
func (f *feed) end() {
	f.ended = true
	f.wake.Ring()
}

func (f *feed) run() {
	defer f.drop()
	c := f.c
	var pause backoff
	for f.ctx.Err() == nil {
		c.mu.Lock()
		ended, before := f.ended, f.Offset
		c.mu.Unlock()
		var err error
		if !f.Opened || f.size() != f.Offset || ended {
			err = f.send()
		}
		c.mu.Lock()
		f.trouble, f.shownPath = err, f.Path
		if err == nil && ended && f.ended {
			f.retire()
		}
		c.mu.Unlock()
		if c.changed.Changed(); f.Offset != before {
			pause = backoff{}
		}
		if err != nil {
			c.recover(f.ctx, f.To.Home, err, &pause, f.wake)
		} else {
			pause.wait(f.ctx, quietPause, f.wake)
		}
	}
}

// retire removes the feed. The caller holds c.mu.
func (f *feed) retire() {
	if f.drop(); !f.gone {
		f.gone = true
		delete(f.c.feeds, f.Name)
		_ = os.Remove(f.file()) // something may have tidied it away
		f.c.forget(feedRecords, f.Name)
	}
}

func (f *feed) size() int64 {
	info, err := os.Stat(f.file())
	if err != nil {
		return f.Offset
	}
	return info.Size()
}

// send returns once home has all that had been written when it was called.
func (f *feed) send() error {
	if err := f.open(); err != nil {
		return err
	}
	file, err := os.Open(f.file())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if !bytes.Equal(read(file, f.Offset-int64(len(f.Tail)), len(f.Tail)), f.Tail) { // as `echo >/dev/stdout` does
		f.Offset, f.Tail, f.Length, f.again = 0, nil, 0, false
	}
	for end := f.size(); f.Offset < end; {
		part := read(file, f.Offset, cmp.Or(f.Length, int(min(partSize, end-f.Offset))))
		if len(part) == 0 {
			return nil
		}
		if err := f.sendPart(part); err != nil {
			return err
		}
	}
	return nil
}

func read(file *os.File, at int64, size int) []byte {
	data := make([]byte, size)
	n, _ := io.ReadFull(io.NewSectionReader(file, at, int64(size)), data) // what is missing is read next time
	return data[:n]
}

// open makes the file at home.
func (f *feed) open() error {
	if f.Opened {
		return nil
	}
	added, err := f.add(stage.Addition{Path: f.Path, Truncate: f.Truncate, At: stage.Anywhere})
	if stuck(err) {
		notice := fmt.Sprintf("sitebox: this is the output of job %d, which cannot go where it was to: %v\n", f.To.Job, err)
		if spare, failed := f.add(stage.Addition{Path: f.Spare, At: stage.Anywhere, Data: []byte(notice)}); failed == nil {
			f.Path, added, err = f.Spare, spare, nil
		}
	}
	f.Opened, f.At, f.again = err == nil, added.Size, false
	return err
}

func (f *feed) sendPart(part []byte) error {
	if f.Length = len(part); f.ctx.Err() == nil {
		if err := save(f.c, feedRecords, f.Name, f.feedRecord); err != nil { // a full disk is eased by going on
			f.c.Log.Warn("cannot save how much of a job's output has been sent", "error", err)
		}
	}
	added, err := f.add(stage.Addition{Path: f.Path, At: f.At, Data: part, Again: f.again})
	if f.again = err != nil || added.Found; err != nil {
		return err
	}
	if f.At, f.Length = added.Size, 0; added.Done {
		f.Offset, f.Tail = f.Offset+int64(len(part)), bytes.Clone(part[max(0, len(part)-tailSize):])
		f.c.mu.Lock()
		defer f.c.mu.Unlock()
		f.sent = f.Offset
	}
	return nil
}

func (f *feed) add(a stage.Addition) (stage.Added, error) { return f.c.add(f.ctx, f.To, a) }

// add adds to a file at home.
func (c *Courier) add(ctx context.Context, to address, a stage.Addition) (added stage.Added, err error) {
	a.Umask = to.Umask
	c.mu.Lock()
	key := [2]string{to.User.Name, to.Home}
	if c.turns[key] == nil {
		c.turns[key] = make(chan struct{}, maxTurns)
	}
	turns := c.turns[key]
	c.mu.Unlock()
	err = c.try(ctx, to.Home, func(ctx context.Context) (err error) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
		ctx, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		added, err = stage.Append.Call(ctx, c.far(to), a)
		return err
	})
	return added, err
}
