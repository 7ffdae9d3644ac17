package plan

import (
	"slices"
	"sort"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// calendar knows what is held, now and in the future, as a pass hands things out.
type calendar struct {
	site  *Site
	now   api.Time
	nodes []diary
	// licenses has a diary for each licence, whose count stands in the place of CPUs.
	licenses map[string]*diary
	// ends lists the times at which something comes free.
	ends []api.Time
	// idleCPUs counts those free now on the nodes that are up.
	idleCPUs int
}

// diary is the use of one node over time.
type diary struct {
	whole, freeNow amount
	usedCPUs       ranges.Set
	running        []entry
	booked         []entry
}

type entry struct {
	from, until api.Time
	amount
}

func newCalendar(site *Site, now api.Time) *calendar {
	c := &calendar{site: site, now: now, nodes: make([]diary, len(site.Nodes)), licenses: map[string]*diary{}}
	index := make(map[string]int, len(site.Nodes))
	for i := range site.Nodes {
		whole := site.Nodes[i].whole()
		c.nodes[i] = diary{whole: whole, freeNow: whole}
		index[site.Nodes[i].Name] = i
		if site.Nodes[i].Up {
			c.idleCPUs += whole.cpus
		}
	}
	for name, count := range site.Licenses {
		c.licenses[name] = &diary{whole: amount{cpus: count}, freeNow: amount{cpus: count}}
	}
	for _, h := range site.Running {
		until := max(h.Until, now.Add(time.Second)) // an overdue job is about to go
		for _, share := range h.Shares {
			if node, ok := index[share.Node]; ok {
				c.hold(node, share, until)
			}
		}
		c.holdLicenses(h.Licenses, until)
	}
	return c
}

func (c *calendar) hold(node int, share api.Share, until api.Time) {
	held := amount{cpus: share.CPUs.Len(), memory: share.Memory}
	for gpu := range share.GPUs.All() {
		held.gpus |= 1 << gpu
	}
	d := &c.nodes[node]
	if c.site.Nodes[node].Up {
		c.idleCPUs -= min(held.cpus, max(0, d.freeNow.cpus))
	}
	d.hold(held, until)
	d.usedCPUs = append(d.usedCPUs, share.CPUs...) // sorted out only if the node is given more
}

func (c *calendar) holdLicenses(counts map[string]int, until api.Time) {
	for name, count := range counts {
		if d := c.licenses[name]; d != nil {
			d.hold(amount{cpus: count}, until)
		}
	}
	c.ends = append(c.ends, until)
}

func (d *diary) hold(held amount, until api.Time) {
	d.freeNow = d.freeNow.minus(held)
	d.running = append(d.running, entry{until: until, amount: held})
}

// at returns what is free at an instant.
func (d *diary) at(t api.Time) amount {
	free := d.whole
	for _, entries := range [][]entry{d.running, d.booked} {
		for _, e := range entries {
			if e.from <= t && t < e.until {
				free = free.minus(e.amount)
			}
		}
	}
	return free
}

// during returns what is free all the way from one time to another.
func (c *calendar) during(d *diary, from, until api.Time) amount {
	free := d.freeNow
	if from > c.now {
		free = d.at(from)
	}
	for _, b := range d.booked {
		if from < b.from && b.from < until {
			then := d.at(b.from)
			free = amount{min(free.cpus, then.cpus), min(free.memory, then.memory), free.gpus & then.gpus}
		}
	}
	return free
}

func (c *calendar) full() bool { return c.idleCPUs <= 0 }

func (c *calendar) licensed(d *Demand, from, until api.Time) bool {
	for name, count := range d.Licenses {
		if l := c.licenses[name]; l == nil || c.during(l, from, until).cpus < count {
			return false
		}
	}
	return true
}

func (c *calendar) fit(d *Demand, nodes []int, from, until api.Time) []seat {
	if !c.licensed(d, from, until) {
		return nil
	}
	return d.fit(c.site, nodes, func(node int) amount { return c.during(&c.nodes[node], from, until) })
}

// earliest finds a time at which a job fits. Room only grows until something is
// booked, so bisection finds the very earliest for the head of the queue; for
// the jobs behind, it may miss a gap between bookings, which a later pass finds.
func (c *calendar) earliest(d *Demand, nodes []int, limit time.Duration) (at api.Time, seats []seat) {
	slices.Sort(c.ends)
	c.ends = slices.Compact(c.ends)
	sort.Search(len(c.ends), func(i int) bool {
		found := c.fit(d, nodes, c.ends[i], End(c.ends[i], limit))
		if found != nil {
			at, seats = c.ends[i], found
		}
		return found != nil
	})
	return at, seats
}

// take starts a job now, on the lowest-numbered free cores.
func (c *calendar) take(d *Demand, seats []seat, until api.Time) []api.Share {
	shares := make([]api.Share, len(seats))
	for i, s := range seats {
		n := &c.site.Nodes[s.node]
		share := api.Share{Node: n.Name, Tasks: s.tasks, Memory: s.memory}
		free := ranges.Set{{First: 0, Last: n.Hardware.CPUs() - 1}}.Minus(c.nodes[s.node].usedCPUs.Union(nil))
		share.CPUs = free.Lowest(s.cpus)
		share.GPUs, share.GPUType = n.gpus(s.gpus)
		c.hold(s.node, share, until)
		shares[i] = share
	}
	c.holdLicenses(d.Licenses, until)
	return shares
}

// book keeps room for a job that starts later.
func (c *calendar) book(d *Demand, seats []seat, from, until api.Time) {
	for _, s := range seats {
		c.nodes[s.node].booked = append(c.nodes[s.node].booked, entry{from, until, s.amount})
	}
	for name, count := range d.Licenses {
		c.licenses[name].booked = append(c.licenses[name].booked, entry{from, until, amount{cpus: count}})
	}
	c.ends = append(c.ends, until)
}

// gpus lists the GPUs of a mask, and their type if they have but one.
func (n *Node) gpus(mask uint64) (ranges.Set, string) {
	var indices []int
	var types []string
	for i, gpu := range n.Hardware.GPUs {
		if mask&(1<<i) != 0 {
			indices, types = append(indices, i), append(types, gpu.Type)
		}
	}
	if types = slices.Compact(types); len(types) != 1 {
		return ranges.Of(indices...), ""
	}
	return ranges.Of(indices...), types[0]
}
