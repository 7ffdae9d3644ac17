package why

import (
	"cmp"
	"fmt"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/efficiency"
	"sitebox/internal/units"
)

func (t *teller) running(j view.Job) {
	t.sayf("%s does not wait: it has run on %s for %s.", title(j), j.NodeList(), units.FormatRoughly(j.Used()))
	switch {
	case j.State == api.Suspended:
		t.sayf("An administrator suspended it at %s; `scontrol resume %s` lets it go on.", t.at(j.SuspendedAt), j.Label())
	case j.Preemption != nil:
		t.sayf("It must make way for job %d at %s.", j.Preemption.For, t.at(j.Preemption.At))
	case j.End() != 0:
		t.sayf("Its time limit ends in %s, at %s.", units.FormatRoughly(j.Left()), t.at(j.End()))
	}
}

func (t *teller) ended(j view.Job) {
	cause, cure := fate(j)
	if j.Started == 0 {
		t.sayf("%s never started: %s, at %s.", title(j), cause, t.at(j.Ended))
	} else {
		t.sayf("%s ended at %s, after %s on %s: %s.", title(j), t.at(j.Ended), units.FormatRoughly(j.Used()), j.NodeList(), cause)
	}
	if j.SystemComment != "" && j.SystemComment != cause {
		t.sayf("The record says: %s.", strings.TrimSuffix(j.SystemComment, "."))
	}
	if step := failedStep(j); step != "" {
		t.sayf("%s", step)
	}
	if cure != "" {
		t.sayf("%s", cure)
	}
	for _, advice := range efficiency.Of(j.Job, j.Now).Advice() {
		t.sayf("%s", advice)
	}
	if files := j.Files(); j.Started != 0 && j.State != api.Completed && files.Err != "" && j.Reason != launchFailure {
		t.sayf("Its errors are in %s.", files.Err)
	}
}

const launchFailure = "JobLaunchFailure"

// fate says what ended a job, and what to change unless its efficiency will say so.
func fate(j view.Job) (cause, cure string) {
	need := &j.Spec.Need
	switch {
	case j.State == api.Completed:
		return "it completed, with exit code 0", ""
	case j.State == api.Timeout && need.Reservation != "" && j.TimeLimit != j.Spec.TimeLimit:
		return "it ran out of time, which reservation " + need.Reservation + " had cut to " + units.FormatRoughly(j.TimeLimit),
			"Start it earlier in the reservation, or outside it."
	case j.State == api.Timeout:
		return "it reached its time limit of " + units.FormatRoughly(j.TimeLimit),
			fmt.Sprintf("Ask for more, such as --time=%s, or use --signal to be warned in time to save its work.", units.FormatTimeLimit(2*j.TimeLimit))
	case j.Reason == "OutOfGPUMemory":
		return "it used more than its " + units.FormatMemory(need.GPUMemory) + " of GPU memory",
			fmt.Sprintf("Ask for more, such as --gres=gpumem:%s, or for a whole GPU with --gpus=1.", units.FormatMemory(2*need.GPUMemory))
	case j.State == api.OutOfMemory:
		return "it used more memory than it had", ""
	case j.Reason == "OutOfScratch":
		return "it put more in TMPDIR than it had room for", "Ask for more with --tmp, or have it write less there."
	case j.Reason == launchFailure:
		return "its script could not be started", "Check that its directory and those of its output exist on that node, and that you may write there."
	case j.State == api.NodeFail:
		return "a node failed under it", "That is not the job's fault: submit it again. A batch job goes back to the queue by itself, unless it says --no-requeue."
	case j.State == api.Preempted:
		return "it had to make way for " + successor(j), "To be safe from that, use a partition or QOS that cannot be preempted; otherwise have it save its work as it goes."
	case j.State == api.Deadline:
		return "it could no longer end by its --deadline", "Give it a later deadline, a shorter --time, or a --time-min."
	case j.State == api.Cancelled:
		return cancellation(j)
	case j.State == api.Requeued:
		return "it was sent back to the queue", ""
	}
	return failure(j.Exit)
}

func successor(j view.Job) string {
	if j.Preemption != nil {
		return fmt.Sprintf("job %d", j.Preemption.For)
	}
	return "the machine's owner"
}

func cancellation(j view.Job) (cause, cure string) {
	switch by := j.CancelledBy; {
	case by == nil && (len(j.Depends) > 0 || strings.HasPrefix(j.Reason, "Dependency")):
		return "it was cancelled because its dependency could never be met", "See why the job that it depended on did not end as it needed, and submit both again."
	case by == nil:
		return "it was cancelled", ""
	case *by == j.User.UID:
		return "it was cancelled by its owner, " + j.User.Name, ""
	}
	name := strconv.Itoa(int(*j.CancelledBy))
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	return "it was cancelled by " + name, "Ask them why before you submit it again."
}

// failure reads an exit as a shell gives it, in which a code above 128 stands for a signal.
func failure(exit api.Exit) (cause, cure string) {
	const ownFault = "The program itself failed, and the scheduler did not end it."
	signal := syscall.Signal(cmp.Or(exit.Signal, exit.Code-128))
	if cause = fmt.Sprintf("it failed with exit code %d", exit.Code); exit.Signal != 0 {
		cause = fmt.Sprintf("it was killed by signal %d (%s)", exit.Signal, unix.SignalName(signal))
	} else if signal > 0 && unix.SignalName(signal) != "" {
		cause += ", which a shell gives for a program that " + unix.SignalName(signal) + " killed"
	}
	switch {
	case exit.Code == 127:
		return cause, "That code means that a command was not found: check its spelling, and that the script loads its module or environment."
	case exit.Code == 126:
		return cause, "That code means that a command could not be run: check that it is executable, and built for that node."
	case signal == unix.SIGKILL:
		return cause, "If nobody killed it by hand, the machine may have run out of memory: ask for more with --mem."
	case signal == unix.SIGILL:
		return cause, "The program was probably built for another processor: build it on that node, or pick nodes with --constraint."
	case signal == unix.SIGSEGV, signal == unix.SIGBUS, signal == unix.SIGABRT, signal == unix.SIGFPE:
		return cause, "The program crashed: run it under a debugger, in `srun --pty bash`."
	}
	return cause, ownFault
}

// failedStep tells of the first srun within the job that failed, which a script may have passed over.
func failedStep(j view.Job) string {
	for _, s := range j.AllSteps() {
		if s.ID >= 0 && !j.Spec.Interactive && (s.State == api.Failed || s.State == api.OutOfMemory) {
			return fmt.Sprintf("Step %s (%s) ended as %s, with the status %d.", s.Label(), s.Name, s.State, s.Exit.Status())
		}
	}
	return ""
}
