package runner

import (
	"cmp"
	"fmt"
	"os"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/node/supervisor"
)

const (
	// flushTime is how long the host of a step gets, once its tasks are killed, to pass on their last output.
	flushTime = 2 * time.Second
	// noticeTime is how long the signals wait for the notice to be written.
	noticeTime = time.Second
	noticeName = "notice"
)

// ending is the decision that a job is over. What is left of it is killed at the deadline.
type ending struct {
	Cause  api.Cause
	Detail string
	// Cut means that the script had not ended by itself.
	Cut bool
	// ScriptOverMemory means that the kernel killed among the script's own processes.
	ScriptOverMemory bool
	// Reason is the end of the line that tells the user, such as " DUE TO TIME LIMIT".
	Reason string
	// Deadline is an uptime, and zero for no delay at all.
	Deadline time.Duration
}

// endWithScript ends what a script has left running. What a later agent would come to by itself is not saved.
func (j *job) endWithScript(script *supervisor.Process) {
	switch result, overMemory := script.Peek(), j.overMemory(); {
	case result.Lost && j.Boot != j.r.boot:
		j.lose(j.r.cfg.Node + " was restarted")
	case result.Lost:
		script.KillStrays()
		j.lose(j.r.cfg.Node + ": the job's supervisor was killed")
	case overMemory != "":
		j.Ending = &ending{Cause: api.OverMemory, Detail: overMemory, Deadline: uptime() + j.KillWait}
		j.Ending.ScriptOverMemory = j.groupOf(scriptName).MemoryKills() > 0
		j.update()
		if j.Ending.ScriptOverMemory { // a step has said so itself
			j.writeNotice("slurmstepd: error: " + overMemory)
		}
		j.terminate()
	case result.Broken:
		j.Ending = &ending{Cause: api.NodeFault, Detail: j.r.cfg.Node + ": " + result.Failure}
	case result.Failure != "":
		j.Ending = &ending{Cause: api.NeverStarted, Detail: j.r.cfg.Node + ": " + result.Failure}
	default:
		j.Ending = &ending{Deadline: uptime() + j.KillWait}
		j.terminate()
	}
}

// lose ends the job at once, as one that may be run again.
func (j *job) lose(detail string) {
	j.Ending = &ending{Cause: api.Lost, Detail: detail, Cut: true}
	j.update()
}

func (j *job) endGently(cause api.Cause, state api.State, detail string) {
	if detail == "" && j.runsScript() { // a job often hangs once it has lost a process
		detail = j.overMemory()
	}
	j.Ending = &ending{Cause: cause, Detail: detail, Cut: true, Reason: reasonFor(state), Deadline: uptime() + j.KillWait}
	j.update()
	notice := api.CancelNotice(fmt.Sprint("JOB ", j.Job.ID), j.r.cfg.Node, j.Ending.Reason)
	if detail != "" {
		notice = "slurmstepd: error: " + detail + "\n" + notice
	}
	j.writeNotice(notice)
	j.terminate()
}

// endAs carries out a verdict.
func (j *job) endAs(v *verdict) {
	state := api.Failed
	if v.cause == api.Evicted {
		state = api.Preempted
	}
	j.endGently(v.cause, state, v.detail)
}

func reasonFor(state api.State) string {
	switch state {
	case api.Timeout, api.Deadline:
		return " DUE TO TIME LIMIT"
	case api.Preempted:
		return " DUE TO PREEMPTION"
	case api.OutOfMemory, api.Failed:
		return " DUE TO A RESOURCE LIMIT"
	case api.Requeued, api.Pending:
		return " DUE TO JOB REQUEUE"
	case api.NodeFail:
		return " DUE TO NODE FAILURE"
	}
	return ""
}

