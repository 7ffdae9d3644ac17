//go:build cluster

// Package input gives an agent of its own oversized, slow and malformed input, and checks that others are served meanwhile.
package input

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// peak returns the most memory that a node's agent has had, in MB.
func peak(s *site.Site, node string) (mb int) {
	_, _ = fmt.Sscan(s.Run(fmt.Sprintf("awk '/VmHWM/ { print int($2 / 1024) }' /proc/%d/status", s.PID(node))), &mb)
	return mb
}

// unharmed checks that the agents are those that were started, and that another user gets a job through.
func unharmed(s *site.Site) {
	s.T.Helper()
	s.As("user1").Expect("sbatch -Q --wait -o /dev/null --wrap true >/dev/null && srun -Q -N3 echo served", "served\nserved\nserved")
	s.Expect("cat "+s.Dir+"/n?/agent.log | grep -A20 -E '^(panic|fatal error)'; true", "")
}

// crowd opens many connections that each say something and then nothing. The function that it returns waits until the agent has closed them all.
func crowd(t *testing.T, count int, dial func() (net.Conn, error), say []byte) (awaitClosed func()) {
	var said, closed sync.WaitGroup
	for range count {
		conn, err := dial()
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(3 * time.Minute))
		said.Add(1)
		closed.Go(func() {
			defer conn.Close()
			_, _ = conn.Write(say) // it may be refused midway
			said.Done()
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("a connection that said %.20q is kept for ever", say)
			}
		})
	}
	said.Wait()
	return closed.Wait
}

func frame(size int, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), body...)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestTheSocket(t *testing.T) {
	t.Parallel()
	site.NeedUsers(t)
	s := site.Start(t)
	dial := func() (net.Conn, error) { return net.Dial("unix", filepath.Join(s.Dir, "n1", "agent.sock")) }
	var empties, nested bytes.Buffer
	_ = wire.WriteFrame(&empties, wire.Request{Method: string(api.Jobs), Body: wire.Marshal(map[string]any{"Jobs": make([]struct{}, 8<<20)})})
	nested.Write(frame(1<<16, bytes.Repeat([]byte{0x81}, 1<<16)))
	var waits []func()
	for _, kind := range []struct {
		count int
		say   []byte
	}{
		{10, frame(1<<31, nil)},
		{10, noise(1 << 16)},
		{10, frame(1000, noise(1000))},
		{10, nested.Bytes()},
		{10, empties.Bytes()},
		{200, frame(wire.MaxRequest, make([]byte, wire.MaxRequest-1))}, // 3 GB in all, and never the last byte
		{1000, []byte{0, 0}},
	} {
		waits = append(waits, crowd(t, kind.count, dial, kind.say))
	}
	unharmed(s)
	for _, awaitClosed := range waits {
		awaitClosed()
	}
	s.Run("squeue")
	if mb := peak(s, "n1"); mb > 400 {
		t.Errorf("the agent grew to %d MB", mb)
	}
}

func TestThePorts(t *testing.T) {
	t.Parallel()
	site.NeedUsers(t)
	s := site.Start(t)
	var status struct {
		Page  string
		Nodes []struct{ Address string }
	}
	if err := json.Unmarshal([]byte(s.Run("sitebox status --json")), &status); err != nil {
		t.Fatal(err)
	}
	cluster, page := status.Nodes[0].Address, strings.Split(status.Page, "/")[2]
	plain := func(address string) func() (net.Conn, error) {
		return func() (net.Conn, error) { return net.Dial("tcp", address) }
	}
	joining := func() (net.Conn, error) {
		return tls.Dial("tcp", cluster, &tls.Config{NextProtos: []string{"sitebox-join"}, InsecureSkipVerify: true})
	}
	waits := []func(){
		crowd(t, 20, joining, frame(1<<30, noise(1<<20))),
		crowd(t, 20, joining, frame(100, noise(100))),
		crowd(t, 20, joining, frame(100, nil)),
		crowd(t, 20, plain(cluster), noise(1<<20)),
		crowd(t, 1000, plain(cluster), []byte{0x16, 3, 1}),
		crowd(t, 20, plain(page), noise(1<<20)),
		crowd(t, 20, plain(page), []byte("GET / HTTP/1.1\r\nHost: localhost\r\nX: "+strings.Repeat("x", 8<<20))),
		crowd(t, 1000, plain(page), []byte("GET / HTTP/1.1\r\n")),
	}
	packets, err := net.Dial("udp", cluster)
	if err != nil {
		t.Fatal(err)
	}
	defer packets.Close()
	for i, data := 0, noise(1<<16); i < 5000; i++ {
		_, _ = packets.Write(data[i : i+i*i%9000]) // some are dropped
	}
	unharmed(s)
	for _, awaitClosed := range waits {
		awaitClosed()
	}
	s.Run("curl -sf --noproxy '*' " + status.Page)
	if mb := peak(s, "n1"); mb > 200 {
		t.Errorf("the agent grew to %d MB", mb)
	}
}
