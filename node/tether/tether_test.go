package tether

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"sitebox/node/proc"
)

func TestTiesOutliveTheAgent(t *testing.T) {
	dir, released := t.TempDir(), make(chan string, 9)
	open := func(boot string) *Set[string] {
		s, err := Open(dir, boot, func(_ context.Context, held string) { released <- held })
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		return s
	}
	hold := func(s *Set[string], keys ...string) (*exec.Cmd, proc.ID) {
		holder := exec.Command("sleep", "600")
		if err := holder.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
		id, _ := proc.Identify(holder.Process.Pid)
		for _, key := range keys {
			if err := s.Tie(id, key, key); err != nil {
				t.Fatal(err)
			}
		}
		return holder, id
	}
	expect := func(want string) {
		t.Helper()
		if got := <-released; got != want {
			t.Fatalf("%q was released, want %q", got, want)
		}
	}

	first := open("boot 1")
	watched, id := hold(first, "while watched", "while watched", "untied")
	first.Untie(id, "untied")
	away, _ := hold(first, "while away")
	hold(first, "by a reboot")
	_ = watched.Process.Kill()
	expect("while watched")
	for first.Count(id) > 0 {
		time.Sleep(time.Millisecond)
	}
	first.Close()

	_ = away.Process.Kill()
	second := open("boot 1")
	expect("while away")
	for files, _ := os.ReadDir(dir); len(files) > 1; files, _ = os.ReadDir(dir) {
		time.Sleep(time.Millisecond)
	}
	second.Close()

	open("boot 2")
	expect("by a reboot")
}
