package policy

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
)

// Tenures is what fair share needs to know of the running jobs. It is kept from pass to pass, so that none need fetch them.
type Tenures map[api.Payer][]tenure

type tenure struct {
	job api.JobID
	load
	// since is the job's start, put off by its pauses, and stopped is zero while its clock runs.
	since, stopped api.Time
}

// Add enters a job that holds resources. It must be removed before it changes.
func (all Tenures) Add(job *api.Job) {
	payer := PayerOf(job)
	all[payer] = append(all[payer], tenure{job.ID, askOf(job).load(), job.Started.Add(job.SuspendedFor), cmp.Or(job.Ended, job.SuspendedAt)})
}

// Remove undoes Add.
func (all Tenures) Remove(job *api.Job) {
	payer := PayerOf(job)
	if all[payer] = slices.DeleteFunc(all[payer], func(t tenure) bool { return t.job == job.ID }); len(all[payer]) == 0 {
		delete(all, payer)
	}
}

func (t *tenure) ran(now api.Time) time.Duration { return max(0, cmp.Or(t.stopped, now).Sub(t.since)) }
