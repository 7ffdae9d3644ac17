// Package node is the agent that runs on every machine, and the verbs that set one up.
//
// The agent only wires things together: the mesh (who is there), the seat (this
// node's part in scheduling), the runner (its jobs), and the socket on which it
// answers commands. It may be killed at any moment: all that matters is on disk
// before it is acknowledged, and jobs do not depend on it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/notify"
	"sitebox/internal/version"
	"sitebox/internal/wire"
	"sitebox/modules"
	"sitebox/node/gpu"
	"sitebox/node/home"
	"sitebox/node/owner"
	"sitebox/node/runner"
	"sitebox/sched"
)

const (
	// surveyPause is how often a node looks at its load, hardware and modules again.
	surveyPause = 30 * time.Second
	// handOverLimit is how long a stopping agent waits for its vote to be passed on.
	handOverLimit = 5 * time.Second
)

type agent struct {
	home  home.Home
	local home.Local
	home.Membership
	name string
	log  *slog.Logger

	mesh     *gossip.Mesh
	peers    *sched.Peers
	seat     *sched.Seat
	router   *sched.Router
	runner   *runner.Runner
	house    household
	carriage carriage
	gpus     *gpu.Watch
	host     *owner.Host

	// resurvey asks for a look at the machine now, described says that it has changed, and moved that the charter has.
	resurvey, described notify.Bell
	moved               notify.All

	mu          sync.Mutex
	charter     api.Charter
	description api.Description
	load        api.Load
	leaving     bool
}

// runAgent runs the node in h until ctx ends. Its jobs go on.
func runAgent(ctx context.Context, h home.Home, commands []string, log *slog.Logger) error {
	a := &agent{home: h, log: log, resurvey: notify.NewBell(), described: notify.NewBell()}
	var err error
	if a.local, err = h.ReadLocal(); err != nil {
		return err
	}
	unlock, err := h.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	runner.AllowLockedMemory()
	if err := a.read(); err != nil {
		return err
	}
	if err := errors.Join(h.WritePID(), h.FillBin(commands), modules.Setup(h.Dir)); err != nil {
		return err
	}
	defer os.Remove(h.PIDFile())
	if a.description, err = a.describe(); err != nil {
		return fmt.Errorf("look at the hardware: %w", err)
	}
	if err := a.openMachine(); err != nil {
		return err
	}
	return a.serve(ctx)
}

func (a *agent) read() (err error) {
	if a.Membership, err = home.MembershipFile.Read(a.home); err != nil {
		return err
	}
	a.name = a.Identity.Name
	a.charter, err = home.CharterFile.Read(a.home)
	return err
}

func (a *agent) serve(stop context.Context) (err error) {
	wired := make(chan struct{})
	a.mesh, err = gossip.Open(gossip.Config{
		Identity: a.Identity, Roster: a.charter.Roster, Address: a.local.Address, Port: a.local.Port, Log: a.log,
		Admit: func(ctx context.Context, app gossip.Application) (gossip.Admission, error) {
			select {
			case <-wired:
				return sched.Admit.Call(ctx, a.router, app)
			case <-ctx.Done():
				return gossip.Admission{}, ctx.Err()
			}
		},
	})
	if err != nil {
		return err
	}
	defer a.mesh.Close()
	a.peers = &sched.Peers{Mesh: a.mesh}
	defer a.peers.Close()
	if a.seat, err = sched.Open(sched.Config{Node: a.name, Dir: a.home.Replica(), Peers: a.peers, Log: a.log}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.seat.Close()) }()
	cluster := &wire.Mux{}
	a.seat.Handle(cluster)
	a.router = &sched.Router{Seat: a.seat, Local: cluster, Trouble: a.trouble}
	if a.carriage, err = a.openCarriage(a.router); err != nil {
		return err
	}
	defer a.carriage.close()
	if a.runner, err = a.openRunner(a.peers, a.router); err != nil {
		return err
	}
	defer a.runner.Close()
	a.runner.Configure(a.charter.Settings, a.description.Hardware)
	socket, err := a.openSocket()
	if err != nil {
		return err
	}
	a.runner.Handle(socket.mux, cluster)
	a.carriage.handle(socket.mux, cluster)
	a.handleUpkeep(socket.mux, a.handOver)
	page := a.openPage(socket.mux, cluster)
	defer page.server.Close()
	a.house.handle(socket.mux, cluster)
	close(wired)

	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	defer loops.Wait()
	defer cancel()
	loops.Go(func() { wire.Serve(ctx, a.mesh.Listen(sched.Calls), cluster.Answer) })
	a.watchMachine(ctx, &loops, socket.mux)
	for _, loop := range []func(context.Context){socket.serve, a.keepSession, a.keepBeacon, a.keepSurveying, a.house.keep, keepLean} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Go(func() { page.keepConfigured(ctx) })
	a.log.Info("the agent has started", "node", a.name, "address", a.mesh.Address(), "version", version.Number)
	select {
	case <-stop.Done():
		a.leave()
	case err = <-a.mesh.Ousted():
	}
	return err
}

func (a *agent) scratch() string { return cmp.Or(a.local.Scratch, a.home.Scratch()) }

func (a *agent) openRunner(peers runner.Peers, scheduler wire.Caller) (r *runner.Runner, err error) {
	if a.house, err = a.openHousehold(scheduler); err != nil {
		return nil, err
	}
	return runner.Open(runner.Config{
		Aides: a.house.around(a.greeter(), a.carriage.aide()), GPUs: a.latestGPUs,
		Dir: a.home.Dir, Node: a.name, Scratch: a.scratch(), Peers: peers, Scheduler: scheduler, Log: a.log, Close: a.setClosure,
		Members: func() (names []string) {
			for _, peer := range a.currentCharter().Roster.Peers {
				names = append(names, peer.Name)
			}
			return names
		},
		Prepare: func(script []byte, argv, env []string) ([]string, []string) {
			return modules.Prepare(a.home.Dir, script, argv, env)
		},
	})
}

func (a *agent) currentCharter() api.Charter {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.charter
}
