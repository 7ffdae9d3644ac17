package web_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sitebox/internal/settings"
	"sitebox/web/webtest"
)

func TestATakenPortMovesThePage(t *testing.T) {
	rival, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer rival.Close()
	with := settings.Web{Access: settings.ToAll, Port: rival.Addr().(*net.TCPAddr).Port}
	server, address := webtest.Serve(t, webtest.Empty().Source(), with)
	get(t, address).expect(t, http.StatusOK)
	server.Configure(webtest.Config(with))
	if state := server.State(webtest.Loopback()); state.Address != address || !strings.Contains(state.Trouble, "already in use") {
		t.Errorf("the page was at %s, and is now %+v", address, state)
	}
	server.Configure(webtest.Config(settings.Web{Access: settings.ToNone}))
	if _, err := http.Get(address); err == nil || server.Link(webtest.Loopback()) != "" {
		t.Error("the page is served though it is off")
	}
}

// certify writes a certificate and its key to one file, and returns a client that trusts it.
func certify(t *testing.T, path string, names ...string) *http.Client {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: names, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	if err := os.WriteFile(path, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600); err != nil {
		t.Fatal(err)
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
}

func TestACertificateIsServedAndRenewed(t *testing.T) {
	with := settings.Web{Certificate: filepath.Join(t.TempDir(), "page.pem")}
	server, address := webtest.Serve(t, webtest.Empty().Source(), with)
	if trouble := server.State(webtest.Loopback()).Trouble; address != "" || !strings.Contains(trouble, "page.pem") {
		t.Errorf("without its certificate the page is at %q, and says %q", address, trouble)
	}
	var client *http.Client
	for range 2 {
		client = certify(t, with.Certificate)
		server.Configure(webtest.Config(with))
		page := fetch(t, client, http.MethodGet, server.Link(webtest.Loopback()))
		if page.expect(t, http.StatusOK); page.TLS == nil || !page.Cookies()[0].Secure {
			t.Error("the page, or its cookie, is not secure")
		}
	}
	os.Remove(with.Certificate) // as in the middle of a renewal
	server.Configure(webtest.Config(with))
	fetch(t, client, http.MethodGet, server.Link(webtest.Loopback())).expect(t, http.StatusOK)

	for _, names := range [][]string{{"birch.lab.example", "ash.lab.example"}, {"*.lab.example"}} {
		certify(t, with.Certificate, names...)
		server.Configure(webtest.Config(with))
		if link := server.Link(webtest.Loopback()); !strings.HasPrefix(link, "https://ash.lab.example:") {
			t.Errorf("with a certificate for %s, the link is %s", names, link)
		}
	}
}
