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
	// likely is used again by each search, which so allocates nothing for each node.
	likely []int
	// ready remembers the answers of readyTimes.
	ready map[minimum][]api.Time
}

func newCalendar(site *Site, now api.Time) *calendar {
	c := &calendar{site: site, now: now, nodes: make([]diary, len(site.Nodes)), licenses: map[string]*diary{}}
	index := make(map[string]int, len(site.Nodes))
	usual := divideUp(len(site.Running), max(1, len(site.Nodes))) + 1
	entries := make([]entry, usual*len(site.Nodes))
	for i := range site.Nodes {
		n := &site.Nodes[i]
		c.nodes[i], index[n.Name] = n.newDiary(asItIs), i
		c.nodes[i].entries = entries[i*usual : i*usual : (i+1)*usual]
		if n.Up {
			c.idleCPUs += c.nodes[i].whole.cpus
		}
	}
	for name, count := range site.Licenses {
		c.licenses[name] = &diary{whole: amount{cpus: count}, freeNow: amount{cpus: count}}
	}
	c.ends = make([]api.Time, 0, len(site.Running)+bookings)
	for _, h := range site.Running {
		e := entry{until: max(h.Until, now.Add(time.Second)), need: &h.Job.Spec.Need, job: h.Job} // an overdue job is about to go
		for i := range h.Shares {
			if node, ok := index[h.Shares[i].Node]; ok {
				c.hold(node, &h.Shares[i], e)
			}
		}
		c.holdLicenses(h.Licenses, e)
	}
	c.stake(index)
	return c
}

// hold enters a share, with the time and the job that e has.
func (c *calendar) hold(node int, share *api.Share, e entry) {
	e.amount = amount{share.CPUs.Len(), share.Memory, e.need.TmpDisk, maskOf(share.GPUs)}
	e.cores, e.slice = share.CPUs, share.GPUMemory
	d := &c.nodes[node]
	if d.node.Up {
		c.idleCPUs -= min(e.cpus, max(0, d.freeNow.cpus))
	}
	d.add(e, c.now)
}

func (c *calendar) holdLicenses(counts map[string]int, e entry) {
	for name, count := range counts {
		if d := c.licenses[name]; d != nil {
			e.amount = amount{cpus: count}
			d.add(e, c.now)
		}
	}
	c.ends = append(c.ends, e.until)
}

func (c *calendar) full() bool { return c.idleCPUs <= 0 }

func (c *calendar) lens(d *Demand) *lens {
	return &lens{Demand: d, own: c.standing(d.need.Reservation)}
}

func (c *calendar) licensed(d *Demand, from, until api.Time) bool {
	return c.shortLicense(c.lens(d), from, until) == ""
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
	return c.search(c.lens(d), nodes, from, until, (*Demand).fit)
}

// fitWithout is fit from now, as if some running jobs had gone.
func (c *calendar) fitWithout(d *Demand, nodes []int, until api.Time, gone func(*api.Job) bool) []seat {
	l := c.lens(d)
	l.gone = gone
	return c.search(l, nodes, c.now, until, (*Demand).fit)
}

// search hands place the nodes that may have room for a stretch of time.
func (c *calendar) search(l *lens, nodes []int, from, until api.Time, place func(*Demand, *Site, []int, func(int) room) []seat) []seat {
	if l.own != nil {
		start, end := l.own.window(c.now)
		if from < start || end <= from {
			return nil
		}
		until = min(until, end)
	}
	if c.shortLicense(l, from, until) != "" {
		return nil
	}
	if l.ready != nil || l.seesAll() && from <= c.now {
		c.likely = c.likely[:0]
		for _, node := range nodes {
			if d := &c.nodes[node]; l.ready != nil && l.ready[node] <= from || l.ready == nil && l.least.within(d.freeNow, d.sliced) {
				c.likely = append(c.likely, node)
			}
		}
		nodes = c.likely
	}
	return place(l.Demand, c.site, nodes, func(node int) room { return c.nodes[node].during(l, from, until) })
}

// earliest finds a time, no sooner than one given, at which a job fits.
//
// Room only grows until something is booked, so bisection finds the very earliest
// for the head of the queue; for the jobs behind, it may miss a gap between bookings,
// which a later pass finds. Room also shrinks where the job would begin to run into a
// reservation, so each stretch between two such points is searched by itself.
func (c *calendar) earliest(d *Demand, nodes []int, soonest api.Time, limit time.Duration) (at api.Time, seats []seat) {
	c.sortEnds()
	l := c.lens(d)
	l.ready = c.readyTimes(d.least)
	first := func(times []api.Time) api.Time {
		skipped, _ := slices.BinarySearch(times, soonest)
		times = times[skipped:]
		fits := func(i int) bool {
			return c.search(l, nodes, times[i], End(times[i], limit), (*Demand).fitAnyhow) != nil
		}
		if len(times) == 0 || !fits(len(times)-1) {
			return 0
		}
		return times[sort.Search(len(times)-1, fits)]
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
	return at, c.search(l, nodes, at, End(at, limit), (*Demand).fit)
}

// take starts a job now, on the cores and GPUs that suit it best.
func (c *calendar) take(d *Demand, seats []seat, until api.Time) []api.Share {
	shares := make([]api.Share, len(seats))
	e := entry{until: until, need: &d.need}
	for i, s := range seats {
		shares[i] = c.nodes[s.node].pick(c.lens(d), s, c.now)
		c.hold(s.node, &shares[i], e)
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
		page.add(e, c.now)
	}
	c.holdLicenses(d.Licenses, e)
}
