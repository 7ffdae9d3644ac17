package foreman

import (
	"context"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/step"
)

// The calls that a job's first node makes to the nodes of a step. Each may be repeated.
const (
	// StartHost starts the step's host, unless it has been started.
	StartHost wire.Method[HostStart, wire.None] = "host.start"
	// CommandHost passes a command on.
	CommandHost wire.Method[HostOrder, wire.None] = "host.command"
	// AwaitHost returns once nothing of the step is left on the node.
	AwaitHost wire.Method[HostWait, step.Result] = "host.await"
	// DropHost lets the node forget the result.
	DropHost wire.Method[api.StepTarget, wire.None] = "host.drop"
)

// HostStart asks for a host.
type HostStart struct {
	api.Target
	Layout api.Layout
}

// HostWait asks how a host ended.
type HostWait struct {
	api.StepTarget
	// Memory is that of the step's api.Part.
	Memory api.MiB
}

// HostOrder is a command for a host or, without one, has it killed with all its tasks.
type HostOrder struct {
	api.StepTarget
	Command *api.HostCommand
}

// Persist repeats a call until it is answered with something other than wire.Unreachable, or ctx ends.
func Persist[In, Out any](ctx context.Context, method wire.Method[In, Out], to wire.Caller, in In) (Out, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		out, err := method.Call(ctx, to, in)
		if err == nil || wire.Answered(err) && !wire.Is(err, wire.Unreachable) {
			return out, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return out, ctx.Err()
		}
	}
}
