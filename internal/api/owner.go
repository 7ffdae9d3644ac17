package api

import (
	"time"

	"sitebox/internal/wire"
)

// These are answered by the local agent, about its own machine, and need no scheduler.
const (
	// Pause and Unpause are for the machine's owner.
	Pause   wire.Method[Break, Lending]     = "agent.pause"
	Unpause wire.Method[wire.None, Lending] = "agent.resume"
	// ReadGPUs is [Read] for anyone on the machine, without its jobs.
	ReadGPUs wire.Method[wire.None, Readings] = "agent.gpus"
	// ClearGPUs returns failed GPUs to service. It is for the machine's owner.
	ClearGPUs wire.Method[wire.None, Readings] = "agent.gpus.clear"
)

// Break is a pause that an owner asks for. It takes the place of any earlier one.
type Break struct {
	// For is zero for one that lasts until it is lifted.
	For time.Duration
	// Now ends the jobs of everyone but the owner.
	Now bool
}

// Lending is how a machine stands after a pause or its end.
type Lending struct {
	Node string
	// Closures are the owner's that keep new jobs off it.
	Closures []Closure
	// The jobs on it are requeued, or ended because they cannot run again, or stay.
	Requeued, Ended, Staying []JobID
}
