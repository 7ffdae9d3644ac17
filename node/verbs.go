package node

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/modules"
	"sitebox/node/home"
	"sitebox/node/service"
)

// Verbs are the ones that work without an agent.
type Verbs struct {
	// Commands are the names that the binary answers to, other than its own.
	Commands []string
}

// Interruptible returns a context that ends at Ctrl-C or SIGTERM.
func Interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

func newSetup() (*Setup, []getopt.Option) {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	s := &Setup{Home: home.Home{Dir: sitedir.Own()}, Name: host, Local: home.Local{Port: gossip.DefaultPort}}
	return s, []getopt.Option{
		getopt.New("--node=NAME", "this machine's name in the cluster (default: its host name)", getopt.String(&s.Name)),
		getopt.New("--address=IP", "the address to use for the cluster (default: chosen by itself)", getopt.Parsed(&s.Local.Address, netip.ParseAddr)),
		getopt.New("--port=N", fmt.Sprintf("the port to use, for TCP and UDP (default: %d)", gossip.DefaultPort), getopt.Int(&s.Local.Port, 1)),
	}
}

// Init is `sitebox init`.
func (v Verbs) Init(args []string) int {
	s, options := newSetup()
	site := settings.Default("sitebox")
	return verb.Run(getopt.Command{
		Usage: "sitebox init [OPTION...]",
		Summary: "Founds a cluster on this machine, starts its agent, and prints the command that joins another machine to it.\n" +
			"With sudo the cluster runs everyone's jobs; without, only yours.",
		Options: append(options, getopt.New("--cluster=NAME", "the cluster's name (default: sitebox)", getopt.String(&site.Cluster))),
	}, args, 0, 0, func([]string) error {
		ctx, stop := Interruptible()
		defer stop()
		if err := site.Check(); err != nil {
			return err
		}
		if err := s.Found(site, 1); err != nil {
			return err
		}
		fmt.Printf("Founded the cluster %s, with this machine as %s.\n", site.Cluster, s.Name)
		if err := v.bringUp(ctx, s.Home); err != nil {
			return err
		}
		agent := client.New(s.Home.Dir)
		defer agent.Close()
		token, err := api.Token.Call(ctx, agent, api.TokenLifetime)
		if err != nil {
			return err
		}
		if !s.Local.Address.IsLoopback() {
			if advice := gossip.FirewallAdvice(ctx, s.Local.Port); advice != "" {
				fmt.Printf("\n%s\n", advice)
			}
		}
		sudo := ""
		if os.Geteuid() == 0 {
			sudo = "sudo "
		}
		fmt.Printf("\nTo add a machine, copy sitebox to it and run there, within a day:\n\n    %ssitebox join %s\n\n%s\n", sudo, token, trustNotice())
		return nil
	})
}

func trustNotice() string {
	return fmt.Sprintf("Whoever is %s on one member can act as %[1]s on all of them: join only machines that you trust as much.", ownerName())
}

// Join is `sitebox join`.
func (v Verbs) Join(args []string) int {
	s, options := newSetup()
	config := gossip.JoinConfig{Progress: func(step string) { fmt.Println(step) }}
	return verb.Run(getopt.Command{
		Usage: "sitebox join TOKEN [OPTION...]",
		Summary: "Finds the cluster that the token is from, tests the connection both ways, joins, and starts this machine's agent.\n" +
			"`sitebox token` on any member prints a token.",
		Options: append(options,
			getopt.New("--via=HOST[:PORT],...", "members to ask, if the cluster is on another subnet and has moved since the token was made", getopt.List(&config.Via)),
			getopt.New("--submit-only", "run no jobs here and keep no state, as suits a laptop or a login node", getopt.Flag(&config.SubmitOnly))),
	}, args, 1, 8, func(operands []string) error {
		ctx, stop := Interruptible()
		defer stop()
		config.Token = strings.Join(operands, "") // a mail program may have broken it in two
		if err := s.Join(ctx, config); err != nil {
			return err
		}
		fmt.Printf("Joined as %s. %s\n", s.Name, trustNotice())
		return v.bringUp(ctx, s.Home)
	})
}

