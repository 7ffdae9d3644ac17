// Package scratch gives each job a private temporary directory, keeps it from filling the disk, and removes it afterwards.
//
// What a job leaves there is its user's, and may be a trap. So it is measured and removed
// with that user's rights, by descriptor, without following a link or crossing a mount.
package scratch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"sitebox/internal/notify"
	"sitebox/internal/sitedir"
)

// Area is where one node keeps its jobs' directories.
type Area struct {
	jobs, trash, private string
	log                  *slog.Logger

	discarded notify.Bell
	stop      context.CancelFunc
	cleaner   sync.WaitGroup
	emptying  sync.Mutex
	stuck     map[string]bool // what could not be removed, and is not tried again; guarded by emptying
}

// Open sets up the area beneath root, and discards the directories of all jobs
// but those that keep names: what a crash or a reboot left behind.
func Open(root string, keep func(name string) bool, log *slog.Logger) (*Area, error) {
	a := &Area{
		jobs: PathIn(root, ""), trash: PathIn(root, ".trash"), private: PathIn(root, ".private"),
		log: log, discarded: notify.NewBell(), stuck: map[string]bool{},
	}
	if err := sitedir.MakeOpenDir(root); err != nil {
		return nil, err
	}
	if err := a.claim(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(a.jobs)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && !keep(name) {
			a.Discard(name)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	a.cleaner.Go(func() { a.clean(ctx) })
	return a, nil
}

// claim makes the jobs' directory, or checks that it is one that claim made: all in it is liable to be removed.
func (a *Area) claim() error {
	if err := os.Mkdir(a.jobs, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Lstat(a.jobs, &stat); err != nil {
		return &fs.PathError{Op: "stat", Path: a.jobs, Err: err}
	}
	entries, _ := os.ReadDir(a.jobs)
	_, unmarked := os.Lstat(a.trash)
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR || int(stat.Uid) != os.Geteuid() || unmarked != nil && len(entries) > 0 {
		return fmt.Errorf("%s is there already, and sitebox did not make it: move it away, or choose another scratch directory", a.jobs)
	}
	return errors.Join(os.Chmod(a.jobs, 0o755), os.MkdirAll(a.trash, 0o700), os.MkdirAll(a.private, 0o700))
}

// Path returns where a job's directory is.
func (a *Area) Path(name string) string { return filepath.Join(a.jobs, name) }

// PathIn is Path for the area beneath root.
func PathIn(root, name string) string { return filepath.Join(root, "jobs", name) }

// Make makes a job's directory, for its user alone.
func (a *Area) Make(name string, uid, gid uint32) error {
	a.Discard(name)
	err := os.Mkdir(a.Path(name), 0o700)
	if errors.Is(err, fs.ErrNotExist) && a.claim() == nil { // something tidies old files away
		err = os.Mkdir(a.Path(name), 0o700)
	}
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	return os.Lchown(a.Path(name), int(uid), int(gid))
}

// Discard takes a job's directory away at once, and removes what was in it in the background.
func (a *Area) Discard(name string) {
	a.discardPrivate(name)
	a.discard(a.Path(name))
}

func (a *Area) discard(path string) {
	if err := unix.Rmdir(path); err == nil || errors.Is(err, unix.ENOENT) {
		return
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() && os.Geteuid() != 0 {
		_ = os.Chmod(path, 0o700) // to move a directory is to write in it
	}
	if err := os.Rename(path, filepath.Join(a.trash, filepath.Base(path)+"-"+rand.Text())); err != nil {
		a.log.Warn("cannot discard a job's temporary directory", "error", err)
	}
	a.discarded.Ring()
}

// Close stops the work in the background. The next Open takes it up again.
func (a *Area) Close() {
	a.stop()
	a.cleaner.Wait()
}

func (a *Area) clean(ctx context.Context) {
	for ctx.Err() == nil {
		a.Empty(ctx)
		select {
		case <-a.discarded:
		case <-ctx.Done():
		}
	}
}

// clearing reports whether space is about to come free.
func (a *Area) clearing() bool {
	if len(a.discarded) > 0 || !a.emptying.TryLock() {
		return true
	}
	a.emptying.Unlock()
	return false
}

// Empty returns once all that has been discarded is removed, or ctx has ended.
func (a *Area) Empty(ctx context.Context) {
	a.emptying.Lock()
	defer a.emptying.Unlock()
	entries, _ := os.ReadDir(a.trash)
	for _, entry := range entries {
		path := filepath.Join(a.trash, entry.Name())
		if a.stuck[path] {
			continue
		}
		remove := removeAsOwner
		if entry.Type() == fs.ModeSymlink && strings.Contains(entry.Name(), shmSuffix+"-") { // any other link is a job's
			remove = removeShm
		}
		if err := remove(ctx, path); err != nil && ctx.Err() == nil {
			a.stuck[path] = true
			a.log.Warn("a job left files that its user cannot remove", "path", path, "error", err)
		}
	}
}
