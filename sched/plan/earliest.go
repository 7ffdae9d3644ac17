package plan

import (
	"slices"
	"sort"
	"time"

	"sitebox/internal/api"
)

// stretches is how many gaps between reservations are searched for a job's start.
const stretches = 24

// earliest finds a time, no sooner than one given, at which a job fits.
//
// Room only grows until something is booked, so a search by halves finds the very earliest
// for the head of the queue; for the jobs behind, it may miss a gap between bookings,
// which a later pass finds. Room also shrinks where the job would begin to run into a
// reservation, so each stretch between two such points is searched by itself.
func (c *calendar) earliest(d *Demand, nodes []int, soonest api.Time, limit time.Duration) (at api.Time, seats []seat) {
	c.sortEnds()
	l, ready, firstReady := c.lens(d), c.readyTimes(d.least), never
	l.hasty = true
	for _, node := range nodes {
		firstReady = min(firstReady, ready[node])
	}
	var roomy []int
	first := func(times []api.Time) (at api.Time) {
		skipped, _ := slices.BinarySearch(times, max(soonest, firstReady))
		at, roomy = c.firstOf(times[skipped:], l, nodes, limit)
		return at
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
	return at, c.search(l, roomy, at, End(at, limit))
}

// firstOf returns the first of some times at which a job fits, or zero, and nodes among which it then does.
// That is mostly soon, so it takes ever longer strides, and then goes back by halves among the nodes that may have room.
func (c *calendar) firstOf(times []api.Time, l *lens, nodes []int, limit time.Duration) (api.Time, []int) {
	const stride = 8
	for low, high := 0, 0; low < len(times); low, high = high+1, min(stride*(high+1), len(times)-1) {
		from := times[high]
		likely, until := c.narrow(l, nodes, from, End(from, limit))
		roomy := c.roomy[:0]
		for _, node := range likely {
			if d := &c.nodes[node]; len(d.starts) > 0 { // those that others have booked are the ones that mislead
				if free := d.during(l, from, until); !l.least.within(free.amount, free.shared) {
					continue
				}
			}
			roomy = append(roomy, node)
		}
		fits := func(i int) bool { return c.hasRoom(l, roomy, times[low+i], End(times[low+i], limit)) }
		if c.roomy = roomy; fits(high - low) {
			return times[low+sort.Search(high-low, fits)], roomy
		}
	}
	return 0, nil
}
