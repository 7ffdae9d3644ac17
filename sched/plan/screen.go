package plan

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/sched/policy"
)

// size is what a class needs at the least, as far as that is known without a node.
type size [7]int64

// The parts of a size. One that names no time limit has 0 for it.
const (
	nodeCPUs = iota
	nodeGPUs
	nodeMemory
	allNodes
	allCPUs
	allGPUs
	leastTime
)

func sizeOf(d *Demand, spec *api.Spec) size {
	m, nodes := d.least, d.minNodes
	return size{
		nodeCPUs: int64(m.cpus), nodeGPUs: int64(m.gpus), nodeMemory: m.memory, allNodes: int64(nodes),
		allCPUs:   int64(max(m.cpus*nodes, d.cpus(d.need.Tasks, d.need.GPUs))),
		allGPUs:   int64(max(m.gpus*nodes, d.gpus(d.need.Tasks, d.need.GPUs))),
		leastTime: int64(cmp.Or(spec.TimeMin, spec.TimeLimit)),
	}
}

func (s size) least(other size) size {
	for i := range s {
		s[i] = min(s[i], other[i])
	}
	return s
}

func (s *size) within(other *size) bool {
	for i := range s {
		if s[i] > other[i] {
			return false
		}
	}
	return true
}

// screen tells, for one family at one point in a pass, which sizes are worth a try: those that might start,
// book room, or have room made. A try of any other would change nothing but its own reason.
type screen struct {
	*pass
	job    *api.Job
	demand *Demand
	lots   []lot
	// smallest stands in for a job of the size in question, before the limits.
	smallest api.Job
}

// lot is some nodes of a partition that a family could use.
type lot struct {
	*Partition
	*ground
	// hopeful means that a try does something even without room, and usual is the limit of a job that names none.
	hopeful bool
	usual   time.Duration
}

// screenFor returns the screen of a class's family, which holds until the pass does anything else.
func (p *pass) screenFor(class *Class) *screen {
	job, d, s := class.Jobs[0], class.Demand, &p.screen
	s.pass, s.job, s.demand, s.lots = p, job, d, s.lots[:0]
	if job.Spec.Begin > p.now {
		p.wakeAt(job.Spec.Begin)
		return s
	}
	if p.reservationBars(job) != "" {
		return s
	}
	mayBeFirst := !p.calendar.full() && p.calendar.licensed(d, p.now, p.now+1)
	for _, name := range job.Spec.Partitions {
		part := p.site.partition(name)
		if part == nil || !part.State.Starts() {
			continue
		}
		l := lot{Partition: part}
		if job.Spec.TimeLimit == 0 && !p.judge.Timed(job, name) {
			l.usual = p.shortest(job, name, TimeLimit(job.Spec, part.Partition))
		}
		busy := p.mayBook() || p.hunted < hunts && p.judge.Preempts(job, name)
		for _, l.ground = range p.groundsOf(job, d, part) {
			l.hopeful = busy || mayBeFirst && !l.ground.waitedFor(p.contested)
			s.lots = append(s.lots, l)
		}
	}
	return s
}

// anyMayStart is false only if no class has room now, or could have it made.
func (p *pass) anyMayStart() bool {
	mayStart := func(class *Class, floor *size) bool {
		s := p.screenFor(class)
		for i := range s.lots {
			s.lots[i].hopeful = p.judge.Preempts(s.job, s.lots[i].Name)
		}
		return s.worth(floor)
	}
	for f := range p.queue.Families {
		if len(f.racks) > 0 && mayStart(f.racks[0].head, &f.floor) || slices.ContainsFunc(f.overtaken, func(c *Class) bool { return mayStart(c, &c.size) }) {
			return true
		}
	}
	return false
}

func (s *screen) worth(asked *size) bool {
	if s.job.Spec.Deadline != 0 { // which it may have missed
		return true
	}
	for i := range s.lots {
		if l := &s.lots[i]; time.Duration(asked[leastTime]) <= MaxTime(l.Partition.Partition) && s.roomy(l, *asked) && !s.overLimit(l, asked) {
			return true
		}
	}
	return false
}

