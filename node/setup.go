package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/clock"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/node/home"
	"sitebox/node/service"
	"sitebox/sched"
	"sitebox/sched/state"
)

// Setup makes a directory into a node.
type Setup struct {
	Home  home.Home
	Name  string
	Local home.Local
}

// Found makes the first node of a new cluster.
func (s Setup) Found(site settings.Settings, firstJob api.JobID) error {
	return s.run(func(key gossip.Key) (home.Membership, api.Charter, error) {
		founder := api.Peer{Name: s.Name, Serial: 1, Key: key.Public()}
		charter := api.Charter{Roster: api.Roster{Serial: 1, Peers: []api.Peer{founder}}, Settings: site}
		authority, err := gossip.NewAuthority()
		if err != nil {
			return home.Membership{}, charter, err
		}
		credentials, err := authority.Certify(founder)
		if err != nil {
			return home.Membership{}, charter, err
		}
		founding := state.Founding{Owner: ownerName(), Authority: wire.Marshal(authority), Founder: founder, Settings: site, FirstJob: firstJob}
		membership := home.Membership{Identity: gossip.Identity{Name: s.Name, Key: key, Credentials: credentials}}
		return membership, charter, sched.Found(s.Home.Replica(), founding, api.At(clock.Now()))
	})
}

// Join makes a node of the token's cluster. Config needs only what Setup does not have.
func (s Setup) Join(ctx context.Context, config gossip.JoinConfig) error {
	return s.run(func(key gossip.Key) (home.Membership, api.Charter, error) {
		config.Name, config.Owner, config.Key, config.Address, config.Port = s.Name, ownerName(), key, s.Local.Address, s.Local.Port
		admission, err := gossip.Join(ctx, config)
		if err == nil {
			err = os.RemoveAll(s.Home.Replica()) // of an init that did not finish
		}
		membership := home.Membership{Identity: gossip.Identity{Name: s.Name, Key: key, Credentials: admission.Credentials}, SubmitOnly: config.SubmitOnly}
		return membership, api.Charter{Roster: admission.Roster, Settings: settings.Default(admission.Cluster)}, err
	})
}

// run writes node.toml last, so that a set-up that fails can simply be run again.
func (s Setup) run(enter func(gossip.Key) (home.Membership, api.Charter, error)) error {
	if s.Home.Exists() {
		return wire.Errorf(wire.Conflict, "this machine is already a node, with its files in %s", s.Home.Dir).
			Hintf("`sitebox status` shows its cluster, `sitebox start` starts its agent, and `sitebox leave` takes it out")
	}
	if err := checkAbandoned(s.Home); err != nil {
		return err
	}
	if err := settings.CheckName("node", s.Name); err != nil {
		return wire.AsError(err).Hintf("choose another with --node NAME")
	}
	if strings.ContainsAny(string(s.Home.Dir), ":\n") {
		return fmt.Errorf("%q cannot go on PATH, so a node cannot live there: choose a directory without colons or line breaks", s.Home.Dir)
	}
	if err := gossip.CheckPort(s.Local.Address, s.Local.Port); err != nil {
		return err
	}
	if err := s.Home.Make(); err != nil {
		return err
	}
	unlock, err := s.Home.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := pardon(s.Home); err != nil { // of a leave that did not finish
		return err
	}
	key, err := s.key()
	if err != nil {
		return err
	}
	membership, charter, err := enter(key)
	if err != nil {
		return err
	}
	if err := errors.Join(home.MembershipFile.Write(s.Home, membership), home.CharterFile.Write(s.Home, charter)); err != nil {
		return err
	}
	return s.Home.WriteLocal(s.Local)
}

