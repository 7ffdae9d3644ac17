package plan

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

const (
	// maxAhead is where the count of the jobs ahead stops, and namedAhead how many are listed.
	maxAhead   = api.MaxAhead
	namedAhead = 5
)

// Obstacles says what keeps a class off each node of its partitions when its turn comes, by the node's index.
// The phrase for any other node is empty.
func Obstacles(site *Site, queue Queue, class *Class, now api.Time) []string {
	p, job := run(site, queue, now, class), class.Jobs[0]
	phrases := make([]string, len(site.Nodes))
	for _, name := range job.Spec.Partitions {
		part := site.partition(name)
		if part == nil {
			continue
		}
		q := p.inquire(job, class.Demand, p.shorten(job.Spec, min(job.TimeLimit, TimeLimit(job.Spec, part.Partition))))
		for _, node := range part.Members {
			phrases[node] = cmp.Or(phrases[node], q.obstacle(node))
		}
	}
	return phrases
}

// Prospect is where a job stands in the queue.
type Prospect struct {
	// Ahead lists the first few of the Count jobs that go before it, and could use some of its nodes.
	Ahead []api.Job
	Count int
}

// Foresee goes through the queue in its present order until it comes to a job. It leaves out those that wait for anything but room.
func Foresee(site *Site, queue Queue, job Waiting, now api.Time) (view Prospect) {
	queue.With, queue.Without = []*Class{job.Class}, job.Class
	p := newPass(site, queue, now)
	defer p.calendar.release()
	own, _ := p.options(job.Job, job.Class.Demand)
	wanted := make([]bool, len(site.Nodes))
	for _, o := range own {
		for _, node := range o.nodes {
			wanted[node] = true
		}
	}
	line := p.newLine(false)
	for t := line.first(); t != nil && t.jobs[0] != job.Job && view.Count < maxAhead; t = line.first() {
		if t.options == nil && !p.competes(t, wanted) || t.room <= 0 {
			if t.options = nil; t.class == job.Class && len(t.ranks) == 1 {
				break
			}
			line.blocked()
			continue
		}
		view.add(t)
		line.passed()
	}
	return view
}

func (p *pass) competes(t *turn, wanted []bool) bool {
	asks, _ := p.permitted(t)
	return t.jobs[0].Spec.Begin <= p.now && slices.ContainsFunc(p.open(t, asks), func(o option) bool {
		return slices.ContainsFunc(o.nodes, func(n int) bool { return wanted[n] })
	})
}

// add counts the job whose turn it is. The tasks of an array are listed as one.
func (v *Prospect) add(t *turn) {
	v.Count++
	job := *t.jobs[0]
	if len(t.tasks) > 0 {
		job.Array.Tasks = ranges.Of(t.tasks.Min())
	}
	if last := len(v.Ahead) - 1; last >= 0 && v.Ahead[last].ID == job.ID {
		v.Ahead[last].Array.Tasks = v.Ahead[last].Array.Tasks.Union(job.Array.Tasks)
	} else if len(v.Ahead) < namedAhead {
		v.Ahead = append(v.Ahead, job)
	}
}
