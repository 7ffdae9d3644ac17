package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
	"sitebox/node/step"
	"sitebox/node/step/foreman"
)

// orderDelay is how long a request waits for its job: srun may hear that it has started before the node does.
const orderDelay = 2 * time.Second

// Handle adds the runner's methods. Local is the agent's Unix socket, and cluster is for other agents.
func (r *Runner) Handle(local, cluster *wire.Mux) {
	r.serveJobs(cluster)
	api.Allocate.Handle(local, r.allocate)
	api.Untie.Handle(local, r.untie)
	api.Locate.Handle(local, r.locate)
	api.JobKeys.Handle(local, r.relayKeys)
	api.CreateStep.Handle(local, r.relayCreate)
	api.EndStep.Handle(local, r.relayEnd)
	relayQuestion(r, local, api.MeasureSteps)
	relayQuestion(r, local, api.ListProcesses)
	relayStream(r, local, api.AttachStep, (*wire.Client).Tunnel)
	relayStream(r, local, api.Visit, (*wire.Client).Stream) // its caller does not try again
}

// serveJobs adds the methods that are answered on the node that they are for.
func (r *Runner) serveJobs(mux *wire.Mux) {
	handle(r, mux, api.CreateStep, owner, (*job).createStep)
	handle(r, mux, api.EndStep, owner, (*job).endStep)
	listDevices.Handle(mux, func(context.Context, wire.Request, wire.None) ([]string, error) { return r.devices(), nil })
	handle(r, mux, keptKeys, owner, (*job).keys)
	handle(r, mux, api.MeasureSteps, owner, (*job).measureSteps)
	handle(r, mux, api.ListProcesses, owner, (*job).listProcesses)
	handle(r, mux, api.ReadTrace, agent, (*job).readTrace)
	handleStream(r, mux, api.AttachStep, (*job).attach)
	handleStream(r, mux, api.Visit, (*job).visit)
	handle(r, mux, foreman.StartHost, agent, (*job).startHost)
	handle(r, mux, foreman.CommandHost, agent, (*job).commandHost)
	handle(r, mux, foreman.AwaitHost, agent, (*job).awaitHost)
	handle(r, mux, foreman.DropHost, agent, (*job).dropHost)
}

// targeted is a request for a job on a particular node.
type targeted interface{ To() api.Target }

// A right says whether a request may be made of a job.
type right func(caller, jobOwner api.User) bool

func owner(caller, jobOwner api.User) bool { return caller.May(jobOwner) }

// agent is for calls that agents make of their own accord: all that they pass on for a user has that user in it.
func agent(caller, _ api.User) bool { return caller.Name == "" && caller.Node == "" }

func handle[In targeted, Out any](r *Runner, mux *wire.Mux, method wire.Method[In, Out], may right, serve func(*job, context.Context, In) (Out, error)) {
	method.Handle(mux, func(ctx context.Context, req wire.Request, in In) (out Out, err error) {
		j, err := r.find(ctx, in.To(), req.User, may)
		if err == nil {
			out, err = serve(j, ctx, in)
		}
		if err != nil && ctx.Err() != nil { // not an answer: the agent is stopping
			err = api.Unreachable("%s is stopping", r.cfg.Node)
		}
		return out, err
	})
}

func handleStream[In targeted](r *Runner, mux *wire.Mux, method wire.StreamMethod[In], open func(*job, context.Context, In) (net.Conn, error)) {
	method.Handle(mux, func(ctx context.Context, req wire.Request, in In) (func(*wire.Conn), error) {
		j, err := r.find(ctx, in.To(), req.User, owner)
		if err != nil {
			return nil, err
		}
		return spliceTo(open(j, ctx, in))
	})
}

// spliceTo returns a function that joins a connection to far until either ends.
func spliceTo[C net.Conn](far C, err error) (func(*wire.Conn), error) {
	if err != nil {
		return nil, err
	}
	return func(near *wire.Conn) {
		defer near.Close()
		defer far.Close()
		go func() {
			// What far has sent is still passed on after it has stopped listening.
			_, _ = io.Copy(lossy{far}, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	}, nil
}

// lossy drops what it cannot write.
type lossy struct{ to io.Writer }

func (l lossy) Write(data []byte) (int, error) {
	_, _ = l.to.Write(data)
	return len(data), nil
}

// find returns a job that is ready for steps, if the caller has the right to it.
func (r *Runner) find(ctx context.Context, to api.Target, caller api.User, may right) (*job, error) {
	ctx, cancel := context.WithTimeout(ctx, orderDelay)
	defer cancel()
	var j *job
	var order *api.Job
	var ready, ended bool
	r.await(ctx, func() bool {
		if j = r.jobs[to.Attempt]; j != nil {
			order, ready, ended = j.order, j.ready, j.end != nil
		}
		return ready || ended
	})
	switch {
	case r.ctx.Err() != nil || !ready && !ended && j != nil || order == nil && errors.Is(ctx.Err(), context.Canceled):
		return nil, api.Unreachable("%s is not ready", r.cfg.Node)
	case order == nil:
		return nil, api.UnknownJob()
	case !may(caller, order.User):
		return nil, api.Denied("job %d is %s's", order.ID, order.User.Name)
	case !ready:
		return nil, api.TooLate()
	}
	return j, nil
}

func errNotFirst() error { return wire.Errorf(wire.Invalid, "steps are made on a job's first node") }

func (j *job) createStep(ctx context.Context, request api.StepRequest) (api.Layout, error) {
	if !j.first {
		return api.Layout{}, errNotFirst()
	}
	if order, _ := j.latest(); order.State == api.Suspended {
		if request.NoWait {
			return api.Layout{}, wire.Errorf(wire.Conflict, "Requested operation is presently disabled").Hintf("the job is suspended")
		}
		j.r.await(ctx, func() bool { return j.order.State != api.Suspended || j.closing })
	}
	return j.foreman.Create(ctx, request)
}

func (j *job) endStep(ctx context.Context, key api.StepKey) (wire.None, error) {
	if !j.first {
		return wire.None{}, errNotFirst()
	}
	return wire.None{}, j.foreman.End(ctx, key.Key)
}

func (j *job) attach(ctx context.Context, at api.StepTarget) (net.Conn, error) {
	return j.greetHost(ctx, hostName(at.Step), step.Greeting{})
}

// visit starts a service inside the job, with the other end of the connection that it returns.
func (j *job) visit(_ context.Context, request api.VisitRequest) (net.Conn, error) {
	if !step.Offers(request.Service) {
		return nil, wire.Errorf(wire.Invalid, "%s offers no service named %.40q", j.r.cfg.Node, request.Service)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "visit"), os.NewFile(uintptr(pair[1]), "visit")
	defer closeAll([]*os.File{ours, theirs})
	plan := j.ownPlan(request.Service)
	plan.Files, plan.Limits = []*os.File{theirs, theirs}, request.Limits
	plan.Env = j.Local.Apply(jobenv.Unset(j.Account.Env(""), "SHELL"))
	name := sshPrefix + rand.Text()
	if request.Service == api.ReceiveService {
		name = "visit-" + rand.Text()
	}
	p, err := j.crew.start(name, func() (launchPlan, error) { return plan, nil })
	if err != nil {
		return nil, err
	}
	go func() {
		p.Wait()
		j.dismiss(name)
	}()
	return net.FileConn(ours)
}
