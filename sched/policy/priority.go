package policy

import (
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// Points returns what a waiting job's priority gains now.
func (j *Judge) Points(job *api.Job) api.Points {
	points := j.OwnPoints(job)
	points.FairShare = j.FairSharePoints(job)()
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
	points.Age, points.Short = j.Waited(job.Eligible, Rounded(job.TimeLimit))
	return points
}

// Waited returns the points that a job with a [Rounded] limit has earned since it became eligible.
func (j *Judge) Waited(eligible api.Time, limit time.Duration) (age, short int) {
	if eligible == 0 || eligible >= j.now {
		return 0, 0
	}
	w := &j.weights
	waited := minutes(min(j.now.Sub(eligible), w.MaxAge.Std()))
	if limit != units.Unlimited {
		short = part(w.Short, waited, waited+minutes(limit+time.Hour))
	}
	return part(w.Age, waited, minutes(w.MaxAge.Std())), short
}

// usualLimits are in minutes.
var usualLimits = [...]time.Duration{1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 2 * 60, 3 * 60, 4 * 60, 6 * 60, 8 * 60, 12 * 60, 18 * 60,
	24 * 60, 36 * 60, 48 * 60, 3 * 1440, 5 * 1440, 7 * 1440, 14 * 1440, 30 * 1440, 365 * 1440}

// Rounded returns the time limit that a job earns points for: the next of the usual ones.
// A user's jobs so fall into a few groups, within each of which time never changes the order.
func Rounded(limit time.Duration) time.Duration {
	if limit == units.Unlimited {
		return limit
	}
	at, _ := slices.BinarySearch(usualLimits[:len(usualLimits)-1], (limit-1)/time.Minute+1)
	return usualLimits[at] * time.Minute
}

// FairSharePoints returns a gauge of the part of Points that changes as the planner starts jobs.
func (j *Judge) FairSharePoints(job *api.Job) func() int {
	if job.Pinned || job.Hold != 0 || j.weights.FairShare == 0 {
		return func() int { return 0 }
	}
	b := j.shares().member(job.User.Name, job.Spec.Account)
	return func() int { return int(float64(j.weights.FairShare) * b.fairShare()) }
}

// MostFairShare returns the most points that fair share can give.
func (j *Judge) MostFairShare() int { return j.weights.FairShare }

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
