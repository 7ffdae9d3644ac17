package plan

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

const (
	// foresight is how many jobs ahead of one are booked, to find when it should start.
	foresight = 200
	// maxAhead is where the count of the jobs ahead stops, and namedAhead how many are listed.
	maxAhead   = 100_000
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
	// Start and Where are zero if it is too far back to tell, or could not start however long it waited.
	Start api.Time
	Where []string
}

// Foresee goes through the queue in its present order, booking room for each job, until it comes to the one given.
// A pass books only for the first of a class, which is enough to decide by but not to tell everyone their time.
func Foresee(site *Site, queue Queue, class *Class, job *api.Job, now api.Time) (view Prospect) {
	p := newPass(site, queue, now)
	own, _ := p.options(job, class.Demand)
	wanted := make([]bool, len(site.Nodes))
	for _, o := range own {
		for _, node := range o.nodes {
			wanted[node] = true
		}
	}
	rivals, seen := map[*turn]bool{}, 0
	for t, options := range p.inTurn() {
		rival, known := rivals[t]
		if !known {
			rival = slices.ContainsFunc(options, func(o option) bool { return slices.ContainsFunc(o.nodes, func(n int) bool { return wanted[n] }) })
			rivals[t] = rival
		}
		var wait Wait
		if (rival || t.jobs[0] == job) && view.Count <= foresight {
			p.book(t, options, now, &wait)
		}
		if t.jobs[0] == job {
			view.Start, view.Where = wait.Start, wait.Where
			break
		}
		if rival {
			view.add(t)
		}
		if seen++; seen == maxAhead {
			break
		}
	}
	return view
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
