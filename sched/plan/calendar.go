package plan

import (
	"slices"
	"sort"
	"time"

	"sitebox/internal/api"
)

// stretches is how many gaps between reservations are searched for a job's start.
const stretches = 24

// calendar knows what is held, now and in the future, as a pass hands things out.
type calendar struct {
	site         *Site
	now          api.Time
	nodes        []diary
	licenses     map[string]*diary
	reservations []standing
	// ends lists the times at which something comes free.
	ends []api.Time
	// sorted counts those at the start of ends that are in order.
	sorted int
	// idleCPUs counts those free now on the nodes that are up.
	idleCPUs int
	// likely has the nodes that the last search looked at. The next uses it again, and so allocates nothing for each node.
	likely []int
	// ready remembers the answers of readyTimes.
	ready map[minimum][]api.Time
	spare *spare
}

func newCalendar(site *Site, now api.Time) *calendar {
	c := &calendar{site: site, now: now, licenses: map[string]*diary{}, spare: newSpare()}
	c.nodes = c.spare.diaries.take(len(site.Nodes))
	soon := now.Add(time.Second)
	for i := range site.Nodes {
		n, d := &site.Nodes[i], &c.nodes[i]
		*d = n.newDiary(asItIs)
		if d.begin(site.Held.nodes[n.Node], soon); n.Up {
			c.idleCPUs += max(0, d.freeNow.cpus)
		}
	}
	for name, count := range site.Licenses {
		c.licenses[name] = &diary{whole: amount{cpus: count}, freeNow: amount{cpus: count}}
		c.licenses[name].begin(site.Held.licenses[name], soon)
	}
	c.ends = c.spare.times.take(len(site.Held.ends) + 4*bookings)[:0]
	for _, end := range site.Held.ends {
		c.ends = append(c.ends, max(end, soon))
	}
	c.ends = slices.Compact(c.ends)
	c.sorted = len(c.ends)
	c.stake()
	return c
}

// of returns the entry for a share, with the time and the job that e has.
func (e entry) of(share *api.Share) entry {
	e.amount = amount{share.CPUs.Len(), share.Memory, e.need.TmpDisk, maskOf(share.GPUs)}
	e.cores, e.slice = share.CPUs, share.GPUMemory
	return e
}

func (c *calendar) enter(d *diary, e entry) {
	if count := len(d.entries); count == cap(d.entries) {
		d.entries = append(c.spare.entries.take(2*count + 2)[:0], d.entries...)
	}
	d.add(e, c.now)
}

func (c *calendar) holdLicenses(counts map[string]int, e entry) {
	for name, count := range counts {
		if d := c.licenses[name]; d != nil {
			e.amount = amount{cpus: count}
			c.enter(d, e)
		}
	}
	c.ends = append(c.ends, e.until)
}

func (c *calendar) full() bool { return c.idleCPUs <= 0 }

func (c *calendar) lens(d *Demand) *lens {
	return &lens{Demand: d, now: c.now, own: c.standing(d.need.Reservation)}
}

func (c *calendar) licensed(d *Demand, from, until api.Time) bool {
	return d.Licenses == nil || c.shortLicense(c.lens(d), from, until) == ""
}

// shortLicense names a licence of which too few are free, or is empty.
func (c *calendar) shortLicense(l *lens, from, until api.Time) (short string) {
	for name, count := range l.Licenses {
		if d := c.licenses[name]; (d == nil || d.during(l, from, until).cpus < count) && name > short {
			short = name
		}
	}
	return short
}

// fit places a job for a stretch of time, or returns nil.
func (c *calendar) fit(d *Demand, nodes []int, from, until api.Time) []seat {
	return c.search(c.lens(d), nodes, from, until)
}

// fitWithout is fit from now, as if some running jobs had gone.
func (c *calendar) fitWithout(d *Demand, nodes []int, until api.Time, gone func(*api.Job) bool) []seat {
	l := c.lens(d)
	l.gone = gone
	return c.search(l, nodes, c.now, until)
}

func (c *calendar) search(l *lens, nodes []int, from, until api.Time) []seat {
	nodes, until = c.narrow(l, nodes, from, until)
	return l.fit(c.site, nodes, func(node int) room { return c.nodes[node].during(l, from, until) })
}

// hasRoom reports whether search would find any.
func (c *calendar) hasRoom(l *lens, nodes []int, from, until api.Time) bool {
	nodes, until = c.narrow(l, nodes, from, until)
	return l.fits(c.site, nodes, func(node int) room { return c.nodes[node].during(l, from, until) })
}

