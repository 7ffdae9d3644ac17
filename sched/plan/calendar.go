package plan

import (
	"slices"
	"time"

	"sitebox/internal/api"
)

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
	// likely and roomy are used again by each search, which so allocates nothing for each node.
	likely, roomy []int
	// ready remembers the answers of readyTimes.
	ready map[minimum][]api.Time
	spare *spare
}

func newCalendar(site *Site, now api.Time) *calendar {
	c := &calendar{site: site, now: now, licenses: map[string]*diary{}, spare: newSpare()}
	c.likely, c.roomy = c.spare.numbers.take(len(site.Nodes)), c.spare.numbers.take(len(site.Nodes))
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

// take starts a job now, on the cores and GPUs that suit it best.
func (c *calendar) take(d *Demand, seats []seat, until api.Time) []api.Share {
	shares := make([]api.Share, len(seats))
	e := entry{until: until, need: d.need}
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
	seats = slices.Clone(seats)
	for i, s := range seats {
		if page := &c.nodes[s.node]; d.slice == 0 && s.choice != s.gpus {
			seats[i].gpus = page.node.pickGPUs(s, page.freeCores(c.lens(d), c.now))
		}
	}
	return c.site.sketch(d, seats)
}

// book keeps room for a job that starts later.
func (c *calendar) book(d *Demand, seats []seat, from, until api.Time) {
	if own := c.standing(d.need.Reservation); own != nil {
		_, end := own.window(c.now)
		until = min(until, end)
	}
	e := entry{from: from, until: until, need: d.need, slice: d.slice}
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
