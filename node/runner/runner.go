// Package runner does what the scheduler's orders ask of one node.
//
// Each attempt of a job has a goroutine that lives its life (job.go), and a
// directory in the spool from which a later agent can take that life up at any
// point (record.go). Every process is started under a supervisor and in the
// job's cgroup (crew.go), so none depends on the agent. An attempt is reported
// as ended only when none is left or the node is closed for it (clear.go), and is remembered until it is forgotten.
package runner

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/notify"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/sshconfig"
	"sitebox/internal/wire"
	"sitebox/node/cgroup"
	"sitebox/node/probe"
	"sitebox/node/tether"
	"sitebox/node/usage"
	"sitebox/scratch"
)

// Peers reaches the cluster mux of any node, this one too.
type Peers interface {
	Client(node string) *wire.Client
	Address(node string) (netip.Addr, bool)
}

// Config is what a Runner needs of its agent.
type Config struct {
	Dir     sitedir.Dir
	Node    string
	Scratch string
	Peers   Peers
	// Members, if set, names the cluster's machines. Those names resolve inside a job, as its own nodes' always do.
	Members func() []string
	// Scheduler waits out elections, and takes a request's User as given.
	Scheduler wire.Caller
	Log       *slog.Logger
	// Prepare, if set, may rewrite how a batch script is started. It gets the
	// script's text, its path and arguments, and its environment.
	Prepare func(script []byte, argv, env []string) (newArgv, newEnv []string)
	// Aides are called in order before a job, and in reverse after it.
	Aides []Aide
	// GPUs, if set, returns the latest readings at once.
	GPUs func() []api.GPUReading
	// Close, if set, puts a closure on the node or, with an empty reason, lifts that of its kind.
	Close func(api.Closure)
}

// Runner holds the jobs of one node.
type Runner struct {
	cfg           Config
	boot          string
	cgroup        *cgroup.Tree
	mostProcesses int
	sys           string // where sysfs is
	energy        *usage.Energy
	canMount      bool
	scratch       *scratch.Area
	network       network
	lanes         lanes
	lastHosts     shown
	ties          *tether.Set[held]
	own           wire.Mux // answers this node's calls to itself

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	working sync.WaitGroup
	changed notify.Bell
	stirred notify.All // whenever a job changes

	stuckMu sync.Mutex // never held with mu
	stuck   map[api.Attempt]bool

	mu         sync.Mutex // also guards the shared fields of each job; never held during I/O
	jobs       map[api.Attempt]*job
	news       map[api.Attempt]bool
	killWait   time.Duration
	confine    settings.Confine
	hardware   api.Hardware
	evacuating bool
}

// Open adopts what an earlier agent left: jobs that run, that ended meanwhile, or that a reboot took.
func Open(cfg Config) (*Runner, error) {
	r := &Runner{
		cfg: cfg, boot: probe.BootID(), canMount: canMount(), killWait: settings.Default("").KillWait.Std(),
		jobs: map[api.Attempt]*job{}, news: map[api.Attempt]bool{}, changed: notify.NewBell(), stuck: map[api.Attempt]bool{},
		mostProcesses: mostProcesses(), sys: "/sys", energy: usage.OpenEnergy("/sys"),
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.cgroup = cgroup.Open(r.groupName("jobs"))
	if err := sshconfig.InstallShims(r.shims()); err != nil {
		return nil, err
	}
	if err := r.adopt(); err != nil {
		return nil, err
	}
	r.dropOldLanes()
	kept := map[string]bool{}
	for _, j := range r.jobs {
		kept[j.name] = true
	}
	var err error
	if r.scratch, err = scratch.Open(cfg.Scratch, func(name string) bool { return kept[name] }, cfg.Log); err != nil {
		return nil, fmt.Errorf("set up the jobs' temporary directories: %w", err)
	}
	r.serveJobs(&r.own)
	if r.ties, err = tether.Open(cfg.Dir.Private("ties"), r.boot, r.release); err != nil {
		r.scratch.Close()
		return nil, fmt.Errorf("take up what commands hold: %w", err)
	}
	for _, j := range slices.Collect(maps.Values(r.jobs)) {
		if j.Stuck { // before the scheduler hears of the node
			r.setStuck(j, true)
		}
		r.working.Go(func() { j.live(nil) })
	}
	return r, nil
}

// groupName keeps apart the cgroups of nodes that share a machine, even in containers that give them one name and path.
func (r *Runner) groupName(job string) string {
	var dir unix.Stat_t
	_ = unix.Stat(string(r.cfg.Dir), &dir) // failing that, the path has to do
	return fmt.Sprintf("sitebox-%s-%08x-%s", r.cfg.Node, crc32.ChecksumIEEE(fmt.Append(nil, r.cfg.Dir, dir.Dev, dir.Ino)), job)
}

// AllowLockedMemory raises a limit that RDMA and NCCL run into. Jobs inherit it as it was when the caller started its first supervisor.
func AllowLockedMemory() {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil && unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil {
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit.Max, Max: limit.Max})
	}
}