func (s *screen) roomy(l *lot, asked size) bool {
	if l.hopeful {
		asked[leastTime] = 0
		return l.ever.admits(&asked, l.ground, l.open, func(node int) room {
			empty := s.site.Nodes[node].newDiary(asItIs)
			return empty.at(l.lens, 0)
		})
	}
	limit := s.shorten(s.job.Spec, cmp.Or(time.Duration(asked[leastTime]), l.usual))
	return s.calendar.licensed(s.demand, s.now, s.now+1) && s.calendar.mayFit(l.ground, asked, limit)
}

// mayFit is true of every size that could start on a ground now, for so long. A second no costs next to nothing.
func (c *calendar) mayFit(g *ground, asked size, limit time.Duration) bool {
	asked[leastTime] = int64(limit)
	nodes := g.open
	if asked[nodeGPUs] > 0 {
		if g.withGPUs == nil {
			g.withGPUs = c.spare.numbers.take(len(nodes))[:0]
			for _, node := range nodes {
				if d := &c.nodes[node]; d.freeNow.gpus|d.sliced != 0 {
					g.withGPUs = append(g.withGPUs, node)
				}
			}
		}
		nodes = g.withGPUs
	}
	until := End(c.now, limit)
	if own := g.lens.own; own != nil { // as narrow cuts it
		_, end := own.window(c.now)
		until = min(until, end)
	}
	return g.now.admits(&asked, g, nodes, func(node int) room {
		if d := &c.nodes[node]; asked.mayGoIn(d) {
			return d.during(g.lens, c.now, until)
		}
		return room{}
	})
}

func (s *size) mayGoIn(d *diary) bool {
	return minimum{int(s[nodeCPUs]), int(s[nodeGPUs]), s[nodeMemory], true}.within(d.freeNow, d.sliced)
}

func (s *screen) overLimit(l *lot, asked *size) bool {
	s.smallest = api.Job{User: s.job.User, Spec: s.job.Spec}
	s.smallest.Forecast = api.Forecast{Nodes: int(asked[allNodes]), CPUs: int(asked[allCPUs]), Memory: asked[nodeMemory] * asked[allNodes]}
	if !s.demand.need.SharesGPU() {
		s.smallest.Forecast.GPUs = int(asked[allGPUs])
	}
	limit := s.shorten(s.job.Spec, cmp.Or(time.Duration(asked[leastTime]), time.Second))
	return s.judge.RulesOut(policy.Ask{Job: &s.smallest, Partition: l.Name, Limit: limit, Licenses: s.demand.Licenses})
}

// misfits remembers the least sizes for which some nodes had no room. Within a pass, room only shrinks.
type misfits []size

// admits is true of every size for which the nodes have room, and of few others.
func (m *misfits) admits(asked *size, g *ground, among []int, free func(node int) room) bool {
	for i := range *m {
		if (*m)[i].within(asked) {
			return false
		}
	}
	var nodes, cpus, gpus int64
	for _, node := range among {
		r := free(node)
		if r.tasks == 0 || int64(r.cpus) < asked[nodeCPUs] || r.memory < asked[nodeMemory] || g.lens.need.Exclusive && r.cpus < r.whole.cpus {
			continue
		}
		here := int64(ones(g.lens.suitable(&g.site.Nodes[node], r.gpus|r.shared)))
		if here < asked[nodeGPUs] {
			continue
		}
		if nodes, cpus, gpus = nodes+1, cpus+int64(r.cpus), gpus+here; nodes >= asked[allNodes] && cpus >= asked[allCPUs] && gpus >= asked[allGPUs] {
			return true
		}
	}
	*m = append(slices.DeleteFunc(*m, func(old size) bool { return asked.within(&old) }), *asked)
	return false
}
