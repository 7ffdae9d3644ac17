package runner

import (
	"cmp"
	"fmt"
	"os"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/node/supervisor"
)

const (
	// flushTime is how long the host of a step gets, once its tasks are killed, to pass on their last output.
	flushTime = 2 * time.Second
	// noticeTime is how long the signals wait for the notice to be written.
	noticeTime = time.Second
)

// ending is the decision that a job is over. What is left of it is killed at the deadline.
type ending struct {
	Cause  api.Cause
	Detail string
	// Cut means that the script had not ended by itself.
	Cut bool
	// Reason is the end of the line that tells the user, such as " DUE TO TIME LIMIT".
	Reason string
	// Deadline is an uptime, and zero for no delay at all.
	Deadline time.Duration
}

// endWithScript ends what a script has left running. A later agent would come to the same, so nothing is saved.
func (j *job) endWithScript(script *supervisor.Process) {
	switch result := script.Wait(); {
	case result.Lost && j.Boot != j.r.boot:
		j.lose(j.r.cfg.Node + " was restarted")
	case result.Lost:
		script.KillStrays()
		j.lose(j.r.cfg.Node + ": the job's supervisor was killed")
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
	j.Ending = &ending{Cause: cause, Detail: detail, Cut: true, Reason: reasonFor(state), Deadline: uptime() + j.KillWait}
	j.update()
	if j.runsScript() && j.Stderr != os.DevNull {
		j.writeNotice()
	}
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
func (j *job) writeNotice() {
	notice := api.CancelNotice(fmt.Sprint("JOB ", j.Job.ID), j.r.cfg.Node, j.Ending.Reason)
	if j.Ending.Detail != "" {
		notice = "slurmstepd: error: " + j.Ending.Detail + "\n" + notice
	}
	plan := j.plan("/bin/sh", "-c", `printf '%s\n' "$0"`, notice)
	plan.Binds, plan.Stdout, plan.Append = nil, j.Stderr, true
	p, err := j.crew.start("notice", func() (supervisor.Plan, error) { return plan, nil })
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
		if !isHost(name) && !gone(member) {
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
	if j.r.ctx.Err() != nil || !j.clearAway() || !j.closeSteps() {
		return false
	}
	j.End = &api.End{Cause: j.Ending.Cause, Detail: j.Ending.Detail, At: api.At(time.Now())}
	if j.runsScript() {
		j.concludeScript()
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

// clearAway kills all that is left, waits however long that takes, and removes the cgroup.
func (j *job) clearAway() bool {
	const patience = time.Minute
	j.crew.close()
	began, warned := time.Now(), false
	for pause := time.Millisecond; !j.cleared(); pause = min(2*pause, time.Second) {
		j.Cgroup.Kill()
		for _, member := range j.crew.all() {
			member.Signal(syscall.SIGKILL)
		}
		if !warned && time.Since(began) > patience {
			warned = true
			j.r.cfg.Log.Warn("a job's processes do not die, and it keeps its share of the node until they do", "job", j.name, "pids", j.pids())
		}
		select {
		case <-time.After(pause):
		case <-j.r.ctx.Done():
			return false
		}
	}
	return true
}

func (j *job) cleared() bool {
	for _, member := range j.crew.all() {
		if !gone(member) {
			return false
		}
	}
	return j.Cgroup.Remove() == nil
}

// concludeScript puts the script's result into End, and reports its step.
func (j *job) concludeScript() {
	result := supervisor.Result{Lost: true}
	if script := j.crew.find(scriptName); script != nil {
		result = script.Wait()
	}
	if result.Failure != "" {
		result.Exit = api.Exit{Code: 1}
	}
	j.End.Exit, j.End.At = result.Exit, cmp.Or(result.Ended, j.End.At)
	step := j.scriptStep()
	step.State = result.Exit.StepState(j.Ending.Cut)
	step.Ended, step.Exit, step.Usage = j.End.At, result.Exit, result.Usage
	j.reportSteps(step)
}
