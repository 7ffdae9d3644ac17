package runner

import (
	"fmt"
	"os"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// runTask runs a task of an array until it is forgotten, and returns its cgroup.
func (b *bench) runTask(array api.JobID, script string) (dir string) {
	o := b.order(script)
	o.Job.Array = api.Array{ID: array, Tasks: ranges.Of(int(o.Job.ID))}
	o.Job.Shares[0].Memory = 500
	b.Apply(o)
	b.awaitEnd(o)
	b.withJob(o.Job.Attempt(), func(j *job) { dir = j.Cgroup.Dir })
	b.Forget(o.Job.Attempt())
	b.eventually("the task is forgotten", func() bool { return b.count("node/spool/*") == 0 })
	return dir
}

func TestTasksOfAnArrayPassOnACleanCgroup(t *testing.T) {
	b := newBench(t)
	if b.cgroup.Dir == "" {
		t.Skip("no cgroup can be made here")
	}
	passesOn := func(first, second api.JobID, script string) bool {
		for range 5 { // a lane does not wait for a machine that is very busy
			if b.runTask(first, script) == b.runTask(second, "") {
				return true
			}
			first, second = first+10, second+10
		}
		return false
	}
	if !passesOn(100, 100, "") {
		t.Error("a task did not get the cgroup of the one before")
	}
	if passesOn(200, 201, "") {
		t.Error("a task got the cgroup of another array's")
	}
	file := fmt.Sprint("/dev/shm/sitebox-lanes-", os.Getpid())
	defer os.Remove(file)
	if b.cgroup.Has("memory") && passesOn(300, 300, "head -c 20000000 /dev/zero >"+file) {
		t.Error("a task got a cgroup that is charged with another's file")
	}
	b.eventually("the lanes are gone", func() bool { return len(b.cgroup.Children(b.groupName(lanePrefix))) == 0 })
}
