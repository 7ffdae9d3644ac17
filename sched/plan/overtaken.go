package plan

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/policy"
)

// noteOvertaken names, of each user's jobs that wait for others to end, the oldest, if a later job has started.
// That sets the clock by which it becomes overdue. One job for each user keeps a deep queue from going first as a whole.
func (p *pass) noteOvertaken() {
	if len(p.Starts) == 0 {
		return
	}
	oldest := map[string]*api.Job{}
	older := func(job *api.Job) bool {
		known := oldest[job.User.Name]
		return known == nil || known.Overtaken == 0 && (job.Overtaken != 0 || compareIDs(job, known) < 0)
	}
	for _, job := range p.hindered {
		if older(job) {
			oldest[job.User.Name] = job
		}
	}
	for _, class := range p.leftOut {
		if job := class.Jobs[0]; older(job) && policy.Protected(job) && p.waitsForOthers(class) {
			oldest[job.User.Name] = job
		}
	}
	first := &p.Starts[0]
	for _, job := range oldest {
		if job.Overtaken == 0 && job.Ref().ID < p.latest {
			first.Overtakes = append(first.Overtakes, job.ID)
		}
	}
	slices.Sort(first.Overtakes)
}

// waitsForOthers reports whether a class that was left out would have been hindered.
func (p *pass) waitsForOthers(class *Class) bool {
	t := p.newTurn(class)
	asks, refusal := p.permitted(t)
	return t.jobs[0].Spec.Begin <= p.now && t.room > 0 && (asks == nil && !refusal.Lasting || p.open(t, asks) != nil)
}
