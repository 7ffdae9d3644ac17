package state

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/plan"
)

// scratchQuota is the reason of a job whose user must first clear some scratch.
const scratchQuota = "ScratchQuota"

// bars returns the function that says which nodes a job must keep off.
// Whatever that reads of a job must be in its familyKey.
func (s *State) bars() func(*api.Job) map[string]plan.Bar {
	var strict []*node
	for _, n := range s.nodeOrder {
		if len(n.Condition.OverQuota) > 0 {
			strict = append(strict, n)
		}
	}
	return func(job *api.Job) map[string]plan.Bar {
		if strict == nil {
			return nil
		}
		bars := map[string]plan.Bar{}
		for _, n := range strict {
			if slices.Contains(n.Condition.OverQuota, job.User.Name) {
				bars[n.Name] = plan.Bar{Reason: scratchQuota, Why: job.User.Name + " is over the scratch quota there: `sitebox scratch` shows what to clear"}
			}
		}
		return bars
	}
}
