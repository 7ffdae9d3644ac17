package state

import (
	"cmp"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
	"sitebox/internal/wire"
)

// Amendments are changes to jobs that the leader has checked.
type Amendments struct {
	Jobs []Amendment
	// Failures are those that it refused, to be told with any others.
	Failures api.Failures `cbor:",omitempty"`
}

// Amendment is the new form of one job, or of some of its tasks.
type Amendment struct {
	Job     api.Ref
	Waiting bool // whether it was checked as a job that waits
	Spec    *api.Spec
	Limit   time.Duration
	Size    api.Forecast
	// Priority and Throttle are nil to leave them alone.
	Priority *int `cbor:",omitempty"`
	Throttle *int `cbor:",omitempty"`
	// Pin means that nothing is added to Priority.
	Pin bool `cbor:",omitempty"`
	// Redepend puts Depends and AnyDepends in the place of the job's.
	Redepend   bool             `cbor:",omitempty"`
	Depends    []api.Dependency `cbor:",omitempty"`
	AnyDepends bool             `cbor:",omitempty"`
}

// Amend checks a change against each job that a filter picks. The caller commits one such command at a time.
func (s *State) Amend(filter *api.Filter, change *api.JobChange, req Request) *Amendments {
	all := &Amendments{}
	all.Failures = s.each(api.Update, filter, req.User, func(r *record, ref api.Ref) *wire.Error {
		if r.State.Ended() {
			return alreadyFinished()
		}
		a, err := s.amendment(r.Job, change, req)
		if err == nil {
			a.Job = api.Ref{ID: r.ID, Tasks: ref.Tasks}
			all.Jobs = append(all.Jobs, a)
		}
		return wire.AsError(err)
	})
	return all
}

func (s *State) amendment(job api.Job, c *api.JobChange, req Request) (Amendment, error) {
	spec := *job.Spec
	a := Amendment{Waiting: job.State == api.Pending, Spec: &spec, Priority: c.Priority, Pin: c.Priority != nil, Throttle: c.Throttle}
	if err := s.checkRights(&job, c, req.User); err != nil {
		return a, err
	}
	set(&spec.Name, c.Name)
	set(&spec.Comment, c.Comment)
	set(&spec.MailUser, c.MailUser)
	set(&spec.MailType, c.MailType)
	if set(&spec.Nice, c.Nice) {
		spec.Pinned = false
	}
	if c.Requeue != nil {
		spec.NoRequeue = !*c.Requeue
	}
	if err := s.amendTimeLimit(&job, &spec, c, req.User); err != nil {
		return a, err
	}
	if c.Throttle != nil && (job.Array.ID == 0 || *c.Throttle < 0) {
		return a, invalid("Invalid job array specification", "only an array has a throttle, of 0 or more")
	}
	replanned := cmp.Or(
		set(&spec.Partitions, c.Partitions), set(&spec.Account, c.Account), set(&spec.QOS, c.QOS), set(&spec.WCKey, c.WCKey),
		set(&spec.Begin, c.Begin), set(&spec.Deadline, c.Deadline), set(&spec.TimeMin, c.TimeMin),
		set(&spec.WorkDir, c.WorkDir), set(&spec.Stdin, c.Stdin), set(&spec.Stdout, c.Stdout), set(&spec.Stderr, c.Stderr),
		set(&spec.Need, c.Need), c.Dependency != nil)
	if c.WorkDir != nil {
		spec.DirChosen, spec.Sight = true, api.Sight{} // the nodes are asked again
	}
	if replanned && !a.Waiting {
		return a, notPending()
	}
	if len(wire.Marshal(spec)) > api.MaxSpec {
		return a, invalid(tooLong, "a job's options may take %d kB", api.MaxSpec>>10)
	}
	if c.TimeMin != nil && !s.Operator(req.User) {
		if err := s.checkTimeRules(&spec); err != nil {
			return a, err
		}
	}
	if c.Account != nil || c.QOS != nil {
		if err := s.admitAccount(&spec, job.User, s.Operator(req.User)); err != nil {
			return a, err
		}
	}
	if c.Partitions != nil || c.Account != nil || c.QOS != nil {
		if err := s.admitPartitions(&spec, req); err != nil {
			return a, err
		}
	}
	if c.Dependency != nil {
		if _, err := s.admitDependency(&job, *c.Dependency, req); err != nil {
			return a, err
		}
		a.Redepend, a.Depends, a.AnyDepends = true, job.Depends, job.AnyDepends
	}
	if c.Nice != nil && c.Priority == nil && job.Hold == 0 {
		a.Priority = new(priority(&spec))
	}
	var err error
	if replanned {
		err = s.vet(&job, &spec, req.Now)
	} else if a.Waiting {
		job.TimeLimit = s.timeLimit(job, &spec, req.Now)
	}
	a.Limit, a.Size = job.TimeLimit, job.Forecast
	if amended := job; err == nil && a.Waiting && (replanned || spec.TimeLimit != job.Spec.TimeLimit) {
		amended.Spec = &spec
		_, err = s.checkLimits(&amended, &job, req.Now)
	}
	return a, err
}

func (s *State) amendTimeLimit(job *api.Job, spec *api.Spec, c *api.JobChange, user api.User) error {
	if c.TimeLimit == nil && c.TimeDelta == 0 {
		return nil
	}
	limit := job.TimeLimit
	if !set(&limit, c.TimeLimit) && limit != units.Unlimited {
		limit += c.TimeDelta
	}
	longer := limit > job.TimeLimit
	spec.TimeLimit, job.TimeLimit = limit, limit
	switch {
	case limit <= 0:
		return invalid(badTimeLimit, "that would leave job %s no time", job.Ref())
	case !longer || s.Operator(user):
		return nil
	case job.State != api.Pending:
		return api.Denied("only an administrator may give a running job more time")
	}
	return s.checkTimeRules(spec)
}

func (s *State) amend(all *Amendments, user api.User) {
	s.effects.Failures = all.Failures
	for _, a := range all.Jobs {
		r := s.jobs[a.Job.ID]
		if r != nil && !r.State.Ended() && (r.State == api.Pending) == a.Waiting {
			r = s.narrow(r, a.Job)
		} else {
			r = nil
		}
		if r == nil {
			s.effects.Failures = append(s.effects.Failures, api.Failure{Job: a.Job, Error: notPending()})
			continue
		}
		s.notifyDependents(r) // under its old name
		s.change(r, func() {
			r.Spec, r.TimeLimit, r.Forecast = a.Spec, a.Limit, a.Size
			if a.Redepend {
				r.Depends, r.AnyDepends = a.Depends, a.AnyDepends
			}
			if a.Priority != nil && *a.Priority > 0 && (r.Hold == 0 || s.Operator(user)) {
				r.Hold = 0
				r.setPriority(*a.Priority, a.Pin)
			}
			s.markEligible(r)
		})
		if a.Priority != nil && *a.Priority <= 0 {
			s.hold(r, s.holdBy(user, api.HoldJob, r.Hold))
		}
		if a.Throttle != nil && r.Array.Throttle != *a.Throttle {
			for _, task := range s.arrays[r.Array.ID].records {
				task.Array.Throttle = *a.Throttle
			}
		}
		s.review(r)
	}
}
