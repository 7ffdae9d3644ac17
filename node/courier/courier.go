// Package courier gets a job's files to this node, and its output and results home, where the two share no disk.
//
// A feed is an output file: the job writes to one here, and what it writes follows
// (feed.go). A copy is a staged directory (copy.go). Each has a record on disk and a
// goroutine, and lasts until all is delivered, which may be long after its job, and
// through any number of agents. The courier itself reads no file but those it made:
// the user's deputies do the work at both ends, and it joins them.
package courier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/notify"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/node/deputy"
	"sitebox/node/lookout"
	"sitebox/node/runner"
	"sitebox/scratch"
)

// Peers is what the courier knows of the other nodes.
type Peers interface {
	lookout.Peers
	// Changed returns a channel that closes when a node may have come or gone.
	Changed() <-chan struct{}
	Names() []string
}

// Config is what a Courier needs of its agent.
type Config struct {
	Dir     sitedir.Dir
	Node    string
	Scratch string
	Peers   Peers
	// Scheduler waits out elections, and takes a request's User as given.
	Scheduler wire.Caller
	Deputies  *deputy.Pool
	Lookout   *lookout.Lookout
	Log       *slog.Logger
}

// Courier is one node's.
type Courier struct {
	Config
	area *scratch.Area

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	working sync.WaitGroup
	changed notify.All // whenever a try has ended

	mu     sync.Mutex // also guards the shared fields of feeds and copies
	feeds  map[string]*feed
	copies map[string]*stagedCopy
	// away has, for each home that does not answer, when that was first found.
	away map[string]time.Time
	// turns bounds the feeds of one user that send to one home at once.
	turns map[[2]string]chan struct{}
	// misplaced holds the jobs, by name, that were turned away for their directory.
	misplaced map[string]bool
}

// Open takes up what an earlier agent left undelivered.
func Open(cfg Config) (*Courier, error) {
	c := &Courier{
		Config: cfg, feeds: map[string]*feed{}, copies: map[string]*stagedCopy{},
		away: map[string]time.Time{}, turns: map[[2]string]chan struct{}{}, misplaced: map[string]bool{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	err := errors.Join(
		load(c, feedRecords, func(r feedRecord) { c.newFeed(r).again = true }),
		load(c, copyRecords, func(r copyRecord) { c.newCopy(r) }),
		c.claim())
	if err != nil {
		return nil, err
	}
	var unclaimed []string
	c.area, err = scratch.Open(c.root(), func(name string) bool {
		if c.copies[name] == nil {
			unclaimed = append(unclaimed, name)
		}
		return true
	}, c.Log)
	if err != nil {
		return nil, err
	}
	c.setAside(unclaimed)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.feeds {
		c.working.Go(f.run)
	}
	for _, s := range c.copies {
		c.working.Go(s.run)
	}
	return c, nil
}

// The courier's directory within the node's scratch, and that of the feeds' files within it.
const rootName, outboxName = "stage", "output"

func (c *Courier) root() string   { return filepath.Join(c.Scratch, rootName) }
func (c *Courier) outbox() string { return filepath.Join(c.root(), outboxName) }

// Holdings returns where beneath a node's scratch a job has its feeds and its copy, if it has any.
func Holdings(scratchDir string, g runner.Guest) []string {
	root := filepath.Join(scratchDir, rootName)
	feed := filepath.Join(root, outboxName, g.Name)
	return []string{feed + ".out", feed + ".err", scratch.PathIn(root, copyName(g))}
}

// claim makes the courier's directories, or checks that they are the agent's: anyone may be able to write to the scratch disk.
func (c *Courier) claim() error {
	for _, dir := range []string{c.root(), c.outbox()} {
		if err := sitedir.MakeOpenDir(dir); err != nil {
			return err
		}
		info, err := os.Lstat(dir)
		if err != nil {
			return err
		}
		if info.Mode().Type() != fs.ModeDir || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return fmt.Errorf("%s is there already, and sitebox did not make it: move it away, or choose another scratch directory", dir)
		}
	}
	return nil
}

// setAside saves the copies, and the feeds' files, that have no record, as after the node has left a
// cluster. They may be all that there is of some results, and a new job may come to have their name.
func (c *Courier) setAside(copies []string) {
	var paths []string
	for _, name := range copies {
		paths = append(paths, c.area.Path(name))
	}
	files, _ := os.ReadDir(c.outbox()) // claim has just seen it
	for _, file := range files {
		if c.feeds[file.Name()] == nil {
			paths = append(paths, filepath.Join(c.outbox(), file.Name()))
		}
	}
	for _, path := range paths {
		if syscall.Rmdir(path) == nil {
			continue
		}
		aside := filepath.Join(c.root(), "unclaimed-"+filepath.Base(path)+"-"+rand.Text()[:6])
		c.Log.Warn("files of a job were never delivered, and nothing says where they belong", "path", aside, "error", os.Rename(path, aside))
	}
}

// Settle lets go for the jobs that the runner has lost track of, as after a power cut. It comes before any new order.
func (c *Courier) Settle(known func(job string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.feeds {
		if !known(f.Holder) {
			f.end()
		}
	}
	for _, s := range c.copies {
		for _, holder := range s.Holders {
			if !known(holder) {
				s.release(holder, "")
			}
		}
	}
}

// Close stops the work. The next Open takes it up again.
func (c *Courier) Close() {
	c.stop()
	c.working.Wait()
	c.area.Close()
}

// address is whose files a feed or a copy holds, and where they belong.
type address struct {
	// Job is the array's id for a copy that its tasks share.
	Job, Array api.JobID
	User       api.User
	Home       string
	// Dir is the directory at home that the job was submitted from.
	Dir   string
	Umask uint32
}

func addressOf(job *api.Job) address {
	return address{Job: job.ID, Array: job.Array.ID, User: job.User, Home: job.Spec.Origin.Node, Dir: job.Spec.SubmitDir, Umask: job.Spec.Origin.Umask}
}

// far leads to the user's deputy at home.
func (c *Courier) far(to address) wire.As {
	return wire.As{Client: c.Peers.Client(to.Home), User: to.User}
}
