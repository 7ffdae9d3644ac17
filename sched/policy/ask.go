package policy

import (
	"cmp"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// Ask is a job as it runs, or would.
type Ask struct {
	Job       *api.Job
	Partition string
	Limit     time.Duration
	// Shares is nil for a job that has not been placed, which then counts at its least size.
	Shares   []api.Share
	Licenses map[string]int
	// GPUType is the one that it would get, if it names none and has not been placed.
	GPUType string
	// wait is how long it is until a job that is expected starts.
	wait time.Duration
}

func askOf(job *api.Job) Ask {
	return Ask{Job: job, Partition: job.Partition, Limit: job.TimeLimit, Shares: job.Shares}
}

// amount returns how much of a resource the job holds, and 1 for no resource.
func (a Ask) amount(resource string) (total int64) {
	if name, licensed := strings.CutPrefix(resource, book.Licenses); licensed {
		return int64(a.Licenses[name])
	}
	if resource == "" || a.Shares == nil {
		return a.least(resource)
	}
	for i := range a.Shares {
		total += amountIn(&a.Shares[i], resource)
	}
	return total
}

// onOneNode returns the most of a resource that the job holds on any node.
func (a Ask) onOneNode(resource string) (most int64) {
	if a.Shares == nil {
		nodes := int64(max(1, a.Job.Forecast.Nodes, a.Job.Spec.Need.MaxNodes))
		return (a.least(resource) + nodes - 1) / nodes
	}
	for i := range a.Shares {
		most = max(most, amountIn(&a.Shares[i], resource))
	}
	return most
}

func (a Ask) least(resource string) int64 {
	size := &a.Job.Forecast
	if kind, typed := strings.CutPrefix(resource, book.GPUs+":"); typed && strings.EqualFold(kind, cmp.Or(a.GPUType, a.Job.Spec.Need.GPUType)) {
		resource = book.GPUs
	}
	return api.Use{Jobs: 1, CPUs: int64(size.CPUs), Memory: size.Memory, Nodes: int64(size.Nodes), GPUs: int64(size.GPUs)}.Of(resource)
}

func amountIn(share *api.Share, resource string) int64 {
	// GPUs of mixed types have no GPUType, and count as every type.
	if kind, typed := strings.CutPrefix(resource, book.GPUs+":"); typed && (share.GPUType == "" || strings.EqualFold(kind, share.GPUType)) {
		resource = book.GPUs
	}
	return api.Use{CPUs: int64(share.CPUs.Len()), Memory: share.Memory, Nodes: 1, GPUs: int64(share.GPUs.Len())}.Of(resource)
}

// sharers is how many shares of a GPU cost as much as a whole one.
const sharers = 4

// load is what a job that has been placed holds. Its shares of GPUs are among gpus, and counted again in sliced.
type load struct{ cpus, memory, gpus, sliced int64 }

func (a Ask) load() (l load) {
	for i := range a.Shares {
		s := &a.Shares[i]
		l = load{l.cpus + int64(s.CPUs.Len()), l.memory + s.Memory, l.gpus + int64(s.GPUs.Len()), l.sliced + min(1, s.GPUMemory)}
	}
	return l
}

func (l load) cost(weights *settings.Priority) int64 {
	cost, gpu := l.cpus, int64(weights.GPUCost)
	if weights.MemoryUnit > 0 {
		cost = max(cost, l.memory/int64(weights.MemoryUnit))
	}
	return cost + (l.gpus-l.sliced)*gpu + l.sliced*((gpu+sharers-1)/sharers)
}

// rate returns what a job that has been placed uses in each millisecond.
func (a Ask) rate(weights settings.Priority) api.Use {
	l := a.load()
	return api.Use{Jobs: 1, Nodes: int64(len(a.Shares)), CPUs: l.cpus, Memory: l.memory, GPUs: l.gpus, Cost: l.cost(&weights)}
}

// ran returns how long a job has run, less its pauses.
func ran(job *api.Job, now api.Time) time.Duration {
	if job.Started == 0 {
		return 0
	}
	return max(0, cmp.Or(job.Ended, job.SuspendedAt, now).Sub(job.Started)-job.SuspendedFor)
}

// left returns how much longer the job may run. One without a limit has promised nothing.
func (a Ask) left(now api.Time) time.Duration {
	if a.Job.Ended != 0 || a.Limit == units.Unlimited {
		return 0
	}
	return max(0, a.wait+a.Limit-ran(a.Job, now))
}

// outlives reports whether the job may still run so long hence.
func (a Ask) outlives(now api.Time, hence time.Duration) bool {
	return a.left(now) > hence || a.Job.Ended == 0 && a.Limit == units.Unlimited
}
