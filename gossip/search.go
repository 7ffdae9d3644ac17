package gossip

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sitebox/gossip/firewall"
	"sitebox/gossip/packet"
	"sitebox/gossip/token"
	"sitebox/internal/wire"
)

const (
	// searchTimeout is how long a machine looks for its cluster.
	searchTimeout = 6 * time.Second
	// maxLeads bounds the addresses that it tries, since every member answers a broadcast.
	maxLeads = 32
)

// sighting is an answer to a Seek.
type sighting struct {
	at      netip.AddrPort
	cluster token.Fingerprint
}

// A lead is an address at which the cluster may be.
type lead struct {
	dialling bool
	answered bool  // by UDP, as the token's cluster
	err      error // why the last connection failed
}

// A hunt is the state of a search.
type hunt struct {
	leads map[netip.AddrPort]*lead
	// foreign is an address at which some other cluster answered.
	foreign netip.AddrPort
}

func (h *hunt) add(at netip.AddrPort) {
	if h.leads[at] == nil && len(h.leads) < maxLeads {
		h.leads[at] = &lead{}
	}
}

// search returns a connection to a member of the token's cluster. It tries the
// token's addresses, Via and whoever answers a broadcast, all at once and again and again.
func (j *joiner) search(parent context.Context) (*tls.Conn, error) {
	h, err := j.firstLeads(parent)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(parent, searchTimeout)
	defer cancel()
	config := tlsConfig(joinProtocol, func(chain []*x509.Certificate) error {
		_, err := verify(chain, j.token.Cluster)
		return err
	})
	outcomes := make(chan attempt)
	follow := func(at netip.AddrPort) {
		if l := h.leads[at]; l != nil && !l.dialling {
			l.dialling = true
			go try(ctx, at, func(to netip.AddrPort) (*tls.Conn, error) { return dialTLS(ctx, j.port, to, config) }, outcomes)
		}
	}
	for round := time.After(0); ; {
		select {
		case <-round:
			round = time.After(2 * resend)
			j.seek(h)
			for at := range h.leads {
				follow(at)
			}
		case s := <-j.sightings:
			if h.sighted(s, j.token.Cluster) {
				follow(s.at)
			}
		case a := <-outcomes:
			if a.err == nil {
				return a.conn, nil
			}
			h.failed(a)
		case <-ctx.Done():
			if errors.Is(parent.Err(), context.Canceled) {
				return nil, parent.Err()
			}
			return nil, j.explain(parent, h)
		}
	}
}

func (j *joiner) firstLeads(ctx context.Context) (*hunt, error) {
	h := &hunt{leads: map[netip.AddrPort]*lead{}}
	usual := j.port.Number()
	if len(j.token.Addresses) > 0 {
		usual = j.token.Addresses[0].Port()
	}
	known := slices.Clone(j.token.Addresses)
	for _, via := range j.Via {
		found, err := resolve(ctx, via, usual)
		if err != nil {
			return nil, wire.Errorf(wire.Invalid, "cannot find %q: %v", via, err).Hintf("name a member of the cluster as HOST or HOST:PORT")
		}
		known = append(known, found...)
	}
	for _, at := range known {
		h.add(at)
	}
	return h, nil
}

// resolve looks up host or host:port.
func resolve(ctx context.Context, via string, usual uint16) ([]netip.AddrPort, error) {
	via = strings.TrimSpace(via)
	host, digits, err := net.SplitHostPort(via)
	if err != nil {
		host, digits = strings.Trim(via, "[]"), strconv.Itoa(int(usual))
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return nil, fmt.Errorf("%q is not a port", digits)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var found []netip.AddrPort
	for _, ip := range ips {
		found = append(found, netip.AddrPortFrom(ip.Unmap(), uint16(number)))
	}
	return found, err
}

// seek asks by UDP. It does so from the node's own port because the answers to a
// broadcast get through a firewall only there.
func (j *joiner) seek(h *hunt) {
	seek := packet.Plain(packet.Seek, packet.Word{})
	ports := []uint16{DefaultPort, j.port.Number()}
	for at := range h.leads {
		j.port.Send(seek, at)
		ports = append(ports, at.Port())
	}
	j.port.Broadcast(seek, j.local, ports)
}

// sighted records an answer, and reports whether it is the first from a member at that address.
func (h *hunt) sighted(s sighting, wanted token.Fingerprint) bool {
	if s.cluster != wanted {
		h.foreign = s.at
		return false
	}
	h.add(s.at)
	l := h.leads[s.at]
	if l == nil || l.answered {
		return false
	}
	l.answered = true
	return true
}

func (h *hunt) failed(a attempt) {
	l := h.leads[a.to]
	l.dialling = false
	// A time-out is only the end of the search, and says less than an earlier failure.
	if netErr, ok := errors.AsType[net.Error](a.err); !ok || !netErr.Timeout() {
		l.err = a.err
	}
	if errors.Is(a.err, errOtherCluster) {
		h.foreign = a.to
	}
}

// explain says why the search found no member, from the best evidence that it has.
func (j *joiner) explain(ctx context.Context, h *hunt) error {
	var tried []string
	var silent netip.AddrPort
	for _, at := range slices.SortedFunc(maps.Keys(h.leads), netip.AddrPort.Compare) {
		l := h.leads[at]
		if l.answered {
			return wire.Errorf(wire.Unreachable, "the cluster answers at %s by UDP, but not by TCP (%s)", at, l.cause()).
				Hintf("%s", firewall.Advice(nil, at.Addr().String(), at.Port()))
		}
		if !errors.Is(l.err, errOtherCluster) && !silent.IsValid() {
			silent = at
		}
		tried = append(tried, fmt.Sprintf("%s (%s)", at, l.cause()))
	}
	if h.foreign.IsValid() && !silent.IsValid() {
		return wire.Errorf(wire.Denied, "the token is for another cluster than the one at %s", h.foreign).Hintf(newTokenHint)
	}

	text := "cannot find the cluster on the local network"
	if len(tried) > 0 {
		text += ", nor at " + strings.Join(tried, ", ")
	}
	var hints []string
	if h.foreign.IsValid() {
		text += fmt.Sprintf("; the token is for another cluster than the one at %s", h.foreign)
		hints = append(hints, "to join that one, run `sitebox token` there")
	}
	hints = append(hints, "check with `sitebox status` that a member is running; if its address has changed, "+newTokenHint)
	if silent.IsValid() && !silent.Addr().IsLoopback() {
		hints = append(hints, firewall.Advice(nil, "that member", silent.Port()))
	}
	if advice := FirewallAdvice(ctx, int(j.port.Number())); advice != "" && !j.port.IP().IsLoopback() {
		hints = append(hints, advice)
	}
	return wire.Errorf(wire.Unreachable, "%s", text).Hintf("%s", strings.Join(hints, "\n"))
}

func (l *lead) cause() string {
	if errno, ok := errors.AsType[syscall.Errno](l.err); ok {
		return errno.Error()
	}
	if l.err == nil {
		return "no answer"
	}
	if inner := errors.Unwrap(l.err); inner != nil {
		return inner.Error() // without the address, which the caller gives
	}
	return l.err.Error()
}
