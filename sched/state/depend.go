package state

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// The kinds of dependency.
const (
	after      = "after"
	afterAny   = "afterany"
	afterOK    = "afterok"
	afterNotOK = "afternotok"
	afterCorr  = "aftercorr"
	singleton  = "singleton"
)

// parseDependency reads a list such as "afterok:7:8,singleton" or "after:7+5?afterany:9_1".
func parseDependency(text string) (depends []api.Dependency, anyOne bool, err error) {
	refuse := func(format string, args ...any) error {
		return invalid("Job dependency problem", "in --dependency, "+format, args...)
	}
	if text == "" || text == "0" {
		return nil, false, nil
	}
	if anyOne = strings.Contains(text, "?"); anyOne && strings.Contains(text, ",") {
		return nil, false, refuse("use either , for all or ? for any one, not both")
	}
	kind := afterAny // of a bare id, unless it follows another kind
	for part := range strings.SplitSeq(strings.ReplaceAll(text, "?", ","), ",") {
		targets := part
		if word, rest, _ := strings.Cut(part, ":"); word != "" && (word[0] < '0' || word[0] > '9') {
			kind, targets = strings.ToLower(word), rest
		}
		if kind == singleton && targets == "" {
			depends, kind = append(depends, api.Dependency{Kind: singleton}), afterAny
			continue
		}
		if !slices.Contains([]string{after, afterAny, afterOK, afterNotOK, afterCorr}, kind) {
			return nil, false, refuse("%q is not after, afterany, afterok, afternotok, aftercorr or singleton", kind)
		}
		for target := range strings.SplitSeq(targets, ":") {
			id, minutesText, delayed := strings.Cut(target, "+")
			ref, err := api.ParseRef(id)
			if err != nil {
				return nil, false, refuse("%v", err)
			}
			minutes, err := strconv.ParseUint(minutesText, 10, 24)
			if delayed && (err != nil || kind != after) {
				return nil, false, refuse("only after:ID+MINUTES takes a delay")
			}
			depends = append(depends, api.Dependency{Kind: kind, On: ref, Delay: time.Duration(minutes) * time.Minute})
		}
	}
	return depends, anyOne, nil
}

// admitDependency gives a job its dependency, and judges the parts on jobs that have left memory.
func (s *State) admitDependency(job *api.Job, text string, req Request) (notices []string, err error) {
	if job.Depends, job.AnyDepends, err = parseDependency(text); err != nil {
		return nil, err
	}
	for i, d := range job.Depends {
		job.Depends[i].WholeArray = s.arrays[d.On.ID] != nil && len(d.On.Tasks) == 0
	}
	if job.ID != 0 && s.leadsTo(job, job.Ref(), map[api.JobID]bool{}) {
		return nil, invalid("Circular job dependency", "job %s would wait for itself", job.Ref())
	}
	job.Depends = resolve(job, func(d api.Dependency) verdict {
		if d.Kind == singleton || s.progress(d.On).known {
			return unmet
		}
		succeeded, found, unread := req.Past(d.On)
		if unread != nil { // a guess could run a job after a failure, or a clean-up after a success
			err = unread
			return unmet
		}
		if !found { // Slurm lets it run, and scripts rely on that
			notices = append(notices, fmt.Sprintf("there is no job %s, so this one does not wait for it", d.On))
			return met
		}
		return judge(d.Kind, progress{started: true, done: true, succeeded: succeeded})
	})
	return notices, err
}

// leadsTo reports whether what a job waits on, in turn, waits on target.
func (s *State) leadsTo(job *api.Job, target api.Ref, seen map[api.JobID]bool) bool {
	for _, d := range job.Depends {
		awaited := s.named(d.On)
		if d.Kind == singleton {
			awaited = s.earlierNamesakes(job)
		}
		for _, r := range awaited {
			if target.Matches(&r.Job) {
				return true
			}
			if !seen[r.ID] {
				if seen[r.ID] = true; s.leadsTo(&r.Job, target, seen) {
					return true
				}
			}
		}
	}
	return false
}

type verdict int

const (
	unmet verdict = iota
	met
	never
)

// progress is how far a job, or some tasks of an array, have got.
type progress struct {
	known, started, done, succeeded bool
	startedAt                       api.Time
}

