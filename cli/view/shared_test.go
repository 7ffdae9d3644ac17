package view

import (
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

func TestJobsThatBeganTogetherHaveStepsOfTheirOwn(t *testing.T) {
	script := api.Step{ID: api.BatchStep, State: api.Running, Started: 1}
	sent := api.JobList{Jobs: []api.Job{{ID: 1, Steps: []api.Step{script}}, {ID: 2, Steps: []api.Step{script}}}}
	var list api.JobList
	if err := wire.Unmarshal(wire.Marshal(sent), &list); err != nil {
		t.Fatal(err)
	}
	jobs := Jobs(list)
	if jobs[0].Steps[0].Started = 2; jobs[1].Steps[0].Started != 1 {
		t.Error("a change to one job's step shows in the other's")
	}
}
