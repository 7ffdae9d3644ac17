package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
)

// Rank puts a job ahead of all those of a lower rank, whatever their priority. Whoever may preempt a job
// outranks it, or the job would go back to the queue only to take its old place again.
type Rank struct {
	// Tier is the partition's, and Height that of the job's QOS: see heightsOf.
	Tier, Height int
}

// Compare orders ranks from the lowest.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Tier, other.Tier), cmp.Compare(r.Height, other.Height))
}

// Rank returns that of a job in a partition.
func (j *Judge) Rank(job *api.Job, partition string) Rank {
	if j.heights == nil {
		j.heights = heightsOf(j.Book)
	}
	return Rank{j.partition(partition).Tier(), j.heights[job.Spec.QOS]}
}

// heightsOf puts each QOS above those that it preempts. One that nobody preempts has no need to be beneath any, so it rises
// to normal and to those of a lower Priority. Otherwise, letting normal preempt guests would put it ahead of an urgent QOS.
func heightsOf(b *book.Book) map[string]int {
	needed := b.Heights()
	heights := maps.Clone(needed)
	if len(needed) == 0 {
		return heights
	}
	for i := range b.QOS {
		q, height, preempted := &b.QOS[i], needed[b.QOS[i].Name], false
		for k := range b.QOS {
			other := &b.QOS[k]
			if preempted = preempted || slices.Contains(other.Preempt, q.Name); other.Priority < q.Priority || other.Name == book.Normal {
				height = max(height, needed[other.Name])
			}
		}
		if !preempted {
			heights[q.Name] = height
		}
	}
	return heights
}

// Preempts reports whether there are any jobs that would make way for this one in a partition.
func (j *Judge) Preempts(job *api.Job, partition string) bool {
	tier := j.partition(partition).Tier()
	return len(j.qos(job.Spec.QOS).Preempt) > 0 ||
		slices.ContainsFunc(j.Settings.Partitions, func(p settings.Partition) bool { return p.PreemptMode.On() && p.Tier() < tier })
}

// respite is how long a job that has started again is safe from the one that it made way for. That one did not take
// the room, as when the preemption freed a limit for a job ahead of it, and the two could go round without end.
// If it came straight back, it is safe from all that were waiting then, or two of them could take turns at it.
const respite = time.Hour

func cameStraightBack(job *api.Job) bool { return job.Started.Sub(job.Submitted) < time.Minute }

// Notice returns the terms on which a running job makes way for one that would start in a partition,
// and from when it can be given them. It returns nil if the job need not make way.
func (j *Judge) Notice(victim, job *api.Job, partition string) (notice *api.Preemption, from api.Time) {
	tier, home, qos := j.partition(partition).Tier(), j.partition(victim.Partition), j.qos(victim.Spec.QOS)
	var mode settings.PreemptMode
	switch {
	case tier >= home.Tier() && slices.Contains(j.qos(job.Spec.QOS).Preempt, qos.Name):
		mode = cmp.Or(qos.PreemptMode, settings.PreemptRequeue)
	case tier > home.Tier():
		mode = home.PreemptMode
	}
	if !mode.On() {
		return nil, 0
	}
	exempt := qos.ExemptTime
	if made := j.MadeWayFor(victim); made == job.Ref().ID || made != 0 && cameStraightBack(victim) && job.Eligible <= victim.Started {
		exempt = max(exempt, respite)
	}
	grace := max(qos.GraceTime, home.GraceTime.Std())
	return &api.Preemption{For: job.Ref().ID, At: j.now.Add(grace), Cancel: mode == settings.PreemptCancel}, victim.Started.Add(exempt)
}

// Expendable orders running jobs by which should make way first: the lowest in rank and QOS, and then the one with least to lose.
func (j *Judge) Expendable(a, b *api.Job) int {
	return cmp.Or(j.Rank(a, a.Partition).Compare(j.Rank(b, b.Partition)), cmp.Compare(j.qos(a.Spec.QOS).Priority, j.qos(b.Spec.QOS).Priority),
		cmp.Compare(b.Started, a.Started), cmp.Compare(b.ID, a.ID))
}
