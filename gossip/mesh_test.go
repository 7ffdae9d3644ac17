package gossip

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"sitebox/gossip/packet"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const echo Protocol = "echo/1"

// serveEcho greets each caller by name, and then repeats what it says.
func serveEcho(m *Mesh) net.Listener {
	l := m.Listen(echo)
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() {
				defer c.Close()
				_ = wire.WriteFrame(c, PeerName(c))
				_, _ = io.Copy(c, c)
			}()
		}
	}()
	return l
}

// greet connects to an echo server, and checks that it knows who calls.
func greet(t *testing.T, from *Mesh, to string) (net.Conn, error) {
	c, err := from.Dial(t.Context(), to, echo)
	if err != nil {
		return nil, err
	}
	var name string
	if err = wire.ReadFrame(c, 100, &name); err == nil && (name != from.self.Name || PeerName(c) != to) {
		err = fmt.Errorf("%s was taken for %s by %s", from.self.Name, name, PeerName(c))
	}
	return c, err
}

func TestStreams(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	n1, n2 := s.meshes["n1"], s.meshes["n2"]
	_, err := greet(t, n1, "n2")
	wantError(t, err, "connect to n2", "no application protocol")
	_, err = greet(t, n1, "n9")
	wantError(t, err, "connect to n9", "no address")

	serveEcho(n2).Close()
	_, err = greet(t, n1, "n2")
	wantError(t, err, "no application protocol")

	l := serveEcho(n2)
	must(greet(t, n2, "n2"))
	c := must(greet(t, n1, "n2"))
	s.stop("n2")
	if _, err := c.Read(make([]byte, 1)); err == nil {
		t.Error("a connection outlived its mesh")
	}
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept after Close: %v", err)
	}
}

func TestDialChecksWhoAnswers(t *testing.T) {
	t.Parallel()
	s, other := newSite(t, "n1", "n2"), newSite(t, "n4")
	serveEcho(s.meshes["n2"])
	s.identity("n3", s.meshes["n2"].Address().String())
	s.identity("n4", other.meshes["n4"].Address().String())
	serveEcho(other.meshes["n4"])
	s.meshes["n1"].SetRoster(s.current())

	_, err := greet(t, s.meshes["n1"], "n3")
	wantError(t, err, "it is n2 that answers")
	_, err = greet(t, s.meshes["n1"], "n4")
	wantError(t, err, "another cluster")
}

func TestRemovedNodeIsCutOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	n1, n2 := s.meshes["n1"], s.meshes["n2"]
	serveEcho(n1)
	serveEcho(n2)
	open := must(greet(t, n2, "n1"))

	s.roster.Peers = s.roster.Peers[:1]
	n1.SetRoster(s.current())
	if _, err := open.Read(make([]byte, 1)); err == nil {
		t.Error("its connection stayed open")
	}
	_, err := greet(t, n2, "n1")
	wantError(t, err, "bad certificate")
	wantError(t, <-n2.Ousted(), "n2 has been removed", "as n1 says")
	if members := n1.Members(); len(members) != 1 {
		t.Errorf("members: %+v", members)
	}

	// Reinstalled under its name, it has a certificate that is newer than n1's roster.
	s.stop("n2")
	s.add("n2")
	must(greet(t, s.start("n2"), "n1"))
	s.allSee("n2", true, "n2")
}

func TestMembers(t *testing.T) {
	t.Parallel()
	s := newSite(t, "b", "c")
	s.identity("a", "127.0.0.1:1")
	changed := s.meshes["c"].Changed()
	s.meshes["c"].SetRoster(s.current())
	<-changed
	want := []Member{
		{"a", netip.MustParseAddrPort("127.0.0.1:1"), false, nil},
		{"b", s.meshes["b"].Address(), true, []byte("b")},
		{"c", s.meshes["c"].Address(), true, []byte("c")},
	}
	if got := s.meshes["c"].Members(); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDeparturesAreNoticed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3", "n4")
	s.stop("n4")
	s.allSee("n4", false, "n4")
	s.kill("n3")
	s.allSee("n3", false, "n3")
	s.start("n3")
	s.allSee("n3", true, "n3")
}

// Whatever befalls the nodes, all come to see the last that each has said.
func TestRandomRestartsConverge(t *testing.T) {
	t.Parallel()
	names := []string{"n1", "n2", "n3", "n4"}
	s := newSite(t, names...)
	dice := rand.New(rand.NewPCG(1, 2))
	for step := range 20 {
		name := names[dice.IntN(len(names))]
		cfg := s.configs[name]
		cfg.Meta = fmt.Appendf(nil, "step %d", step)
		start := time.Now()
		action := []string{"set meta", "stop", "kill", "move"}[dice.IntN(4)]
		switch action {
		case "set meta":
			s.meshes[name].SetMeta(cfg.Meta)
		case "stop":
			s.stop(name)
		case "kill":
			s.kill(name)
		case "move":
			s.kill(name)
			cfg.Port = must(FreePort(cfg.Address))
			s.relist(name)
		}
		if s.meshes[name] == nil {
			start = time.Now()
			s.start(name)
		}
		for _, name := range names {
			s.allSee(name, true, string(s.configs[name].Meta))
		}
		t.Logf("%s %s: seen by all after %v", action, name, time.Since(start).Round(time.Millisecond))
	}
}