// bringUp installs a new node, starts its agent, and waits until it serves.
func (v Verbs) bringUp(ctx context.Context, h home.Home) error {
	if err := h.FillBin(v.Commands); err != nil {
		return err
	}
	notes, err := service.Install(h, v.Commands, modules.LoginHooks(h.Dir))
	for _, note := range notes {
		fmt.Println(note)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe node is set up all the same: `sitebox start` starts its agent", err)
	}
	if err := service.Start(h); err != nil {
		return err
	}
	status, err := Await(ctx, h, Serving)
	if err != nil {
		return err
	}
	// A copy with a long history to fetch may take a while to get its vote, and is of use before that.
	settling, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = Await(settling, h, Settled)
	if i := slices.IndexFunc(status.Site.Nodes, func(n api.NodeStatus) bool { return n.Name == status.Node }); i >= 0 {
		fmt.Printf("%s takes jobs: %s.\n", status.Node, status.Site.Nodes[i].Hardware)
	} else {
		fmt.Printf("%s can submit jobs.\n", status.Node)
	}
	return nil
}

// Agent is `sitebox agent`.
func (v Verbs) Agent(args []string) int {
	level := slog.LevelInfo
	cmd := getopt.Command{
		Usage:   "sitebox agent [OPTION...]",
		Summary: "Runs this machine's agent in the foreground, with its log on standard error. Its jobs go on when it stops.",
		Options: []getopt.Option{getopt.New("--debug", "log what Raft and gossip do too", getopt.Assign(&level, slog.LevelDebug)).Env("SITEBOX_DEBUG")},
	}
	return verb.Run(cmd, args, 0, 0, func([]string) error {
		if err := cmd.ParseEnv(os.LookupEnv); err != nil {
			return err
		}
		h := home.Home{Dir: sitedir.Own()}
		takeOwnHostName(h)
		syscall.Umask(0o022)
		ctx, stop := Interruptible()
		defer stop()
		return runAgent(ctx, h, v.Commands, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	})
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

// Start is `sitebox start`.
func (v Verbs) Start(args []string) int {
	return verb.Run(getopt.Command{
		Usage:   "sitebox start",
		Summary: "Starts this machine's agent in the background, unless it is running.",
	}, args, 0, 0, func([]string) error {
		h := home.Home{Dir: sitedir.Own()}
		if _, err := h.ReadLocal(); err != nil {
			return err
		}
		if pid, err := h.Holder(); err != nil {
			return err
		} else if pid == 0 {
			if err := h.FillBin(v.Commands); err != nil {
				return err
			}
			if err := service.Start(h); err != nil {
				return err
			}
		}
		status, err := Await(context.Background(), h, func(s api.ClusterStatus) bool { return s.Site == nil || Serving(s) })
		if err == nil && status.Site == nil {
			fmt.Printf("The agent is running, but there is no scheduler yet: %s.\n", status.Trouble)
		}
		return err
	})
}

// Stop is `sitebox stop`.
func (Verbs) Stop(args []string) int {
	var jobs bool
	return verb.Run(getopt.Command{
		Usage:   "sitebox stop [OPTION...]",
		Summary: "Stops this machine's agent, after passing on its vote. Its jobs go on, and are reported when it is back.",
		Options: []getopt.Option{getopt.New("--jobs", "end its jobs too; those that allow it are requeued", getopt.Flag(&jobs))},
	}, args, 0, 0, func([]string) error {
		h := home.Home{Dir: sitedir.Own()}
		if _, err := h.ReadLocal(); err != nil {
			return err
		}
		if err := service.Stop(h); err != nil || !jobs {
			return err
		}
		return Evacuate(context.Background(), h)
	})
}
