// Package view derives what Slurm's commands show about jobs and nodes, so that they all agree.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/jobenv"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
)

// Null is how Slurm shows text that was never set.
const Null = "(null)"

// NoNodes is how accounting shows the nodes of a job that never had any.
const NoNodes = "None assigned"

// OrNull returns text, or Null if it is empty.
func OrNull(text string) string { return cmp.Or(text, Null) }

// OrAny returns a count, or * for one that was not asked for.
func OrAny(count int) string {
	if count == 0 {
		return "*"
	}
	return strconv.Itoa(count)
}

// Bit returns 1 for true.
func Bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// Job is a job as one reply described it.
type Job struct {
	*api.Job
	Now     api.Time
	Cluster string
}

// Jobs returns the jobs of a reply.
func Jobs(list api.JobList) []Job {
	jobs := make([]Job, len(list.Jobs))
	for i := range jobs {
		list.Jobs[i].Steps = slices.Clone(list.Jobs[i].Steps) // commands add usage to them, and tasks that began together share theirs
		jobs[i] = Job{&list.Jobs[i], list.Now, list.Cluster}
	}
	return jobs
}

// EachTask gives the tasks of an array that wait together an entry each.
func EachTask(jobs []Job) []Job {
	var each []Job
	for _, j := range jobs {
		if j.Array.ID == 0 {
			each = append(each, j)
		}
		for index := range j.Array.Tasks.All() {
			task := *j.Job
			task.Array.Tasks = ranges.Of(index)
			each = append(each, Job{&task, j.Now, j.Cluster})
		}
	}
	return each
}

// Label returns 7, 7_3, or 7_[1-9%2] for tasks that wait together.
func (j Job) Label() string {
	if j.Array.Tasks.Len() > 1 {
		return fmt.Sprintf("%d_[%s]", j.Array.ID, j.TaskList())
	}
	return j.Ref().String()
}

// TaskList returns an array's indices, with the throttle if there are several, and "" for another job.
func (j Job) TaskList() string {
	list := j.Array.Tasks.Stepped()
	if j.Array.Throttle > 0 && j.Array.Tasks.Len() > 1 {
		list += "%" + strconv.Itoa(j.Array.Throttle)
	}
	return list
}

// ArrayID returns the id of the job's array, or its own.
func (j Job) ArrayID() api.JobID { return cmp.Or(j.Array.ID, j.ID) }

// PartitionList returns the job's partition, or all that it may yet run in.
func (j Job) PartitionList() string {
	if j.Partition != "" {
		return j.Partition
	}
	return strings.Join(j.Spec.Partitions, ",")
}

// NodeList returns the nodes that the job was given.
func (j Job) NodeList() string { return hostlist.Fold(j.Nodes()) }

// BatchHost returns the node of the script, or "".
func (j Job) BatchHost() string {
	if len(j.Shares) == 0 {
		return ""
	}
	return j.Shares[0].Node
}

// Files is the paths of a batch script's streams. An interactive job has none.
type Files struct{ In, Out, Err string }

// Files returns the job's.
func (j Job) Files() (f Files) {
	if !j.Spec.Interactive {
		f.In, f.Out, f.Err = jobenv.Streams(j.Job)
	}
	return f
}

// Why returns Slurm's word for why the job waits, or ended.
func (j Job) Why() string { return cmp.Or(j.Reason, "None") }

// WhyBlocked is Why as accounting has it, in which the way that a job's script ended is no reason.
func (j Job) WhyBlocked() string {
	if j.Started != 0 {
		return "None"
	}
	return j.Why()
}

// Dependency lists the conditions that have not been met.
func (j Job) Dependency() string {
	conditions := make([]string, len(j.Depends))
	for i, d := range j.Depends {
		text, state := d.Kind, "(unfulfilled)"
		if d.On.ID != 0 {
			text += ":" + d.On.String()
		}
		if d.WholeArray {
			text += "_*"
		}
		if d.Delay > 0 {
			text += fmt.Sprintf("+%d", d.Delay/time.Minute)
		}
		if d.Failed {
			state = "(failed)"
		}
		conditions[i] = text + state
	}
	if j.AnyDepends {
		return strings.Join(conditions, "?")
	}
	return strings.Join(conditions, ",")
}

