package api

// State is where a job or step is in its life. The numbers are stored: add at the end.
type State uint8

// The states. Completing is only ever shown: see Job.Shown. Requeued ends one attempt of a job that runs again.
const (
	Pending State = iota + 1
	Running
	Suspended
	Completing
	Completed
	Cancelled
	Failed
	Timeout
	NodeFail
	Preempted
	Deadline
	OutOfMemory
	Requeued
)

var stateNames = [...][2]string{
	Pending:     {"PENDING", "PD"},
	Running:     {"RUNNING", "R"},
	Suspended:   {"SUSPENDED", "S"},
	Completing:  {"COMPLETING", "CG"},
	Completed:   {"COMPLETED", "CD"},
	Cancelled:   {"CANCELLED", "CA"},
	Failed:      {"FAILED", "F"},
	Timeout:     {"TIMEOUT", "TO"},
	NodeFail:    {"NODE_FAIL", "NF"},
	Preempted:   {"PREEMPTED", "PR"},
	Deadline:    {"DEADLINE", "DL"},
	OutOfMemory: {"OUT_OF_MEMORY", "OOM"},
	Requeued:    {"REQUEUED", "RQ"},
}

// States returns every state.
func States() []State {
	all := make([]State, 0, len(stateNames))
	for s := Pending; int(s) < len(stateNames); s++ {
		all = append(all, s)
	}
	return all
}

func (s State) names() [2]string {
	if s == 0 || int(s) >= len(stateNames) {
		return [2]string{"UNKNOWN", "?"}
	}
	return stateNames[s]
}

func (s State) String() string { return s.names()[0] }

// Short returns the code that squeue shows by default.
func (s State) Short() string { return s.names()[1] }

// Ended reports whether s is the last state of an attempt.
func (s State) Ended() bool { return s >= Completed }
