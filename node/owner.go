package node

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/home"
	"sitebox/node/owner"
	"sitebox/node/runner"
)

const pauseFile home.File[owner.Pause] = "pause"

// openMachine adds to the node's description the GPUs that it had, and its owner's closures. It needs no runner yet.
func (a *agent) openMachine() (err error) {
	if a.gpus, err = a.newWatch(); err != nil {
		return err
	}
	if a.host, err = a.newHost(); err != nil {
		return err
	}
	a.redescribe(func(*api.Description) {})
	return nil
}

func (a *agent) newHost() (*owner.Host, error) {
	pause, err := pauseFile.Read(a.home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, wire.AsError(err).Hintf("remove the file, and the node is not paused")
	}
	cfg := owner.Config{
		Node: a.name, Terms: a.local.Owner, Pause: pause, Close: a.setClosure, Log: a.log,
		Save: func(p owner.Pause) error { return pauseFile.Write(a.home, p) },
		End:  func(attempt api.Attempt, cause api.Cause, detail string) { a.runner.End(attempt, cause, detail) },
		Jobs: func() (jobs []api.Job) {
			for _, guest := range a.runner.Tenants() {
				jobs = append(jobs, guest.Job)
			}
			return jobs
		},
	}
	if a.local.Simulation == nil {
		cfg.Bus = owner.SystemBus
	}
	return owner.New(cfg), nil
}

// watchMachine starts the watch on the GPUs and the owner's terms, and returns after the first look at the GPUs.
func (a *agent) watchMachine(ctx context.Context, loops *sync.WaitGroup, local *wire.Mux) {
	api.Pause.Handle(local, rousing(a, a.host.Pause))
	api.Unpause.Handle(local, rousing(a, a.host.Resume))
	api.ClearGPUs.Handle(local, a.clearGPUs)
	api.ReadGPUs.Handle(local, func(context.Context, wire.Request, wire.None) (api.Readings, error) { return a.gpuReadings(), nil })
	looked := a.gpus.Looked()
	loops.Go(func() { a.host.Run(ctx) })
	loops.Go(func() { a.gpus.Run(ctx) })
	awaitLook(looked)
}

// rousing has the GPUs looked at after a pause or its end, since that decides whether their drivers are let go.
func rousing[In any](a *agent, serve func(context.Context, wire.Request, In) (api.Lending, error)) func(context.Context, wire.Request, In) (api.Lending, error) {
	return func(ctx context.Context, req wire.Request, in In) (api.Lending, error) {
		if a.SubmitOnly {
			return api.Lending{}, wire.Errorf(wire.Invalid, "%s only submits jobs, and runs none", a.name)
		}
		lending, err := serve(ctx, req, in)
		if err == nil {
			looked := a.gpus.Looked()
			a.gpus.Wake()
			awaitLook(looked)
		}
		return lending, err
	}
}

// greeter tells the watch and the host of each job that arrives, so that they need not poll for it.
func (a *agent) greeter() runner.Aide {
	return runner.Aide{Before: func(_ context.Context, g runner.Guest, _ *runner.Setting) error {
		if a.host == nil { // the agent is not running: jobs are only being ended
			return nil
		}
		a.host.Expect()
		if share, _ := g.Job.ShareOn(a.name); len(share.GPUs) > 0 {
			a.gpus.Expect()
		}
		return nil
	}}
}
