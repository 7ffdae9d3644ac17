package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
	"sitebox/internal/units"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

const (
	tooLong      = "Pathname of a file, directory or other parameter too long"
	badTimeLimit = "Requested time limit is invalid (missing or exceeds some limit)"
)

// Submission is a job that the leader has admitted, and that lacks only its id and times.
type Submission struct {
	Job api.Job `cbor:"1,keyasint"`
	// Script and Context are blobs, which the state knows only by their hashes.
	Script  []byte `cbor:"2,keyasint,omitempty"`
	Context []byte `cbor:"3,keyasint,omitempty"`
	// Like, in their place, is a job that has the same two.
	Like api.JobID `cbor:"4,keyasint,omitempty"`
	// Args are the script's, unless they are in the Context.
	Args []string `cbor:"5,keyasint,omitempty"`
}

// Request is who asks for something, and when.
type Request struct {
	User api.User
	Now  api.Time
	// Past looks in the history for how a job ended that has left memory.
	Past func(api.Ref) (succeeded, found bool, err error)
}

// Admit checks a submission and fills in its defaults. It also returns advice for the submitter.
func (s *State) Admit(sub *api.Submission, req Request) (*Submission, []string, error) {
	admitted := &Submission{}
	if !sub.Spec.Interactive {
		context, args := splitArgs(sub.Context)
		admitted.Script, admitted.Context, admitted.Args = sub.Script, wire.Marshal(context), args
	}
	if err := s.checkSize(sub, admitted, req.User); err != nil {
		return nil, nil, err
	}
	spec := sub.Spec
	job := &admitted.Job
	*job = api.Job{User: req.User, Spec: &spec, Command: sub.Command, SubmitLine: sub.SubmitLine, State: api.Pending, Priority: priority(&spec), Pinned: spec.Pinned}
	job.User.Groups = nil
	if sub.Hold {
		job.Hold, job.Priority = api.HeldByUser, 0
	}
	if spec.Nice < 0 && !s.Operator(req.User) {
		return nil, nil, invalid("Invalid --nice value", "only an administrator may give a negative --nice, or a --priority over %d", api.BasePriority)
	}
	if err := cmp.Or(s.checkRules(&spec), s.admitAccount(&spec, req.User, false)); err != nil {
		return nil, nil, err
	}
	if config := &s.Config.Settings; spec.Need.MemoryPer == 0 && config.MemoryPerCPU > 0 {
		spec.Need.Memory, spec.Need.MemoryPer = config.MemoryPerCPU, api.PerCPU
	}
	var err error
	if job.Array, err = s.parseArray(sub.Array); err != nil {
		return nil, nil, err
	}
	notices, err := s.admitDependency(job, sub.Dependency, req)
	if err != nil {
		return nil, nil, err
	}
	if err := s.admitPartitions(&spec, req); err != nil {
		return nil, nil, err
	}
	if err := s.vet(job, &spec, req.Now); err != nil {
		return nil, nil, err
	}
	unwelcome, err := s.admitSight(job)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := s.checkLimits(job, nil, req.Now)
	if err != nil {
		return nil, nil, err
	}
	if shut := s.shutOut(job, req.Now); shut != "" {
		warnings = append(warnings, shut)
	}
	return admitted, slices.Concat(notices, unwelcome, warnings, s.advice(job)), nil
}

func (s *State) checkSize(sub *api.Submission, blobs *Submission, user api.User) error {
	for _, part := range []struct {
		name        string
		size, limit int
	}{
		{"script", len(blobs.Script), api.MaxScript},
		{"environment and arguments", len(blobs.Context), api.MaxEnvironment + 64<<10},
		{"options", len(wire.Marshal(sub.Spec)) + len(sub.Dependency) + len(sub.Command) + len(sub.SubmitLine), api.MaxSpec},
	} {
		if part.size > part.limit {
			return invalid(tooLong,
				"the job has %[2]d kB of %[1]s, and the limit is %[3]d", part.name, part.size>>10, part.limit>>10)
		}
	}
	if !sub.Spec.Interactive && len(sub.Script) == 0 {
		return invalid("Job script not specified", "a batch job needs a script")
	}
	if limit := s.Config.Settings.MaxJobsPerUser; s.queued[user.Name] >= limit {
		return invalid(overLimit,
			"%s already has %d jobs in the queue, which is max_jobs_per_user: wait for some to end, or use --array", user.Name, limit)
	}
	return nil
}

func priority(spec *api.Spec) int { return max(1, api.BasePriority-max(spec.Nice, math.MinInt32)) }

