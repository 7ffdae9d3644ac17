package plan

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"sitebox/internal/api"
)

// hunts is how many jobs one pass tries to make room for.
const hunts = 64

// Preemption gives one attempt of a running job its notice.
type Preemption struct {
	Victim api.Attempt    `cbor:"1,keyasint"`
	Notice api.Preemption `cbor:"2,keyasint"`
}

// leaving reports whether a running job is on its way out.
func (p *pass) leaving(job *api.Job) bool {
	return job.State.Ended() || job.Preemption != nil || p.noticed[job] != nil
}

// preempt makes room for a job at the cost of as few others as it can, counting on those that are leaving already.
// If there is or will be room, it books that from now, and the job starts in the pass after they have gone.
func (p *pass) preempt(t *turn, options []option, wait *Wait) bool {
	job, d := t.jobs[0], t.class.Demand
	options = slices.DeleteFunc(slices.Clone(options), func(o option) bool { return !p.judge.Preempts(job, o.partition) })
	if len(options) == 0 || p.hunted >= hunts {
		return false
	}
	p.hunted++
	for _, o := range options {
		until := End(p.now, o.limit)
		victims, seats := fewest(p.prey(job, o), func(victims []*api.Job) []seat {
			gone := make(map[*api.Job]bool, len(victims))
			for _, victim := range victims {
				gone[victim] = true
			}
			return p.calendar.fitWithout(o.demand, o.nodes, until, func(j *api.Job) bool { return gone[j] || p.leaving(j) })
		})
		if seats == nil {
			continue
		}
		ask, ok := p.placed(t, o, seats, o.limit)
		if !ok {
			continue
		}
		for _, victim := range victims {
			notice, _ := p.judge.Notice(victim, job, o.partition)
			p.noticed[victim], p.Preempt = notice, append(p.Preempt, Preemption{victim.Attempt(), *notice})
		}
		p.calendar.book(d, seats, p.now, until)
		p.judge.Start(ask)
		wait.Reason, wait.Detail, wait.Partition = Resources, "other jobs are making way for it", o.partition
		for _, share := range ask.Shares {
			wait.Where = append(wait.Where, share.Node)
		}
		wait.Start = p.cleared(wait.Where)
		return true
	}
	return false
}

// prey lists the running jobs that would make way for one, and that hold something of use to it, the most expendable first.
func (p *pass) prey(job *api.Job, o option) (prey []*api.Job) {
	wanted := make(map[string]bool, len(o.nodes))
	for _, n := range o.nodes {
		wanted[p.site.Nodes[n].Name] = true
	}
	for h := range p.site.Running {
		useful := len(h.Licenses) > 0 && len(o.demand.Licenses) > 0 || slices.ContainsFunc(h.Shares, func(s api.Share) bool { return wanted[s.Node] })
		if !useful || p.leaving(h.Job) {
			continue
		}
		switch notice, from := p.judge.Notice(h.Job, job, o.partition); {
		case notice == nil:
		case from > max(p.now, h.Job.Started):
			p.wakeAt(from)
		default:
			prey = append(prey, h.Job)
		}
	}
	slices.SortFunc(prey, p.judge.Expendable)
	return prey
}

// fewest returns victims without whom there is a fit, of whom none could be spared, and that fit.
// It takes the shortest start of the list that will do, and then drops from that whoever is not in the way.
func fewest(prey []*api.Job, fit func(without []*api.Job) []seat) ([]*api.Job, []seat) {
	if fit(prey) == nil {
		return nil, nil
	}
	var victims []*api.Job
	for {
		needed := sort.Search(len(prey), func(n int) bool { return fit(slices.Concat(victims, prey[:n])) != nil })
		if needed == 0 {
			return victims, fit(victims)
		}
		victims, prey = append(victims, prey[needed-1]), prey[:needed-1]
	}
}

// cleared returns when the jobs that are leaving some nodes should have gone.
func (p *pass) cleared(nodes []string) api.Time {
	at := p.now.Add(time.Second)
	for h := range p.site.Running {
		notice := cmp.Or(h.Job.Preemption, p.noticed[h.Job])
		if notice != nil && slices.ContainsFunc(h.Shares, func(s api.Share) bool { return slices.Contains(nodes, s.Node) }) {
			at = max(at, min(notice.At, h.Until))
		}
	}
	return at
}
