package plan

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
	"sitebox/sched/policy"
)

// horizon stands in for no limit. It counts from each job's start, so that a
// newcomer without a limit ends after the running ones, and cannot jump a booking.
const horizon = policy.Horizon

// End returns when the planner expects a job with that limit to be over.
func End(start api.Time, limit time.Duration) api.Time { return start.Add(min(limit, horizon)) }

// LastStart returns the last moment at which a job can start and still meet its deadline.
func LastStart(spec *api.Spec) api.Time {
	length := cmp.Or(spec.TimeMin, spec.TimeLimit)
	if length == 0 || length == units.Unlimited {
		length = time.Minute // such a job gets whatever time is left
	}
	return spec.Deadline.Add(-length)
}

// MaxTime returns the longest limit that a partition allows.
func MaxTime(p *settings.Partition) time.Duration { return cmp.Or(p.MaxTime.Std(), units.Unlimited) }

// TimeLimit returns the limit that a job has in a partition. It may be more than the partition allows.
func TimeLimit(spec *api.Spec, p *settings.Partition) time.Duration {
	limit := cmp.Or(spec.TimeLimit, p.DefaultTime.Std(), MaxTime(p))
	if spec.TimeMin > 0 && spec.TimeMin <= MaxTime(p) {
		return min(limit, MaxTime(p))
	}
	return limit
}

// option is one way to run a job: in this partition, for this long, on some of these nodes.
type option struct {
	partition string
	demand    *Demand
	limit     time.Duration
	nodes     []int
	// ground has those nodes, and perhaps more.
	*ground
}

// options lists the ways in which a job could run if no other job did. With none, it says why.
func (p *pass) options(job *api.Job, d *Demand) (options []option, reason string) {
	if reason := p.reservationBars(job); reason != "" {
		return nil, reason
	}
	for _, name := range job.Spec.Partitions {
		more, why := p.optionsIn(p.site.partition(name), job, d)
		options, reason = append(options, more...), cmp.Or(reason, why)
	}
	if len(options) > 0 {
		return options, ""
	}
	return nil, reason
}

func (p *pass) optionsIn(part *Partition, job *api.Job, d *Demand) (options []option, reason string) {
	spec := job.Spec
	switch {
	case part == nil || part.State == settings.Inactive:
		return nil, PartitionInactive
	case !part.State.Starts():
		return nil, PartitionDown
	case TimeLimit(spec, part.Partition) > MaxTime(part.Partition):
		return nil, PartitionTimeLimit
	case d.within(part) == nil:
		return nil, PartitionNodeLimit
	}
	for name, count := range d.Licenses {
		if count > p.site.Licenses[name] {
			return nil, Licenses
		}
	}
	reason = BadConstraints
	for _, g := range p.groundsOf(job, d, part) {
		o := option{partition: part.Name, demand: d.within(part), limit: p.shorten(spec, TimeLimit(spec, part.Partition))}
		if why := p.admit(&o, job, d, g); why == "" {
			options = append(options, o)
		} else if why != BadConstraints {
			reason = why
		}
	}
	return options, reason
}

// admit fills in which of a ground's nodes an option may use. If these could not run the job even with no other on them, it says why.
func (p *pass) admit(o *option, job *api.Job, unbounded *Demand, g *ground) (reason string) {
	site, d, nodes, up := p.site, o.demand, g.all, g.up
	o.nodes, o.ground = g.open, g
	open := o.nodes
	if len(p.calendar.reservations) > 0 { // a job that can never start must not use up a booking
		l, shortest := p.calendar.lens(d), p.shortest(job, o.partition, o.limit)
		open = keep(open, func(n int) bool { return p.calendar.nodes[n].outlasted(l, p.now, shortest) == nil })
	}
	switch {
	case d.possible(site, open, asItIs):
		o.nodes = open
		return ""
	case d.possible(site, o.nodes, asItIs):
		return cmp.Or(p.calendar.reservedAgainst(o, End(p.now, o.limit)), Resources)
	case d.possible(site, o.nodes, atBest):
		return Resources // GPUs have failed or are held, or the disks are full
	case len(o.barred) > 0 && d.possible(site, up, atBest):
		return o.barOn(site, d.fit(site, up, d.idle(site, atBest))).Reason
	case d.possible(site, nodes, atBest):
		return d.unavailable(site, nodes)
	case unbounded.possible(site, nodes, atBest):
		return PartitionNodeLimit
	}
	return BadConstraints
}

// shortest returns the least time with which a job would start, where its partition gives it a limit.
func (p *pass) shortest(job *api.Job, partition string, limit time.Duration) time.Duration {
	return min(limit, cmp.Or(job.Spec.TimeMin, p.judge.TimeLimit(policy.Ask{Job: job, Partition: partition, Limit: limit})))
}

// shorten cuts a limit to what is left until the job's deadline, and until the end of its reservation.
func (p *pass) shorten(spec *api.Spec, limit time.Duration) time.Duration {
	if spec.Deadline == 0 && spec.Need.Reservation == "" {
		return limit
	}
	var closes api.Time
	if own := p.calendar.standing(spec.Need.Reservation); own != nil {
		_, closes = own.window(p.now)
	}
	for _, end := range []api.Time{spec.Deadline, closes} {
		if left := end.Unix() - p.now.Unix(); end != 0 && left < int64(limit/time.Second) {
			limit = time.Duration(max(1, left)) * time.Second
		}
	}
	return limit
}

func (s *Site) partition(name string) *Partition {
	if i := slices.IndexFunc(s.Partitions, func(p Partition) bool { return p.Name == name }); i >= 0 {
		return &s.Partitions[i]
	}
	return nil
}

// unavailable is the reason for a job that needs nodes that are out of service.
// Some workflow tools cancel a job for NodeNotAvailable, so that is only for nodes asked for by name.
func (d *Demand) unavailable(site *Site, nodes []int) string {
	var names []string
	for _, index := range nodes {
		if n := &site.Nodes[index]; !n.Up && d.required[n.Name] {
			names = append(names, n.Name)
		}
	}
	if names == nil {
		return NodesDown
	}
	return NodeNotAvailable + ", UnavailableNodes:" + hostlist.Fold(names)
}
