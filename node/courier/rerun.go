package courier

import (
	"context"
	"slices"

	"sitebox/internal/api"
)

// isOvertaken reports whether a job that has left the copy is running again, from a copy that was made without these results,
// as when this node was down. Were they to take their names at home, those of the later run would have to give way.
func (s *stagedCopy) isOvertaken(ctx context.Context, left []api.Attempt) bool {
	if len(left) == 0 {
		return false
	}
	query := api.JobQuery{Filter: api.Filter{States: []api.State{api.Running, api.Suspended, api.Completing}}, Steps: true}
	for _, attempt := range left {
		query.Filter.Jobs = append(query.Filter.Jobs, api.Ref{ID: attempt.Job})
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	list, _ := api.Jobs.Call(ctx, s.c.Scheduler, query) // results do not wait for a scheduler
	return slices.ContainsFunc(list.Jobs, func(j api.Job) bool {
		rerun := slices.ContainsFunc(left, func(a api.Attempt) bool { return a.Job == j.ID && a.Restarts < j.Restarts })
		if !rerun || s.Shared && slices.Contains(j.Nodes(), s.c.Node) { // there it has this very copy
			return false
		}
		// Until it has a step or is being copied, it waits for these results.
		return len(j.Steps) > 0 || slices.ContainsFunc(s.c.gather(ctx, listOwn, s.To.User, api.ParcelQuery{Job: s.To.Job}).Parcels,
			func(p api.Parcel) bool { return p.Kind == api.InputParcel })
	})
}
