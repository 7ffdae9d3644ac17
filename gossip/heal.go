package gossip

// memberlist forgets the dead, so by itself it never recovers from a long
// partition. A node that misses anyone therefore calls Hello, to where they were
// and by broadcast. Whoever has lost sight of the caller answers Here, and the
// caller exchanges state with a few of those, which tells it of the rest.

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"

	"sitebox/gossip/packet"
)

const (
	// The wait between calls doubles from firstCall to slowestCall.
	firstCall   = 100 * time.Millisecond
	slowestCall = 5 * time.Second
	// callers is how many nodes' worth of calls a cluster makes, however large it is.
	callers = 8
	// syncers is how many exchanges of state a node starts at once.
	syncers = 3
)

func (m *Mesh) seal(kind packet.Kind, body []byte) []byte {
	from := m.self
	from.Edition = m.directory.spreadEdition()
	return m.cipherFor(kind).Seal(packet.Sealed{Kind: kind, From: from, Body: body})
}

// cipherFor returns the roster's key for gossip itself. Members find each other by
// the cluster's first key, which one that has been off for years still has.
func (m *Mesh) cipherFor(kind packet.Kind) packet.Cipher {
	if latest := m.latestCipher.Load(); kind == packet.Gossip && latest != nil {
		return *latest
	}
	return m.cipher
}

// receive takes a packet from the port.
func (m *Mesh) receive(b []byte, from netip.AddrPort) {
	if kind, word, ok := packet.ParsePlain(b); ok {
		switch kind {
		case packet.Seek:
			m.port.Send(packet.Plain(packet.Found, m.cluster), from)
		case packet.Probe:
			m.probes.arrived(word)
		}
	} else if p, ok := m.cipherFor(packet.KindOf(b)).Open(b); ok {
		m.receiveSealed(p, from)
	}
}

func (m *Mesh) receiveSealed(p packet.Sealed, from netip.AddrPort) {
	switch {
	case p.From.Run == m.self.Run:
		return
	case !m.directory.admits(holder{p.From.Name, p.From.Serial}):
		if p.Kind != packet.Dropped {
			m.port.Send(m.seal(packet.Dropped, nil), from)
		}
		return
	case p.Kind == packet.Dropped || p.From.Name == m.self.Name:
		offer(m.suspicions, from)
		return
	}
	m.directory.reachedAt(p.From.Name, from)
	if p.Kind == packet.Gossip {
		offer(m.transport.packets, &memberlist.Packet{Buf: p.Body, From: net.UDPAddrFromAddrPort(from), Timestamp: time.Now()})
	}
	switch {
	case m.directory.inSight(p.From):
	case p.Kind == packet.Hello:
		m.port.Send(m.seal(packet.Here, nil), from)
	default:
		offer(m.strangers, p.From)
	}
}

func (m *Mesh) startHealing() {
	// Those that do not answer are tried by TCP too, one at a time, in case only UDP is blocked.
	silent := make(chan packet.Sender)
	m.loops.Go(m.cutStalled)
	m.loops.Go(func() { m.call(silent) })
	m.loops.Go(func() { m.sync(silent) })
	for range syncers {
		m.loops.Go(func() { m.sync(m.strangers) })
	}
}

// call says Hello while anyone is missing, and whenever this machine's addresses change.
func (m *Mesh) call(silent chan<- packet.Sender) {
	for wait := firstCall; ; {
		var due <-chan time.Time
		if missing, alive := m.directory.census(); len(missing) > 0 {
			due = time.After(wait * time.Duration(max(1, alive/callers)))
		}
		select {
		case <-m.ctx.Done():
			return
		case <-m.directory.lost:
			wait = firstCall
		case <-m.networkChanged:
			wait = firstCall
			m.hello(m.Members()) // to its own addresses too, where there may be a clone
		case <-due:
			wait = min(2*wait, slowestCall)
			if missing, _ := m.directory.census(); len(missing) > 0 {
				m.hello(missing)
				offer(silent, packet.Sender{Name: missing[rand.N(len(missing))].Name})
			}
		}
	}
}

func (m *Mesh) hello(members []Member) {
	hello := m.seal(packet.Hello, nil)
	ports := []uint16{m.port.Number()}
	for _, member := range members {
		for _, to := range m.directory.routes(member.Name) {
			m.port.Send(hello, to)
			ports = append(ports, to.Port())
		}
	}
	m.port.Broadcast(hello, m.directory.localAddresses(), ports)
}

// sync exchanges state with each node from the queue that is still out of sight.
func (m *Mesh) sync(queue <-chan packet.Sender) {
	for {
		select {
		case <-m.ctx.Done():
			return
		case s := <-queue:
			if m.directory.inSight(s) || !m.directory.claimSync(s.Name) {
				continue
			}
			// In the first exchange each side may learn that the other holds it dead,
			// or knows its previous run. The second carries the denials.
			peer := []string{s.Name + "/" + nowhere}
			if _, err := m.list.Join(peer); err == nil {
				_, _ = m.list.Join(peer) // failures are in memberlist's log
			}
		}
	}
}

// inSight reports whether gossip holds the sender to be alive, and has its latest card.
func (d *directory) inSight(s packet.Sender) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[s.Name]
	return p != nil && p.alive && p.card.Run == s.Run && p.card.Edition >= s.Edition
}

// claimSync keeps a burst of packets from one node from causing a burst of exchanges.
func (d *directory) claimSync(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[name]
	if p == nil || time.Since(p.synced) < firstCall {
		return false
	}
	p.synced = time.Now()
	return true
}

func (d *directory) census() (missing []Member, alive int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name, p := range d.peers {
		if p.alive {
			alive++
		} else if p.isMember() {
			missing = append(missing, p.member(name))
		}
	}
	return missing, alive
}
