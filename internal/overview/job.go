package overview

import (
	"cmp"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/efficiency"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

// Queue is a page of each phase of the jobs that match a search.
type Queue struct {
	Time    time.Time `json:"time"`
	Waiting Page      `json:"waiting"`
	Running Page      `json:"running"`
	Ended   Page      `json:"ended"`
}

// Page is part of a list of jobs.
type Page struct {
	// Total counts an array by its tasks. It is nil for the ended jobs, which are not counted.
	Total *int  `json:"total,omitempty"`
	More  bool  `json:"more"`
	Jobs  []Job `json:"jobs"`
}

// Job is a job, a task of an array, or the tasks of one that wait together.
type Job struct {
	ID api.JobID `json:"id"`
	// Ref is the id as people type it.
	Ref       string `json:"ref"`
	Name      string `json:"name"`
	User      string `json:"user"`
	Account   string `json:"account"`
	Partition string `json:"partition"`
	State     string `json:"state"`
	// Reason is Slurm's word for why the job waits or has ended, and Why a sentence.
	Reason   string `json:"reason,omitempty"`
	Why      string `json:"why,omitempty"`
	Restarts int    `json:"restarts"`

	// Nodes is a host list: where the job runs or ran, or is expected to.
	Nodes   string  `json:"nodes"`
	CPUs    int     `json:"cpus"`
	Memory  api.MiB `json:"memory_mb"`
	GPUs    int     `json:"gpus"`
	GPUType string  `json:"gpu_type,omitempty"`
	// Share is how much of a shared GPU's memory it has.
	Share api.MiB `json:"share_mb,omitempty"`

	Submitted time.Time `json:"submitted"`
	Expected  time.Time `json:"expected_start,omitzero"`
	// Rough means that Expected is no more than a rough figure.
	Rough   bool      `json:"expected_roughly,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Elapsed int64     `json:"elapsed_seconds"`
	// Limit is zero if there is none.
	Limit int64 `json:"limit_seconds,omitempty"`
	// Exit is as a shell shows it.
	Exit *int `json:"exit_status,omitempty"`

	// Efficiency is over the whole of a job that has ended, and at this moment for one that runs.
	Efficiency Efficiency `json:"efficiency,omitzero"`
	Advice     []string   `json:"advice,omitempty"`
	Trace      Trace      `json:"trace,omitzero"`
}

// Efficiency is the part of what it holds that a job uses. What is not known is nil.
type Efficiency struct {
	CPU    *float64 `json:"cpu,omitempty"`
	Memory *float64 `json:"memory,omitempty"`
	GPU    *float64 `json:"gpu,omitempty"`
}

// Trace is a job's use from its start, in steps of Every seconds.
type Trace struct {
	Every     float64   `json:"every_seconds"`
	CPUs      []float64 `json:"cpus"`
	Memory    []float64 `json:"memory_mb"`
	GPUs      []float64 `json:"gpus"`
	GPUMemory []float64 `json:"gpu_memory_mb"`
}

// Size puts what the job holds, or asks for, in words.
func (job Job) Size() string {
	if job.Share > 0 {
		return Memory(float64(job.Share)) + " of a GPU, " + Size(0, "", job.CPUs, job.Memory)
	}
	return Size(job.GPUs, job.GPUType, job.CPUs, job.Memory)
}

// OpenEnded reports whether the job is expected only when something ends that has no time limit, which the planner gives a year.
func (job Job) OpenEnded(now time.Time) bool {
	return (job.Nodes != "" || job.Rough) && job.Expected.Sub(now) > 300*24*time.Hour
}

// Unexpected says in a few words why a waiting job has no expected start.
func (job Job) Unexpected() string {
	switch {
	case strings.Contains(strings.ToLower(job.Reason), "held"):
		return "once released"
	case job.Reason == "DependencyNeverSatisfied":
		return "never"
	}
	return "not in sight"
}

// QueueOf converts the scheduler's answer, and adds what the nodes have measured.
func QueueOf(found *api.JobsFound, o *api.Overview) *Queue {
	page := func(from api.JobPage, total *int) Page {
		p := Page{Total: total, More: from.More, Jobs: []Job{}}
		for i := range from.Jobs {
			p.Jobs = append(p.Jobs, JobOf(&from.Jobs[i], found.Now, o))
		}
		return p
	}
	return &Queue{instant(found.Now), page(found.Waiting, &found.Waiting.Total), page(found.Running, &found.Running.Total), page(found.Ended, nil)}
}

// JobOf converts one job, less its trace.
func JobOf(found *api.FoundJob, now api.Time, o *api.Overview) Job {
	j := &found.Job
	job := Job{
		ID: j.ID, Ref: j.Ref().String(), Name: j.Spec.Name, User: j.User.Name, Account: j.Spec.Account,
		Partition: cmp.Or(j.Partition, strings.Join(j.Spec.Partitions, ",")), State: j.Shown().String(),
		Reason: j.Reason, Why: cmp.Or(found.Why, endedBecause(j)), Restarts: j.Restarts,
		Submitted: instant(j.Submitted), Started: instant(j.Started), Ended: instant(j.Ended), Elapsed: int64(j.Elapsed(now).Seconds()),
	}
	if j.TimeLimit != units.Unlimited {
		job.Limit = int64(j.TimeLimit.Seconds())
	}
	if len(j.Shares) == 0 {
		f, need := j.Forecast, j.Spec.Need
		job.Nodes, job.CPUs, job.Memory, job.GPUs, job.GPUType = hostlist.Fold(f.Where), f.CPUs, f.Memory, f.GPUs, need.GPUType
		if job.Expected, job.Rough = instant(f.Start), found.Rough; need.GPUs+need.GPUsPerNode+need.GPUsPerTask == 0 {
			job.Share = need.GPUMemory
		}
		return job
	}
	job.Nodes, job.GPUType, job.Share = hostlist.Fold(j.Nodes()), j.Shares[0].GPUType, j.Shares[0].GPUMemory
	for _, share := range j.Shares {
		job.CPUs, job.Memory, job.GPUs = job.CPUs+share.CPUs.Len(), job.Memory+share.Memory, job.GPUs+share.GPUs.Len()
	}
	if j.State.Ended() {
		job.Exit = new(j.Exit.Status())
		job.judge(j, now)
	} else {
		job.measure(j, o)
	}
	return job
}

// endedBecause passes on the record's sentence, unless that may be about why the job could not start, and so quote its
// script's first line or its options. A job that is cancelled or runs again still has the sentence of its last attempt.
func endedBecause(j *api.Job) string {
	switch {
	case j.Reason == "JobLaunchFailure":
		return "It could not be started: `sitebox why " + j.Ref().String() + "` gives the cause."
	case !j.State.Ended() || j.State == api.Cancelled || j.State == api.Deadline:
		return ""
	}
	return j.SystemComment
}

// judge rates a job that has ended.
func (job *Job) judge(j *api.Job, now api.Time) {
	report := efficiency.Of(j, now)
	if job.Advice = report.Advice(); report.Wall < time.Second {
		return // nothing can be told from so little
	}
	job.Efficiency = Efficiency{CPU: new(rounded(report.CPU())), Memory: new(rounded(report.Memory()))}
	if gpu, measured := report.GPU(); measured {
		job.Efficiency.GPU = new(rounded(gpu))
	}
}

// measure rates a running job by its nodes' latest readings, if all of them have one.
func (job *Job) measure(j *api.Job, o *api.Overview) {
	var cpus, memory, gpus float64
	read, gpusRead := 0, true
	for _, share := range j.Shares {
		c := cmp.Or(o.Checkups[share.Node], &api.Checkup{})
		for _, r := range c.Readings.Jobs {
			if r.Attempt == j.Attempt() {
				read, cpus, memory, gpus = read+1, cpus+float64(r.CPUs), memory+float64(r.Memory), gpus+float64(r.GPUs)
			}
		}
		for i := range share.GPUs.All() {
			gpusRead = gpusRead && i < len(c.Readings.GPUs) && c.Readings.GPUs[i].Load >= 0
		}
	}
	if read < len(j.Shares) {
		return
	}
	if job.Efficiency = (Efficiency{CPU: part(cpus, float64(job.CPUs)), Memory: part(memory, float64(job.Memory))}); gpusRead {
		job.Efficiency.GPU = part(gpus, float64(job.GPUs))
	}
}

func part(used, held float64) *float64 {
	if held <= 0 {
		return nil
	}
	return new(rounded(used / held))
}

// TraceOf converts a trace.
func TraceOf(from api.Trace) (t Trace) {
	if len(from.Samples) > 0 {
		t.Every = from.Every.Seconds()
	}
	for _, s := range from.Samples {
		t.CPUs, t.Memory = append(t.CPUs, rounded(float64(s.CPUs))), append(t.Memory, float64(s.Memory))
		t.GPUs, t.GPUMemory = append(t.GPUs, rounded(float64(s.GPUs))), append(t.GPUMemory, float64(s.GPUMemory))
	}
	return t
}
