package pbs

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/dialect/request"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/units"
)

// printQueues lists the partitions that are named, or all, with how many jobs each has in each state.
func (q *Qstat) printQueues(site api.SiteInfo, names []string) error {
	list, err := console.Call(q.c, api.Jobs, api.JobQuery{})
	if err != nil {
		return err
	}
	var rows [][]string
	var records []record
	for _, p := range view.Partitions(site) {
		if len(names) > 0 && !slices.Contains(names, p.Name) {
			continue
		}
		count, total := countStates(list, p.Name)
		yes := func(set bool) string { return []string{"no", "yes"}[view.Bit(set)] }
		rows = append(rows, strings.Fields(fmt.Sprintln(p.Name, 0, total, yes(p.State.Accepts()), yes(p.State.Starts()),
			count["Q"], count["R"]+count["S"], count["H"], count["W"], 0, count["E"], "Exec")))
		r := record{name: p.Name}
		r.add("queue_type", "Execution")
		r.add("total_jobs", total)
		r.add("state_count", fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d",
			count["Q"], count["H"], count["W"], count["R"]+count["S"], count["E"]))
		r.addIf(p.Limit() != units.Unlimited, "resources_max.walltime", request.FormatWalltime(p.Limit()))
		r.add("enabled", boolean(p.State.Accepts()))
		r.add("started", boolean(p.State.Starts()))
		records = append(records, r)
	}
	switch {
	case q.json:
		return printJSON(q.c, site, "Queue", records)
	case q.full:
		printRecords(q.c, "Queue: ", "    ", records)
	default:
		printTable(q.c, []column{{"Queue", -16}, {"Max", 5}, {"Tot", 5}, {"Ena", 3}, {"Str", 3}, {"Que", 5}, {"Run", 5},
			{"Hld", 5}, {"Wat", 5}, {"Trn", 5}, {"Ext", 5}, {"Type", -4}}, rows)
	}
	return nil
}

// countStates counts a queue's jobs that have not ended, by letter and in all.
func countStates(list api.JobList, queue string) (count map[string]int, total int) {
	count = map[string]int{}
	for _, e := range entries(list, false) {
		if !e.ended() && slices.Contains(strings.Split(e.PartitionList(), ","), queue) {
			count[e.state()]++
			total++
		}
	}
	return count, total
}

func boolean(set bool) string { return []string{"False", "True"}[view.Bit(set)] }
