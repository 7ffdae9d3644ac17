package api

import (
	"time"

	"sitebox/internal/wire"
)

// Readings are a node's latest measurements. None of them is stored.
type Readings struct {
	Description
	// Now is by the node's clock.
	Now  Time
	Load Load
	// GPUs go with Hardware.GPUs. One that does not answer is [Unmeasured].
	GPUs []GPUReading `cbor:",omitempty"`
	Jobs []JobReading `cbor:",omitempty"`
	// Driver is the release of the GPUs' driver, if it tells one. DriverTrouble says what is wrong with it, and what mends that.
	Driver        string `cbor:",omitempty"`
	DriverTrouble string `cbor:",omitempty"`
}

// GPUReading is one GPU, or one MIG instance, at a moment. What a device cannot measure is -1.
type GPUReading struct {
	// Load is in percent, Heat in degrees Celsius, and Power in watts.
	Load, Heat, Power int
	// Memory is what is in use.
	Memory MiB
	// Energy counts joules from some earlier moment.
	Energy    int64
	Processes []GPUProcess `cbor:",omitempty"`
	// Jobs hold it, and Idle is how long they have done so without using it.
	Jobs []JobID       `cbor:",omitempty"`
	Idle time.Duration `cbor:",omitempty"`
}

// Unmeasured is the reading of a GPU that tells nothing.
func Unmeasured() GPUReading {
	return GPUReading{Load: -1, Heat: -1, Power: -1, Memory: -1, Energy: -1}
}

// GPUProcess is a process that has a GPU open.
type GPUProcess struct {
	PID           int
	User, Program string
	Memory        MiB
	// Job is zero for one that runs outside the scheduler.
	Job JobID `cbor:",omitempty"`
	// Display marks one that only draws.
	Display bool `cbor:",omitempty"`
}

// JobReading is what one job uses of a node.
type JobReading struct {
	Attempt Attempt
	Sample
}

// Sample is what a job uses at a moment, or on average over a while.
type Sample struct {
	// CPUs is how many are busy.
	CPUs   float32 `cbor:"1,keyasint,omitempty"`
	Memory MiB     `cbor:"2,keyasint,omitempty"`
	// GPUs is how many are busy: 0.5 is one at half load.
	GPUs      float32 `cbor:"3,keyasint,omitempty"`
	GPUMemory MiB     `cbor:"4,keyasint,omitempty"`
}

// Trace is a job's use over time, from its start. As it grows, neighbours are merged, so that it stays small.
type Trace struct {
	Every   time.Duration `cbor:"1,keyasint,omitempty"`
	Samples []Sample      `cbor:"2,keyasint,omitempty"`
}

// ReadTrace asks an agent for the trace of a job that runs there. Only agents may call it.
const ReadTrace wire.Method[Target, Trace] = "run.trace"