// Start returns when the job started or is expected to, or zero.
func (j Job) Start() api.Time {
	switch {
	case j.State != api.Pending:
		return cmp.Or(j.Started, j.Ended)
	case j.Forecast.Start == 0 && j.Spec.Begin > j.Now:
		return j.Spec.Begin
	}
	return j.Forecast.Start
}

// End returns when the job ended or will run out of time, or zero.
func (j Job) End() api.Time {
	if j.State.Ended() {
		return j.Ended
	}
	if j.Start() == 0 || j.TimeLimit == units.Unlimited {
		return 0
	}
	return j.Start().Add(j.TimeLimit + j.Paused())
}

// Paused returns how long the job has been suspended, in all.
func (j Job) Paused() time.Duration {
	if j.SuspendedAt == 0 {
		return j.SuspendedFor
	}
	return j.SuspendedFor + cmp.Or(j.Ended, j.Now).Sub(j.SuspendedAt)
}

// Used returns how long the job has run.
func (j Job) Used() time.Duration { return j.Elapsed(j.Now) }

// Left returns how long the job may still run, which may be units.Unlimited.
func (j Job) Left() time.Duration {
	if j.TimeLimit == units.Unlimited {
		return units.Unlimited
	}
	return max(0, j.TimeLimit-j.Used())
}

// Waited returns the whole seconds from an instant, if there was one, to the job's start or to now.
func (j Job) Waited(since api.Time) time.Duration {
	if since == 0 {
		return 0
	}
	return between(since, cmp.Or(j.Started, j.Ended, j.Now))
}

func between(from, to api.Time) time.Duration {
	return time.Duration(max(0, to.Unix()-from.Unix())) * time.Second
}

// WorstStep returns the highest exit among the job's numbered steps, but for those that its own end cut short.
func (j Job) WorstStep() (worst api.Exit) {
	for _, s := range j.Steps {
		cut := s.State == api.Cancelled && j.Ended != 0 && s.Ended >= j.Ended
		if s.ID >= 0 && !cut && WaitStatus(s.Exit) > WaitStatus(worst) {
			worst = s.Exit
		}
	}
	return worst
}

// Usage returns the CPU time of all of the job's steps.
func (j Job) Usage() (total api.Usage) {
	for _, s := range j.Steps {
		total.UserCPU += s.Usage.UserCPU
		total.SystemCPU += s.Usage.SystemCPU
	}
	return total
}

// ExitCode writes an exit as CODE:SIGNAL.
func ExitCode(e api.Exit) string { return fmt.Sprintf("%d:%d", e.Code, e.Signal) }

// WaitStatus packs an exit as wait(2) does.
func WaitStatus(e api.Exit) int { return e.Code<<8 | e.Signal }

// Sharing says whether other jobs may run on the job's nodes.
func (j Job) Sharing() string {
	if j.Spec.Need.Exclusive {
		return "NO"
	}
	return "OK"
}

// Step is a step, with its job.
type Step struct {
	*api.Step
	Job Job
}

// AllSteps returns the job's steps, with the script's first.
func (j Job) AllSteps() []Step {
	steps := make([]Step, len(j.Steps))
	for i := range j.Steps {
		steps[i] = Step{&j.Steps[i], j}
	}
	if len(steps) > 1 && steps[0].ID == api.ExternStep && steps[1].ID < 0 {
		steps[0], steps[1] = steps[1], steps[0]
	}
	return steps
}

// Suffix returns "batch", "interactive", or the step's number.
func (s Step) Suffix() string {
	switch s.ID {
	case api.BatchStep:
		return "batch"
	case api.InteractiveStep:
		return "interactive"
	case api.ExternStep:
		return "extern"
	}
	return strconv.Itoa(int(s.ID))
}

// Shown returns the step's state, which is its job's while that is suspended.
func (s Step) Shown() api.State {
	if s.State == api.Running && s.Job.State == api.Suspended {
		return api.Suspended
	}
	return s.State
}

// Label returns 7.0 or 7_3.batch.
func (s Step) Label() string { return s.Job.Label() + "." + s.Suffix() }

// NodeList returns the step's nodes.
func (s Step) NodeList() string { return hostlist.Fold(s.Nodes) }

// Used returns how long the step has run.
func (s Step) Used() time.Duration {
	if s.Started == 0 {
		return 0
	}
	return between(s.Started, cmp.Or(s.Ended, s.Job.Now))
}
