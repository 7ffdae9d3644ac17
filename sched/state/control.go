package state

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

func alreadyFinished() *wire.Error { return wire.Errorf(wire.Finished, "Job has already finished") }

func notPending() *wire.Error {
	return wire.Errorf(wire.Conflict, "Job is no longer pending execution")
}

func stillPending() *wire.Error { return wire.Errorf(wire.Conflict, "Job is pending execution") }

func disabled(hint string) *wire.Error {
	return wire.Errorf(wire.Conflict, "Requested operation is presently disabled").Hintf("%s", hint)
}

// notYours refuses an action on another's job. Slurm has other words for those that read or edit its record.
func notYours(edits bool, ref api.Ref, owner api.User) *wire.Error {
	err := api.Denied("job %s belongs to %s", ref, owner.Name)
	if edits {
		err.Text = "Invalid user id"
	}
	return err
}

// each acts on the jobs that a filter picks and the user may touch, and lists where that failed.
// An id that names an array fails for an ended task only if it could act on none.
func (s *State) each(action api.Action, filter *api.Filter, user api.User, act func(r *record, ref api.Ref) *wire.Error) (failures api.Failures) {
	m := newMatcher(filter, user)
	edits := slices.Contains([]api.Action{api.HoldJob, api.HoldForUser, api.Release, api.Update}, action)
	if len(filter.Jobs) == 0 {
		for _, r := range inOrder(s.unsettled) {
			if !r.settled() && m.matches(&r.Job) && s.mayTouch(user, r) {
				if err := act(r, api.Ref{ID: r.ID}); err != nil && err.Code != wire.Finished {
					failures = append(failures, api.Failure{Job: r.Ref(), Error: err})
				}
			}
		}
		return failures
	}
	for _, ref := range filter.Jobs {
		records := s.named(ref)
		var failure *wire.Error
		var done bool
		if len(records) == 0 {
			failure = api.UnknownJob()
		}
		for _, r := range records {
			if !s.mayTouch(user, r) {
				failure = notYours(edits, ref, r.User)
			} else if !m.matches(&r.Job) {
				continue
			} else if err := act(r, ref); err == nil {
				done = true
			} else if failure == nil || failure.Code == wire.Finished {
				failure = err
			}
		}
		if failure != nil && (!done || failure.Code != wire.Finished && failure.Code != wire.Conflict) {
			failures = append(failures, api.Failure{Job: ref, Error: failure})
		}
	}
	return failures
}

func (s *State) control(c *api.JobControl, user api.User) {
	s.effects.Failures = s.each(c.Action, &c.Filter, user, func(r *record, ref api.Ref) *wire.Error {
		if r.State.Ended() && !r.Again && c.Action != api.Requeue && c.Action != api.RequeueHold {
			return alreadyFinished()
		}
		switch c.Action {
		case api.Cancel:
			r = s.narrow(r, ref)
			waitedFor := r.view(s.now, nil).Reason
			s.end(r, api.Cancelled, func() { r.CancelledBy, r.Again, r.Reason = &user.UID, false, waitedFor })
		case api.HoldJob, api.HoldForUser:
			s.hold(s.narrow(r, ref), s.holdBy(user, c.Action, r.Hold))
		case api.Release:
			return s.unhold(s.narrow(r, ref), user)
		case api.Requeue, api.RequeueHold:
			return s.requeue(r, ref, c.Action == api.RequeueHold)
		case api.Suspend, api.Resume:
			return s.pause(r, user, c.Action == api.Suspend)
		case api.Finish:
			return s.finish(r, c.Exit, user)
		default:
			return wire.Errorf(wire.Invalid, "unknown action %q", c.Action)
		}
		return nil
	})
}

// holdBy returns the hold that a user puts on a job. An owner cannot turn an administrator's into their own.
func (s *State) holdBy(user api.User, action api.Action, before api.Hold) api.Hold {
	switch {
	case !s.Operator(user):
		return max(before, api.HeldByUser)
	case action == api.HoldForUser:
		return api.HeldByUser
	}
	return api.HeldByAdmin
}

// hold keeps a job from starting. On one that runs, it takes effect if the job is requeued.
func (s *State) hold(r *record, by api.Hold) {
	s.change(r, func() {
		r.Hold, r.RequeueHeld = by, false
		r.setPriority(0, false)
		s.markEligible(r)
	})
}

func (r *record) setPriority(own int, pinned bool) {
	r.Priority, r.Pinned, r.Points = own, pinned, api.Points{}
}

func (s *State) unhold(r *record, user api.User) *wire.Error {
	if r.Hold == api.HeldByAdmin && !s.Operator(user) {
		return api.Denied("an administrator has held job %s, and only one can release it", r.Ref())
	}
	if r.Hold != 0 {
		s.change(r, func() {
			r.Hold = 0
			r.setPriority(priority(r.Spec), r.Spec.Pinned)
			s.markEligible(r)
		})
	}
	return nil
}

func (s *State) requeue(r *record, ref api.Ref, hold bool) *wire.Error {
	switch {
	case r.Spec.Interactive:
		return wire.Errorf(wire.Conflict, "Only batch jobs are accepted or processed")
	case r.Spec.NoRequeue || r.Context == Hash{}:
		return disabled("the job was submitted with --no-requeue")
	case r.State == api.Pending:
		return stillPending()
	case r.settled(): // it joins the queue anew
		if refusal := s.judge(s.now).Submit(&r.Job, nil, s.tasks); refusal != nil {
			return violation(refusal)
		}
	}
	r = s.narrow(r, ref)
	if hold {
		s.hold(r, max(r.Hold, api.HeldByUser))
		r.RequeueHeld = true
	}
	switch {
	case r.active():
		s.end(r, api.Requeued, func() { r.Again = true })
	case r.settled():
		s.restart(r)
	default:
		r.Again = true
	}
	return nil
}

func (s *State) pause(r *record, user api.User, suspend bool) *wire.Error {
	switch {
	case !s.Operator(user):
		return api.Denied("only an administrator may suspend or resume a job")
	case !r.active():
		return stillPending()
	case suspend && r.State == api.Suspended:
		return disabled("the job is already suspended")
	case !suspend && r.State == api.Running:
		return wire.Errorf(wire.Conflict, "Job is not suspended")
	}
	s.change(r, func() {
		s.stopPause(r)
		if r.State = api.Running; suspend {
			r.State, r.SuspendedAt = api.Suspended, s.now
		}
	})
	return nil
}

// finish gives back an allocation. A batch job's result comes from its supervisor alone.
func (s *State) finish(r *record, exit api.Exit, user api.User) *wire.Error {
	switch {
	case !r.Spec.Interactive:
		return disabled("a batch job ends with its script, or by scancel")
	case r.State == api.Pending:
		s.end(r, api.Cancelled, func() { r.CancelledBy = &user.UID })
	default:
		state, reason, _ := outcomeOf(exit)
		s.end(r, state, func() { r.Reason, r.Exit = reason, exit })
	}
	return nil
}

// Signal offers each running job that a filter picks to deliver, with its first node. It changes nothing.
func (s *State) Signal(filter *api.Filter, user api.User, deliver func(node string, a api.Attempt) *wire.Error) api.Failures {
	return s.each(api.SendSignal, filter, user, func(r *record, _ api.Ref) *wire.Error {
		switch {
		case r.State.Ended():
			return alreadyFinished()
		case !r.active():
			return stillPending()
		}
		return deliver(r.Shares[0].Node, r.Attempt())
	})
}
