package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"syscall"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/node/home"
	"sitebox/node/service"
)

// Agent is `sitebox agent`.
func (v Verbs) Agent(args []string) int {
	level := slog.LevelInfo
	cmd := getopt.Command{
		Usage:   "sitebox agent [OPTION...]",
		Summary: "Runs this machine's agent in the foreground, with its log on standard error. Its jobs go on when it stops.",
		Options: []getopt.Option{getopt.New("--debug", "log what Raft and gossip do too", getopt.Assign(&level, slog.LevelDebug)).Env("SITEBOX_DEBUG")},
	}
	var ousted bool
	status := verb.Run(cmd, args, 0, 0, func([]string) error {
		if err := cmd.ParseEnv(os.LookupEnv); err != nil {
			return err
		}
		h := home.Home{Dir: sitedir.Own()}
		takeOwnHostName(h)
		syscall.Umask(0o022)
		ctx, stop := Interruptible()
		defer stop()
		err := removal(h)
		if err == nil {
			err = runAgent(ctx, h, v.Commands, slog.New(slog.NewTextHandler(service.Log(h), &slog.HandlerOptions{Level: level})))
		}
		if ousted = errors.Is(err, gossip.ErrRemoved) || errors.Is(err, gossip.ErrCloned); ousted {
			return oust(ctx, h, err)
		}
		return err
	})
	if ousted {
		return service.Ousted
	}
	return status
}

// takeOwnHostName gives a simulated node a host name of its own, where the kernel
// allows. Only one thread enters the new namespace, so the program starts again from it.
func takeOwnHostName(h home.Home) {
	local, _ := h.ReadLocal()
	membership, _ := home.MembershipFile.Read(h) // whatever is wrong, runAgent will say
	name := membership.Identity.Name
	if host, _ := os.Hostname(); local.Simulation == nil || name == "" || host == name {
		return
	}
	self, err := os.Executable()
	if err != nil {
		return
	}
	failed := make(chan struct{})
	go func() {
		defer close(failed)
		runtime.LockOSThread() // for good: the thread must not be used again
		if syscall.Unshare(syscall.CLONE_NEWUTS) == nil && syscall.Sethostname([]byte(name)) == nil {
			_ = syscall.Exec(self, os.Args, os.Environ())
		}
	}()
	<-failed
}

// ownNode returns the caller's node, which must exist.
func ownNode() (home.Home, error) {
	h := home.Home{Dir: sitedir.Own()}
	_, err := h.ReadLocal()
	switch {
	case !wire.Is(err, wire.NotFound):
		return h, err
	case sitedir.Find() != h.Dir && sitedir.Find().Exists():
		return h, errors.New("this machine's node belongs to root: try again with sudo")
	}
	return h, cmp.Or(checkAbandoned(h), err)
}

// Start is `sitebox start`.
func (v Verbs) Start(args []string) int {
	return verb.Run(getopt.Command{
		Usage:   "sitebox start",
		Summary: "Starts this machine's agent in the background, unless it is running.",
	}, args, 0, 0, func([]string) error {
		h, err := ownNode()
		if err != nil {
			return err
		}
		return v.startAndReport(h)
	})
}

// Restart is `sitebox restart`.
func (v Verbs) Restart(args []string) int {
	return verb.Run(getopt.Command{
		Usage: "sitebox restart",
		Summary: "Installs the sitebox that runs this command as this machine's, and starts the agent again from it. Its jobs go on.\n" +
			"To upgrade a cluster, run the new release's on each machine, one at a time, in any order.",
	}, args, 0, 0, func([]string) error {
		h, err := ownNode()
		if err != nil {
			return err
		}
		if err := errors.Join(v.install(h), service.Stop(h)); err != nil {
			return err
		}
		return v.startAndReport(h)
	})
}

func (v Verbs) startAndReport(h home.Home) error {
	status, err := v.start(h)
	if err == nil && status.Site == nil {
		fmt.Printf("The agent is running, but there is no scheduler yet: %s.\n", status.Trouble)
	}
	return err
}

// start starts the agent if need be, and returns once it serves or finds no scheduler.
func (v Verbs) start(h home.Home) (status api.ClusterStatus, err error) {
	if pid, err := h.Holder(); err != nil {
		return status, err
	} else if pid == 0 {
		if err := h.FillBin(v.Commands); err != nil {
			return status, err
		}
		if err := service.Start(h); err != nil {
			return status, err
		}
	}
	return Await(context.Background(), h, func(s api.ClusterStatus) bool { return s.Site == nil || Serving(s) })
}

// Stop is `sitebox stop`.
func (Verbs) Stop(args []string) int {
	var jobs bool
	return verb.Run(getopt.Command{
		Usage:   "sitebox stop [OPTION...]",
		Summary: "Stops this machine's agent, after passing on its vote. Its jobs go on, and are reported when it is back.",
		Options: []getopt.Option{getopt.New("--jobs", "end its jobs too; those that allow it are requeued", getopt.Flag(&jobs))},
	}, args, 0, 0, func([]string) error {
		h, err := ownNode()
		if err != nil {
			return err
		}
		if err := service.Stop(h); err != nil || !jobs {
			return err
		}
		return Evacuate(context.Background(), h)
	})
}

// HandOver is `sitebox hand-over`, which systemd runs before and after the machine sleeps.
func (Verbs) HandOver(args []string) int {
	leaving := true
	return verb.Run(getopt.Command{
		Usage:   "sitebox hand-over [OPTION...]",
		Summary: "Passes on this machine's vote, as before it sleeps. Its jobs go on.",
		Options: []getopt.Option{getopt.New("--back", "let it vote again", getopt.Assign(&leaving, false))},
	}, args, 0, 0, func([]string) error {
		agent := client.New(sitedir.Find())
		defer agent.Close()
		_, err := api.HandOver.Call(context.Background(), agent, leaving)
		return err
	})
}
