package node

import (
	"reflect"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/node/probe"
)

// amend changes the node's condition, and tells the scheduler if that is news. The edit replaces slices, and never writes through them.
func (a *agent) amend(edit func(*api.Condition)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.description.Condition
	if edit(&a.description.Condition); !reflect.DeepEqual(before, a.description.Condition) {
		a.described.Ring()
	}
}

// setClosure keeps new jobs off the node or, with an empty reason, lifts the closure of that kind.
func (a *agent) setClosure(c api.Closure) {
	a.amend(func(condition *api.Condition) {
		var kept []api.Closure
		for _, old := range condition.Closures {
			if old.Kind != c.Kind {
				kept = append(kept, old)
			} else if c.Since == 0 {
				c.Since = old.Since
			}
		}
		if c.Since == 0 {
			c.Since = api.At(clock.Now())
		}
		if c.Reason != "" {
			at := len(kept)
			if i := slices.IndexFunc(kept, func(other api.Closure) bool { return other.Kind > c.Kind }); i >= 0 {
				at = i
			}
			kept = slices.Insert(kept, at, c)
		}
		condition.Closures = kept
	})
}

func (a *agent) readings() api.Readings {
	r := a.gpuReadings()
	r.Now, r.Load, r.Jobs = api.At(clock.Now()), probe.Load(), a.runner.Readings()
	return r
}
