package plan

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
)

// Holding is what one job holds, and when its time limit takes it back.
type Holding struct {
	Job      *api.Job
	Shares   []api.Share
	Licenses map[string]int
	Until    api.Time
}

// Holdings is what all jobs hold, kept from pass to pass in the form that a pass reads.
// Fetching thousands of jobs from all over the heap would take longer than the rest of the pass.
type Holdings struct {
	nodes    map[*api.Node]*tenancy
	licenses map[string]*tenancy
	// ends has each job's Until, in order.
	ends []api.Time
}

// tenancy is what jobs hold of one node or licence.
type tenancy struct {
	// entries are in order, the last to end first. The rest sums them up.
	entries  []entry
	used     amount
	sliced   uint64
	firstEnd api.Time
	// gpuEnds has the times at which the first few GPUs come free. The rest of it means nothing.
	gpuEnds [8]api.Time
}

// NewHoldings returns those of a site on which nothing runs.
func NewHoldings() Holdings {
	return Holdings{nodes: map[*api.Node]*tenancy{}, licenses: map[string]*tenancy{}}
}

// Add enters a job, which must be removed before any of this changes.
func (all *Holdings) Add(h Holding, node func(name string) *api.Node) {
	e := entry{until: h.Until, need: &h.Job.Spec.Need, job: h.Job}
	for i := range h.Shares {
		enter(all.nodes, node(h.Shares[i].Node), e.of(&h.Shares[i]))
	}
	for name, count := range h.Licenses {
		e.cpus = count
		enter(all.licenses, name, e)
	}
	at, _ := slices.BinarySearch(all.ends, h.Until)
	all.ends = slices.Insert(all.ends, at, h.Until)
}

// Remove undoes Add.
func (all *Holdings) Remove(h Holding, node func(name string) *api.Node) {
	for i := range h.Shares {
		leave(all.nodes, node(h.Shares[i].Node), h.Job)
	}
	for name := range h.Licenses {
		leave(all.licenses, name, h.Job)
	}
	if at, found := slices.BinarySearch(all.ends, h.Until); found {
		all.ends = slices.Delete(all.ends, at, at+1)
	}
}

func enter[K comparable](all map[K]*tenancy, key K, e entry) {
	if all[key] == nil {
		all[key] = new(tenancy)
	}
	t := all[key]
	at, _ := slices.BinarySearchFunc(t.entries, e, func(a, b entry) int { return cmp.Compare(b.until, a.until) })
	t.entries = slices.Insert(t.entries, at, e)
	t.sum()
}

func leave[K comparable](all map[K]*tenancy, key K, job *api.Job) {
	t := all[key]
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.job == job })
	if t.sum(); len(t.entries) == 0 {
		delete(all, key)
	}
}

func (t *tenancy) sum() {
	t.used, t.sliced = amount{}, 0
	for i := range t.entries {
		e := &t.entries[i]
		for range ones(e.gpus &^ t.used.gpus) {
			copy(t.gpuEnds[1:], t.gpuEnds[:])
			t.gpuEnds[0] = e.until
		}
		t.used, t.firstEnd = amount{t.used.cpus + e.cpus, t.used.memory + e.memory, t.used.tmp + e.tmp, t.used.gpus | e.gpus}, e.until
		if e.slice > 0 {
			t.sliced |= e.gpus
		}
	}
}

// begin gives a diary the entries of a tenancy, if there is one, which it copies before it changes them.
// A job that should have ended is taken to do so soon.
func (d *diary) begin(t *tenancy, soon api.Time) {
	if t == nil {
		return
	}
	d.entries, d.freeNow, d.sliced = slices.Clip(t.entries), d.freeNow.minus(t.used), t.sliced
	d.ran, d.before = len(t.entries), t
	if t.firstEnd < soon {
		d.entries = slices.Clone(d.entries)
		for i := range d.entries {
			d.entries[i].until = max(d.entries[i].until, soon)
		}
	}
}
