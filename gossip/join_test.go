package gossip

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/netip"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

func applicant(name, token string, via ...string) JoinConfig {
	return JoinConfig{Token: token, Name: name, Key: must(NewKey()), Via: via, Address: loopback(), Port: must(FreePort(loopback()))}
}

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

func TestJoin(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	n1 := s.meshes["n1"]
	stale := []netip.AddrPort{netip.AddrPortFrom(loopback(), uint16(must(FreePort(loopback()))))}
	for _, cfg := range []JoinConfig{
		applicant("by-token", " '"+s.Token(tomorrow(), append(stale, n1.Address()))+"'\n"),
		applicant("by-address", s.Token(tomorrow(), stale), n1.Address().String()),
		applicant("by-name", s.Token(tomorrow(), nil), fmt.Sprintf("localhost:%d", n1.Address().Port())),
	} {
		admission := must(Join(t.Context(), cfg))
		want := api.Peer{Name: cfg.Name, Serial: admission.Roster.Serial, Key: cfg.Key.Public(), Address: fmt.Sprintf("127.0.0.1:%d", cfg.Port)}
		if got := admission.Roster.Peers[want.Serial-1]; !reflect.DeepEqual(got, want) {
			t.Errorf("admitted %+v, want %+v", got, want)
		}
		var stored Identity
		if err := wire.Unmarshal(wire.Marshal(Identity{cfg.Name, cfg.Key, admission.Credentials}), &stored); err != nil {
			t.Fatal(err)
		}
		s.configs[cfg.Name] = &Config{Identity: stored, Address: cfg.Address, Port: cfg.Port}
		s.start(cfg.Name)
		s.allSee(cfg.Name, true, "")
	}
}

func TestJoinRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	here := s.meshes["n1"].Addresses()
	good := s.Token(tomorrow(), here)
	forger := s.Authority
	forger.TokenKey = []byte("a guess")
	busy := applicant("n2", good)
	busy.Port = int(here[0].Port())

	for _, c := range []struct {
		cfg  JoinConfig
		want []string
	}{
		{applicant("n2", good[:len(good)-3]), []string{"mistyped or cut off"}},
		{applicant("n2", "TOKEN"), []string{"not a join token", "sitebox token"}},
		{applicant("n2", forger.Token(tomorrow(), here)), []string{"token is wrong"}},
		{applicant("n2", s.Token(time.Unix(1e9, 0), here)), []string{"expired at 2001-09-09 01:46:40 UTC", "sitebox token"}},
		{applicant("n2", good, "127.0.0.1:ssh"), []string{`"ssh" is not a port`}},
		{busy, []string{"is in use", "ss -tulpn"}},
	} {
		_, err := Join(t.Context(), c.cfg)
		wantError(t, err, c.want...)
	}
	if roster := s.current(); roster.Serial != 1 {
		t.Errorf("someone was admitted: %+v", roster)
	}
}

func TestTokenIsNotShownToAnotherCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("n1")
	var asked atomic.Bool
	s.configs["n1"].Admit = func(context.Context, Application) (Admission, error) {
		asked.Store(true)
		return Admission{}, nil
	}
	token := must(NewAuthority()).Token(tomorrow(), s.start("n1").Addresses())
	_, err := Join(t.Context(), applicant("n2", token))
	wantError(t, err, "the token is for another cluster")
	if asked.Load() {
		t.Error("the token was sent")
	}
	wantError(t, s.Check(Application{Proof: []byte(token)}, time.Now()), "the token is for another cluster")
}

func TestJoinWithNobodyThere(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	token := s.Token(tomorrow(), s.meshes["n1"].Addresses())
	s.stop("n1")
	_, err := Join(t.Context(), applicant("n2", token))
	wantError(t, err, "cannot find the cluster", "(connection refused)", "sitebox status")
}

func TestLaterVersionIsRefused(t *testing.T) {
	t.Parallel()
	n1 := newSite(t, "n1").meshes["n1"]
	c := must(dialTLS(t.Context(), n1.port, n1.Address(), tlsConfig(joinProtocol, func([]*x509.Certificate) error { return nil })))
	defer c.Close()
	_, err := ask[joinChecked](c, joinRequest{Version: version + 1})
	wantError(t, err, "version 2 of joining", "same sitebox binary")
}

func TestCheckPort(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1")
	wantError(t, CheckPort(loopback(), s.configs["n1"].Port), "is in use")
	s.stop("n1")
	if err := CheckPort(loopback(), s.configs["n1"].Port); err != nil {
		t.Error(err)
	}
}

func TestStoredAuthority(t *testing.T) {
	made := must(NewAuthority())
	var stored Authority
	if err := wire.Unmarshal(wire.Marshal(made), &stored); err != nil {
		t.Fatal(err)
	}
	expires := time.Unix(1e9, 0)
	app := Application{Proof: []byte(made.Token(expires, nil))}
	if err := stored.Check(app, expires); err != nil {
		t.Errorf("by the cluster's clock the token is good, yet: %v", err)
	}
	wantError(t, stored.Check(app, expires.Add(time.Second)), "expired")

	peer := api.Peer{Name: "n1", Serial: 1, Key: must(NewKey()).Public()}
	if !reflect.DeepEqual(must(made.Certify(peer)), must(stored.Certify(peer))) {
		t.Error("equal peers got different credentials")
	}
	_, err := stored.Certify(api.Peer{Name: "n1", Serial: 1, Key: []byte("short")})
	wantError(t, err, "not an Ed25519 key")
	stored.Version++
	wantError(t, stored.Check(app, expires), "version 2", "upgrade")
}
