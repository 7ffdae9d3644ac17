package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/units"
)

const minute = int64(time.Minute / time.Millisecond)

// Allow says whether the limits let a job start now, and for how long. A job that
// names no time limit, or that has a --time-min, is cut to the longest that they allow.
func (j *Judge) Allow(a Ask) (time.Duration, *Refusal) {
	a.Limit = j.TimeLimit(a)
	if refusal := j.Barred(a.Job.Spec, a.Partition); refusal != nil {
		return a.Limit, refusal
	}
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if refusal := j.check(r, a); refusal != nil {
			return a.Limit, refusal
		}
	}
	return a.Limit, nil
}

// RulesOut reports whether the limits refuse a job that has not been placed, and any like it that is larger or longer.
func (j *Judge) RulesOut(a Ask) bool {
	return j.Barred(a.Job.Spec, a.Partition) != nil || slices.ContainsFunc(j.rulesFor(a.Job, a.Partition), func(r rule) bool {
		return r.kind.Measure != book.Least && r.kind.Scope != book.PerNode && j.check(r, a) != nil
	})
}

// Measures reports whether a limit on some resource bears on a job.
func (j *Judge) Measures(job *api.Job, partition string) bool {
	return slices.ContainsFunc(j.rulesFor(job, partition), func(r rule) bool { return r.Of != "" })
}

// Timed reports whether a limit on minutes bears on a job, whose size may then decide its time limit.
func (j *Judge) Timed(job *api.Job, partition string) bool {
	return slices.ContainsFunc(j.rulesFor(job, partition), func(r rule) bool { return r.kind.Timed() })
}

// TimeLimit returns the limit that a job gets, given the one that its partition would give it.
func (j *Judge) TimeLimit(a Ask) time.Duration {
	spec, site := a.Job.Spec, &j.Settings.Rules
	if spec.TimeLimit != 0 && spec.TimeMin == 0 {
		return a.Limit
	}
	longest := a.Limit
	if spec.TimeLimit == 0 && j.partition(a.Partition).DefaultTime == 0 {
		longest = min(longest, cmp.Or(site.DefaultTime.Std(), longest))
	}
	if spec.Interactive {
		longest = min(longest, cmp.Or(site.InteractiveTime.Std(), longest))
	}
	for _, r := range j.rulesFor(a.Job, a.Partition) {
		if rate := j.cost(r, a, time.Minute); r.kind.Timed() && rate > 0 {
			room := r.Value * minute
			if r.kind.Measure == book.Spent {
				room -= j.tally(r).spent
			}
			if room/rate < minutes(longest) {
				longest = time.Duration(max(1, room/rate)) * time.Minute
			}
		}
	}
	return max(longest, min(a.Limit, spec.TimeMin))
}

func (j *Judge) check(r rule, a Ask) *Refusal {
	needs, taken := a.amount(r.Of), int64(0)
	switch {
	case r.kind.Measure == book.Least && needs < r.Value && !a.mayGrow():
		return r.refuse(needs, 0)
	case r.kind.Measure == book.Least || r.kind.Measure == book.Submitted || needs == 0:
		return nil
	case r.kind.Timed():
		return j.checkMinutes(r, a)
	case r.kind.Scope == book.PerNode:
		needs = a.onOneNode(r.Of)
	case r.kind.Scope != book.PerJob:
		t := j.tally(r)
		if taken = t.taken; t.nodes != nil && needs <= r.Value {
			needs = t.further(a)
		}
	}
	if taken+needs > r.Value {
		return r.refuse(needs, taken)
	}
	return nil
}

// mayGrow reports whether a job that has not been placed is likely to get more than its least size.
func (a Ask) mayGrow() bool { return a.Shares == nil && a.Job.Spec.Need.Exclusive }

// checkMinutes lets a job start only if all of its time limit fits, so that none is ever ended for a limit.
func (j *Judge) checkMinutes(r rule, a Ask) *Refusal {
	t, needs := &tally{}, j.cost(r, a, a.Limit)
	if r.kind.Scope != book.PerJob {
		t = j.tally(r)
	}
	if needs == 0 || plus(plus(t.spent, t.taken), needs) <= r.Value*minute && a.Limit != units.Unlimited {
		return nil
	}
	shown := needs/minute + min(1, needs%minute)
	if a.Limit == units.Unlimited {
		shown = math.MaxInt64
	}
	refusal := r.refuse(shown, plus(t.spent, t.taken)/minute)
	refusal.Lasting = refusal.Lasting || plus(t.spent, needs) > r.Value*minute
	return refusal
}

