package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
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
		if got := locate(memberships, mounts, "") + " " + locate(memberships, mounts, "freezer"); got != want {
			t.Errorf("%q: got %q, want %q", memberships, got, want)
		}
	}
}

// groups returns one that is tracked in each version that can be used here.
func groups(t *testing.T) (all []Group) {
	name := fmt.Sprint("sitebox-test-", os.Getpid())
	memberships, mounts := read("/proc/self", "cgroup"), read("/proc/self", "mountinfo")
	for _, own := range []Group{{Dir: locate(memberships, mounts, "")}, {Dir: locate(memberships, mounts, "freezer"), V1: true}} {
		if own.Dir != "" && os.Geteuid() == 0 && own.try(name, Limits{}) == nil {
			all = append(all, own.Child(name))
		}
	}
	if len(all) == 0 {
		t.Skip("making a cgroup needs root")
	}
	return all
}

func runIn(g Group, script string) ([]byte, error) {
	return exec.Command("sh", "-ec", `echo 0 >"$0/cgroup.procs"; `+script, g.Dir).CombinedOutput()
}

func TestKillEndsWhatHasForkedAway(t *testing.T) {
	for _, group := range groups(t) {
		inner := group.Child("made-by-the-job")
		if err := os.MkdirAll(inner.Dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := runIn(inner, "for n in 1 2 3; do setsid sleep 600 >&- 2>&- & done"); err != nil {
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

func TestTheFilterRefusesOnlyItsDevices(t *testing.T) {
	group := groups(t)[0]
	if group.V1 {
		t.Skip("the second version of cgroups is not mounted")
	}
	group.Controls[Devices] = group.Dir
	zero, _ := DeviceAt("/dev/zero")
	full, _ := DeviceAt("/dev/full")
	if err := group.Make(Limits{Denied: []Device{zero, full}}); err != nil {
		t.Fatal(err)
	}
	said, _ := runIn(group, "for d in zero null full urandom; do if head -c1 /dev/$d >/dev/null 2>&1; then echo $d; fi; done")
	if err := group.Remove(); err != nil || strings.Join(strings.Fields(string(said)), " ") != "null urandom" {
		t.Errorf("it could open %q: %v", said, err)
	}
}