// narrow returns the nodes that may have room for a stretch of time, and its end as a reservation may cut it.
func (c *calendar) narrow(l *lens, nodes []int, from, until api.Time) ([]int, api.Time) {
	if l.own != nil {
		start, end := l.own.window(c.now)
		if from < start || end <= from {
			return nil, until
		}
		until = min(until, end)
	}
	if c.shortLicense(l, from, until) != "" {
		return nil, until
	}
	if l.seesAll() {
		var ready []api.Time
		if from > c.now || l.least.gpus > 0 {
			ready = c.readyTimes(l.least)
		}
		likely := c.likely[:0]
		for _, node := range nodes {
			if (ready == nil || ready[node] <= from) && (from > c.now || l.least.within(c.nodes[node].freeNow, c.nodes[node].sliced)) {
				likely = append(likely, node)
			}
		}
		nodes, c.likely = likely, likely
	}
	if len(nodes) < l.minNodes {
		return nil, until
	}
	return nodes, until
}

// earliest finds a time, no sooner than one given, at which a job fits.
//
// Room only grows until something is booked, so a search by halves finds the very earliest
// for the head of the queue; for the jobs behind, it may miss a gap between bookings,
// which a later pass finds. Room also shrinks where the job would begin to run into a
// reservation, so each stretch between two such points is searched by itself.
func (c *calendar) earliest(d *Demand, nodes []int, soonest api.Time, limit time.Duration) (at api.Time, seats []seat) {
	c.sortEnds()
	l := c.lens(d)
	l.hasty = true
	ready, firstReady := c.readyTimes(d.least), never
	for _, node := range nodes {
		firstReady = min(firstReady, ready[node])
	}
	soonest = max(soonest, firstReady)
	first := func(times []api.Time) api.Time {
		skipped, _ := slices.BinarySearch(times, soonest)
		times = times[skipped:]
		among := nodes
		fits := func(i int) bool {
			return c.hasRoom(l, among, times[i], End(times[i], limit))
		}
		for low, high := 0, 0; low < len(times); low, high = high+1, min(4*high+4, len(times)-1) { // it is mostly soon
			if fits(high) {
				among = append(c.spare.numbers.take(len(c.likely))[:0], c.likely...)
				return times[low+sort.Search(high-low, func(i int) bool { return fits(low + i) })]
			}
		}
		return 0
	}
	if len(c.reservations) == 0 {
		at = first(c.ends)
	} else {
		l.noReservations = true
		from := first(c.chances(c.now, never, l.own))
		l.noReservations = false
		for n := 0; n < stretches && at == 0 && from != 0 && from != never; n++ {
			squeeze := c.squeeze(from, limit)
			at, from = first(c.chances(from, squeeze, l.own)), squeeze
		}
	}
	if at == 0 {
		return 0, nil
	}
	return at, c.search(l, nodes, at, End(at, limit))
}

// take starts a job now, on the cores and GPUs that suit it best.
func (c *calendar) take(d *Demand, seats []seat, until api.Time) []api.Share {
	shares := make([]api.Share, len(seats))
	e := entry{until: until, need: &d.need}
	for i, s := range seats {
		shares[i] = c.nodes[s.node].pick(c.lens(d), s, c.now)
		c.enter(&c.nodes[s.node], e.of(&shares[i]))
		c.idleCPUs -= shares[i].CPUs.Len()
	}
	c.holdLicenses(d.Licenses, e)
	return shares
}

// shares says how much take would give out, with the GPUs but not the very cores.
func (c *calendar) shares(d *Demand, seats []seat) []api.Share {
	shares := make([]api.Share, len(seats))
	for i, s := range seats {
		page := &c.nodes[s.node]
		shares[i] = page.pick(c.lens(d), s, c.now)
		shares[i].CPUs = span(0, s.cpus)
	}
	return shares
}

// book keeps room for a job that starts later.
func (c *calendar) book(d *Demand, seats []seat, from, until api.Time) {
	if own := c.standing(d.need.Reservation); own != nil {
		_, end := own.window(c.now)
		until = min(until, end)
	}
	e := entry{from: from, until: until, need: &d.need, slice: d.slice}
	for _, s := range seats {
		page := &c.nodes[s.node]
		e.amount = s.amount
		busy := lowest(s.choice&^page.freeNow.gpus, ones(s.gpus)) // those that are idle can run something meanwhile
		if e.gpus = busy | lowest(s.choice&^busy, ones(s.gpus)-ones(busy)); d.bySocket(page.node) {
			e.cpus = page.whole.cpus // a count could not keep the right sockets free
		}
		c.enter(page, e)
	}
	c.holdLicenses(d.Licenses, e)
}