// Confined returns a test of the nodes that a job must keep to, because a limit on nodes is used up, or nil.
func (j *Judge) Confined(job *api.Job, partition string) (allows func(node string) bool) {
	var sets []map[string]bool
	for _, r := range j.rulesFor(job, partition) {
		if r.Of == book.Nodes && r.kind.Measure == book.Held && r.kind.Scope != book.PerJob && j.tally(r).taken >= r.Value {
			sets = append(sets, j.tally(r).nodes)
		}
	}
	if sets == nil {
		return nil
	}
	return func(node string) bool {
		return !slices.ContainsFunc(sets, func(set map[string]bool) bool { return !set[node] })
	}
}

// CountsTypes reports whether a limit on one type of GPU bears on a job.
func (j *Judge) CountsTypes(a Ask) bool {
	return slices.ContainsFunc(j.rulesFor(a.Job, a.Partition), func(r rule) bool { return strings.HasPrefix(r.Of, book.GPUs+":") })
}

// Barred says if a partition is closed to a job's account or QOS.
func (j *Judge) Barred(spec *api.Spec, partition string) *Refusal {
	switch p := j.partition(partition); {
	case len(p.AllowAccounts) > 0 && !j.Book.Within(spec.Account, p.AllowAccounts...), len(p.DenyAccounts) > 0 && j.Book.Within(spec.Account, p.DenyAccounts...):
		return &Refusal{AccountNotAllowed, fmt.Sprintf("partition %s is not open to account %s", partition, spec.Account), true}
	case len(p.AllowQOS) > 0 && !slices.Contains(p.AllowQOS, spec.QOS), slices.Contains(p.DenyQOS, spec.QOS):
		return &Refusal{QOSNotAllowed, fmt.Sprintf("partition %s is not open to QOS %s", partition, spec.QOS), true}
	}
	return nil
}

// Slurm's words for a job that is Barred.
const (
	AccountNotAllowed = "AccountNotAllowed"
	QOSNotAllowed     = "QOSNotAllowed"
)

// Denies reports whether a job that could never start in a partition is refused at submission, and not left to wait.
func (j *Judge) Denies(job *api.Job, partition string) bool {
	return slices.ContainsFunc(j.qosFor(job, partition), func(name string) bool { return j.qos(name).Has(book.DenyOnLimit) })
}

// Queued is what limits on submitted jobs tell jobs apart by.
type Queued struct {
	api.Payer
	// Partitions are joined by commas.
	Partitions string
}

// QueuedOf returns what a job counts as.
func QueuedOf(job *api.Job) Queued {
	return Queued{PayerOf(job), strings.Join(job.Spec.Partitions, ",")}
}

// Tasks counts a job, or the tasks that it stands for.
func Tasks(job *api.Job) int { return max(1, job.Array.Tasks.Len()) }

// Submit says whether the limits let a job join those in the queue. If it is there already, was is its old form.
func (j *Judge) Submit(job, was *api.Job, queue map[Queued]int) *Refusal {
	for _, partition := range job.Spec.Partitions {
		for _, r := range j.rulesFor(job, partition) {
			if r.kind.Measure != book.Submitted || was != nil && j.covers(r.holder, PayerOf(was), was.Spec.Partitions...) {
				continue
			}
			taken := 0
			for q, count := range queue {
				if j.covers(r.holder, q.Payer, strings.Split(q.Partitions, ",")...) {
					taken += count
				}
			}
			if int64(taken+Tasks(job)) > r.Value {
				return r.refuse(int64(Tasks(job)), int64(taken))
			}
		}
	}
	return nil
}

// Counts reports whether any limit on submitted jobs bears on a job.
func (j *Judge) Counts(job *api.Job) bool {
	return slices.ContainsFunc(job.Spec.Partitions, func(partition string) bool {
		return slices.ContainsFunc(j.rulesFor(job, partition), func(r rule) bool { return r.kind.Measure == book.Submitted })
	})
}
