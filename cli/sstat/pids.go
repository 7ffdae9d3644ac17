package sstat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
)

// nodeLimit is how long a node may take to answer.
const nodeLimit = 15 * time.Second

// processes are a step's on one node.
type processes struct {
	step view.Step
	node string
	pids []int
}

// listProcesses carries out --pidformat.
func (o *options) listProcesses(jobs []view.Job) error {
	report, err := table.Fields[processes]{
		table.New("JobID", "", "", func(p processes) string { return p.step.Label() }).Wide(-12),
		table.New("Nodelist", "", "", func(p processes) string { return p.node }).Wide(20),
		table.New("Pids", "", "", func(p processes) string {
			return strings.ReplaceAll(strings.Trim(fmt.Sprint(p.pids), "[]"), " ", ",")
		}).Wide(20),
	}.ParseReport(cmp.Or(strings.Join(o.formats, ","), "JobID,Nodelist,Pids"))
	if err != nil {
		return err
	}
	var rows []processes
	for _, s := range o.steps(jobs) {
		for _, node := range s.Step.Nodes {
			pids, failure := o.askNode(s, node)
			if err = cmp.Or(err, failure); failure == nil {
				rows = append(rows, processes{s, node, pids})
			}
		}
	}
	report.Print(o.c.Out, rows, o.style)
	return err
}

func (o *options) askNode(s view.Step, node string) ([]int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), nodeLimit)
	defer cancel()
	byStep, err := api.ListProcesses.Call(ctx, o.c.Agent, api.Target{Node: node, Attempt: s.Job.Attempt()})
	if err != nil {
		return nil, fmt.Errorf("cannot list the processes of job %d on %s: %w", s.Job.ID, node, err)
	}
	return slices.Sorted(slices.Values(byStep[s.ID])), nil
}
