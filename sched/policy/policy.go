// Package policy says whose turn it is, how much each may have, and who makes way for whom.
//
// It knows nothing of machines: the planner asks it about each class of jobs, and tells it of each start.
// Only the [Ledger] is replicated, and that uses whole numbers alone. The rest is the leader's judgement,
// which reaches the log as outcomes.
package policy

import (
	"cmp"
	"iter"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
)

// Site is what policy is judged from.
type Site struct {
	Settings *settings.Settings
	Book     *book.Book
	Ledger   Ledger
	// Running yields the jobs that hold resources, in any order, and Tenures has the same jobs.
	Running iter.Seq[*api.Job]
	Tenures Tenures
	// Licenses returns those that a running job holds.
	Licenses func(*api.Job) map[string]int
	// MadeWayFor returns the job that last preempted a running one, if any.
	MadeWayFor func(*api.Job) api.JobID
}

// Judge answers questions about one instant. It works things out when first asked, so it is not safe for concurrent use.
type Judge struct {
	Site
	now     api.Time
	weights settings.Priority

	// lawless means that the site is known to have no limits.
	lawless  bool
	tree     *tree
	rules    map[rulesKey][]rule
	tallies  tallies
	promises []promise
	heights  map[string]int
	// topQOS and topFactor are the highest Priority of a QOS, and of a partition.
	topQOS, topFactor int
}

// NewJudge returns the judge of a site at one instant. The zero Site has the default policy, and no past.
func NewJudge(site Site, now api.Time) *Judge {
	site.Settings, site.Book = cmp.Or(site.Settings, &settings.Settings{}), new(cmp.Or(site.Book, &book.Book{}).InForce())
	if site.Running == nil {
		site.Running = func(func(*api.Job) bool) {}
	}
	j := &Judge{Site: site, now: now, weights: site.Settings.Priority.InForce(), rules: map[rulesKey][]rule{}}
	j.lawless = site.Book.Open() && len(site.Book.Members) == 0 && len(site.Book.Accounts[0].Limits) == 0
	for i := range site.Book.QOS {
		j.topQOS, j.lawless = max(j.topQOS, site.Book.QOS[i].Priority), j.lawless && len(site.Book.QOS[i].Limits) == 0
	}
	for i := range site.Settings.Partitions {
		j.topFactor = max(j.topFactor, site.Settings.Partitions[i].Factor())
	}
	return j
}

// Start counts a job that the planner has just started, towards fair share and the limits.
func (j *Judge) Start(a Ask) {
	j.Claim(a)
	cost := j.standingCost(a.load(), 0, int64(j.qos(a.Job.Spec.QOS).Thousandths()))
	j.shares().member(a.Job.User.Name, a.Job.Spec.Account).add(cost)
}

// qos returns a QOS. One that has gone, as a requeued job's may have, grants and forbids nothing.
func (j *Judge) qos(name string) *book.QOS {
	if q := j.Book.QOS.Get(name); q != nil {
		return q
	}
	return &book.QOS{Name: name}
}

func (j *Judge) partition(name string) *settings.Partition {
	if p := j.Settings.Partition(name); p != nil {
		return p
	}
	return &settings.Partition{Name: name}
}
