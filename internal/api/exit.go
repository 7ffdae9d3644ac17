package api

import (
	"fmt"
	"syscall"
	"time"
)

// ExitOf converts what the kernel reports of a process that has ended.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Signal: int(status.Signal())}
	}
	return Exit{Code: status.ExitStatus()}
}

// Status returns the exit as a shell shows it: a signal is 128 plus its number. A kill for memory is 1, as in Slurm.
func (e Exit) Status() int {
	if e.Signal == OverMemorySignal {
		return 1
	}
	if e.Signal != 0 {
		return 128 + e.Signal
	}
	return e.Code
}

// Worse returns the exit with the higher status, but a kill for memory before any.
func (e Exit) Worse(other Exit) Exit {
	if e.Signal != OverMemorySignal && (other.Signal == OverMemorySignal || other.Status() > e.Status()) {
		return other
	}
	return e
}

// StepState returns the state of a step that ended so, having been cut short or not.
func (e Exit) StepState(cut bool) State {
	switch {
	case e.Signal == OverMemorySignal:
		return OutOfMemory
	case cut || e.Signal != 0:
		return Cancelled
	case e.Code != 0:
		return Failed
	}
	return Completed
}

// CancelNotice returns the line that tells a user that "JOB 7" or "STEP 7.0" is being ended now.
// The reason is empty, or such as " DUE TO TIME LIMIT".
func CancelNotice(what, node, reason string) string {
	return fmt.Sprintf("slurmstepd: error: *** %s ON %s CANCELLED AT %s%s ***", what, node, time.Now().Format("2006-01-02T15:04:05"), reason)
}
