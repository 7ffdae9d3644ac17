package runner

import (
	"context"
	"fmt"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/proc"
	"sitebox/node/step/foreman"
)

// held is what a command on this machine holds: a step, or else a whole job.
type held struct {
	User api.User
	Job  api.JobID
	Step *api.StepKey `cbor:",omitempty"`
}

// release gives back what a command held when it died.
func (r *Runner) release(ctx context.Context, h held) {
	if h.Step != nil {
		ctx, cancel := context.WithTimeout(ctx, 24*time.Hour) // the node may have left for good
		defer cancel()
		_, _ = foreman.Persist(ctx, api.EndStep, as{h.User, "", r.caller(h.Step.Node)}, *h.Step) // a refusal means that it has gone
		return
	}
	cancel := api.JobControl{Action: api.Cancel, Filter: api.Filter{Jobs: []api.Ref{{ID: h.Job}}}}
	if _, err := foreman.Persist(ctx, api.Control, as{h.User, "", r.cfg.Scheduler}, cancel); err != nil && ctx.Err() == nil {
		r.cfg.Log.Warn("cannot cancel the job of a command that has died", "job", h.Job, "error", err)
	}
}

// as makes calls on behalf of a user.
type as struct {
	user api.User
	key  string
	to   wire.Caller
}

func (a as) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	req.User, req.Key = a.user, a.key
	body, err := a.to.Call(ctx, req)
	return body, unanswered(err)
}

// unanswered makes a broken connection an error that srun knows to try again after.
func unanswered(err error) error {
	if err != nil && !wire.Answered(err) {
		return api.Unreachable("%v", err)
	}
	return err
}

// caller returns the way to a node's agent, which for this one is a plain call.
func (r *Runner) caller(node string) wire.Caller {
	if node == r.cfg.Node {
		return self{r}
	}
	return r.cfg.Peers.Client(node)
}

// checkKnown keeps the agent from setting up a client for any name that a command may send.
func (r *Runner) checkKnown(node string) error {
	if _, known := r.cfg.Peers.Address(node); !known && node != r.cfg.Node {
		return api.Unreachable("%s has not heard from %.64q", r.cfg.Node, node)
	}
	return nil
}

type self struct{ r *Runner }

func (s self) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	response, err := s.r.own.Answer(ctx, req)
	if err != nil {
		return nil, wire.AsError(err)
	}
	return response.Body, nil
}

func holderOf(req wire.Request) (proc.ID, error) {
	holder, alive := proc.Identify(req.PID)
	if !alive {
		return holder, wire.Errorf(wire.Invalid, "the agent cannot see the process that calls it").
			Hintf("run the agent outside any container that the command is not in")
	}
	return holder, nil
}

func (r *Runner) allocate(_ context.Context, req wire.Request, job api.Submission) (api.Submitted, error) {
	holder, err := holderOf(req)
	if err != nil {
		return api.Submitted{}, err
	}
	// The caller's death must not cut the call short: nobody would learn the id.
	submitted, err := api.Submit.Call(r.ctx, as{req.User, req.Key, r.cfg.Scheduler}, job)
	if err == nil && !job.TestOnly {
		r.tie(holder, fmt.Sprint("job ", submitted.ID), held{User: req.User, Job: submitted.ID})
	}
	return submitted, err
}

func (r *Runner) tie(holder proc.ID, key string, h held) {
	if err := r.ties.Tie(holder, key, h); err != nil {
		r.cfg.Log.Warn("cannot save what a command holds", "error", err)
	}
}

func (r *Runner) untie(_ context.Context, req wire.Request, _ wire.None) (wire.None, error) {
	holder, err := holderOf(req)
	if err == nil {
		r.ties.UntieAll(holder)
	}
	return wire.None{}, err
}

// locate leaves it to the scheduler to say what may be seen of another user's job.
func (r *Runner) locate(ctx context.Context, req wire.Request, ref api.Ref) (api.Job, error) {
	if job, ok := r.ownJob(ref); ok && req.User.May(job.User) {
		return job, nil
	}
	list, err := api.Jobs.Call(ctx, as{req.User, "", r.cfg.Scheduler}, api.JobQuery{Filter: api.Filter{Jobs: []api.Ref{ref}}})
	if err != nil {
		return api.Job{}, err
	}
	for _, job := range list.Jobs {
		if names(ref, &job) {
			return job, nil
		}
	}
	return api.Job{}, api.UnknownJob()
}

// names is stricter than Ref.Matches: an array's id stands only for the task that has it as its own.
func names(ref api.Ref, job *api.Job) bool {
	return ref.Matches(job) && (len(ref.Tasks) == 0 && job.ID == ref.ID || ref.Tasks.Len() == 1)
}

// ownJob finds a job that has processes here. One that this node is ending is Completing, whatever the scheduler knows.
func (r *Runner) ownJob(ref api.Ref) (found api.Job, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.jobs {
		if j.end == nil && names(ref, j.order) && (!ok || j.order.Restarts > found.Restarts) {
			if found, ok = *j.order, true; j.closing {
				found.State = api.Completing
			}
		}
	}
	return found, ok
}

func (r *Runner) relayCreate(ctx context.Context, req wire.Request, request api.StepRequest) (api.Layout, error) {
	holder, err := holderOf(req)
	if err != nil {
		return api.Layout{}, err
	}
	if err := r.checkKnown(request.Node); err != nil {
		return api.Layout{}, err
	}
	const longestKey, mostTies = 256, 16
	if len(request.Key) > longestKey || r.ties.Count(holder) > mostTies {
		return api.Layout{}, wire.Errorf(wire.Invalid, "a process may have %d steps, with keys of a few bytes", mostTies)
	}
	r.tie(holder, "step "+request.Key, held{User: req.User, Step: &request.StepKey})
	layout, err := api.CreateStep.Call(ctx, as{req.User, "", r.caller(request.Node)}, request)
	if err != nil && !wire.Is(err, wire.Unreachable) {
		r.ties.Untie(holder, "step "+request.Key)
	}
	if address, known := r.cfg.Peers.Address(r.cfg.Node); known {
		layout.Launcher = address.String()
	}
	return layout, err
}

func (r *Runner) relayEnd(ctx context.Context, req wire.Request, key api.StepKey) (wire.None, error) {
	if err := r.checkKnown(key.Node); err != nil {
		return wire.None{}, err
	}
	_, err := api.EndStep.Call(ctx, as{req.User, "", r.caller(key.Node)}, key)
	if holder, alive := proc.Identify(req.PID); err == nil && alive {
		r.ties.Untie(holder, "step "+key.Key)
	}
	return wire.None{}, err
}

func relayStream[In targeted](r *Runner, local *wire.Mux, method wire.StreamMethod[In], open func(*wire.Client, context.Context, wire.Request) (*wire.Conn, error)) {
	method.Handle(local, func(ctx context.Context, req wire.Request, in In) (func(*wire.Conn), error) {
		if node := in.To().Node; node != r.cfg.Node {
			if err := r.checkKnown(node); err != nil {
				return nil, err
			}
			far, err := open(r.cfg.Peers.Client(node), ctx, req)
			return spliceTo(far, unanswered(err))
		}
		response, err := r.own.Answer(ctx, req)
		return response.Stream, err
	})
}
