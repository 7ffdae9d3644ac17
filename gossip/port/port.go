// Package port holds a node's one port, for TCP and UDP.
//
// Everything that the node sends leaves through here, which is what keeps a node
// that is bound to a loopback address from sending anywhere else.
package port

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/gossip/iface"
	"sitebox/internal/wire"
)

const (
	// lingering is how long a killed agent may take to let go of its port.
	lingering = time.Second
	// maxPacket is above the size of any packet that a node sends.
	maxPacket = 4096
)

// Port is a bound port.
type Port struct {
	ip     netip.Addr // zero for every address
	number uint16
	tcp    net.Listener
	udp    *net.UDPConn

	mu     sync.Mutex
	subnet *net.UDPConn // hears the broadcasts that a socket bound to one address misses
	closed bool
}

// Bind takes a port on ip, or on every address if ip is zero. The machine need
// not have ip yet, since an agent may start before the network does.
func Bind(ip netip.Addr, number int) (*Port, error) {
	if number < 1 || number > 65535 {
		return nil, wire.Errorf(wire.Invalid, "%d is not a port", number).Hintf("a port is a number from 1 to 65535")
	}
	p := &Port{number: uint16(number)}
	if ip = ip.Unmap(); !ip.IsUnspecified() {
		p.ip = ip
	}
	err := p.listen()
	for start := time.Now(); errors.Is(err, unix.EADDRINUSE) && time.Since(start) < lingering; err = p.listen() {
		time.Sleep(20 * time.Millisecond)
	}
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return nil, wire.Errorf(wire.Conflict, "port %d is in use", number).Hintf(
			"a sitebox agent may be running here already; `sudo ss -tulpn 'sport = :%d'` names the program: stop it, or choose another port", number)
	case errors.Is(err, unix.EACCES):
		return nil, wire.Errorf(wire.Denied, "only root may use port %d", number).Hintf("choose a port above 1023")
	case err != nil:
		return nil, fmt.Errorf("open port %d: %w", number, err)
	}
	return p, nil
}

func (p *Port) listen() (err error) {
	config := net.ListenConfig{Control: enable(unix.IPPROTO_IP, unix.IP_FREEBIND), KeepAliveConfig: keepAlive()}
	config.SetMultipathTCP(false)
	if p.tcp, err = config.Listen(context.Background(), "tcp", hostPort(p.ip, p.number)); err != nil {
		return err
	}
	if p.udp, err = listenUDP(config, p.ip, p.number); err != nil {
		p.tcp.Close()
	}
	return err
}

func listenUDP(config net.ListenConfig, ip netip.Addr, number uint16) (*net.UDPConn, error) {
	c, err := config.ListenPacket(context.Background(), "udp", hostPort(ip, number))
	if err != nil {
		return nil, err
	}
	return c.(*net.UDPConn), nil
}

func hostPort(ip netip.Addr, number uint16) string {
	if !ip.IsValid() {
		return fmt.Sprintf(":%d", number)
	}
	return netip.AddrPortFrom(ip, number).String()
}

// enable turns a socket option on. None is essential, so a kernel may decline.
func enable(level, option int) func(_, _ string, c syscall.RawConn) error {
	return func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), level, option, 1) })
	}
}

// keepAlive ends an idle connection to a vanished machine within a minute.
func keepAlive() net.KeepAliveConfig {
	return net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 6}
}

// IP returns the address that p is bound to, or zero if it is bound to all.
func (p *Port) IP() netip.Addr { return p.ip }

// Number returns the port's number.
func (p *Port) Number() uint16 { return p.number }

// Close gives the port up.
func (p *Port) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.subnet != nil {
		p.subnet.Close()
	}
	return errors.Join(p.tcp.Close(), p.udp.Close())
}

// Accept hands each incoming connection to handle, until the port is closed.
func (p *Port) Accept(handle func(net.Conn)) {
	for {
		switch c, err := p.tcp.Accept(); {
		case err == nil:
			handle(c)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, most likely
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// A Handler takes a packet. It must not keep b.
type Handler func(b []byte, from netip.AddrPort)

// Receive hands each incoming packet to handle, until the port is closed.
func (p *Port) Receive(handle Handler) { receive(p.udp, handle) }

func receive(c *net.UDPConn, handle Handler) {
	buf := make([]byte, maxPacket)
	for {
		switch n, from, err := c.ReadFromUDPAddrPort(buf); {
		case err == nil:
			handle(buf[:n], unmap(from))
		case errors.Is(err, net.ErrClosed):
			return
		}
	}
}

// HearBroadcasts makes a port that is bound to one address pass its subnet's
// broadcasts to handle. Call it again when the machine's addresses change.
func (p *Port) HearBroadcasts(local []iface.Address, handle Handler) error {
	subnets := p.subnets(local)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !p.ip.IsValid() || len(subnets) == 0 {
		return nil
	}
	if p.subnet != nil {
		p.subnet.Close()
	}
	var err error
	shared := net.ListenConfig{Control: enable(unix.SOL_SOCKET, unix.SO_REUSEADDR)}
	if p.subnet, err = listenUDP(shared, subnets[0], p.number); err == nil {
		go receive(p.subnet, handle)
	}
	return err
}

// subnets returns the broadcast addresses of the networks that p is on.
func (p *Port) subnets(local []iface.Address) []netip.Addr {
	var all []netip.Addr
	for _, a := range local {
		if b, ok := a.Broadcast(); ok && (!p.ip.IsValid() || p.ip == a.Prefix.Addr()) && !slices.Contains(all, b) {
			all = append(all, b)
		}
	}
	return all
}

// Reaches reports whether p may send to an address.
func (p *Port) Reaches(to netip.Addr) bool { return !p.ip.IsLoopback() || to.IsLoopback() }

// Send sends a packet. One that cannot be sent is lost, like any other.
func (p *Port) Send(b []byte, to netip.AddrPort) { p.send(p.udp, b, to) }

// SendAside sends a packet from some other port. A firewall at the far end then
// cannot take it for the answer to a packet that it let out.
func (p *Port) SendAside(b []byte, to netip.AddrPort) {
	if c, err := listenUDP(net.ListenConfig{}, p.ip, 0); err == nil {
		p.send(c, b, to)
		c.Close()
	}
}

func (p *Port) send(c *net.UDPConn, b []byte, to netip.AddrPort) {
	if p.Reaches(to.Addr()) {
		_, _ = c.WriteToUDPAddrPort(b, to)
	}
}

// Broadcast sends a packet to the given ports on each of the local networks that p is on.
func (p *Port) Broadcast(b []byte, local []iface.Address, numbers []uint16) {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	for _, subnet := range p.subnets(local) {
		for _, number := range numbers {
			p.Send(b, netip.AddrPortFrom(subnet, number))
		}
	}
}

// Dial opens a TCP connection, from p's address if it has one.
func (p *Port) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if !p.Reaches(to.Addr()) {
		return nil, fmt.Errorf("%s is out of reach of a node bound to %s", to, p.ip)
	}
	dialer := net.Dialer{KeepAliveConfig: keepAlive()}
	if p.ip.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(p.ip, 0))
		dialer.Control = enable(unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT)
	}
	return dialer.DialContext(ctx, "tcp", to.String())
}

// Ends returns the local and remote addresses of a TCP connection.
func Ends(c net.Conn) (local, remote netip.AddrPort) {
	return unmap(c.LocalAddr().(*net.TCPAddr).AddrPort()), unmap(c.RemoteAddr().(*net.TCPAddr).AddrPort())
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
