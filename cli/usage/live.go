package usage

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
)

// nodeLimit is how long a node may take to answer.
const nodeLimit = 15 * time.Second

// Measure asks a job's nodes what its running steps have used so far, and fills that in.
// The error is that of one node. What the others said is filled in all the same.
func Measure(c *console.Console, job *api.Job) error {
	ctx, cancel := context.WithTimeout(context.Background(), nodeLimit)
	defer cancel()
	answers, failures := make([]map[api.StepID]api.Usage, len(job.Shares)), make([]error, len(job.Shares))
	var asking sync.WaitGroup
	for i, node := range job.Nodes() {
		asking.Go(func() {
			if answers[i], failures[i] = api.MeasureSteps.Call(ctx, c.Agent, api.Target{Node: node, Attempt: job.Attempt()}); failures[i] != nil {
				failures[i] = fmt.Errorf("cannot measure job %d on %s: %w", job.ID, node, failures[i])
			}
		})
	}
	asking.Wait()
	for i := range job.Steps {
		for _, answer := range answers {
			if step := &job.Steps[i]; !step.State.Ended() {
				step.Usage = step.Usage.Plus(answer[step.ID])
			}
		}
	}
	return cmp.Or(failures...)
}
