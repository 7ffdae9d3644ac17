package plan

import (
	"slices"

	"sitebox/internal/api"
)

// On a busy site, most nodes have no room for a job at most times. What is here
// passes over those without reading their diaries, and never changes an answer.

// minimum is what a demand takes of any node, as far as that is known without one.
type minimum struct {
	cpus, gpus int
	memory     api.MiB
	// sharing means that a GPU of which others have shares may do.
	sharing bool
}

// within is true of every amount in which the demand has room, and of few others.
func (m minimum) within(free amount, sliced uint64) bool {
	if m.sharing {
		free.gpus |= sliced
	}
	return free.cpus >= m.cpus && free.memory >= m.memory && ones(free.gpus) >= m.gpus
}

// readyTimes returns, for each node, a time before which the jobs that ran before the pass do not leave it a minimum.
func (c *calendar) readyTimes(m minimum) []api.Time {
	if m.memory = 0; m.gpus > 0 { // the scarcest tells most, and there are few counts of it
		m.cpus = 1
	}
	if c.ready == nil {
		c.ready = map[minimum][]api.Time{}
	}
	if c.ready[m] == nil {
		times := c.spare.times.take(len(c.nodes))
		for i := range c.nodes {
			times[i] = c.nodes[i].readyTime(m)
		}
		c.ready[m] = times
	}
	return c.ready[m]
}

// readyTime goes back from the last job to end, until one leaves too little.
func (d *diary) readyTime(m minimum) api.Time {
	free, ran := d.whole, d.entries[:d.ran]
	if !m.within(free, 0) {
		return never
	}
	if m.gpus > 0 && !m.sharing && d.ran > 0 {
		if short := m.gpus - ones(free.gpus&^d.before.used.gpus); short > 0 {
			return d.before.gpuEnds[min(short, len(d.before.gpuEnds))-1]
		}
		return 0
	}
	var sliced uint64
	for i := range ran {
		if free = free.minus(ran[i].amount); ran[i].slice > 0 {
			sliced |= ran[i].gpus
		}
		if !m.within(free, sliced) {
			return ran[i].until
		}
	}
	return 0
}

// sortEnds puts the ends that the pass has added in their places.
func (c *calendar) sortEnds() {
	unsorted := c.ends[c.sorted:]
	c.ends = c.ends[:c.sorted]
	for _, t := range unsorted { // each is read before its place is written to
		if at, known := slices.BinarySearch(c.ends, t); !known {
			c.ends = slices.Insert(c.ends, at, t)
		}
	}
	c.sorted = len(c.ends)
}
