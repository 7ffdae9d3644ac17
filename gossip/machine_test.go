package gossip

// A node in another network namespace must be another process. This file runs
// the test binary as one, and is the remote control for it.

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/test/netns"
)

const machineVariable = "GOSSIP_TEST_MACHINE"

func TestMain(m *testing.M) {
	if os.Getenv(machineVariable) != "" {
		obey(os.Stdin, os.Stdout)
		return
	}
	// These tests spend their time waiting for time-outs, so they need no core each.
	_ = flag.Set("test.parallel", "32")
	m.Run()
}

// An order with nothing set asks only for a report.
type order struct {
	Join      *Identity // without credentials
	Token     string
	Via       []string
	Open      *Identity
	Address   netip.Addr
	Authority Authority
	Roster    api.Roster
	Dial      string
}

type report struct {
	Error     *wire.Error
	Admission Admission
	Roster    api.Roster
	Members   []Member
	Addresses []netip.AddrPort
}

func obey(in io.Reader, out io.Writer) {
	var m *Mesh
	var r registrar
	for {
		var o order
		if wire.ReadFrame(in, 1<<20, &o) != nil {
			return
		}
		var rep report
		var err error
		switch {
		case o.Join != nil:
			rep.Admission, err = Join(context.Background(), JoinConfig{Token: o.Token, Name: o.Join.Name, Key: o.Join.Key, Via: o.Via, Address: o.Address})
		case o.Open != nil:
			r.Authority, r.roster = o.Authority, o.Roster
			log := slog.Default().With("node", o.Open.Name)
			m = must(Open(Config{Identity: *o.Open, Roster: o.Roster, Address: o.Address, Admit: r.admit, Log: log}))
			serveEcho(m)
		case o.Dial != "":
			_, err = m.Dial(context.Background(), o.Dial, echo)
		}
		if m != nil {
			rep.Members, rep.Addresses, rep.Roster = m.Members(), m.Addresses(), r.current()
		}
		rep.Error = wire.AsError(err)
		_ = wire.WriteFrame(out, rep)
	}
}

// lab is a cluster whose machines are network namespaces.
type lab struct {
	t         *testing.T
	authority Authority
	roster    api.Roster
}

type machine struct {
	*netns.Host
	lab      *lab
	identity Identity
	address  netip.Addr // to bind to
	in       io.Writer
	out      io.Reader
}

// found starts a cluster on a host.
func found(t *testing.T, h *netns.Host, bind netip.Addr) *machine {
	r := registrar{Authority: must(NewAuthority())}
	identity := r.identity(h.Name, "")
	m := (&lab{t, r.Authority, r.current()}).machine(h)
	m.identity, m.address = identity, bind
	m.open()
	return m
}

func (l *lab) machine(h *netns.Host) *machine {
	m := &machine{Host: h, lab: l}
	m.boot()
	return m
}

func (m *machine) boot() {
	cmd := m.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), machineVariable+"=1"), m.lab.t.Output()
	m.in, m.out = must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		m.lab.t.Fatal(err)
	}
	m.lab.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func (m *machine) do(o order) (rep report) {
	m.lab.t.Helper()
	err := wire.WriteFrame(m.in, o)
	if err == nil {
		err = wire.ReadFrame(m.out, 1<<20, &rep)
	}
	if err != nil {
		m.lab.t.Fatalf("%s: %v", m.Name, err)
	}
	return rep
}

func (m *machine) open() {
	m.do(order{Open: &m.identity, Address: m.address, Authority: m.lab.authority, Roster: m.lab.roster})
}

func (m *machine) token() string { return m.lab.authority.Token(tomorrow(), m.do(order{}).Addresses) }

// join asks to be admitted and, if that works, starts the node.
func (m *machine) join(token string, via ...string) error {
	key := must(NewKey())
	rep := m.do(order{Join: &Identity{Name: m.Name, Key: key}, Token: token, Via: via, Address: m.address})
	if rep.Error != nil {
		return rep.Error
	}
	m.identity, m.lab.roster = Identity{m.Name, key, rep.Admission.Credentials}, rep.Admission.Roster
	m.open()
	return nil
}

// admit has a new machine on h join by a token.
func (m *machine) admit(h *netns.Host, token string, via ...string) *machine {
	m.lab.t.Helper()
	joiner := m.lab.machine(h)
	if err := joiner.join(token, via...); err != nil {
		m.lab.t.Fatalf("%s: %v\n%s", h.Name, err, wire.AsError(err).Hint)
	}
	return joiner
}

// sees waits until m holds another machine to be alive at an address, and can connect to it.
func (m *machine) sees(other *machine, ip string) {
	m.lab.t.Helper()
	eventually(m.lab.t, m.Name+" sees "+other.Name+" at "+ip, func() bool {
		got := m.member(other.Name)
		return got.Alive && got.Address.Addr().String() == ip
	})
	if err := m.do(order{Dial: other.Name}).Error; err != nil {
		m.lab.t.Fatal(err)
	}
}

func (m *machine) member(name string) Member {
	members := m.do(order{}).Members
	if i := slices.IndexFunc(members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return members[i]
	}
	return Member{}
}
