package policy

import (
	"cmp"
	"maps"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/settings"
)

// Report sums up what jobs held within a period. Nothing in it fades.
type Report struct {
	period  api.Period
	weights settings.Priority
	rows    map[reportKey]api.ReportRow
}

type reportKey struct {
	user, account string
	cpus          int64
}

// NewReport returns an empty report on as much of a period as has passed.
func NewReport(period api.Period, weights settings.Priority, now api.Time) *Report {
	return &Report{api.Period{From: period.From, To: min(period.To, now)}, weights, map[reportKey]api.ReportRow{}}
}

// Add counts one attempt of a job. It holds its resources even while it is suspended.
func (r *Report) Add(job *api.Job) {
	held := int64(min(cmp.Or(job.Ended, r.period.To), r.period.To) - max(job.Started, r.period.From))
	if job.Started == 0 || held <= 0 {
		return
	}
	rate := askOf(job).rate(r.weights)
	key := reportKey{job.User.Name, job.Spec.Account, rate.CPUs}
	row := r.rows[key]
	r.rows[key] = api.ReportRow{User: key.user, Account: key.account, CPUs: key.cpus, Jobs: row.Jobs + 1,
		Used: row.Used.Plus(rate.Map(func(n int64) int64 { return times(n, held) }))}
}

// Rows returns the sums, by user, account and size.
func (r *Report) Rows() api.PeriodUse {
	return api.PeriodUse{Rows: slices.SortedFunc(maps.Values(r.rows), func(a, b api.ReportRow) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account), cmp.Compare(a.CPUs, b.CPUs))
	})}
}
