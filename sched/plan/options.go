package plan

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// horizon stands in for no limit. It counts from each job's start, so that a
// newcomer without a limit ends after the running ones, and cannot jump a booking.
const horizon = 365 * 24 * time.Hour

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
}

// options lists the ways in which a job could run if no other job did. With none, it says why.
func (p *pass) options(job *api.Job, d *Demand) (options []option, reason string) {
	for _, name := range job.Spec.Partitions {
		more, why := p.optionsIn(p.site.partition(name), job.Spec, d)
		options, reason = append(options, more...), cmp.Or(reason, why)
	}
	if len(options) > 0 {
		return options, ""
	}
	return nil, reason
}

func (p *pass) optionsIn(part *Partition, spec *api.Spec, d *Demand) (options []option, reason string) {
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
	limit := TimeLimit(spec, part.Partition)
	if spec.Deadline != 0 {
		if left := spec.Deadline.Unix() - p.now.Unix(); left < int64(limit/time.Second) {
			limit = time.Duration(left) * time.Second
		}
	}
	allowed := d.within(part)
	reason = BadConstraints
	for _, nodes := range d.candidates(p.site, part) {
		up := slices.DeleteFunc(slices.Clone(nodes), func(n int) bool { return !p.site.Nodes[n].Up })
		switch {
		case allowed.fitIdle(p.site, up) != nil:
			options = append(options, option{part.Name, allowed, limit, up})
		case allowed.fitIdle(p.site, nodes) != nil:
			reason = d.unavailable(p.site, nodes)
		case d.fitIdle(p.site, nodes) != nil:
			reason = PartitionNodeLimit
		}
	}
	return options, reason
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