// relist puts a node's new port in the roster that nodes start with. Running ones are not told.
func (s *site) relist(name string) {
	s.roster.Peers = slices.Clone(s.roster.Peers)
	i := slices.IndexFunc(s.roster.Peers, func(p api.Peer) bool { return p.Name == name })
	s.roster.Peers[i].Address = fmt.Sprintf("127.0.0.1:%d", s.configs[name].Port)
}

// A card that gossip failed to carry is fetched as soon as a packet names its edition.
func TestMissedCardIsFetched(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	n1, n2 := s.meshes["n1"], s.meshes["n2"]
	n1.SetMeta([]byte("news"))
	s.allSee("n1", true, "news")
	eventually(t, "the card has had time to spread", func() bool { return n1.directory.spreadEdition() > 0 })
	p, _ := n2.cipher.Open(n1.seal(packet.Here, nil))
	if !n2.directory.inSight(p.From) {
		t.Error("a card that has arrived would be fetched")
	}
	p.From.Edition++
	if n2.directory.inSight(p.From) {
		t.Error("a card that was missed would not be fetched")
	}
}

func TestLargestCardFits(t *testing.T) {
	address := netip.MustParseAddrPort("[2001:db8::1]:65535")
	c := card{math.MaxUint64, math.MaxUint64, math.MaxUint64, slices.Repeat([]netip.AddrPort{address}, 50), make([]byte, MaxMeta)}
	if size := len(c.encode()); size > memberlist.MetaMaxSize {
		t.Errorf("%d bytes", size)
	}
}

func TestIdleCallersCannotKeepMembersOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	n1 := s.meshes["n1"]
	serveEcho(n1)
	for range maxPending + 50 {
		c := must(net.Dial("tcp", n1.Address().String()))
		defer c.Close()
	}
	must(greet(t, s.meshes["n2"], "n1"))
	n1.streams.mu.Lock()
	defer n1.streams.mu.Unlock()
	if n := len(n1.streams.pending); n > maxPending {
		t.Errorf("%d connections are pending", n)
	}
}

func TestNoiseIsIgnored(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	noise := rand.NewChaCha8([32]byte{})
	for size := range 100 {
		b := make([]byte, size)
		_, _ = noise.Read(b)
		for _, network := range []string{"tcp", "udp"} {
			c := must(net.Dial(network, s.meshes["n1"].Address().String()))
			must(c.Write(append([]byte("sb\x01"), b...)))
			c.Close()
		}
	}
	s.meshes["n2"].SetMeta([]byte("still here"))
	s.allSee("n2", true, "still here")
}

func TestSilentCallerIsDropped(t *testing.T) {
	t.Parallel()
	c := must(net.Dial("tcp", newSite(t, "n1").meshes["n1"].Address().String()))
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(patience))
	if _, err := c.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection stayed open")
	}
}

type logBook struct {
	mu sync.Mutex
	bytes.Buffer
}

func (l *logBook) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Buffer.Write(b)
}

func (l *logBook) text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.String()
}

func TestLogIsQuiet(t *testing.T) {
	t.Parallel()
	var book logBook
	s := newSite(t, "n1")
	s.add("n2")
	s.configs["n2"].Log = slog.New(slog.NewTextHandler(&book, nil))
	s.start("n2")
	s.allSee("n1", true, "n1")
	s.allSee("n2", true, "n2")
	if book.text() != "" {
		t.Errorf("logged: %s", book.text())
	}
}

func TestOpenExplains(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	for want, spoil := range map[string]func(*Config){
		"is in use":           func(*Config) {},
		"is not a port":       func(c *Config) { c.Port = 70000 },
		"over the limit":      func(c *Config) { c.Meta = make([]byte, MaxMeta+1) },
		"for another key":     func(c *Config) { c.Identity.Key = must(NewKey()) },
		"key is damaged":      func(c *Config) { c.Identity.Key = nil },
		`is for "n1"`:         func(c *Config) { c.Identity.Name = "n2" },
		"upgrade sitebox":     func(c *Config) { c.Identity.Credentials.Version++ },
		"not the cluster's":   func(c *Config) { c.Identity.Credentials.CA = must(NewAuthority()).CA },
		"load the gossip key": func(c *Config) { c.Identity.Credentials.GossipKey = nil },
	} {
		cfg := *s.configs["n1"]
		spoil(&cfg)
		_, err := Open(cfg)
		wantError(t, err, want)
	}
}
