// Package demo runs the classroom site: three real agents on one machine, of which only the hardware is declared.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/client"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/modules"
	"sitebox/node"
	"sitebox/node/home"
	"sitebox/node/service"
)

// site is the classroom in a directory.
type site struct {
	dir      string
	firstJob int
	commands []string
	// progress is told what happens.
	progress io.Writer
}

func classroom() settings.Settings {
	const day = settings.Span(24 * time.Hour)
	s := settings.Default("classroom")
	s.MemoryPerCPU, s.KillWait, s.Licenses = 500, settings.Span(2*time.Second), map[string]int{"matlab": 2}
	s.Mail.Sendmail = settings.NoSendmail // a script that is only being tried out writes to nobody
	s.Web.Access = settings.ToAll         // its nodes listen on loopback alone
	s.Partitions = []settings.Partition{
		{Name: "ps", Default: true, Nodes: settings.AllNodes, MaxTime: 7 * day, State: settings.Up},
		{Name: "pg", Nodes: "n3", MaxTime: day, State: settings.Up},
	}
	return s
}

func (s site) nodes() []node.Setup {
	declare := func(name string, features []string, gpus ...string) node.Setup {
		return node.Setup{Home: home.Home{Dir: sitedir.Dir(filepath.Join(s.dir, name))}, Name: name, Local: home.Local{
			Address: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Features: features,
			Simulation: &home.Simulated{Cores: 4, Memory: 4000, GPUs: gpus, GPUMemory: 40 << 10},
		}}
	}
	return []node.Setup{
		declare("n1", []string{"intel", "fast"}),
		declare("n2", []string{"intel"}),
		declare("n3", []string{"amd"}, "a100", "a100"),
	}
}

func (s site) first() home.Home { return s.nodes()[0].Home }

func (s site) envFile() string { return filepath.Join(s.dir, "env") }

// up makes the nodes that do not exist, starts those that are not running, and waits until all take jobs.
func (s site) up(ctx context.Context) error {
	if err := sitedir.MakeOpenDir(s.dir); err != nil {
		return err
	}
	nodes := s.nodes()
	for _, n := range nodes { // all that exist first, since it may take a majority to admit the others
		if n.Home.Exists() {
			if err := s.start(n); err != nil {
				return err
			}
		}
	}
	for _, n := range nodes {
		if !n.Home.Exists() {
			if err := s.create(ctx, n); err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
		}
	}
	var status api.ClusterStatus
	for _, n := range slices.Backward(nodes) {
		var err error
		if status, err = node.Await(ctx, n.Home, whole); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	var voters []string
	for _, m := range status.Members {
		if m.Voter {
			voters = append(voters, m.Name)
		}
	}
	fmt.Fprintf(s.progress, "The voters are %s, and the scheduler is %s.\n", strings.Join(voters, ", "), status.Site.Scheduler)
	s.tellPage(ctx)
	env := fmt.Sprintf("export %s=%s\nexport PATH=%s:\"$PATH\"\n%s",
		sitedir.Variable, service.Quote(string(s.first().Dir)), service.Quote(s.first().Bin()), modules.Profile(s.first().Dir))
	return atomicfile.Write(s.envFile(), []byte(env), 0o644)
}

// tellPage gives the address of the first node's status page, unless the site has been set to have none.
func (s site) tellPage(ctx context.Context) {
	first := client.New(s.first().Dir)
	defer first.Close()
	if link, err := api.ReadPageLink.Call(ctx, first, wire.None{}); err == nil {
		fmt.Fprintf(s.progress, "The status page is at %s\n", link)
	}
}

// whole reports whether a node sees the site complete.
func whole(status api.ClusterStatus) bool {
	alive := 0
	for _, m := range status.Members {
		if m.Alive {
			alive++
		}
	}
	return alive >= 3 && node.Settled(status)
}

func (s site) create(ctx context.Context, n node.Setup) (err error) {
	if n.Local.Port, err = gossip.FreePort(n.Local.Address); err != nil {
		return err
	}
	if n.Local.PagePort, err = gossip.FreePort(n.Local.Address); err != nil {
		return err
	}
	if n.Home == s.first() {
		if slices.ContainsFunc(s.nodes(), func(other node.Setup) bool { return other.Home.Exists() }) {
			return fmt.Errorf("%s is gone, and the other nodes are not: start again in an empty directory", n.Home.Dir)
		}
		err = n.Found(classroom(), api.JobID(s.firstJob))
	} else {
		err = s.join(ctx, n)
	}
	if err != nil {
		return err
	}
	if err := s.start(n); err != nil {
		return err
	}
	status, err := node.Await(ctx, n.Home, node.Serving)
	if err != nil {
		return err
	}
	var others []string
	for _, m := range status.Members {
		if m.Alive && m.Name != n.Name {
			others = append(others, m.Name)
		}
	}
	news := "founds the cluster and is elected its scheduler"
	if n.Home != s.first() {
		news = "joins with a token, and finds " + strings.Join(others, " and ")
	}
	hardware := status.Site.Nodes[slices.IndexFunc(status.Site.Nodes, func(other api.NodeStatus) bool { return other.Name == n.Name })].Hardware
	fmt.Fprintf(s.progress, "%s %s: %s.\n", n.Name, news, hardware)
	return nil
}

func (s site) join(ctx context.Context, n node.Setup) error {
	founder := client.New(s.first().Dir)
	defer founder.Close()
	token, err := api.Token.Call(ctx, founder, 5*time.Minute)
	if err != nil {
		return err
	}
	return n.Join(ctx, gossip.JoinConfig{Token: token})
}

func (s site) start(n node.Setup) error {
	if pid, err := n.Home.Holder(); pid != 0 || err != nil {
		return err
	}
	if err := n.Home.FillBin(s.commands); err != nil {
		return err
	}
	return service.Start(n.Home)
}

// down stops the agents, and then ends their jobs, which no scheduler is left to start again.
func (s site) down() error {
	nodes := slices.DeleteFunc(s.nodes(), func(n node.Setup) bool { return !n.Home.Exists() })
	each := func(do func(home.Home) error) error {
		errs := make([]error, len(nodes))
		var all sync.WaitGroup
		for i, n := range nodes {
			all.Go(func() { errs[i] = do(n.Home) })
		}
		all.Wait()
		return errors.Join(errs...)
	}
	if err := each(service.Stop); err != nil {
		return err
	}
	return each(func(h home.Home) error { return node.Evacuate(context.Background(), h) })
}

// remove is down, with the files too.
func (s site) remove() error {
	if err := s.down(); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}
