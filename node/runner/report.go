package runner

import (
	"maps"
	"slices"
	"time"

	"sitebox/internal/api"
)

// briefTask is how long a task of an array runs before the scheduler is told of its script, which most of a large array's never need to be.
const briefTask = 100 * time.Millisecond

// reportScript says that the script runs.
func (j *job) reportScript() {
	step := j.scriptStep()
	if j.Job.Array.ID == 0 {
		j.reportSteps(step)
		return
	}
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	j.steps = []api.Step{step}
	time.AfterFunc(briefTask, func() {
		j.r.mu.Lock()
		defer j.r.mu.Unlock()
		if !j.closing {
			j.newSteps[step.ID] = true
			j.r.announce(j)
		}
	})
}

// reportSteps passes on the new state of some steps.
func (j *job) reportSteps(steps ...api.Step) {
	j.tell(func() {
		for _, step := range steps {
			if i, known := j.findStep(step.ID); known {
				j.steps[i] = step
			} else {
				j.steps = slices.Insert(j.steps, i, step)
			}
			j.newSteps[step.ID] = true
		}
	})
}

func (j *job) findStep(id api.StepID) (int, bool) {
	return slices.BinarySearchFunc(j.steps, id, func(s api.Step, id api.StepID) int { return int(s.ID - id) })
}

// takeSteps returns all the steps, or those that have changed. The caller holds r.mu.
func (j *job) takeSteps(all bool) (steps []api.Step) {
	defer clear(j.newSteps)
	if all {
		return slices.Clone(j.steps)
	}
	for _, id := range slices.Sorted(maps.Keys(j.newSteps)) {
		i, _ := j.findStep(id)
		steps = append(steps, j.steps[i])
	}
	return steps
}

func (j *job) allSteps() []api.Step {
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	return slices.Clone(j.steps)
}