// checkAbandoned fails for a directory that has lost only its node.toml, since its copy of the state may be the only one.
func checkAbandoned(h home.Home) error {
	charter, _ := home.CharterFile.Read(h) // with a term, it has been a member
	if _, copied := sched.Survivor(h.Replica()); !copied || charter.Term == 0 || removal(h) != nil {
		return nil
	}
	return wire.Errorf(wire.Conflict, "%s is missing, but the node's keys and its copy of the cluster's state are still there", h.NodeFile()).
		Hintf("put it back, or make an empty one for the defaults, and run `sitebox start`; to be rid of the node, delete %s", h.Private())
}

func (s Setup) key() (gossip.Key, error) {
	key, err := home.KeyFile.Read(s.Home)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if key, err = gossip.NewKey(); err != nil {
		return nil, err
	}
	return key, home.KeyFile.Write(s.Home, key)
}

// readyLimit is how long a new agent may take to be of use.
const readyLimit = time.Minute

// Await returns the status of the node in h once good is true of it. It gives up if the agent stops.
func Await(ctx context.Context, h home.Home, good func(api.ClusterStatus) bool) (api.ClusterStatus, error) {
	agent := client.New(h.Dir)
	defer agent.Close()
	ctx, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	trouble := "the agent does not answer"
	for ctx.Err() == nil {
		status, err := api.Status.Call(ctx, agent, wire.None{})
		if err == nil && good(status) {
			return status, nil
		}
		if pid, _ := h.Holder(); err != nil && pid == 0 && ctx.Err() == nil {
			return status, fmt.Errorf("the agent has stopped:\n%s", service.LastWords(h))
		}
		if err == nil {
			trouble = status.Trouble
		}
		time.Sleep(20 * time.Millisecond)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return api.ClusterStatus{}, errors.New("interrupted")
	}
	return api.ClusterStatus{}, wire.Errorf(wire.Failed, "the node is not ready after %s", readyLimit).Hintf("%s", trouble)
}

// Serving reports whether the node that gave a status has a scheduler and, unless it only submits, can be given jobs.
func Serving(status api.ClusterStatus) bool {
	if status.Site == nil {
		return false
	}
	return slices.ContainsFunc(status.Members, func(m api.Member) bool { return m.Name == status.Node && m.SubmitOnly }) ||
		slices.ContainsFunc(status.Site.Nodes, func(n api.NodeStatus) bool { return n.Name == status.Node && n.Responding })
}

// Settled is Serving, with as many voters and copies as the machines that are on allow.
func Settled(status api.ClusterStatus) bool {
	if !Serving(status) {
		return false
	}
	var able, voters, holders int
	for _, m := range status.Members {
		if m.Alive && !m.SubmitOnly {
			able++
		}
		if m.Voter {
			voters++
		}
		if m.Voter || m.Copy {
			holders++
		}
	}
	site := status.Site.Settings
	return len(site.PinnedVoters) > 0 || voters >= min(site.Voters, able-1+able%2) && holders >= min(able, 2)
}

// Evacuate ends the jobs of a node whose agent is not running. The scheduler hears of it from the next agent, and requeues them.
func Evacuate(ctx context.Context, h home.Home) error {
	local, err := h.ReadLocal()
	if err != nil {
		return err
	}
	unlock, err := h.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	a := &agent{home: h, local: local, log: slog.New(slog.DiscardHandler)}
	if err := a.read(); err != nil {
		return err
	}
	r, err := a.openRunner(nobody{}, nobody{})
	if err != nil {
		return err
	}
	defer r.Close()
	ctx, cancel := context.WithTimeout(ctx, a.charter.Settings.KillWait.Std())
	defer cancel()
	r.Evacuate(ctx)
	return nil
}

// nobody is the cluster as a node without an agent sees it.
type nobody struct{}

var errNoAgent = errors.New("the agent is not running")

func (nobody) Address(string) (netip.Addr, bool) { return netip.Addr{}, false }

func (nobody) Call(context.Context, wire.Request) (wire.Raw, error) { return nil, errNoAgent }

func (nobody) Client(string) *wire.Client {
	return &wire.Client{Dial: func(context.Context) (net.Conn, error) { return nil, errNoAgent }}
}
