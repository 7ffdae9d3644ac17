package runner

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
)

// bench is a runner for the node n1, with the test in the place of its agent and scheduler.
type bench struct {
	*Runner
	t    testing.TB
	work string
	last api.JobID
}

// neighbours gives every node an address, and a way to none.
type neighbours struct{}

func (neighbours) Client(string) *wire.Client { return nil }

func (neighbours) Address(node string) (netip.Addr, bool) {
	return netip.AddrFrom4([4]byte{127, 0, 9, node[len(node)-1] - '0'}), true
}

func newBench(t testing.TB) *bench {
	b := &bench{t: t, work: t.TempDir()}
	b.open()
	t.Cleanup(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		b.Evacuate(now)
		b.Close()
	})
	return b
}

func (b *bench) open() {
	dir := sitedir.Dir(filepath.Join(b.work, "node"))
	r, err := Open(Config{
		Dir: dir, Node: "n1", Scratch: dir.Scratch(), Peers: neighbours{},
		Members: func() []string { return []string{"n3"} }, Log: slog.New(slog.NewTextHandler(b.t.Output(), nil)),
	})
	if err != nil {
		b.t.Fatal(err)
	}
	b.Runner = r
	b.setKillWait(time.Hour)
}

func (b *bench) setKillWait(d time.Duration) {
	b.Configure(settings.Settings{KillWait: settings.Span(d)}, api.Hardware{})
}

// order returns that for a new job, whose output goes to "out".
func (b *bench) order(script string) api.Order {
	me, err := user.Current()
	if err != nil {
		b.t.Fatal(err)
	}
	b.last++
	return api.Order{
		Job: api.Job{
			ID: b.last, State: api.Running, User: api.User{Name: me.Username, UID: uint32(os.Getuid()), Node: "n1"},
			Spec:   &api.Spec{WorkDir: b.work, Stdout: "out"},
			Shares: []api.Share{{Node: "n1", Tasks: 1, CPUs: ranges.Of(0)}, {Node: "n2", Tasks: 1, CPUs: ranges.Of(0)}},
		},
		Launch: &api.Launch{Script: []byte("#!/bin/sh\n" + script), Context: api.Context{Umask: 0o022}},
	}
}

// start applies an order whose script prints "up", and waits for that.
func (b *bench) start(o api.Order) {
	b.Apply(o)
	b.awaitOutput("up")
}

func (b *bench) change(o api.Order, state api.State) {
	o.Job.State, o.Launch = state, nil
	b.Apply(o)
}

func (b *bench) eventually(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s; the output is %q", what, b.read("out"))
		}
	}
}

func (b *bench) awaitOutput(text string) {
	b.t.Helper()
	b.eventually("the job prints "+text, func() bool { return strings.Contains(b.read("out"), text) })
}

func (b *bench) awaitEnd(o api.Order) (ended api.Report) {
	b.t.Helper()
	for timeUp := time.After(time.Minute); ; {
		for _, report := range b.Reports(true) {
			if report.Attempt == o.Job.Attempt() && report.End != nil {
				return report
			}
		}
		select {
		case <-b.Changed():
		case <-timeUp:
			b.t.Fatalf("job %d never ended; the output is %q", o.Job.ID, b.read("out"))
		}
	}
}

func (b *bench) expectEnd(o api.Order, cause api.Cause, exit api.Exit) api.Report {
	b.t.Helper()
	report := b.awaitEnd(o)
	if end := report.End; end.Cause != cause || end.Exit != exit || end.At == 0 {
		b.t.Errorf("got %+v, want cause %d and %+v; the output is %q", *end, cause, exit, b.read("out"))
	}
	return report
}

func (b *bench) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(b.work, name))
	return string(text)
}

func (b *bench) write(name string, data []byte) {
	if err := os.WriteFile(filepath.Join(b.work, name), data, 0o600); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) count(pattern string) int {
	found, _ := filepath.Glob(filepath.Join(b.work, pattern))
	return len(found)
}

func BenchmarkJob(bm *testing.B) {
	b := newBench(bm)
	for bm.Loop() {
		o := b.order("")
		b.Apply(o)
		b.awaitEnd(o)
		b.Forget(o.Job.Attempt())
	}
}
