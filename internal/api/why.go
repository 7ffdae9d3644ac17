package api

import "fmt"

// GPUTroubles says, in a phrase for each, which of a node's GPUs are given to no job.
func (c *Condition) GPUTroubles() (troubles []string) {
	if len(c.Kept.GPUs) > 0 {
		troubles = append(troubles, fmt.Sprintf("GPU %s is kept for the owner", c.Kept.GPUs))
	}
	for _, gpu := range c.GPUs {
		if gpu.Fault != "" {
			troubles = append(troubles, fmt.Sprintf("GPU %d has failed: %s", gpu.Index, gpu.Fault))
		} else if gpu.Holder != "" {
			troubles = append(troubles, fmt.Sprintf("GPU %d is in use outside the scheduler, by %s", gpu.Index, gpu.Holder))
		}
	}
	return troubles
}
