package binding

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// Step is a step on one node.
type Step struct {
	Hardware api.Hardware
	// CPUs are those that it may use.
	CPUs  ranges.Set
	Tasks int
	// These are zero unless they were asked for.
	CPUsPerTask, TasksPerCore, TasksPerSocket int
	// OverSockets is block, to fill one socket before the next, or fcyclic, to spread each task over all.
	// Otherwise the tasks go to the sockets in turn.
	OverSockets string
}

// Exact returns just the CPUs that the tasks sit on.
func (s Step) Exact() (cpus ranges.Set) {
	for _, seat := range s.seats("threads") {
		cpus = append(cpus, seat...)
	}
	return cpus.Union(nil)
}

// seats gives each task its count of CPUs, for a kind of binding, by the first of several ever looser rules that leaves room for all.
func (s Step) seats(kind string) []ranges.Set {
	lanes, perCore := s.lanes("sockets"), s.TasksPerCore
	if kind == "ldoms" && s.TasksPerSocket == 0 {
		lanes = s.lanes(kind)
	}
	if kind != "threads" { // they have whole cores, if there are enough
		perCore = cmp.Or(perCore, 1)
	}
	all := [][]int{slices.Collect(s.CPUs.All())}
	if s.OverSockets == "fcyclic" {
		return s.around(inTurns(lanes))
	}
	for _, rule := range []struct {
		lanes            [][]int
		perLane, perCore int
	}{{lanes, s.TasksPerSocket, perCore}, {lanes, s.TasksPerSocket, s.TasksPerCore}, {all, 0, perCore}} {
		rows := make([][]ranges.Set, len(rule.lanes))
		for i, lane := range rule.lanes {
			rows[i] = s.cut(lane, cmp.Or(rule.perLane, s.Tasks), rule.perCore)
		}
		seats := inTurns(rows)
		if s.OverSockets == "block" {
			seats = slices.Concat(rows...)
		}
		if len(seats) >= s.Tasks {
			return seats[:s.Tasks]
		}
	}
	return s.around(all[0])
}

// lanes lists the step's CPUs in each socket or ldom.
func (s Step) lanes(kind string) (lanes [][]int) {
	for _, unit := range s.units(kind) {
		if own := unit.Intersect(s.CPUs); len(own) > 0 {
			lanes = append(lanes, slices.Collect(own.All()))
		}
	}
	return lanes
}

// cut makes up to so many seats of some CPUs. It passes over the rest of a core that has perCore, unless that is zero.
func (s Step) cut(cpus []int, most, perCore int) (seats []ranges.Set) {
	each, threads := max(1, s.CPUsPerTask), max(1, s.Hardware.ThreadsPerCore)
	for core, seated := -1, 0; len(cpus) >= each && len(seats) < most; {
		seats = append(seats, ranges.Of(cpus[:each]...))
		if last := cpus[each-1] / threads; last != core {
			core, seated = last, 0
		}
		cpus, seated = cpus[each:], seated+1
		for seated == perCore && len(cpus) > 0 && cpus[0]/threads == core {
			cpus = cpus[1:]
		}
	}
	return seats
}

// around seats the tasks on some CPUs in their order, and starts again when those run out.
func (s Step) around(cpus []int) []ranges.Set {
	seats, each := make([]ranges.Set, s.Tasks), max(1, s.CPUsPerTask)
	for task := range seats {
		seats[task] = pick(cpus, span(task*each, each))
	}
	return seats
}

// inTurns lists the first of each row, then the second of each, and so on.
func inTurns[T any](rows [][]T) (all []T) {
	for place, more := 0, true; more; place++ {
		more = false
		for _, row := range rows {
			if place < len(row) {
				all, more = append(all, row[place]), true
			}
		}
	}
	return all
}