// writeNotice tells the user why the job ends. A process of their own writes it, since the path is theirs.
// It is free of the job's limits, which may be used up.
func (j *job) writeNotice(notice string) {
	if !j.runsScript() || j.Stderr == os.DevNull {
		return
	}
	plan := j.plan("/bin/sh", "-c", `printf '%s\n' "$0"`, notice)
	plan.Binds, plan.Stdout, plan.Append, plan.free = nil, j.Stderr, true, true
	p, err := j.crew.start(noticeName, func() (launchPlan, error) { return plan, nil })
	if err != nil {
		j.warn("cannot tell a job why it ends", err)
		return
	}
	select {
	case <-p.Done():
	case <-time.After(noticeTime):
	}
}

// terminate asks every process to go. Steps are told first, so that an srun in the script is not taken to have caused it.
func (j *job) terminate() {
	j.closeDoors()
	if !j.Clock.running() {
		j.pause(false)
	}
	for name, member := range j.crew.all() {
		if !isHost(name) && name != noticeName && !member.Gone() {
			member.Terminate()
		}
	}
}

// closeDoors lets nothing more start in the job, and stops its steps.
func (j *job) closeDoors() {
	j.crew.close()
	j.r.mu.Lock()
	j.closing = true
	j.r.stirred.Changed()
	j.r.mu.Unlock()
	j.stopSteps()
}

// windDown sees the Ending through, and sets End. It returns false if the runner closed first.
func (j *job) windDown() bool {
	if j.Boot == j.r.boot && j.Ending.Deadline != 0 && !j.awaitCrew(j.Ending.Deadline) && j.r.ctx.Err() == nil {
		for name, member := range j.crew.all() {
			if !isHost(name) {
				member.Signal(syscall.SIGKILL)
			}
		}
		j.awaitCrew(j.Ending.Deadline + flushTime)
	}
	if j.r.ctx.Err() != nil {
		return false
	}
	cleared := j.clearAway(j.r.patience())
	if j.r.ctx.Err() != nil || !j.closeSteps() {
		return false
	}
	j.End = &api.End{Cause: j.Ending.Cause, Detail: j.Ending.Detail, At: api.At(clock.Now())}
	if j.runsScript() {
		j.concludeScript()
	}
	j.reportExtern()
	if j.End.Trace = j.lastTrace(); !cleared {
		j.giveUpOnStrays()
	}
	return true
}

func (j *job) awaitCrew(deadline time.Duration) bool {
	var ends []<-chan struct{}
	for _, member := range j.crew.all() {
		ends = append(ends, member.Done())
	}
	return j.awaitAll(ends, deadline)
}

// awaitAll reports whether all of ends were closed before the deadline, and before the job was pressed.
func (j *job) awaitAll(ends []<-chan struct{}, deadline time.Duration) bool {
	timeUp := time.After(deadline - uptime())
	for len(ends) > 0 {
		if j.pressed() {
			return false
		}
		select {
		case <-ends[0]:
			ends = ends[1:]
		case <-j.wake:
		case <-timeUp:
			return false
		case <-j.r.ctx.Done():
			return false
		}
	}
	return true
}

// concludeScript puts the script's result into End, and reports its step.
func (j *job) concludeScript() {
	result := supervisor.Result{Lost: true}
	if script := j.crew.find(scriptName); script != nil {
		result = script.Peek()
		result.Usage = j.scriptUsage(script)
	}
	if result.Failure != "" {
		result.Exit = api.Exit{Code: 1}
	}
	j.End.Exit, j.End.At = result.Exit, cmp.Or(result.Ended, j.End.At)
	if j.Ending.Cause == api.OverMemory {
		j.End.Exit = api.Exit{Signal: api.OverMemorySignal}
	}
	if j.Ending.ScriptOverMemory {
		result.Exit = j.End.Exit
	}
	step := j.Job.ScriptStep(j.Started)
	step.State, step.Ended, step.Exit = result.Exit.StepState(j.Ending.Cut), j.End.At, result.Exit
	step.Record(result.Usage)
	j.reportSteps(step)
}
