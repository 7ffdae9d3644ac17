package runner

import (
	"context"
	"maps"
	"slices"
	"time"

	"sitebox/internal/api"
)

// briefTask is how long a script runs before the scheduler is told so. Until then it takes that for granted, and of a brief one it hears only the end.
const briefTask = 250 * time.Millisecond

// longestLinger is the most that the end of a brief task waits for those of its neighbours.
const longestLinger = 25 * time.Millisecond

// Linger waits a moment if the only news is of brief tasks, and others that began with them are about to end.
// The scheduler then stores one report and one plan for them all, and storing is most of what a task costs it.
func (r *Runner) Linger(ctx context.Context) {
	limit, cohort := longestLinger, time.Time{}
	awaited := func() (some bool) {
		for a := range r.news {
			if j := r.jobs[a]; j != nil && (j.end != nil || len(j.newSteps) > 0) && !j.brief() {
				return false
			}
		}
		for _, j := range r.jobs {
			some = some || j.end == nil && j.brief() && j.ordered.Before(cohort)
		}
		return some
	}
	r.mu.Lock()
	for a := range r.news {
		if j := r.jobs[a]; j != nil && j.end != nil && j.brief() {
			limit = min(limit, time.Since(j.ordered))
			cohort = j.ordered.Add(limit)
		}
	}
	r.mu.Unlock()
	if !cohort.IsZero() {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		r.await(ctx, func() bool { return !awaited() })
	}
}

// brief is for a caller who holds r.mu.
func (j *job) brief() bool { return j.order.Array.ID != 0 && time.Since(j.ordered) < briefTask }

// reportScript says that the script runs.
func (j *job) reportScript() {
	step := j.Job.ScriptStep(j.Started)
	j.r.mu.Lock()
	defer j.r.mu.Unlock()
	j.steps = []api.Step{step}
	time.AfterFunc(briefTask-time.Since(j.ordered), func() {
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
