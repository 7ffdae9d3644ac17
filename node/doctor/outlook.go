package doctor

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"sitebox/gossip/firewall"
	"sitebox/gossip/packet"
	"sitebox/internal/api"
)

const (
	// lookLimit is how long a port or a name server may stay silent. It allows for a machine that is very busy.
	lookLimit = 3 * time.Second
	resend    = 250 * time.Millisecond
	// Each node calls the ports of its next few neighbours, and of as many that are away, and resolves
	// a few more names. So every node is checked by several, and a cluster's cost is not its size squared.
	neighbours = 6
	namesakes  = 24
)

// look finds how the others appear from here.
func look(scene Scene, q api.CheckupQuery) api.Outlook {
	ctx, cancel := context.WithTimeout(context.Background(), lookLimit)
	defer cancel()
	at := max(0, slices.IndexFunc(scene.Members, func(m api.Member) bool { return m.Name == scene.Node }))
	ring := slices.Concat(scene.Members[at:], scene.Members[:at])
	var outlook api.Outlook
	var looking sync.WaitGroup
	if len(ring) > 0 {
		own, _ := netip.ParseAddrPort(ring[0].Address)
		looking.Go(func() { outlook.Ports = tryPorts(ctx, ring[1:], own.Addr().IsLoopback(), uint16(scene.PagePort)) })
		if !own.Addr().IsLoopback() { // the names of nodes that share a machine mean nothing to a name server
			looking.Go(func() { outlook.Names = resolve(ctx, ring[:min(len(ring), namesakes)]) })
		}
		if q.Thorough && own.IsValid() && !own.Addr().IsLoopback() {
			if remedy := firewall.Find(ctx, own.Port()); remedy != nil {
				outlook.Opening = remedy.Commands
			}
		}
	}
	looking.Wait()
	return outlook
}

func tryPorts(ctx context.Context, members []api.Member, loopbackOnly bool, pagePort uint16) []api.PortTrial {
	trials := make([]api.PortTrial, 0, 2*neighbours)
	counts := map[bool]int{}
	var trying sync.WaitGroup
	for _, m := range members {
		to, err := netip.ParseAddrPort(m.Address)
		if counts[m.Alive]++; err != nil || counts[m.Alive] > neighbours || loopbackOnly && !to.Addr().IsLoopback() {
			continue
		}
		trials = append(trials, api.PortTrial{Node: m.Name})
		trial := &trials[len(trials)-1]
		trying.Go(func() { trial.UDP = tryUDP(ctx, to) })
		trying.Go(func() { trial.TCP = tryTCP(ctx, to) })
		if !m.Alive && !to.Addr().IsLoopback() { // any word from the page's port tells a firewall from a machine that is off
			trying.Go(func() { trial.On = tryTCP(ctx, netip.AddrPortFrom(to.Addr(), pagePort)) != api.PortSilent })
		}
	}
	trying.Wait()
	return trials
}

func reception(err error) api.Reception {
	switch {
	case err == nil:
		return api.PortOpen
	case errors.Is(err, syscall.ECONNREFUSED):
		return api.PortRefused
	}
	return api.PortSilent
}

func tryTCP(ctx context.Context, to netip.AddrPort) api.Reception {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
	if err == nil {
		c.Close()
	}
	return reception(err)
}

// tryUDP asks the question that any agent answers for a machine that seeks its cluster.
func tryUDP(ctx context.Context, to netip.AddrPort) api.Reception {
	c, err := new(net.Dialer).DialContext(ctx, "udp", to.String())
	if err != nil {
		return reception(err)
	}
	defer c.Close()
	for ctx.Err() == nil {
		_ = c.SetDeadline(time.Now().Add(resend))
		if _, err = c.Write(packet.Plain(packet.Seek, packet.Word{})); err == nil {
			_, err = c.Read(make([]byte, packet.PlainSize))
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return reception(err)
		}
	}
	return api.PortSilent
}

func resolve(ctx context.Context, members []api.Member) map[string][]netip.Addr {
	var mu sync.Mutex
	var resolving sync.WaitGroup
	names := map[string][]netip.Addr{}
	for _, m := range members {
		resolving.Go(func() {
			found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", m.Name) // a name need not resolve
			mu.Lock()
			defer mu.Unlock()
			for _, address := range found {
				names[m.Name] = append(names[m.Name], address.Unmap().WithZone(""))
			}
		})
	}
	resolving.Wait()
	return names
}
