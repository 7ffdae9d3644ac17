package policy

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
)

// Rank puts a job ahead of all those of a lower rank, whatever their priority. Whoever may preempt a job
// outranks it, or the job would go back to the queue only to take its old place again.
type Rank struct {
	// Tier is the partition's, and Height how many QOS lie beneath the job's in a chain of preemption.
	Tier, Height int
}

// Compare orders ranks from the lowest.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Tier, other.Tier), cmp.Compare(r.Height, other.Height))
}

// Rank returns that of a job in a partition.
func (j *Judge) Rank(job *api.Job, partition string) Rank {
	if j.heights == nil {
		j.heights = j.Book.Heights()
	}
	return Rank{j.partition(partition).Tier(), j.heights[job.Spec.QOS]}
}

// Preempts reports whether there are any jobs that would make way for this one in a partition.
func (j *Judge) Preempts(job *api.Job, partition string) bool {
	tier := j.partition(partition).Tier()
	return len(j.qos(job.Spec.QOS).Preempt) > 0 ||
		slices.ContainsFunc(j.Settings.Partitions, func(p settings.Partition) bool { return p.PreemptMode.On() && p.Tier() < tier })
}

// respite is how long a job that has started again is safe from the one that it made way for. That one did not take
// the room, as when the preemption freed a limit for a job ahead of it, and the two could go round without end.
const respite = time.Hour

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
	if j.MadeWayFor(victim) == job.Ref().ID {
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
