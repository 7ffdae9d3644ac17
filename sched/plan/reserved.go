package plan

import (
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
)

// Slurm's words for the waits that reservations cause.
const (
	Reservation        = "Reservation"
	ReservationDeleted = "ReservationDeleted"
	ReservationAccess  = "ReservationAccess"
	Maintenance        = NodeNotAvailable + ", Reserved for maintenance"
	ReservedForOthers  = NodeNotAvailable + ", May be reserved for other job"
)

// standing is a reservation, with the occurrence that was last asked for.
type standing struct {
	*api.Reservation
	asked, from, until api.Time
}

// window is Window, which is asked about the same time for node after node.
func (s *standing) window(t api.Time) (from, until api.Time) {
	if t < s.asked || s.until <= t {
		s.asked = t
		s.from, s.until = s.Window(t)
	}
	return s.from, s.until
}

// claim is what a reservation has of one diary.
type claim struct {
	*standing
	amount
}

func (s *Site) reservation(name string) *api.Reservation {
	if i := slices.IndexFunc(s.Reservations, func(r api.Reservation) bool { return r.Name == name }); i >= 0 {
		return &s.Reservations[i]
	}
	return nil
}

func (c *calendar) standing(name string) *standing {
	if i := slices.IndexFunc(c.reservations, func(s standing) bool { return s.Name == name }); i >= 0 {
		return &c.reservations[i]
	}
	return nil
}

// stake enters the site's reservations in the diaries.
func (c *calendar) stake() {
	for i := range c.site.Reservations {
		if r := &c.site.Reservations[i]; !r.Ended(c.now) {
			c.reservations = append(c.reservations, standing{Reservation: r})
		}
	}
	if len(c.reservations) == 0 {
		return
	}
	nodes := make(map[string]int, len(c.nodes))
	for i := range c.nodes {
		nodes[c.nodes[i].node.Name] = i
	}
	for i := range c.reservations {
		s := &c.reservations[i]
		for _, part := range s.Portions {
			if node, ok := nodes[part.Node]; ok {
				d := &c.nodes[node]
				d.claims = append(d.claims, claim{s, d.node.reserved(part)})
			}
		}
		counts, _ := ParseLicenses(s.Licenses) // checked when it was made
		for name, count := range counts {
			if d := c.licenses[name]; d != nil {
				d.claims = append(d.claims, claim{s, amount{cpus: count}})
			}
		}
	}
}

// reserved returns what a part comes to. Cores come with memory in proportion, or others could leave them useless.
func (n *Node) reserved(part api.Portion) amount {
	all := n.capacity()
	if part.Cores == 0 {
		return amount{cpus: all.cpus, memory: all.memory, gpus: all.gpus}
	}
	cpus := min(all.cpus, part.Cores*n.threads())
	return amount{cpus: cpus, memory: all.memory * api.MiB(cpus) / api.MiB(max(1, all.cpus)), gpus: maskOf(part.GPUs)}
}

// opens reports whether a job within a reservation, if there is one, may use a node.
func opens(own *api.Reservation, n *Node) bool {
	if own == nil || own.Has(api.AnyNodes) {
		return true
	}
	_, ok := own.PortionOn(n.Name)
	return ok
}

// shutsOut reports whether one reservation keeps the jobs of another off what they have in common.
func shutsOut(r, other *api.Reservation) bool {
	return !other.Has(api.Maint) && (r.Has(api.Maint) || !r.Has(api.Overlap) && !other.Has(api.Overlap))
}

// Admitted reports whether a job of that user and account may use a reservation.
func Admitted(r *api.Reservation, b *book.Book, user, account string) bool {
	return r.Admits(user, func(listed string) bool {
		return strings.EqualFold(account, listed) || b.Within(account, strings.ToLower(listed))
	})
}

// reservationBars says why a job cannot use the reservation that it names, if it cannot.
func (p *pass) reservationBars(job *api.Job) (reason string) {
	for i := range p.calendar.reservations {
		if from, until := p.calendar.reservations[i].window(p.now); from > p.now {
			p.wakeAt(from)
		} else {
			p.wakeAt(until)
		}
	}
	switch own := p.calendar.standing(job.Spec.Need.Reservation); {
	case job.Spec.Need.Reservation == "":
	case own == nil:
		return ReservationDeleted
	case !Admitted(own.Reservation, p.site.Policy.Book, job.User.Name, job.Spec.Account):
		return ReservationAccess
	case !own.Active(p.now):
		return Reservation
	}
	return ""
}