// Configure takes the site's settings and the node's hardware, for the jobs that come after.
func (r *Runner) Configure(s settings.Settings, h api.Hardware) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.killWait, r.confine, r.hardware = s.KillWait.Std(), s.Confine, h
}

// Apply makes an order true, in the background. It may be given the same one any number of times.
func (r *Runner) Apply(o api.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j := r.jobs[o.Job.Attempt()]; j != nil {
		j.order, j.forgotten = &o.Job, false
		if r.stirred.Changed(); j.end != nil {
			r.announce(j)
		}
		j.wake.Ring()
		return
	}
	j := r.newJob(record{Job: o.Job, Boot: r.boot, KillWait: r.killWait})
	switch {
	case !wanted(&o.Job):
		j.End = &api.End{}
	case r.evacuating:
		j.End = &api.End{Cause: api.Lost, Detail: r.cfg.Node + " was shutting down"}
	case o.Launch == nil:
		j.End = &api.End{Cause: api.Lost, Detail: r.cfg.Node + " has no record of the job"}
	}
	if j.End != nil {
		j.End.At, j.end = api.At(clock.Now()), j.End
		r.announce(j)
	}
	r.working.Go(func() { j.live(o.Launch) })
}

func wanted(j *api.Job) bool { return j.State == api.Running || j.State == api.Suspended }

// Signal delivers a signal to a job on all of its nodes. This one must be its first.
func (r *Runner) Signal(a api.Attempt, s api.Signal) {
	r.withJob(a, func(j *job) { j.signals = append(j.signals, s) })
}

// Forget kills whatever is left of an attempt, and drops it.
func (r *Runner) Forget(a api.Attempt) {
	r.withJob(a, func(j *job) { j.forgotten = true })
}

func (r *Runner) withJob(a api.Attempt, change func(*job)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if j := r.jobs[a]; j != nil {
		change(j)
		j.wake.Ring()
	}
}

// Reports returns what has changed since the last call or, with all, every attempt that is not forgotten.
func (r *Runner) Reports(all bool) []api.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	attempts := maps.Keys(r.news)
	if all {
		attempts = maps.Keys(r.jobs)
	}
	var reports []api.Report
	for a := range attempts {
		if j := r.jobs[a]; j != nil && !j.forgotten && (all || j.end != nil || len(j.newSteps) > 0) {
			reports = append(reports, api.Report{Attempt: a, Steps: j.takeSteps(all), End: j.end})
		}
	}
	clear(r.news)
	return reports
}

// Changed fires when Reports has news.
func (r *Runner) Changed() <-chan struct{} { return r.changed }

// announce notes that there is news of a job. The caller holds mu.
func (r *Runner) announce(j *job) {
	r.news[j.attempt] = true
	r.changed.Ring()
	r.stirred.Changed()
}

// await returns once ready, which is called with mu held, is true, or ctx has ended.
func (r *Runner) await(ctx context.Context, ready func() bool) {
	for ctx.Err() == nil {
		r.mu.Lock()
		done, stirred := ready(), r.stirred.Next()
		r.mu.Unlock()
		if done {
			return
		}
		select {
		case <-stirred:
		case <-ctx.Done():
		}
	}
}

func (r *Runner) patience() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.confine.Patience()
}

// Evacuate ends every job as lost, refuses new ones, and returns once the node
// is clean. If ctx ends first, the jobs lose the rest of their time to tidy up.
func (r *Runner) Evacuate(ctx context.Context) {
	each := func(change func(*job)) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.evacuating = true
		for _, j := range r.jobs {
			change(j)
			j.wake.Ring()
		}
	}
	clean := func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(r.jobs)), func(j *job) bool { return j.end == nil })
	}
	each(func(*job) {})
	r.await(ctx, clean)
	each(func(j *job) { j.hurried = true })
	last, cancel := context.WithTimeout(r.ctx, 5*time.Second)
	defer cancel()
	r.await(last, clean)
	r.scratch.Empty(last)
}

// Close stops watching, and leaves the jobs running.
func (r *Runner) Close() {
	r.stop()
	r.ties.Close()
	r.working.Wait()
	r.scratch.Close()
	r.lanes.drop(func(*lane) bool { return true })
	r.cgroup.Close()
}
