package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"sitebox/internal/api"
	"sitebox/internal/settings"
)

// maxConnections keeps visitors from using up the agent's descriptors. Any more wait their turn.
const maxConnections = 1024

// Config is how the page is served.
type Config struct {
	settings.Web
	// Address is the only one to listen on. Without it, the page is on all of the machine's.
	Address netip.Addr
	// Secret is the key in the link.
	Secret string
	// OwnNames are the machine's, the node's first.
	OwnNames []string
}

// Server keeps the page served as its latest Config asks.
type Server struct {
	handler http.Handler
	log     *slog.Logger

	mu          sync.Mutex
	config      Config
	certificate *tls.Certificate
	// running is nil while nothing is served. It has the port that it got, having been asked for place.
	running *http.Server
	place   place
	port    int
	// moved says why port is not place's, and stopped why nothing is served.
	moved, stopped error
}

// place is the part of a Config that takes a new listener to change.
type place struct {
	address netip.Addr
	port    int
	secure  bool
}

// New returns a server that listens once it is configured.
func New(source Source, log *slog.Logger) *Server {
	s := &Server{log: log}
	s.handler = newHandler(source, s.current)
	return s
}

func (s *Server) current() Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.config
}

// Configure brings the server into line with c, and reads its certificate again, so that a renewal
// needs no restart. It never fails: State tells what went wrong, and the next call tries again.
func (s *Server) Configure(c Config) {
	certificate, err := loadCertificate(c.Web)
	s.mu.Lock()
	defer s.mu.Unlock()
	want := place{c.Address, cmp.Or(c.Port, settings.DefaultPagePort), c.Certificate != ""}
	if err != nil && s.running != nil && s.place == want && c.Certificate == s.config.Certificate && c.Key == s.config.Key {
		certificate, err = s.certificate, nil // its files may be half renewed
	}
	if s.config, s.certificate = c, certificate; c.Access == settings.ToNone {
		s.stop()
		return
	}
	before := s.stopped
	if err != nil || want != s.place {
		s.stop()
	}
	if err == nil && s.running == nil {
		err = s.start(want)
	}
	if s.stopped = err; err != nil && (before == nil || before.Error() != err.Error()) {
		s.log.Warn("cannot serve the status page", "error", err)
	}
}

func loadCertificate(w settings.Web) (*tls.Certificate, error) {
	if w.Certificate == "" || w.Access == settings.ToNone {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(w.Certificate, cmp.Or(w.Key, w.Certificate))
	if err != nil {
		return nil, fmt.Errorf("its certificate cannot be used (%w)", err)
	}
	return &certificate, nil
}

// start takes any free port if it cannot have the one that is wanted.
func (s *Server) start(want place) error {
	listener, err := listen(want.address, want.port)
	if errno, ok := errors.AsType[syscall.Errno](err); ok && (errno == syscall.EADDRINUSE || errno == syscall.EACCES) {
		s.moved = fmt.Errorf("port %d cannot be had (%w)", want.port, errno)
		listener, err = listen(want.address, 0)
	}
	if err != nil {
		return err
	}
	s.place, s.port = want, listener.Addr().(*net.TCPAddr).Port
	if listener = netutil.LimitListener(listener, maxConnections); want.secure {
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.certificate, nil
		}})
	}
	server := &http.Server{
		Handler: s.handler, MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 20 * time.Second,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug), // any stranger can make it speak
	}
	go func() { _ = server.Serve(listener) }() // until stop
	s.running = server
	return nil
}

func listen(address netip.Addr, port int) (net.Listener, error) {
	host := ""
	if address.IsValid() {
		host = address.String()
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
}

func (s *Server) stop() {
	if s.running != nil {
		s.running.Close()
	}
	s.running, s.moved, s.stopped = nil, nil, nil
}

// Close stops serving.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}

// State says where the page is, for a node that others reach at the address given.
func (s *Server) State(at netip.Addr) (state api.PageState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := cmp.Or(s.stopped, s.moved); err != nil {
		state.Trouble = err.Error()
	}
	if s.running == nil {
		return state
	}
	scheme, host := "http", at.String()
	if s.place.secure {
		scheme, host = "https", certifiedName(s.certificate, host, s.config.OwnNames)
	}
	state.Address = (&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(s.port)), Path: "/"}).String()
	return state
}

// certifiedName finds a name for this machine that a browser will accept with the certificate.
func certifiedName(certificate *tls.Certificate, address string, own []string) string {
	listed := certificate.Leaf.DNSNames
	for _, name := range listed {
		if first, rest, _ := strings.Cut(name, "."); slices.Contains(own, first) || slices.Contains(own, name) {
			return name
		} else if first == "*" {
			return own[0] + "." + rest
		}
	}
	if len(listed) == 0 || certificate.Leaf.VerifyHostname(address) == nil {
		return address
	}
	return listed[0]
}

// Link is the State's address with the secret, if it needs one.
func (s *Server) Link(at netip.Addr) string {
	address, c := s.State(at).Address, s.current()
	if address == "" || c.Access == settings.ToAll {
		return address
	}
	return address + "?" + keyParameter + "=" + c.Secret
}
