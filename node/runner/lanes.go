package runner

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/node/cgroup"
)

// To make and remove its cgroups costs a short task more than to run it. So a task of an array
// that leaves them as it found them passes them on, as a lane, to the next that has the same limits.

const (
	lanePrefix = "array"
	// laneWait is how long a lane is kept for another task.
	laneWait = 500 * time.Millisecond
	// laneResidue is the part of its memory limit, one in so many, that a task may leave in use: cached files, as a rule.
	laneResidue = 64
)

// lanes are those that no task has.
type lanes struct {
	mu   sync.Mutex
	free []*lane
}

type lane struct {
	kind   string
	group  cgroup.Group
	expiry *time.Timer
}

func (l *lanes) take(kind string) (group cgroup.Group, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, free := range l.free {
		if free.kind == kind && free.expiry.Stop() {
			l.free = slices.Delete(l.free, i, i+1)
			return free.group, true
		}
	}
	return group, false
}

func (l *lanes) offer(kind string, group cgroup.Group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	offered := &lane{kind: kind, group: group}
	offered.expiry = time.AfterFunc(laneWait, func() { l.drop(func(other *lane) bool { return other == offered }) })
	l.free = append(l.free, offered)
}

func (l *lanes) drop(unwanted func(*lane) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = slices.DeleteFunc(l.free, func(free *lane) bool {
		if !unwanted(free) {
			return false
		}
		_ = free.group.Remove() // at worst the next agent does
		return true
	})
}

// dropOldLanes removes those that an earlier agent had free.
func (r *Runner) dropOldLanes() {
	held := map[string]bool{}
	for _, j := range r.jobs {
		held[j.Cgroup.Dir] = true
	}
	for _, group := range r.cgroup.Children(r.groupName(lanePrefix)) {
		if !held[group.Dir] {
			_ = group.Remove() // it holds nothing
		}
	}
}

// chooseGroup gives the job a cgroup within tree, once it has its limits.
func (j *job) chooseGroup(tree cgroup.Group) {
	name := j.name
	if array := j.Job.Array.ID; array != 0 && tree.Dir != "" {
		name, j.laneKind = fmt.Sprint(lanePrefix, array, "-", j.name), fmt.Sprint(array, j.Limits, tree.Controls)
	}
	var found bool
	if j.Cgroup, found = j.r.lanes.take(j.laneKind); !found {
		j.Cgroup = tree.Child(j.r.groupName(name), cgroup.Controllers()...)
	}
}

// leftClean reports whether the job's cgroups are empty, and have had nothing but a script that ended by itself.
func (j *job) leftClean() bool {
	return j.Ending != nil && j.Ending.Cause == api.Exited && !j.Ending.Cut && j.crew.started() == 1 && j.runsScript() && j.groupOf(scriptName).Vacant()
}

// passGroupOn offers or removes the cgroups that the job has kept. What its script left may have been killed at the limit, and that would count against the next task.
func (j *job) passGroupOn(offer bool) {
	if !j.keepsGroup {
		return
	}
	j.keepsGroup = false
	if offer && j.groupOf(scriptName).MemoryKills() == 0 && j.Cgroup.Charged() <= j.Limits.Memory/laneResidue {
		j.r.lanes.offer(j.laneKind, j.Cgroup)
	} else if err := j.removeGroup(); err != nil {
		j.warn("cannot remove a job's cgroup", err)
	}
}
