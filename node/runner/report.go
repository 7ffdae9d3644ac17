package runner

import (
	"maps"
	"slices"

	"sitebox/internal/api"
)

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
