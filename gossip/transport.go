package gossip

import (
	"context"
	"errors"
	"log"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"sitebox/gossip/packet"
	"sitebox/internal/wire"
)

// nowhere is the address that memberlist has for every node. It is never used.
const nowhere = "0.0.0.0:1"

// persistentFailures is more pings than are lost when a peer merely restarts or moves.
const persistentFailures = 10

// transport is all that memberlist sees of the mesh: its network, which goes by
// name, the receiver of its events, and its log.
type transport struct {
	mesh    *Mesh
	packets chan *memberlist.Packet
	streams <-chan net.Conn
	// udpFailures counts the pings that got through by TCP alone.
	udpFailures atomic.Int64
}

func newTransport(m *Mesh) *transport {
	return &transport{mesh: m, packets: make(chan *memberlist.Packet, 256), streams: m.streams.listen(gossipProtocol, nil).conns}
}

func (t *transport) config() *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name = t.mesh.self.Name
	c.RequireNodeNames = true
	c.Transport, c.Delegate, c.Events, c.Alive = t, t, t, t
	c.Logger = log.New(t, "", 0)
	c.GossipInterval, c.GossipNodes = 150*time.Millisecond, 4 // news of a new scheduler is urgent, but each round wakes an idle agent
	c.SuspicionMaxTimeoutMult = 3                             // a small cluster has few witnesses to wait for
	c.UDPBufferSize = 1200                                    // leaves room for the seal and a tunnel's headers
	c.EnableCompression = false                               // packets are too small to repay it
	return c
}

var errUnnamed = errors.New("gossip needs the name of a node")

func (*transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return net.IPv4zero.To4(), 1, nil
}

func (t *transport) WriteToAddress(b []byte, to memberlist.Address) (time.Time, error) {
	if routes := t.mesh.directory.routes(to.Name); len(routes) > 0 {
		t.mesh.port.Send(t.mesh.seal(packet.Gossip, b), routes[0])
	}
	return time.Now(), nil
}

// DialAddressTimeout also mends the route for packets: when a ping goes
// unanswered memberlist tries TCP, and Dial finds the address that works.
func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return t.mesh.Dial(ctx, to.Name, gossipProtocol)
}

func (*transport) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errUnnamed }
func (*transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errUnnamed }
func (t *transport) PacketCh() <-chan *memberlist.Packet               { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn                         { return t.streams }
func (*transport) Shutdown() error                                     { return nil }

func (t *transport) NodeMeta(int) []byte           { return t.mesh.directory.ownCard() }
func (*transport) NotifyMsg([]byte)                {}
func (*transport) GetBroadcasts(int, int) [][]byte { return nil }
func (*transport) LocalState(bool) []byte          { return nil }
func (*transport) MergeRemoteState([]byte, bool)   {}

// NotifyAlive keeps word of a removed node from spreading.
func (t *transport) NotifyAlive(n *memberlist.Node) error {
	var c card
	if err := wire.Unmarshal(n.Meta, &c); err != nil {
		return err
	}
	if n.Name != t.mesh.self.Name && !t.mesh.directory.admits(holder{n.Name, c.Serial}) {
		return errStranger
	}
	if n.Name == t.mesh.self.Name && c.Run != t.mesh.self.Run { // an earlier run, or a clone
		for _, address := range c.Addresses {
			offer(t.mesh.suspicions, address)
		}
	}
	return nil
}

func (t *transport) NotifyJoin(n *memberlist.Node) { t.NotifyUpdate(n) }

func (t *transport) NotifyUpdate(n *memberlist.Node) {
	var c card
	if t.isOpen() && wire.Unmarshal(n.Meta, &c) == nil && t.mesh.directory.saw(n.Name, c) {
		t.mesh.log.Info("node is back", "peer", n.Name)
	}
}

func (t *transport) NotifyLeave(n *memberlist.Node) {
	if t.isOpen() && t.mesh.directory.missed(n.Name) {
		t.mesh.log.Info("node is gone", "peer", n.Name)
	}
}

// Write takes a line of memberlist's log. Its warnings and errors come with every
// restart of a peer, so they are for debugging, all but the one that needs a person.
func (t *transport) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	switch {
	case !t.isOpen():
	case strings.Contains(text, "but UDP probes failed") && t.udpFailures.Add(1)%persistentFailures == 0:
		t.mesh.complain.warn("a firewall may be dropping UDP", "port", t.mesh.port.Number(), "detail", text)
	default:
		t.mesh.log.Debug(text)
	}
	return len(line), nil
}

// isOpen reports whether memberlist is still to be heeded. Its timers outlive its shutdown.
func (t *transport) isOpen() bool { return t.mesh.ctx.Err() == nil }
