package node

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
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
	"sitebox/node/home"
	"sitebox/node/owner"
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
	s.Local.Owner.User = owner.Sudoer()
	return s, []getopt.Option{
		getopt.New("--owner=USER", "who may pause this machine without root (default: whoever ran sudo)", getopt.Parsed(&s.Local.Owner.User, owner.Known)),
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
			getopt.New("--submit-only", "run no jobs here and keep no state, as suits a laptop or a login node", getopt.Flag(&config.SubmitOnly)),
			getopt.New("--replace", "take the place of the member of this name, which is off; a reinstalled machine that has kept its address needs no option",
				getopt.Flag(&config.Replace))),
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

func (v Verbs) install(h home.Home) error {
	notes, err := service.Install(h, v.Commands, loginHooks(h))
	say(notes)
	return err
}

func say(notes []string) {
	for _, note := range notes {
		fmt.Println(note)
	}
}

// bringUp installs a new node, starts its agent, and waits until it serves.
func (v Verbs) bringUp(ctx context.Context, h home.Home) error {
	if err := h.FillBin(v.Commands); err != nil {
		return err
	}
	if err := v.install(h); err != nil {
		return fmt.Errorf("%w\nThe node is set up all the same: `sitebox restart` installs the rest, and starts its agent", err)
	}
	say(service.Advice(h, v.Commands))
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
