package scratch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

const (
	// fastestDisk is the rate, in bytes a second, that the pause between checks allows for.
	fastestDisk = 2 << 30
	// SlowestCheck and fastestCheck bound that pause.
	SlowestCheck, fastestCheck = time.Second, 100 * time.Millisecond
	// routineCount is the least time between counts that nothing on the disk has called for.
	routineCount = 10 * time.Second
	// stillWriting is how lately a job must have written in order to be blamed for a full disk.
	stillWriting = time.Minute
)

// Tenant is a running job.
type Tenant struct {
	Name  string
	Area  *Area
	Owner Owner
	// Limit is its --tmp in bytes, or zero.
	Limit int64
	PIDs  func() []int
	// End ends it in the usual way, with time to tidy up.
	End func(why string)
}

// Guard keeps jobs from filling a disk.
//
// To count a million files takes seconds, but to ask what is free takes a microsecond. So a job's files are
// counted again only once the disk has lost as much as the job had left, and now and then in case a removal hid that.
type Guard struct {
	// Root is a directory on the disk.
	Root string

	free, taken int64 // at the last check; and the sum of all falls in free
	counts      map[string]*count
}

// count is what was last found of one tenant.
type count struct {
	bytes   int64
	written time.Time
	taken   int64 // the Guard's, as the count began
	at      time.Time
	took    time.Duration
	ended   bool
}

// Check ends the jobs that take too much. It returns how many bytes jobs can be promised, and when to check again.
// With a keepFree of zero, it chooses that from the size of the disk.
func (g *Guard) Check(ctx context.Context, tenants []Tenant, keepFree int64) (room int64, pause time.Duration, err error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(g.Root, &disk); err != nil {
		return 0, SlowestCheck, &os.PathError{Op: "statfs", Path: g.Root, Err: err}
	}
	free := int64(disk.Bavail) * disk.Bsize
	if g.taken, g.free = g.taken+max(0, g.free-free), free; keepFree == 0 {
		keepFree = min(int64(disk.Blocks)*disk.Bsize/20, 5<<30)
	}
	room = free - keepFree
	tight := room < keepFree+g.admit(tenants)
	for _, t := range tenants {
		if t.Limit > 0 {
			room += g.holdToLimit(ctx, t, tight)
		}
	}
	if free < keepFree {
		g.relieve(ctx, tenants, keepFree)
	}
	if len(tenants) == 0 {
		return room, SlowestCheck, nil
	}
	return room, min(SlowestCheck, max(fastestCheck, time.Duration((free-keepFree)/(fastestDisk/1000))*time.Millisecond)), nil
}

// admit gives each tenant a count, and forgets the rest. It returns what they were promised and have not filled.
func (g *Guard) admit(tenants []Tenant) (promised int64) {
	before := g.counts
	g.counts = make(map[string]*count, len(tenants))
	for _, t := range tenants {
		c := before[t.Name]
		if c == nil {
			c = &count{}
		}
		g.counts[t.Name], promised = c, promised+max(0, t.Limit-c.bytes)
	}
	return promised
}

// holdToLimit returns how much of its limit the tenant has filled.
func (g *Guard) holdToLimit(ctx context.Context, t Tenant, tight bool) int64 {
	c := g.counts[t.Name]
	rest := max(routineCount, 200*c.took)
	if suspect := c.bytes+g.taken-c.taken > t.Limit; suspect && tight {
		rest = c.took
	} else if suspect {
		rest = 20 * c.took
	}
	if !c.ended && time.Since(c.at) >= rest {
		if g.recount(ctx, t); c.bytes > t.Limit {
			c.ended = true
			t.End(fmt.Sprintf("the job has %s of temporary files, and asked for %s: ask for more with --tmp",
				units.RoughBytes(c.bytes), units.FormatMemory(t.Limit>>20)))
		}
	}
	return min(c.bytes, t.Limit)
}

// relieve deals with a disk that is nearly full. It ends one job at a time: of those that asked for nothing, hold
// more than is to be kept free, and still write, the largest. One that writes on after it was ended is killed.
func (g *Guard) relieve(ctx context.Context, tenants []Tenant, keepFree int64) {
	var culprit Tenant
	most, pending := keepFree, false
	for _, t := range tenants {
		c := g.counts[t.Name]
		if pending = pending || c.ended || t.Area.clearing(); c.ended && g.free < keepFree/2 {
			for _, pid := range t.PIDs() {
				_ = unix.Kill(pid, unix.SIGKILL) // it may have just gone
			}
		}
	}
	for _, t := range tenants {
		c := g.counts[t.Name]
		if pending || t.Limit > 0 || g.taken == c.taken && !c.at.IsZero() || time.Since(c.at) < 4*c.took {
			continue
		}
		if g.recount(ctx, t); c.bytes > most && time.Since(c.written) < stillWriting {
			culprit, most = t, c.bytes
		}
	}
	if culprit.End != nil {
		g.counts[culprit.Name].ended = true
		culprit.End(fmt.Sprintf("the scratch disk is nearly full, and the job has %s of temporary files that it did not ask for: ask with --tmp",
			units.RoughBytes(most)))
	}
}

func (g *Guard) recount(ctx context.Context, t Tenant) {
	began, c := time.Now(), g.counts[t.Name]
	var sum api.Tally
	add := func(f *File) {
		f.AddTo(&sum)
		c.written = later(c.written, f.Changed())
	}
	dirs := []string{t.Area.Path(t.Name), filepath.Join(t.Area.private, t.Name)}
	for _, dir := range dirs {
		_ = t.Owner.Walk(ctx, dir, add) // most jobs have no private /tmp
	}
	visitUnlinked(t, dirs, add)
	c.bytes, c.taken, c.at, c.took = sum.Bytes, g.taken, time.Now(), time.Since(began)
}

// visitUnlinked finds the files that a job has made in dirs and holds open without a name, as tmpfile(3) does.
func visitUnlinked(t Tenant, dirs []string, visit func(*File)) {
	real, err := filepath.EvalSymlinks(dirs[0])
	if err != nil {
		return
	}
	prefixes := []string{real + "/"}
	if _, err := os.Lstat(dirs[1]); err == nil {
		prefixes = append(prefixes, tmp+"/")
	}
	seen := map[uint64]bool{}
	for _, pid := range t.PIDs() {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, link := range links {
			target, _ := os.Readlink(link)
			var f File
			if !strings.HasSuffix(target, " (deleted)") || !hasAnyPrefix(target, prefixes) ||
				unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &f.Stat) != nil {
				continue
			}
			if f.Stat.Nlink == 0 && !seen[f.Stat.Ino] {
				seen[f.Stat.Ino] = true
				visit(&f)
			}
		}
	}
}

func hasAnyPrefix(text string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
