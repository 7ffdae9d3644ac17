package sched

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"syscall"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

func (l *leader) request(ctx context.Context, req wire.Request) state.Request {
	return state.Request{User: req.User, Now: now(), Past: func(ref api.Ref) (succeeded, found bool, err error) {
		if err := l.historyComplete(); err != nil {
			return false, false, err
		}
		q := &api.HistoryQuery{Filter: api.Filter{Jobs: []api.Ref{ref}}}
		answer := state.NewAccounting(q, req.User, nil)
		if err := l.history.Find(ctx, q, req.User, answer.Add); err != nil {
			return false, false, api.Unreachable("the scheduler, %s, cannot read how job %s ended: %v", l.Node, ref, err)
		}
		jobs := state.Collect(answer.Jobs())
		return !slices.ContainsFunc(jobs, func(j api.Job) bool { return j.State != api.Completed }), len(jobs) > 0, nil
	}}
}

// historyComplete returns an error while the history has a gap, in which any job may lie.
func (l *leader) historyComplete() error {
	if _, gap := l.history.Gap(); gap {
		return api.Unreachable("the scheduler, %s, is still fetching the history from the other voters: try again shortly", l.Node)
	}
	return nil
}

func (l *leader) submit(ctx context.Context, req wire.Request, sub *api.Submission) (reply api.Submitted, err error) {
	var admitted, abridged *state.Submission
	var counted bool
	admit := func(s *state.State) {
		reply.Cluster = s.Config.Settings.Cluster
		if answer, again := s.Repeated(keyOf(req)); again {
			reply.ID = answer.Job
			return
		}
		admitted, reply.Notices, err = s.Admit(sub, l.request(ctx, req))
		if err == nil && sub.TestOnly {
			reply.ID = s.NextJob
			reply.Forecast, reply.Partition, err = s.Trial(admitted.Job, now(), l.responding)
		}
		if counted = false; err == nil && reply.ID == 0 {
			counted, abridged = s.Counted(admitted, now()), s.Abridged(admitted)
		}
	}
	if l.read(admit); counted { // or several at once could each take the last place
		l.deciding.Lock()
		defer l.deciding.Unlock()
		l.read(admit)
	}
	if err != nil || reply.ID != 0 {
		return reply, err
	}
	effects, err := l.commitFor(req, state.Command{Submit: cmp.Or(abridged, admitted)})
	if errors.Is(err, state.ErrNotLike) {
		effects, err = l.commitFor(req, state.Command{Submit: admitted})
	}
	if err != nil {
		return reply, err
	}
	reply.ID = effects.Job
	return reply, nil
}

// jobList is an api.JobList whose jobs have been encoded one by one.
type jobList struct {
	Cluster string
	Now     api.Time
	Jobs    wire.Raw
}

func (l *leader) jobs(_ context.Context, req wire.Request, q *api.JobQuery) (list jobList, err error) {
	unverified := l.verified(func(s *state.State) {
		list = jobList{Cluster: s.Config.Settings.Cluster, Now: now()}
		var jobs state.Listing
		if jobs, err = s.List(q, req.User, list.Now, *l.waits.Load()); err == nil {
			list.Jobs = cbor.Series(jobs)
		}
	})
	return list, cmp.Or(unverified, err)
}

func (l *leader) accounts(ctx context.Context, req wire.Request, q *api.HistoryQuery) (jobList, error) {
	list, jobs, err := l.account(ctx, req, q)
	if err != nil {
		return jobList{}, err
	}
	return jobList{list.Cluster, list.Now, cbor.Series(jobs)}, nil
}

// account returns a list without its jobs, and those.
func (l *leader) account(ctx context.Context, req wire.Request, q *api.HistoryQuery) (list api.JobList, jobs state.Listing, err error) {
	q.Mine = q.Mine || q.MineByDefault && !l.operator(req.User)
	var unsettled []api.Job
	if err := l.verified(func(s *state.State) {
		list = api.JobList{Cluster: s.Config.Settings.Cluster, Now: now()}
		unsettled = s.Unsettled(q.Jobs, list.Now, *l.waits.Load())
	}); err != nil {
		return list, nil, err
	}
	if err := l.historyComplete(); err != nil {
		return list, nil, err
	}
	answer := state.NewAccounting(q, req.User, unsettled)
	err = l.history.Find(ctx, q, req.User, answer.Add)
	return list, answer.Jobs(), err
}

