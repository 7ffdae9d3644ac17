// Package gossip knows who is there, and connects them.
//
// An [Authority] admits machines, [Join] is how a machine asks it to, and a
// [Mesh] is a member's place on the network: one port that carries sealed
// gossip over UDP, and every protocol between nodes over mutual TLS.
//
// A node is its name and certificate, never its address. memberlist, which
// judges who is alive, is told no real address at all: it would refuse a live
// node that moved, and it allows each node only one. Nodes gossip their addresses
// as metadata instead, and each peer uses whichever of them works from where it is.
//
// What a Mesh reports is advice. Only the roster says who belongs.
package gossip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"sitebox/gossip/packet"
	"sitebox/gossip/port"
	"sitebox/gossip/token"
	"sitebox/internal/api"
)

// DefaultPort is the cluster's one port, for TCP and UDP.
const DefaultPort = 7817

// goodbye is how long Close spends telling others.
const goodbye = 250 * time.Millisecond

// Config describes a member.
type Config struct {
	Identity Identity
	Roster   api.Roster
	// Address, if set, is the only one to listen on and advertise. Otherwise the
	// node listens on all of them and chooses.
	Address netip.Addr
	// Port is DefaultPort if zero.
	Port int
	// Meta is the first value of [Mesh.SetMeta].
	Meta []byte
	Log  *slog.Logger
	// Admit decides an application. It is asked twice for each: with CheckOnly, and
	// without once the connection has passed its tests. If it is nil, nobody joins here.
	Admit func(ctx context.Context, app Application) (Admission, error)
}

// Mesh is a node's place in the cluster.
type Mesh struct {
	self    packet.Sender
	cluster token.Fingerprint
	cert    tls.Certificate
	cipher  packet.Cipher
	opened  time.Time
	admit   func(context.Context, Application) (Admission, error)
	log     *slog.Logger
	// complain logs what other machines can cause again and again.
	complain *complaints
	// latestCipher has the roster's key, if it has one.
	latestCipher atomic.Pointer[packet.Cipher]

	port      *port.Port
	directory *directory
	streams   *streams
	probes    probes
	transport *transport
	list      *memberlist.Memberlist

	// Signals to the background loops.
	cardChanged, networkChanged signal
	strangers                   chan packet.Sender
	suspicions                  chan netip.AddrPort
	ousted                      chan error

	ctx   context.Context
	loops sync.WaitGroup
	close func() error
}

// Open takes the node's port and returns. Peers are sought, and sought again
// whenever they are lost, until Close. It fails as [Mesh.Ousted] would, if a peer gives it cause at once.
func Open(cfg Config) (*Mesh, error) {
	m, err := newMesh(cfg)
	if err != nil {
		return nil, err
	}
	if m.port, err = bind(cfg.Address, cfg.Port); err != nil {
		return nil, err
	}
	var stop context.CancelFunc
	m.ctx, stop = context.WithCancel(context.Background())
	m.close = sync.OnceValue(func() error { return m.shutDown(stop) })
	m.directory = newDirectory(m.self, cfg.Roster, cfg.Meta, m.port)
	m.transport = newTransport(m)
	network := m.watchNetwork()
	m.surveyNetwork()
	m.takeSeal(cfg.Roster)
	m.loops.Go(func() { m.port.Accept(m.accept) })
	if err = m.inquireAtOpening(cfg.Roster); err == nil {
		m.list, err = memberlist.Create(m.transport.config())
	}
	if err != nil {
		stop()
		m.port.Close()
		m.streams.close()
		return nil, err
	}
	m.loops.Go(m.followSuspicions)
	m.loops.Go(func() { m.port.Receive(m.receive) })
	m.loops.Go(func() { m.followNetwork(network) })
	m.loops.Go(m.publish)
	m.startHealing()
	return m, nil
}

func newMesh(cfg Config) (*Mesh, error) {
	cert, self, err := cfg.Identity.load()
	if err != nil {
		return nil, fmt.Errorf("load the identity of %s: %w", cfg.Identity.Name, err)
	}
	cipher, err := packet.NewCipher(cfg.Identity.Credentials.GossipKey)
	if err != nil {
		return nil, fmt.Errorf("load the gossip key: %w", err)
	}
	if err := checkMeta(cfg.Meta); err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	return &Mesh{
		self:           packet.Sender{Name: self.name, Serial: self.serial, Run: rand.Uint64()},
		cluster:        fingerprint(cfg.Identity.Credentials.CA),
		cert:           cert,
		cipher:         cipher,
		admit:          cfg.Admit,
		log:            cfg.Log,
		complain:       &complaints{log: cfg.Log, last: map[string]time.Time{}},
		streams:        newStreams(),
		cardChanged:    newSignal(),
		networkChanged: newSignal(),
		strangers:      make(chan packet.Sender, 64),
		suspicions:     make(chan netip.AddrPort, 2*maxAdvertised),
		ousted:         make(chan error, 1),
		opened:         time.Now(),
	}, nil
}

// Close says goodbye, briefly, then closes the port and every listener and connection.
func (m *Mesh) Close() error { return m.close() }

func (m *Mesh) shutDown(stop context.CancelFunc) error {
	stop()
	_ = m.list.Leave(goodbye) // whoever misses it finds out by probing
	_ = m.list.Shutdown()
	err := m.port.Close()
	m.streams.close()
	m.loops.Wait()
	return err
}

// SetRoster replaces the membership, and cuts off whoever is no longer in it.
func (m *Mesh) SetRoster(r api.Roster) {
	before := m.Members()
	m.directory.setRoster(r)
	m.takeSeal(r)
	m.streams.cut(func(cert *x509.Certificate) bool { return !m.directory.accepts(cert) })
	for _, former := range before {
		if _, still := m.Member(former.Name); former.Alive && !still {
			m.port.Send(m.seal(packet.Dropped, nil), former.Address)
		}
	}
}

func (m *Mesh) takeSeal(r api.Roster) {
	if cipher, err := packet.NewCipher(r.Seal); err == nil {
		m.latestCipher.Store(&cipher)
	} else {
		m.latestCipher.Store(nil)
	}
}

// pause waits for d, and reports whether the mesh is still open.
func (m *Mesh) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-m.ctx.Done():
		return false
	}
}

// A signal wakes one loop. Raising it never blocks, and several raisings may count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() { offer(s, struct{}{}) }

// offer sends v if there is room for it.
func offer[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}

// complaints logs each message at most once a minute.
type complaints struct {
	log  *slog.Logger
	mu   sync.Mutex
	last map[string]time.Time
}

func (c *complaints) warn(message string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last[message]) >= time.Minute {
		c.last[message] = time.Now()
		c.log.Warn(message, args...)
	}
}