// parseArray reads an array such as "0-15:4%2".
func (s *State) parseArray(text string) (api.Array, error) {
	if text == "" {
		return api.Array{}, nil
	}
	const refusal = "Invalid job array specification"
	list, throttleText, throttled := strings.Cut(strings.ReplaceAll(text, ", ", ","), "%")
	if inner, ok := strings.CutPrefix(list, "["); ok {
		list = strings.TrimSuffix(inner, "]")
	}
	tasks, err := ranges.Parse(list, s.Config.Settings.MaxArraySize-1)
	if err != nil {
		return api.Array{}, invalid(refusal, "in --array, %v", err)
	}
	throttle, err := strconv.ParseUint(strings.TrimSuffix(throttleText, "]"), 10, 31)
	if throttled && err != nil {
		return api.Array{}, invalid(refusal, "in --array, %%%s is not a number of tasks to run at once", throttleText)
	}
	return api.Array{Tasks: tasks, Throttle: int(throttle), Min: tasks.Min(), Max: tasks.Max(), Step: tasks.Step(), Count: tasks.Len()}, nil
}

// admitPartitions fills in the default partition, and checks that the user may submit to each.
func (s *State) admitPartitions(spec *api.Spec, req Request) error {
	config := &s.Config.Settings
	if len(spec.Partitions) == 0 {
		spec.Partitions = s.reservedPartition(spec)
	}
	if len(spec.Partitions) == 0 {
		p := config.DefaultPartition()
		if p == nil {
			return invalid("No partition specified or system default partition", "name one with --partition: `sinfo` lists them")
		}
		spec.Partitions = []string{p.Name}
	}
	var open []string
	var refusal error
	for _, name := range spec.Partitions {
		switch p := config.Partition(name); {
		case p == nil:
			err := invalid("Invalid partition name specified", "the partitions are: %s", partitionNames(config))
			err.Lead = "invalid partition specified: " + name
			return err
		case !p.State.Accepts():
			refusal = invalid("Required partition not available (inactive or drain)", "partition %s takes no new jobs", name)
		case !slices.Contains(open, name):
			if err := s.closedTo(p, spec, req.User, req.Now); err != nil {
				refusal = err
			} else {
				open = append(open, name)
			}
		}
	}
	if spec.Partitions = open; len(open) == 0 {
		return refusal
	}
	return nil
}

func partitionNames(config *settings.Settings) string {
	var names []string
	for _, p := range config.Partitions {
		names = append(names, p.Name)
	}
	return strings.Join(names, ", ")
}

// vet checks that a waiting job could run with that spec, and works out its limit and size.
func (s *State) vet(job *api.Job, spec *api.Spec, now api.Time) error {
	switch {
	case spec.TimeLimit < 0 || spec.TimeMin < 0:
		return invalid(badTimeLimit, "a limit cannot be negative")
	case spec.TimeLimit > 0 && spec.TimeMin > spec.TimeLimit:
		return invalid("Invalid time-min specification (exceeds job's time or other limits)", "--time-min may not be more than --time")
	case spec.Deadline != 0 && plan.LastStart(spec) < max(now, spec.Begin):
		return invalid(badTimeLimit, "the job could not end by its --deadline")
	case spec.Need.MemoryPer == api.PerGPU && max(spec.Need.GPUs, spec.Need.GPUsPerNode, spec.Need.GPUsPerTask) == 0 && spec.Need.GPUMemory == 0:
		return invalid("Invalid generic resource (gres) specification", "--mem-per-gpu needs GPUs: ask for some, or use --mem")
	}
	if err := s.admitToReservation(job.User, spec, now); err != nil {
		return err
	}
	demand, err := plan.NewDemand(spec.Need, job.User)
	if err != nil {
		return err
	}
	if job.Forecast, err = plan.Check(s.site(), spec.Partitions, demand); err != nil {
		return err
	}
	job.TimeLimit = s.timeLimit(*job, spec, now)
	return nil
}

// advice warns of a job that will wait until someone does something.
func (s *State) advice(job *api.Job) (notices []string) {
	for _, name := range job.Spec.Partitions {
		p := s.Config.Settings.Partition(name)
		switch limit := plan.TimeLimit(job.Spec, p); {
		case limit > plan.MaxTime(p):
			notices = append(notices, fmt.Sprintf("partition %s allows %s, and the job asks for %s: it will wait until `scontrol update JobId=ID TimeLimit=%[2]s`",
				name, units.FormatTimeLimit(plan.MaxTime(p)), units.FormatTimeLimit(limit)))
		case !p.State.Starts():
			notices = append(notices, fmt.Sprintf("partition %s is down: the job will wait until it is up", name))
		default:
			return nil
		}
	}
	return notices
}

// Trial says when and where an admitted job would start if it joined the queue now.
func (s *State) Trial(job api.Job, now api.Time, responding func(node string) bool) (api.Forecast, string, error) {
	demand, err := plan.NewDemand(job.Spec.Need, job.User)
	if err != nil {
		return api.Forecast{}, "", err
	}
	job.ID, job.Array, job.Priority = s.NextJob, api.Array{}, priority(job.Spec)
	forecast := job.Forecast
	wait := plan.Trial(s.busySite(responding), s.queue(), &plan.Class{Demand: demand, Jobs: []*api.Job{&job}}, now)
	if wait.Where == nil {
		return forecast, "", invalid("Requested node configuration is not available", "the job would wait with the reason %s", wait.Reason)
	}
	forecast.Start, forecast.Where = wait.Start, wait.Where
	return forecast, wait.Partition, nil
}
