package scratch

import (
	"context"
	"fmt"
	"os"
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
	measure         // of what its Limit covers
	unasked measure // of the rest
	since   time.Time
	ended   bool
}

type measure struct {
	bytes   int64
	written time.Time
	taken   int64 // the Guard's, as the count began
	at      time.Time
	took    time.Duration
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
		keepFree = UsualReserve(&disk)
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

// UsualReserve is what is kept free on a disk, unless the site says otherwise.
func UsualReserve(disk *unix.Statfs_t) int64 { return min(int64(disk.Blocks)*disk.Bsize/20, 5<<30) }

// admit gives each tenant a count, and forgets the rest. It returns what they were promised and have not filled.
func (g *Guard) admit(tenants []Tenant) (promised int64) {
	before := g.counts
	g.counts = make(map[string]*count, len(tenants))
	for _, t := range tenants {
		c := before[t.Name]
		if c == nil {
			c = &count{since: time.Now()}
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
		if c.measure = g.measure(func(add func(*File)) { t.visitTemporary(ctx, add) }); c.bytes > t.Limit {
			c.ended = true
			t.End(fmt.Sprintf("the job has %s of temporary files, and asked for %s: ask for more with --tmp",
				units.RoughBytes(c.bytes), units.FormatMemory(t.Limit>>20)))
		}
	}
	return min(c.bytes, t.Limit)
}

// relieve deals with a disk that is nearly full. It ends one job at a time: of those that hold, unasked,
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
		m, since := &g.counts[t.Name].unasked, g.counts[t.Name].since
		if pending || g.taken == m.taken && !m.at.IsZero() || time.Since(m.at) < 4*m.took {
			continue
		}
		if *m = g.measure(func(add func(*File)) { t.visitUnasked(ctx, since, add) }); m.bytes > most && time.Since(m.written) < stillWriting {
			culprit, most = t, m.bytes
		}
	}
	if culprit.End != nil {
		g.counts[culprit.Name].ended = true
		culprit.End(fmt.Sprintf("the scratch disk is nearly full, and the job has %s there that it did not ask for: --tmp books room in $TMPDIR",
			units.RoughBytes(most)))
	}
}

func (g *Guard) measure(visit func(add func(*File))) measure {
	began, m := time.Now(), measure{taken: g.taken}
	var sum api.Tally
	visit(func(f *File) {
		f.AddTo(&sum)
		m.written = later(m.written, f.Changed())
	})
	m.bytes, m.at, m.took = sum.Bytes, time.Now(), time.Since(began)
	return m
}