func (l *leader) await(ctx context.Context, req wire.Request, w *api.Wait) (api.JobList, error) {
	for {
		progress := l.progress.Next()
		var reached bool
		var running api.JobList
		l.read(func(s *state.State) {
			if reached = s.Reached(*w); reached && w.Start {
				running = api.JobList{Cluster: s.Config.Settings.Cluster, Now: now(), Jobs: s.FirstRun(w.Job, req.User)}
			}
		})
		if len(running.Jobs) > 0 { // that it has started stays true whoever leads, so srun need not wait for the voters again
			return running, nil
		} else if reached {
			break
		}
		select {
		case <-progress:
		case <-l.ctx.Done():
			return api.JobList{}, notLeader("")
		case <-ctx.Done():
			return api.JobList{}, notLeader("") // the agent is stopping, if anyone is there to hear it
		}
	}
	list, jobs, err := l.account(ctx, req, &api.HistoryQuery{Filter: api.Filter{Jobs: []api.Ref{w.Job}}, Steps: true})
	if err != nil {
		return list, err
	}
	if list.Jobs = state.Collect(jobs); len(list.Jobs) == 0 {
		return list, api.UnknownJob()
	}
	return list, nil
}

func (l *leader) control(ctx context.Context, req wire.Request, c *api.JobControl) (api.Failures, error) {
	if s := c.Signal; c.Action == api.SendSignal && s.Number == int(syscall.SIGKILL) && s.Step == nil && !s.Batch {
		c.Action = api.Cancel
	}
	if err := checkRefs(c.Filter.Jobs); err != nil {
		return nil, err
	}
	command := state.Command{Control: c}
	switch c.Action {
	case api.SendSignal:
		return l.signal(req.User, c)
	case api.Update:
		l.deciding.Lock()
		defer l.deciding.Unlock()
		l.read(func(s *state.State) {
			command = state.Command{Amend: s.Amend(&c.Filter, &c.Change, l.request(ctx, req))}
		})
	}
	effects, err := l.commitFor(req, command)
	if err != nil {
		return nil, err
	}
	return effects.Failures, nil
}

// maxTaskRanges bounds the tasks that one request names one by one, since it goes into the log.
const maxTaskRanges = 200_000

// checkRefs bounds the references that a command sent, and puts them into the form that the state relies on.
func checkRefs(refs []api.Ref) error {
	count := 0
	for i := range refs {
		tasks := &refs[i].Tasks
		if count += len(*tasks); count > maxTaskRanges || slices.ContainsFunc(*tasks, func(r ranges.Range) bool { return r.First < 0 || r.Last < r.First || r.Last > math.MaxInt32 }) {
			return wire.Errorf(wire.Invalid, "Invalid job array specification").Hintf("one request may name up to %d separate tasks", maxTaskRanges)
		}
		*tasks = tasks.Union(nil)
	}
	return nil
}

// signal goes straight to each job's first node, which passes it on, since it changes no state.
func (l *leader) signal(user api.User, c *api.JobControl) (failures api.Failures, err error) {
	c.Signal.By = user.UID
	err = l.verified(func(s *state.State) {
		failures = s.Signal(&c.Filter, user, func(node string, attempt api.Attempt) *wire.Error {
			session := l.session(node)
			if session == nil {
				return wire.Errorf(wire.Failed, "Communication connection failure").Hintf("node %s is not responding, and did not get the signal", node)
			}
			session.signal(api.AttemptSignal{Attempt: attempt, Signal: c.Signal})
			return nil
		})
	})
	return failures, err
}

func (l *leader) script(_ context.Context, req wire.Request, ref *api.Ref) (script []byte, err error) {
	if err := l.verified(func(s *state.State) {
		var hash state.Hash
		if hash, err = s.ScriptOf(*ref, req.User); err == nil {
			script, err = l.blobs.Get(hash)
		}
	}); err != nil {
		return nil, err
	}
	return script, err
}
