package gossip

import (
	"context"
	"crypto/tls"
	"net/netip"
	"sync"
	"time"

	"sitebox/gossip/firewall"
	"sitebox/gossip/packet"
	"sitebox/gossip/port"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const (
	// joinTimeout bounds an application once its request has been read.
	joinTimeout = time.Minute
	// probeTimeout is how long a probe may take before its way counts as blocked.
	probeTimeout = 4 * time.Second
	// resend is the time between packets that want an answer.
	resend = 200 * time.Millisecond
	// maxJoinRequest bounds what is read from a machine that has shown nothing yet.
	maxJoinRequest = 4 << 10
)

// Application asks that a machine be admitted.
type Application struct {
	// Proof is the token, for [Authority.Check].
	Proof []byte
	Name  string
	// Key is the machine's public key.
	Key []byte
	// Address is the host and port at which the member reached the machine.
	Address    string
	SubmitOnly bool
	// Owner is the user whose agent it will be.
	Owner string
	// Replace allows the machine to take the name of a member that is off.
	Replace bool `cbor:",omitempty"`
	// CheckOnly asks whether the token, name and owner would do, and changes nothing.
	CheckOnly bool
}

// Admission is what a machine needs in order to open its Mesh.
type Admission struct {
	Cluster     string
	Credentials Credentials
	Roster      api.Roster
}

// The join exchange is these frames, in this order. Any of the member's may
// instead carry an error, which ends it.
type (
	// joinRequest is the machine's.
	joinRequest struct {
		Version     int
		Application Application
		Port        uint16
		Nonce       packet.Word
	}
	// joinChecked says that the token is good. Both sides then send probes with the nonce.
	joinChecked struct {
		// Seen is the machine's address, as the member sees it.
		Seen netip.Addr
	}
	// joinProbed says whether the machine's probe arrived and, if not, what may have stopped it.
	joinProbed struct {
		Heard  bool
		Remedy *firewall.Remedy
	}
	// joinConfirm is the machine's: all is well, so admit it. An Admission follows.
	joinConfirm struct{}
)

// answer is a frame of the member's.
type answer[T any] struct {
	Error *wire.Error `cbor:",omitempty"`
	Value T
}

// serveJoin is the member's side of [Join].
func (m *Mesh) serveJoin(ctx context.Context, c *tls.Conn) {
	defer c.Close()
	var req joinRequest
	if wire.ReadFrame(c, maxJoinRequest, &req) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	_ = c.SetDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { c.NetConn().Close() })()

	admission, err := m.examine(ctx, c, req)
	if err != nil {
		m.complain.warn("a machine did not join", "from", c.RemoteAddr(), "error", err)
	}
	_ = wire.WriteFrame(c, answer[Admission]{wire.AsError(err), admission}) // the machine may ask again
}

// examine takes an application through every step but the last answer.
func (m *Mesh) examine(ctx context.Context, c *tls.Conn, req joinRequest) (Admission, error) {
	if req.Version != version {
		return Admission{}, wire.Errorf(wire.Invalid, "this machine speaks version %d of joining, and %s speaks version %d",
			req.Version, m.self.Name, version).Hintf("use the same sitebox binary on both")
	}
	if err := checkPublic(req.Application.Key); err != nil {
		return Admission{}, err
	}
	// Only the port is the machine's word, so a member cannot be made to dial a third party.
	_, remote := port.Ends(c)
	back := netip.AddrPortFrom(remote.Addr(), req.Port)
	app := req.Application
	app.Address, app.CheckOnly = back.String(), true
	if _, err := m.admit(ctx, app); err != nil {
		return Admission{}, err
	}
	m.streams.dropPending(c.NetConn())
	if err := m.testConnection(ctx, c, req.Nonce, back); err != nil {
		return Admission{}, wire.Errorf(wire.Unreachable, "the test of TCP and UDP with %s did not pass; a firewall may be in the way", back)
	}
	app.CheckOnly = false
	return m.admit(ctx, app)
}

// testConnection returns nil once the machine has confirmed that every probe arrived.
func (m *Mesh) testConnection(ctx context.Context, c *tls.Conn, nonce packet.Word, back netip.AddrPort) error {
	heard := m.probes.expect(nonce)
	defer m.probes.forget(nonce)
	if err := wire.WriteFrame(c, answer[joinChecked]{Value: joinChecked{back.Addr()}}); err != nil {
		return err
	}
	probing, stop := context.WithTimeout(ctx, probeTimeout)
	defer stop()
	go probeUDP(probing, m.port, nonce, back)
	go probeTCP(probing, m.port, nonce, back)

	result := joinProbed{Heard: heard.before(probing)}
	if !result.Heard {
		result.Remedy = firewall.Find(ctx, m.port.Number())
	}
	if err := wire.WriteFrame(c, answer[joinProbed]{Value: result}); err != nil {
		return err
	}
	return wire.ReadFrame(c, maxJoinRequest, &joinConfirm{})
}

func probeUDP(ctx context.Context, from *port.Port, nonce packet.Word, to netip.AddrPort) {
	for ctx.Err() == nil {
		from.SendAside(packet.Plain(packet.Probe, nonce), to)
		time.Sleep(resend)
	}
}

func probeTCP(ctx context.Context, from *port.Port, nonce packet.Word, to netip.AddrPort) {
	if c, err := from.Dial(ctx, to); err == nil {
		_, _ = c.Write(packet.Plain(packet.Probe, nonce)) // the machine reports what it got
		c.Close()
	}
}

// before reports whether s is raised by the time that ctx ends.
func (s signal) before(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return len(s) > 0
	}
}

// probes are the nonces that a member is listening for.
type probes struct{ waiting sync.Map }

func (p *probes) expect(nonce packet.Word) signal {
	s := newSignal()
	p.waiting.Store(nonce, s)
	return s
}

func (p *probes) forget(nonce packet.Word) { p.waiting.Delete(nonce) }

func (p *probes) arrived(nonce packet.Word) {
	if s, ok := p.waiting.Load(nonce); ok {
		s.(signal).raise()
	}
}
