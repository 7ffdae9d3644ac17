package plan

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"sitebox/internal/api"
	"sitebox/sched/policy"
)

// Far back in a queue, bookings would cost too much, and be no truer than sums. So a job there is taken
// to start when its nodes have got through the work that goes before it: its user's own jobs that are
// ahead, all of those who outrank it, and as much again of each other user's, since fair share has them take turns.

// stream is one user's waiting jobs on one ground. Work is in resources times minutes.
type stream struct {
	streamKey
	// own is the highest priority among them, without fair share.
	own     int
	work    api.Use
	classes []*Class
	asked   []asked
	// ask is that of one of the classes, and drains how many minutes the limits make all the work take.
	ask    policy.Ask
	drains int64
	// booked is the last start that any of them has in the timetable.
	booked api.Time
}

type streamKey struct {
	payer  api.Payer
	rank   policy.Rank
	ground *ground
}

// asked is a job that wants a time, with the work of its own stream that goes before it.
type asked struct {
	Waiting
	policy.Ask
	own   int
	ahead api.Use
}

// reckon puts rough times in the table for some jobs.
func (p *pass) reckon(jobs []Waiting, table map[api.JobID]Estimate) {
	streams := map[streamKey]*stream{}
	streamOf := func(class *Class) (*stream, policy.Ask) {
		t := p.newTurn(class)
		for ; len(t.ranks) > 0; t.ranks = t.ranks[1:] {
			if options, _ := p.sooner(t); options != nil {
				key := streamKey{policy.PayerOf(t.jobs[0]), t.ranks[0], options[0].ground}
				ask := policy.Ask{Job: t.jobs[0], Partition: options[0].partition, Limit: options[0].limit, Licenses: class.Demand.Licenses}
				streams[key] = cmp.Or(streams[key], &stream{streamKey: key, ask: ask})
				streams[key].own = max(streams[key].own, t.own)
				return streams[key], ask
			}
		}
		return nil, policy.Ask{}
	}
	for f := range p.queue.Families {
		var s *stream
		tries := heldBack // for a class that can run at all
		for class := range f.Heads(math.MaxInt) {
			if s == nil && tries > 0 {
				s, _ = streamOf(class)
				tries--
			}
			if s == nil {
				continue
			}
			s.classes, s.work = append(s.classes, class), s.work.Plus(workOf(class, class.Jobs))
			s.booked = max(s.booked, table[class.Jobs[0].ID].Start)
		}
	}
	for _, job := range jobs {
		if s, ask := streamOf(job.Class); s != nil {
			s.asked = append(s.asked, asked{Waiting: job, Ask: ask, own: job.Priority + p.pointsOf(job.Class)})
		}
	}
	for _, s := range streams {
		s.drains = p.judge.Drains(s.ask, s.work)
	}
	supplies := map[*ground]*supply{}
	for _, s := range streams {
		if s.asked != nil {
			if supplies[s.ground] == nil {
				supplies[s.ground] = p.supplyOf(s.ground)
			}
			p.sumAhead(s)
			p.time(s, streams, supplies[s.ground], table)
		}
	}
}

// pointsOf returns the points, but for fair share, that all of a class go by.
func (p *pass) pointsOf(class *Class) int { return p.judge.OwnPoints(class.Jobs[0]).Sum() }

// workOf returns that of some of a class's jobs.
func workOf(class *Class, jobs []*api.Job) api.Use {
	first, tasks := class.Jobs[0], len(jobs)
	for i := 0; first.Array.ID != 0 && i < len(jobs); i++ {
		tasks += policy.Tasks(jobs[i]) - 1
	}
	return workOfTasks(first, tasks)
}

func workOfTasks(job *api.Job, tasks int) api.Use {
	f, minutes := &job.Forecast, int64(tasks)*int64(max(1, min(job.TimeLimit, horizon)/time.Minute))
	one := api.Use{Jobs: 1, CPUs: int64(f.CPUs), Memory: f.Memory, Nodes: int64(f.Nodes), GPUs: int64(f.GPUs)}
	return one.Map(func(n int64) int64 { return n * minutes })
}

// sumAhead sorts the jobs that a stream is asked about, and works out how much of it goes before each.
func (p *pass) sumAhead(s *stream) {
	slices.SortFunc(s.asked, func(a, b asked) int {
		return cmp.Or(cmp.Compare(b.own, a.own), compareIDs(a.Waiting.Job, b.Waiting.Job))
	})
	for _, class := range s.classes {
		points := p.pointsOf(class)
		precedes := func(job *api.Job, a *asked) bool {
			return cmp.Or(cmp.Compare(a.own, job.Priority+points), compareIDs(job, a.Waiting.Job)) < 0
		}
		for jobs := class.Jobs; len(jobs) > 0; {
			at := sort.Search(len(s.asked), func(i int) bool { return precedes(jobs[0], &s.asked[i]) })
			if at == len(s.asked) {
				break
			}
			a := &s.asked[at]
			count := 1 + sort.Search(len(jobs)-1, func(i int) bool { return !precedes(jobs[i+1], a) })
			a.ahead, jobs = a.ahead.Plus(workOf(class, jobs[:count])), jobs[count:]
		}
	}
	for i := 1; i < len(s.asked); i++ {
		s.asked[i].ahead = s.asked[i].ahead.Plus(s.asked[i-1].ahead)
	}
}

// time fills in the table for the jobs that a stream is asked about.
func (p *pass) time(s *stream, streams map[streamKey]*stream, nodes *supply, table map[api.JobID]Estimate) {
	soonest := max(s.booked, p.judge.Lifts(s.asked[0].Ask, p.now))
	for i := range s.asked {
		a := &s.asked[i]
		job := a.Waiting.Job
		after := func(own api.Use) api.Time {
			minutes := int64(100 * horizon / time.Minute)
			for range 2 { // the first says how far the limits let the others get meanwhile
				all := own
				for _, other := range streams {
					if other != s {
						part := p.partAhead(other, s.rank, a.own, nodes.span(own)/nodes.span(other.work))
						part = nodes.overlap(other.ground) * min(part, float64(minutes+1)/float64(other.drains+1))
						all = all.Plus(other.work.Map(func(n int64) int64 { return int64(float64(n) * part) }))
					}
				}
				minutes = min(minutes, max(nodes.minutes(all, &job.Forecast), p.judge.Drains(a.Ask, own)))
			}
			return max(soonest, job.Spec.Begin, p.now.Add(time.Duration(minutes)*time.Minute))
		}
		e := table[job.ID]
		if e.Where == nil {
			e.Start, e.Rough = after(a.ahead), true
		}
		if e.Last = e.Start; policy.Tasks(job) > 1 {
			e.Last = max(e.Start, after(a.ahead.Plus(workOfTasks(job, policy.Tasks(job)-1))))
		}
		table[job.ID] = e
	}
}

// partAhead returns how much of another stream goes before a job, given what it would be if the two took turns.
func (p *pass) partAhead(other *stream, rank policy.Rank, own int, inTurns float64) float64 {
	lead := other.rank.Compare(rank)
	if gap := other.own - own; lead == 0 && max(gap, -gap) > p.judge.MostFairShare() {
		lead = gap
	}
	switch {
	case lead > 0:
		return 1
	case lead < 0:
		return 0
	}
	return min(1, inTurns)
}
