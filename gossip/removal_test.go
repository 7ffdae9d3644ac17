package gossip

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"

	"sitebox/gossip/packet"
	"sitebox/internal/api"
)

func TestKeysThatARemovedMachineKnewAreOfNoUse(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	known, n1 := s.Authority, s.meshes["n1"]
	oldToken := known.Token(time.Now().Add(time.Hour), nil)
	oldPacket := s.meshes["n2"].seal(packet.Gossip, nil)
	s.remove("n2")
	n1.SetRoster(s.current())

	wantError(t, s.Check(Application{Proof: []byte(oldToken)}, time.Now()), "before a node was removed")
	if _, ok := n1.cipherFor(packet.Gossip).Open(oldPacket); ok {
		t.Error("gossip under the old key is still read")
	}
	accepted := func(by Authority, name string, serial uint64) bool {
		credentials := must(by.Certify(api.Peer{Name: name, Serial: serial, Key: must(NewKey()).Public()}))
		return n1.directory.accepts(must(x509.ParseCertificate(credentials.Certificate)))
	}
	if accepted(known, "n1", 1) || accepted(known, "n2", 2) || accepted(known, "n9", 99) {
		t.Error("a certificate that was made with the old keys is accepted")
	}
	if !accepted(s.Authority, "n9", 99) {
		t.Error("a certificate that is newer than the roster is refused")
	}
}

func TestAMemberThatSleptThroughRemovalsKnowsLaterMachines(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2", "n3")
	s.stop("n2")
	s.stop("n3")
	s.remove("n2")
	s.meshes["n1"].SetRoster(s.current()) // and it hears no more
	s.remove("n3")
	s.add("n4")
	serveEcho(s.meshes["n1"])
	must(greet(t, s.start("n4"), "n1"))
	s.allSee("n4", true, "n4") // by TCP, since their keys for gossip differ
}

func TestARemovedNodeThatWasOffDoesNotStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, "n1", "n2")
	s.stop("n2")
	cfg := *s.configs["n2"]
	cfg.Roster = s.current()
	s.remove("n2")
	s.meshes["n1"].SetRoster(s.current())
	if err := ousting(t, cfg); !errors.Is(err, ErrRemoved) {
		t.Error(err)
	}
}

func TestTheYoungerOfTwoCopiesIsOusted(t *testing.T) {
	t.Parallel()
	for name, known := range map[string]bool{"at its address in the roster": true, "at one that only its peer knows": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "n1", "n2")
			original := s.meshes["n2"]
			eventually(t, "the original is clearly the older", func() bool { return time.Since(original.opened) > 2*sameAge })
			cfg := *s.configs["n2"]
			cfg.Port, cfg.Roster = must(FreePort(loopback())), s.current()
			if !known {
				cfg.Roster.Peers = []api.Peer{cfg.Roster.Peers[0], cfg.Roster.Peers[1]}
				cfg.Roster.Peers[1].Address = ""
			}
			wantError(t, ousting(t, cfg), "n2 is already running at "+original.Address().String())
			if len(original.Ousted()) > 0 {
				t.Error(<-original.Ousted())
			}
		})
	}
}

// ousting opens a mesh, and returns why it is ousted: at once or, on a busy machine, later.
func ousting(t *testing.T, cfg Config) error {
	m, err := Open(cfg)
	if err != nil {
		return err
	}
	defer m.Close()
	select {
	case err = <-m.Ousted():
	case <-time.After(patience):
		t.Fatal("it is not ousted")
	}
	return err
}
