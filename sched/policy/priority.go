package policy

import (
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// Points returns what a waiting job's priority gains now.
func (j *Judge) Points(job *api.Job) api.Points {
	points := j.OwnPoints(job)
	points.FairShare = j.FairSharePoints(job)
	return points
}

// OwnPoints is Points without fair share.
//
// Waiting counts in whole minutes, and a short limit earns its points by waiting too.
// So a burst of one user's jobs keeps the order in which it was submitted.
func (j *Judge) OwnPoints(job *api.Job) api.Points {
	if job.Pinned || job.Hold != 0 {
		return api.Points{}
	}
	w := &j.weights
	points := api.Points{QOS: part(w.QOS, int64(j.qos(job.Spec.QOS).Priority), int64(j.topQOS))}
	for _, name := range job.Spec.Partitions {
		points.Partition = max(points.Partition, part(w.Partition, int64(j.partition(name).Factor()), int64(j.topFactor)))
	}
	if job.Eligible != 0 && job.Eligible < j.now {
		waited, longest := minutes(min(j.now.Sub(job.Eligible), w.MaxAge.Std())), minutes(w.MaxAge.Std())
		if points.Age = part(w.Age, waited, longest); job.TimeLimit != units.Unlimited {
			points.Short = part(w.Short, waited, waited+minutes(job.TimeLimit+time.Hour))
		}
	}
	return points
}

// FairSharePoints is the part of Points that changes as the planner starts jobs.
func (j *Judge) FairSharePoints(job *api.Job) int {
	if job.Pinned || job.Hold != 0 || j.weights.FairShare == 0 {
		return 0
	}
	return int(float64(j.weights.FairShare) * j.FairShare(job.User.Name, job.Spec.Account))
}

func part(weight int, of, whole int64) int { return int(int64(weight) * of / max(1, whole)) }

func minutes(d time.Duration) int64 { return int64(d / time.Minute) }

// Overdue returns when a job that others have overtaken goes ahead of them, or zero.
func (j *Judge) Overdue(job *api.Job) api.Time {
	if job.Overtaken == 0 || !Protected(job) {
		return 0
	}
	return job.Overtaken.Add(j.weights.Patience.Std())
}

// Protected reports whether a job is kept from starving. One whose priority has been lowered on purpose is not.
func Protected(job *api.Job) bool { return job.Priority >= api.BasePriority }
