package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestLocate(t *testing.T) {
	const mounts = `30 25 0:26 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu
31 25 0:27 /docker/abc /sys/fs/cgroup/freezer rw shared:9 - cgroup cgroup rw,freezer
32 25 0:28 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
`
	for memberships, want := range map[string]string{
		"2:freezer:/docker/abc/x\n0::/system.slice/a:b\n": "/sys/fs/cgroup/unified/system.slice/a:b /sys/fs/cgroup/freezer/x",
		"2:freezer:/elsewhere\n0::/\n":                    "/sys/fs/cgroup/unified ",
		"1:cpu:/\n":                                       " ",
	} {
		if got := locate(memberships, mounts, false).Dir + " " + locate(memberships, mounts, true).Dir; got != want {
			t.Errorf("%q: got %q, want %q", memberships, got, want)
		}
	}
}

func TestKillEndsWhatHasForkedAway(t *testing.T) {
	name := fmt.Sprint("sitebox-test-", os.Getpid())
	usable := Usable(name)
	if len(usable) == 1 {
		t.Skip("making a cgroup needs root or delegation")
	}
	for _, own := range usable[:len(usable)-1] {
		group := own.Child(name)
		inner := group.Child("made-by-the-job")
		if err := inner.Make(); err != nil {
			t.Fatal(err)
		}
		script := `echo 0 >"$0"; for n in 1 2 3; do setsid sleep 600 & done`
		if err := exec.Command("sh", "-ec", script, inner.file("cgroup.procs")).Run(); err != nil {
			t.Error(err)
		}
		if pids := group.PIDs(); len(pids) != 3 || group.Remove() == nil {
			t.Errorf("%s has %v", group.Dir, pids)
		}
		group.Kill()
		for deadline := time.Now().Add(time.Minute); group.Remove() != nil; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s still has %v", group.Dir, group.PIDs())
			}
		}
	}
}
