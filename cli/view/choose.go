package view

import (
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

// Target is a job, or one step of it, as a person names it.
type Target struct {
	api.Ref
	// Step is nil for the whole job.
	Step *api.StepID
}

// Targets is several of them.
type Targets []Target

// Add reads a list such as "7,8_[1,3] 9.batch". Its error holds the first entry that makes no sense, and nothing else.
func (ts *Targets) Add(list string) error {
	inside := false
	for _, entry := range strings.FieldsFunc(list, func(r rune) bool {
		inside = r == '[' || inside && r != ']'
		return !inside && (r == ',' || unicode.IsSpace(r))
	}) {
		t, ok := parseTarget(entry)
		if !ok {
			return fmt.Errorf("%.60s", entry)
		}
		*ts = append(*ts, t)
	}
	return nil
}

func parseTarget(text string) (Target, bool) {
	job, suffix, hasStep := strings.Cut(text, ".")
	ref, err := api.ParseRef(job)
	if err != nil || !hasStep {
		return Target{Ref: ref}, err == nil
	}
	switch suffix {
	case "batch":
		return Target{ref, new(api.BatchStep)}, true
	case "interactive":
		return Target{ref, new(api.InteractiveStep)}, true
	case "extern":
		return Target{ref, new(api.ExternStep)}, true
	}
	number, err := strconv.ParseUint(suffix, 10, 31)
	return Target{ref, new(api.StepID(number))}, err == nil
}

// Refs returns the jobs, whatever the steps.
func (ts Targets) Refs() []api.Ref {
	var refs []api.Ref
	for _, t := range ts {
		refs = append(refs, t.Ref)
	}
	return refs
}

// HaveJob reports whether a job that the scheduler found for the targets was itself asked for, and not only a step of it.
func (ts Targets) HaveJob(j Job) bool { return ts.have(j, nil) }

// HaveStep reports whether a step, or its whole job, was asked for.
func (ts Targets) HaveStep(s Step) bool { return ts.have(s.Job, &s.ID) }

// RunningSteps returns the steps of jobs that were asked for and have not ended.
func (ts Targets) RunningSteps(jobs []Job) []Step {
	var steps []Step
	for _, j := range jobs {
		steps = append(steps, j.AllSteps()...)
	}
	return slices.DeleteFunc(steps, func(s Step) bool { return s.State.Ended() || !ts.HaveStep(s) })
}

func (ts Targets) have(j Job, step *api.StepID) bool {
	if !slices.ContainsFunc(ts, func(t Target) bool { return t.Step != nil }) {
		return true
	}
	return slices.ContainsFunc(ts, func(t Target) bool {
		return t.Matches(j.Job) && (t.Step == nil || step != nil && *t.Step == *step)
	})
}

// noState matches no job.
const noState api.State = 0

// ParseStates reads a list of states, long or short and in any case. It returns nil for "all".
// Slurm's states that never occur here are accepted, and match nothing.
func ParseStates(list string) ([]api.State, error) {
	absent := strings.Fields(`BOOT_FAIL BF CONFIGURING CF RESIZING RS RESV_DEL_HOLD RD REQUEUE_FED RF REQUEUE_HOLD RH
		REVOKED RV SIGNALING SI SPECIAL_EXIT SE STAGE_OUT SO STOPPED ST`)
	known := api.States()
	var states []api.State
	for _, word := range getopt.Split(list) {
		name := strings.ToUpper(word)
		i := slices.IndexFunc(known, func(s api.State) bool { return s.String() == name || s.Short() == name })
		switch {
		case name == "ALL":
			return nil, nil
		case i >= 0:
			states = append(states, known[i])
		case slices.Contains(absent, name):
			states = append(states, noState)
		default:
			return nil, invalidState(word)
		}
	}
	return states, nil
}

func invalidState(word string) error {
	var names []string
	for _, s := range api.States() {
		names = append(names, s.String())
	}
	return getopt.Verbatim(fmt.Errorf("Invalid job state specified: %.40s\nValid job states include: %s", word, strings.Join(names, ",")))
}

// Stranger returns one of users that owns none of jobs and that this machine does not know, or "".
// It takes both, since someone may have an account only on other machines.
func Stranger(users []string, jobs []api.Job) string {
	for _, name := range users {
		if _, err := strconv.ParseUint(name, 10, 32); err == nil || slices.ContainsFunc(jobs, func(j api.Job) bool { return j.User.Name == name }) {
			continue
		}
		if _, err := user.Lookup(name); err != nil {
			return name
		}
	}
	return ""
}
