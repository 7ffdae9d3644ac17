package gossip

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"sitebox/gossip/firewall"
	"sitebox/gossip/iface"
	"sitebox/gossip/packet"
	"sitebox/gossip/port"
	"sitebox/gossip/token"
	"sitebox/internal/wire"
)

// maxJoinAnswer is above the roster of any cluster.
const maxJoinAnswer = 16 << 20

// JoinConfig describes a machine that wants to join.
type JoinConfig struct {
	Token, Name, Owner  string
	Key                 Key
	SubmitOnly, Replace bool
	// Via names members on other subnets, each as host or host:port.
	Via []string
	// Address and Port are those that the node's [Config] will have.
	Address netip.Addr
	Port    int
	// Progress, if set, is told of each step in a few words.
	Progress func(string)
}

// Join finds the token's cluster and has this machine admitted. The token is sent
// only to a holder of that cluster's certificate, and nothing is committed until
// the token has been checked and TCP and UDP have passed both ways.
func Join(ctx context.Context, cfg JoinConfig) (Admission, error) {
	t, err := parseToken(cfg.Token)
	if err != nil {
		return Admission{}, err
	}
	if err := cfg.Key.check(); err != nil {
		return Admission{}, err
	}
	p, err := bindNow(cfg.Address, cfg.Port)
	if err != nil {
		return Admission{}, err
	}
	defer p.Close()
	j := &joiner{
		JoinConfig: cfg, token: t, port: p, nonce: packet.Word(random(len(packet.Word{}))),
		sightings: make(chan sighting, 64), heardTCP: newSignal(), heardUDP: newSignal(),
	}
	j.local, _ = iface.List() // without them there is no broadcast, but the token's addresses may do
	go p.Accept(func(c net.Conn) { go j.receiveStream(c) })
	go p.Receive(j.receivePacket)

	j.progress("looking for the cluster")
	c, err := j.search(ctx)
	if err != nil {
		return Admission{}, err
	}
	defer c.Close()
	return j.apply(ctx, c)
}

type joiner struct {
	JoinConfig
	token token.Token
	port  *port.Port
	local []iface.Address
	nonce packet.Word

	sightings          chan sighting
	heardTCP, heardUDP signal
}

func (j *joiner) progress(format string, args ...any) {
	if j.Progress != nil {
		j.Progress(fmt.Sprintf(format, args...))
	}
}

func (j *joiner) receivePacket(b []byte, from netip.AddrPort) {
	switch kind, word, _ := packet.ParsePlain(b); {
	case kind == packet.Found:
		offer(j.sightings, sighting{from, word})
	case kind == packet.Probe && word == j.nonce:
		j.heardUDP.raise()
	}
}

func (j *joiner) receiveStream(c net.Conn) {
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(probeTimeout))
	b, _ := io.ReadAll(io.LimitReader(c, int64(packet.PlainSize)))
	if kind, word, _ := packet.ParsePlain(b); kind == packet.Probe && word == j.nonce {
		j.heardTCP.raise()
	}
}

// apply is the machine's side of the join exchange.
func (j *joiner) apply(ctx context.Context, c *tls.Conn) (Admission, error) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.NetConn().Close() })()
	_, remote := port.Ends(c)
	member := Member{Name: holderOf(c.ConnectionState().PeerCertificates[0]).name, Address: remote}
	j.progress("found %s at %s", member.Name, remote)

	app := Application{Proof: []byte(j.token.String()), Name: j.Name, Key: j.Key.Public(), SubmitOnly: j.SubmitOnly, Owner: j.Owner, Replace: j.Replace}
	checked, err := ask[joinChecked](c, joinRequest{version, app, j.port.Number(), j.nonce})
	if err != nil {
		return Admission{}, err
	}
	if err := j.testConnection(ctx, c, member, checked.Seen); err != nil {
		return Admission{}, err
	}
	j.progress("TCP and UDP pass both ways")
	admission, err := ask[Admission](c, joinConfirm{})
	// The roster has the address that the member advertises, which may not work from here.
	for i, peer := range admission.Roster.Peers {
		if peer.Name == member.Name {
			admission.Roster.Peers[i].Address = remote.String()
		}
	}
	return admission, err
}

func ask[T any](c net.Conn, question any) (T, error) {
	if err := wire.WriteFrame(c, question); err != nil {
		return *new(T), brokenOff(c, err)
	}
	return await[T](c)
}

func await[T any](c net.Conn) (T, error) {
	var a answer[T]
	if err := wire.ReadFrame(c, maxJoinAnswer, &a); err != nil {
		return a.Value, brokenOff(c, err)
	}
	if a.Error != nil {
		return a.Value, a.Error
	}
	return a.Value, nil
}

func brokenOff(c net.Conn, err error) error {
	return wire.Errorf(wire.Unreachable, "lost the connection to %s while joining: %v", c.RemoteAddr(), err).Hintf("run the same command again")
}

// testConnection exchanges probes with the member, and explains every one that was lost.
func (j *joiner) testConnection(ctx context.Context, c net.Conn, member Member, seen netip.Addr) error {
	probing, stop := context.WithTimeout(ctx, probeTimeout)
	defer stop()
	go probeUDP(probing, j.port, j.nonce, member.Address)
	var lost []string
	if !j.heardTCP.before(probing) {
		lost = append(lost, "TCP")
	}
	if !j.heardUDP.before(probing) {
		lost = append(lost, "UDP")
	}
	theirs, err := await[joinProbed](c)
	if err != nil {
		return err
	}

	var faults, hints []string
	if len(lost) > 0 {
		faults = append(faults, fmt.Sprintf("%s cannot reach this machine at %s by %s",
			member.Name, netip.AddrPortFrom(seen, j.port.Number()), strings.Join(lost, " or ")))
		hints = append(hints, j.adviseInbound(ctx, seen))
	}
	if !theirs.Heard {
		faults = append(faults, fmt.Sprintf("this machine cannot reach %s at %s by UDP", member.Name, member.Address))
		hints = append(hints, firewall.Advice(theirs.Remedy, member.Name, member.Address.Port()))
	}
	if len(faults) > 0 {
		return wire.Errorf(wire.Unreachable, "%s", strings.Join(faults, ", and ")).Hintf("%s", strings.Join(hints, "\n"))
	}
	return nil
}

func (j *joiner) adviseInbound(ctx context.Context, seen netip.Addr) string {
	if !isLocal(seen, j.local) {
		return fmt.Sprintf("%s is not this machine's own address, so a router is translating it (NAT); "+
			"put the machines on one network or VPN, or have the router forward port %d, TCP and UDP", seen, j.port.Number())
	}
	return firewall.Advice(firewall.Find(ctx, j.port.Number()), "this machine", j.port.Number())
}