// reservedAgainst returns the reason for a job that reservations would keep from starting even if no job ran.
// Some workflow tools cancel a job for NodeNotAvailable, so but for maintenance that is only for nodes asked for by name.
func (c *calendar) reservedAgainst(o *option, until api.Time) (reason string) {
	l := c.lens(o.demand)
	if l.noJobs, l.noBookings = true, true; len(c.reservations) == 0 || c.hasRoom(l, o.nodes, c.now, until) {
		return ""
	}
	for _, node := range o.nodes {
		d := &c.nodes[node]
		switch claim := d.claimAgainst(l, c.now, until); {
		case claim == nil || l.required != nil && !l.required[d.node.Name]:
		case claim.Has(api.Maint):
			return Maintenance
		case l.required != nil:
			reason = ReservedForOthers
		}
	}
	return reason
}

// outlasted returns a reservation that has all of a node, and between whose occurrences a job is too long ever to fit, or nil.
func (d *diary) outlasted(l *lens, now api.Time, limit time.Duration) *api.Reservation {
	for _, c := range d.claims {
		if from, _ := c.window(now); c.cpus >= d.whole.cpus && from < End(now, limit) && c.Period() > 0 && limit > c.LongestGap() && c.opposes(l) {
			return c.Reservation
		}
	}
	return nil
}

// ShutOut returns a recurring reservation because of which a job can never start, or nil. Of several, it is the one with the longest gaps.
func ShutOut(site *Site, job *api.Job, d *Demand, now api.Time) (widest *api.Reservation) {
	p := newPass(site, Queue{}, now)
	if options, reason := p.options(job, d); options != nil || !slices.Contains([]string{Resources, Maintenance, ReservedForOthers}, reason) {
		return nil
	}
	l := p.calendar.lens(d)
	for _, name := range job.Spec.Partitions {
		part := site.partition(name)
		if part == nil {
			continue
		}
		limit := p.shortest(job, name, TimeLimit(job.Spec, part.Partition))
		for _, node := range slices.Concat(d.candidates(site, part)...) {
			if r := p.calendar.nodes[node].outlasted(l, now, limit); r != nil && (widest == nil || r.LongestGap() > widest.LongestGap()) {
				widest = r
			}
		}
	}
	return widest
}

func (c *claim) opposes(l *lens) bool {
	return l.own == nil || c.standing != l.own && shutsOut(c.Reservation, l.own.Reservation)
}

// claimAgainst returns the first reservation that would be in a job's way for a stretch of time, or nil.
func (d *diary) claimAgainst(l *lens, from, until api.Time) (first *claim) {
	for i := range d.claims {
		c := &d.claims[i]
		if start, _ := c.window(from); start < until && c.opposes(l) {
			first, until = c, start
		}
	}
	return first
}

// squeeze returns the next moment after from at which a job of that length could no longer end before some occurrence.
func (c *calendar) squeeze(from api.Time, limit time.Duration) api.Time {
	end, next := End(from, limit), never
	for _, s := range c.reservations {
		start, until := s.Window(end)
		if start < end && until != 0 {
			start, until = s.Window(until)
		}
		if until != 0 {
			next = min(next, from+(start-end)+1)
		}
	}
	return next
}

// chances lists the times, from one up to another, at which a job or a reservation ends.
// For a job within a reservation, only those before its end count.
func (c *calendar) chances(from, until api.Time, own *standing) []api.Time {
	if own != nil {
		_, end := own.window(c.now)
		until = min(until, end)
	}
	first, _ := slices.BinarySearch(c.ends, from)
	last, _ := slices.BinarySearch(c.ends, max(from, until))
	times := slices.Clone(c.ends[first:last])
	for _, s := range c.reservations {
		if _, end := s.Window(from - 1); end != 0 && end < until {
			at, _ := slices.BinarySearch(times, end)
			times = slices.Insert(times, at, end)
		}
	}
	return times
}
