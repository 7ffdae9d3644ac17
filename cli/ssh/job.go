package ssh

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// findJob returns a running job by its id or, among the caller's own, by its name.
func findJob(agent wire.Caller, word string) (api.Job, error) {
	ref, err := api.ParseRef(word)
	if err != nil {
		return findNamed(agent, word)
	}
	job, err := api.Locate.Call(context.Background(), agent, ref)
	switch {
	case wire.Is(err, wire.NotFound):
		return job, fmt.Errorf("there is no job %s: `squeue --me` lists yours", ref)
	case err == nil && job.State != api.Running:
		return job, fmt.Errorf("job %s is not running: its state is %s", ref, job.State)
	}
	return job, err
}

func findNamed(agent wire.Caller, name string) (api.Job, error) {
	filter := api.Filter{Mine: true, Names: []string{name}, States: []api.State{api.Running}}
	list, err := api.Jobs.Call(context.Background(), agent, api.JobQuery{Filter: filter})
	switch {
	case err != nil:
		return api.Job{}, err
	case len(list.Jobs) == 0:
		return api.Job{}, fmt.Errorf("you have no running job named %.80q: `squeue --me` lists yours", name)
	case len(list.Jobs) == 1:
		return list.Jobs[0], nil
	}
	var ids []string
	for _, job := range list.Jobs[:min(len(list.Jobs), 5)] {
		ids = append(ids, job.Ref().String())
	}
	return api.Job{}, fmt.Errorf("%d running jobs are named %.80q: give an id, such as %s", len(list.Jobs), name, strings.Join(ids, " or "))
}

// targetOn returns a running job on one of its nodes, by default the first.
func targetOn(job *api.Job, node string) (api.Target, error) {
	nodes := job.Nodes()
	if node = cmp.Or(node, nodes[0]); !slices.Contains(nodes, node) {
		return api.Target{}, fmt.Errorf("%.80q is not a node of job %d, which has %s", node, job.ID, hostlist.Fold(nodes))
	}
	return api.Target{Node: node, Attempt: job.Attempt()}, nil
}
