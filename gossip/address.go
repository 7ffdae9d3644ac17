package gossip

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"sitebox/gossip/firewall"
	"sitebox/gossip/iface"
	"sitebox/gossip/port"
	"sitebox/internal/wire"
)

// settle is how long a burst of changes to the network is given to finish.
const settle = 100 * time.Millisecond

// Address returns the address that this node advertises. It is a loopback one while there is no network.
func (m *Mesh) Address() netip.AddrPort { return m.Addresses()[0] }

// Addresses returns all at which this node may be reached, best first.
func (m *Mesh) Addresses() []netip.AddrPort {
	m.directory.mu.Lock()
	defer m.directory.mu.Unlock()
	return slices.Clone(m.directory.own.card.Addresses)
}

// FreePort finds a port that is unused on address, for a node that shares its machine with others.
func FreePort(address netip.Addr) (int, error) { return port.Free(address) }

// CheckPort returns nil if a node could be opened on an address and port now.
// Unlike Open, it takes an address that the machine lacks for a mistake.
func CheckPort(address netip.Addr, number int) error {
	p, err := bindNow(address, number)
	if err != nil {
		return err
	}
	return p.Close()
}

// FirewallAdvice says how to open a port in this machine's firewall, or nothing if it sees none.
func FirewallAdvice(ctx context.Context, number int) string {
	n := uint16(cmp.Or(number, DefaultPort))
	if remedy := firewall.Find(ctx, n); remedy != nil {
		return firewall.Advice(remedy, "this machine", n)
	}
	return ""
}

func bind(address netip.Addr, number int) (*port.Port, error) {
	return port.Bind(address, cmp.Or(number, DefaultPort))
}

func bindNow(address netip.Addr, number int) (*port.Port, error) {
	if address.IsValid() && !address.IsUnspecified() {
		if local, err := iface.List(); err == nil && !isLocal(address.Unmap(), local) {
			return nil, wire.Errorf(wire.Invalid, "%s is not an address of this machine", address).Hintf(
				"`ip address` lists those that are; or name none, and one is chosen")
		}
	}
	return bind(address, number)
}

func isLocal(ip netip.Addr, local []iface.Address) bool {
	return ip.IsLoopback() || slices.ContainsFunc(local, func(a iface.Address) bool { return a.Prefix.Addr() == ip })
}

// watchNetwork returns a channel that receives when the machine's addresses may have changed.
func (m *Mesh) watchNetwork() <-chan struct{} {
	if m.port.IP().IsLoopback() {
		return nil
	}
	changes, err := iface.Watch(m.ctx)
	if err != nil {
		m.log.Warn("a change of this machine's addresses will need a restart", "error", err)
	}
	return changes
}

func (m *Mesh) followNetwork(changes <-chan struct{}) {
	for m.pause(settle) {
		select {
		case <-changes:
			m.surveyNetwork()
		case <-m.ctx.Done():
		}
	}
}

func (m *Mesh) surveyNetwork() {
	local, err := iface.List()
	if err != nil {
		m.complain.warn("cannot list this machine's addresses", "error", err)
	}
	if !m.directory.setLocal(local) {
		return
	}
	if ip := m.port.IP(); ip.IsValid() && !isLocal(ip, local) {
		m.complain.warn("waiting for this machine to get the node's address", "address", ip)
	}
	if err := m.port.HearBroadcasts(local, m.receive); err != nil {
		m.complain.warn("cannot hear broadcasts", "error", err)
	}
	m.cardChanged.raise()
	m.networkChanged.raise()
}

// setLocal records this machine's addresses, and reports whether they are news.
func (d *directory) setLocal(local []iface.Address) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.own.card.Addresses != nil && slices.Equal(local, d.local) {
		return false
	}
	d.local = local
	d.chooseAddresses()
	return true
}

func (d *directory) localAddresses() []iface.Address {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.local
}

// connected records the local address of a connection with a peer, and reports whether the own card has changed.
func (d *directory) connected(name string, through netip.Addr) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.find(name)
	if p == d.own || p.through == through {
		return false
	}
	p.through = through
	return d.chooseAddresses()
}

// chooseAddresses puts this node's addresses on its card, and reports whether they have changed. The lock is held.
func (d *directory) chooseAddresses() bool {
	ips := []netip.Addr{d.port.IP()}
	if !ips[0].IsValid() {
		users := map[netip.Addr]int{}
		for _, p := range d.peers {
			users[p.through]++
		}
		if ips = iface.Rank(d.local, users); len(ips) == 0 {
			ips = []netip.Addr{loopback()}
		}
	}
	var chosen []netip.AddrPort
	for _, ip := range ips {
		chosen = append(chosen, netip.AddrPortFrom(ip, d.port.Number()))
	}
	if slices.Equal(chosen, d.own.card.Addresses) {
		return false
	}
	d.own.card.Addresses = chosen
	d.revise()
	return true
}
