package gossip

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"time"

	"sitebox/gossip/iface"
	"sitebox/gossip/packet"
	"sitebox/gossip/port"
	"sitebox/internal/api"
	"sitebox/internal/notify"
)

// Member is a node as gossip sees it.
type Member struct {
	Name string
	// Address is the one that it advertises, or else the roster's.
	Address netip.AddrPort
	Alive   bool
	// Meta is the last that it set. It must not be changed.
	Meta []byte
}

// Members returns the whole roster and whoever else gossip knows, this node included, by name.
func (m *Mesh) Members() []Member {
	d := m.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	members := make([]Member, 0, len(d.peers))
	for name, p := range d.peers {
		if p.isMember() {
			members = append(members, p.member(name))
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// Member returns one of [Mesh.Members].
func (m *Mesh) Member(name string) (Member, bool) {
	d := m.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.peers[name]; p != nil && p.isMember() {
		return p.member(name), true
	}
	return Member{}, false
}

// Changed returns a channel that is closed at the next change of any member.
// Take it before looking at the members, or a change may fall between the two.
func (m *Mesh) Changed() <-chan struct{} { return m.directory.changed.Next() }

// directory gathers what the roster, memberlist and the traffic itself say about
// each node. memberlist calls it with its own lock held, so it never calls memberlist.
type directory struct {
	self string
	port *port.Port
	// lost is raised when a node goes missing.
	lost signal

	mu        sync.Mutex
	serial    uint64 // the roster's
	voucher   []byte // the roster's
	peers     map[string]*peer
	own       *peer           // peers[self]
	local     []iface.Address // this machine's addresses
	published []byte          // the own card that memberlist has
	revised   time.Time       // when the own card last changed
	changed   notify.All
}

type peer struct {
	listed *api.Peer // nil if it is newer than the roster
	card   *card     // nil until gossip has told of it
	alive  bool
	// reached is where it last answered or sent from.
	reached netip.AddrPort
	// through is the local address of the last connection with it.
	through netip.Addr
	// synced is when an exchange of state with it last began.
	synced time.Time
}

func newDirectory(self packet.Sender, roster api.Roster, meta []byte, p *port.Port) *directory {
	own := &peer{alive: true, card: &card{Serial: self.Serial, Run: self.Run, Meta: bytes.Clone(meta)}}
	d := &directory{
		self: self.Name, port: p, lost: newSignal(),
		peers: map[string]*peer{self.Name: own}, own: own,
	}
	d.setRoster(roster)
	return d
}

func (p *peer) isMember() bool { return p.listed != nil || p.card != nil }

func (p *peer) member(name string) Member {
	m := Member{Name: name, Alive: p.alive}
	if known := p.advertised(); len(known) > 0 {
		m.Address = known[0]
	}
	if p.card != nil {
		m.Meta = p.card.Meta
	}
	return m
}

// advertised returns the addresses on the peer's card, then the one in the roster.
func (p *peer) advertised() []netip.AddrPort {
	var all []netip.AddrPort
	if p.card != nil {
		all = slices.Clone(p.card.Addresses)
	}
	if p.listed != nil {
		if a, err := netip.ParseAddrPort(p.listed.Address); err == nil && !slices.Contains(all, a) {
			all = append(all, a)
		}
	}
	return all
}

// find returns the named peer, which it adds if need be. The lock is held.
func (d *directory) find(name string) *peer {
	if d.peers[name] == nil {
		d.peers[name] = &peer{}
	}
	return d.peers[name]
}

func (d *directory) setRoster(r api.Roster) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := make(map[string]Member, len(d.peers))
	for name, p := range d.peers {
		if p.isMember() {
			before[name] = p.member(name)
		}
		p.listed = nil
	}
	d.serial, d.voucher = r.Serial, r.Voucher
	for _, listed := range r.Peers {
		d.find(listed.Name).listed = &listed
	}
	changed := false
	for name, p := range d.peers {
		if p != d.own && p.card != nil && !d.isCurrent(holder{name, p.card.Serial}) {
			*p = peer{listed: p.listed}
		}
		was, wasMember := before[name]
		now := p.member(name)
		changed = changed || wasMember != p.isMember() || was.Alive != now.Alive || was.Address != now.Address
		if !p.isMember() {
			delete(d.peers, name)
		}
	}
	if changed {
		d.changed.Changed()
		d.lost.raise()
	}
}

// admits reports whether a name and serial are good, by the rule of [api.Roster].
func (d *directory) admits(h holder) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.isCurrent(h)
}

func (d *directory) isCurrent(h holder) bool {
	p := d.peers[h.name]
	return h.serial > d.serial || p != nil && p.listed != nil && p.listed.Serial == h.serial
}

// saw records that memberlist holds a node to be alive, and reports whether it had been thought dead.
func (d *directory) saw(name string, c card) (returned bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if name == d.self {
		d.published = c.encode()
		return false
	}
	if !d.isCurrent(holder{name, c.Serial}) {
		return false
	}
	p := d.find(name)
	if slices.Contains(p.advertised(), p.reached) && !slices.Contains(c.Addresses, p.reached) {
		p.reached = netip.AddrPort{} // it has moved
	}
	returned = p.card != nil && !p.alive
	p.card, p.alive = &c, true
	d.changed.Changed()
	return returned
}

// missed records that a node has died or left, and reports whether that is news.
func (d *directory) missed(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[name]
	if p == nil || p == d.own || !p.alive {
		return false
	}
	p.alive = false
	d.changed.Changed()
	d.lost.raise()
	return true
}