func (s *State) progress(ref api.Ref) progress {
	if a := s.arrays[ref.ID]; a != nil {
		if len(ref.Tasks) == 0 {
			return progress{known: true, started: a.Started.Len() == a.All.Len(), done: a.live == 0, succeeded: len(a.Failed) == 0}
		}
		tasks := ref.Tasks.Intersect(a.All)
		unsucceeded := tasks.Minus(a.Succeeded)
		return progress{known: len(tasks) > 0, started: len(tasks.Minus(a.Started)) == 0, done: len(unsucceeded.Minus(a.Failed)) == 0, succeeded: len(unsucceeded) == 0}
	}
	if r := s.jobs[ref.ID]; r != nil && len(ref.Tasks) == 0 {
		return progress{known: true, started: r.State != api.Pending, done: r.settled(), succeeded: r.State == api.Completed, startedAt: r.Started}
	}
	return progress{started: true, done: true}
}

func judge(kind string, p progress) verdict {
	switch {
	case kind == after && p.started:
		return met
	case !p.done:
		return unmet
	case kind == afterAny, p.succeeded == (kind != afterNotOK):
		return met
	}
	return never
}

// resolve returns what a job still waits for.
func resolve(job *api.Job, verdictOn func(api.Dependency) verdict) (left []api.Dependency) {
	for _, d := range job.Depends {
		v := never
		if !d.Failed {
			v = verdictOn(d)
		}
		if v == met && job.AnyDepends {
			return nil
		}
		if d.Failed = v == never; v != met {
			left = append(left, d)
		}
	}
	return left
}

// hopeless reports whether a job's dependency can never be met.
func hopeless(job *api.Job) bool {
	failed := func(d api.Dependency) bool { return d.Failed }
	if job.AnyDepends {
		return len(job.Depends) > 0 && !slices.ContainsFunc(job.Depends, func(d api.Dependency) bool { return !failed(d) })
	}
	return slices.ContainsFunc(job.Depends, failed)
}

// watch enters a waiting job in the index of dependents, or takes it out.
func (s *State) watch(r *record, edit func(index, api.JobID, *record)) {
	if r.State != api.Pending {
		return
	}
	for _, d := range r.Depends {
		if d.Kind != singleton && !d.Failed {
			edit(s.dependents, d.On.ID, r)
		}
	}
}

// stir is a job that has started, ended or left its name, for those that wait on it.
type stir struct {
	job, array api.JobID
	name       nameKey
}

// notifyDependents has the jobs that wait on one reviewed, once the command is through.
// A review splits and ends jobs, which the command may be in the middle of going over.
func (s *State) notifyDependents(r *record) {
	s.stirred = append(s.stirred, stir{r.ID, r.Array.ID, r.nameKey()})
}

func (s *State) reviewStirred() {
	for ; len(s.stirred) > 0; s.stirred = s.stirred[1:] {
		next := s.stirred[0]
		for _, id := range slices.Compact([]api.JobID{next.job, next.array}) {
			for _, dependent := range inOrder(s.dependents[id]) {
				s.review(dependent)
			}
		}
		s.nextSingleton(next.name)
	}
}

// review judges a waiting job's dependency afresh.
func (s *State) review(r *record) {
	if r.State != api.Pending || len(r.Depends) == 0 {
		return
	}
	for _, d := range r.Depends {
		// Each task has its own counterpart, so those whose counterparts have ended part from the rest.
		if a := s.arrays[d.On.ID]; a != nil && d.Kind == afterCorr && !d.Failed && r.Array.ID != 0 {
			for _, ended := range []ranges.Set{a.Succeeded, a.Failed} {
				if part := s.split(r, ended); part != nil && part != r {
					s.review(part)
				}
			}
		}
	}
	begin := r.Spec.Begin
	left := resolve(&r.Job, func(d api.Dependency) verdict {
		if d.Kind == singleton {
			return s.judgeSingleton(r)
		}
		on := d.On
		if d.Kind == afterCorr && s.arrays[on.ID] != nil {
			on.Tasks = r.Array.Tasks.Intersect(s.arrays[on.ID].All)
		}
		p := s.progress(on)
		v := judge(d.Kind, p)
		if v == met && d.Delay > 0 {
			begin = max(begin, cmp.Or(p.startedAt, s.now).Add(d.Delay))
		}
		return v
	})
	s.change(r, func() {
		if r.Depends = left; begin != r.Spec.Begin {
			r.respec(func(spec *api.Spec) { spec.Begin = begin })
		}
		s.markEligible(r)
	})
	if !hopeless(&r.Job) {
		return
	}
	if s.tellOnce(r, Unsatisfiable); r.Spec.KillOnInvalidDep {
		s.end(r, api.Cancelled, func() { r.Reason = "DependencyNeverSatisfied" })
	}
}
