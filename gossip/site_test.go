package gossip

import (
	"context"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// patience is far beyond what anything takes, even on a busy machine.
const patience = time.Minute

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// wantError checks that an error's text and hint have all of the given parts.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	said := err.Error() + "\n" + wire.AsError(err).Hint
	for _, part := range parts {
		if !strings.Contains(said, part) {
			t.Errorf("%q is not in: %s", part, said)
		}
	}
}

// registrar stands in for the scheduler.
type registrar struct {
	Authority
	mu     sync.Mutex
	roster api.Roster
}

func (r *registrar) admit(_ context.Context, app Application) (Admission, error) {
	if err := r.Check(app, time.Now()); err != nil || app.CheckOnly {
		return Admission{}, err
	}
	return Admission{Cluster: "lab", Credentials: r.enrol(app.Name, app.Key, app.Address), Roster: r.current()}, nil
}

func (r *registrar) enrol(name string, key []byte, address string) Credentials {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.roster.Serial++
	peer := api.Peer{Name: name, Serial: r.roster.Serial, Key: key, Address: address}
	r.roster.Peers = append(r.roster.Peers, peer)
	return must(r.Certify(peer))
}

func (r *registrar) identity(name, address string) Identity {
	key := must(NewKey())
	return Identity{name, key, r.enrol(name, key.Public(), address)}
}

func (r *registrar) current() api.Roster {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.roster
}

// remove takes a node out of the roster, and replaces the keys that it knew.
func (r *registrar) remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.roster.Peers = slices.DeleteFunc(slices.Clone(r.roster.Peers), func(p api.Peer) bool { return p.Name == name })
	r.Authority, r.roster.Locks = r.Rotate()
}

// site is a cluster on loopback.
type site struct {
	registrar
	t       *testing.T
	configs map[string]*Config
	meshes  map[string]*Mesh
}

func newSite(t *testing.T, names ...string) *site {
	s := &site{t: t, configs: map[string]*Config{}, meshes: map[string]*Mesh{}}
	s.Authority = must(NewAuthority())
	for _, name := range names {
		s.add(name)
	}
	for _, name := range names {
		s.start(name)
	}
	for _, name := range names {
		s.allSee(name, true, name)
	}
	return s
}

// add admits a node, whose meta is its name, without telling the others.
func (s *site) add(name string) {
	at := netip.AddrPortFrom(loopback(), uint16(must(FreePort(loopback()))))
	s.configs[name] = &Config{Identity: s.identity(name, at.String()), Address: at.Addr(), Port: int(at.Port()), Meta: []byte(name), Admit: s.admit}
}

func (s *site) start(name string) *Mesh {
	cfg := *s.configs[name]
	cfg.Roster = s.current()
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.NewTextHandler(s.t.Output(), nil)).With("node", name)
	}
	m := must(Open(cfg))
	s.t.Cleanup(func() { m.Close() })
	s.meshes[name] = m
	return m
}

// kill stops a node without a goodbye.
func (s *site) kill(name string) {
	s.meshes[name].port.Close()
	s.stop(name)
}

func (s *site) stop(name string) {
	s.meshes[name].Close()
	delete(s.meshes, name)
}

// allSee waits until every running node has the given view of one. It looks again only when Changed says to.
func (s *site) allSee(name string, alive bool, meta string) {
	s.t.Helper()
	for observer, m := range s.meshes {
		for {
			changed := m.Changed()
			got, _ := m.Member(name)
			if got.Alive == alive && string(got.Meta) == meta {
				break
			}
			select {
			case <-changed:
			case <-time.After(patience):
				s.t.Fatalf("%s sees %+v; want alive %v, meta %q", observer, got, alive, meta)
			}
		}
	}
}
