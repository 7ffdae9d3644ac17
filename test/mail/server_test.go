//go:build cluster

// Package mail tests news of jobs against a real SMTP server, a stand-in sendmail and a webhook.
package mail

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sitebox/gossip"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// python is Debian's, which has its aiosmtpd.
const python = "/usr/bin/python3"

// server is an SMTP server on loopback, whose certificate the agents that start after it trust.
type server struct {
	t            *testing.T
	dir, address string
}

func newServer(t *testing.T) *server {
	site.Need(t, python, "openssl")
	site.NeedUsers(t) // and so /etc is a copy
	if exec.Command(python, "-c", "import aiosmtpd").Run() != nil {
		t.Skip("python3-aiosmtpd is not installed")
	}
	s := &server{t: t, dir: site.TempDir(t)}
	site.Shell{T: t, Work: s.dir}.Run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail " +
		"-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem")
	site.Shell{T: t, Work: s.dir}.Run("cp certificate.pem /etc/ssl/certs/test.pem")
	free, err := gossip.FreePort(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	s.address = fmt.Sprint("127.0.0.1:", free)
	return s
}

func (s *server) start() {
	_, port, _ := net.SplitHostPort(s.address)
	script, _ := filepath.Abs("testdata/server.py")
	cmd := exec.Command(python, script, port, "box", "certificate.pem", "key.pem")
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	site.Eventually(s.t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", s.address)
		return err == nil && conn.Close() == nil
	})
}

// letter is a mail as its reader sees it.
type letter struct {
	mail.Header
	subject, text string
}

func read(t *testing.T, path string) letter {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	message, err := mail.ReadMessage(bytes.NewReader(data))
	if err != nil {
		t.Fatalf("%v:\n%s", err, data)
	}
	subject, _ := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	text, _ := io.ReadAll(quotedprintable.NewReader(message.Body))
	return letter{message.Header, subject, string(text)}
}

// about returns the letters whose subjects have some words.
func (s *server) about(words string) (found []letter) {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "box", "new", "*"))
	for _, path := range paths {
		if l := read(s.t, path); strings.Contains(l.subject, words) {
			found = append(found, l)
		}
	}
	return found
}

func (s *server) await(words string) letter {
	s.t.Helper()
	site.Eventually(s.t, "a mail says "+words, func() bool { return len(s.about(words)) > 0 })
	return s.about(words)[0]
}
