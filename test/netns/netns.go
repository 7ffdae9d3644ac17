// Package netns gives a test machines of its own, joined by bridges.
//
// Every host, and every bridge, is a network namespace, so nothing touches the
// network of the machine that runs the test. A namespace is held by a process
// that ends with the test binary, and has no name in the file system to leave
// behind. Hosts share process ids with the test, and its files too unless they
// are given a disk; each has its own host name. It needs root, and the commands
// ip and nsenter.
package netns

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sitebox/test/site"
)

// Bridge is a switch that hosts are plugged into.
type Bridge struct {
	box *Host
	// ports names the bridge's end of each host's cable.
	ports map[*Host]string
}

// NewBridge makes a bridge that lasts as long as the test. Without root, it skips the test.
func NewBridge(t testing.TB) *Bridge {
	t.Helper()
	b := &Bridge{box: NewHost(t, "switch"), ports: map[*Host]string{}}
	b.box.Run("ip link add name br0 up type bridge")
	return b
}

// Host makes a host whose eth0 is on the bridge, with an address such as "10.0.0.1/24" and no default route.
func (b *Bridge) Host(name, address string) *Host {
	b.box.t.Helper()
	h := NewHost(b.box.t, name)
	b.Attach(h, "eth0", address)
	return h
}

// Attach gives a host a new interface on the bridge.
func (b *Bridge) Attach(h *Host, device, address string) {
	b.box.t.Helper()
	b.ports[h] = fmt.Sprintf("port%d", len(b.ports))
	b.box.Run(fmt.Sprintf("ip link add name %s type veth peer name %s netns %d", b.ports[h], device, h.pid))
	b.box.Run(fmt.Sprintf("ip link set %s master br0 up", b.ports[h]))
	h.Run(fmt.Sprintf("ip address add %s dev %s; ip link set %[2]s up", address, device))
	// The kernel may take a second to bring a link into use.
	b.box.await(fmt.Sprintf("bridge link show dev %s", b.ports[h]), "forwarding")
	h.await("ip link show dev "+device, "state UP")
}

// Cut makes the bridge drop all that a host sends or is sent. The host sees no change in its link.
func (b *Bridge) Cut(h *Host) {
	b.box.t.Helper()
	b.box.Run(fmt.Sprintf("ip link set %s nomaster", b.ports[h]))
}

// Mend undoes Cut.
func (b *Bridge) Mend(h *Host) {
	b.box.t.Helper()
	b.box.Run(fmt.Sprintf("ip link set %s master br0", b.ports[h]))
}

// Host is a machine.
type Host struct {
	Name string
	t    testing.TB
	pid  int // of the process that holds its namespaces
	// disk is where its own directories really are, if it has any.
	disk string
}

// NewHost makes a host that has only loopback. When the test ends, so does every
// process on the host, detached ones too. Without root, it skips the test.
func NewHost(t testing.TB, name string) *Host {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS, Unshareflags: syscall.CLONE_NEWNS}
	lifeline, err := holder.StdinPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		t.Fatalf("make the namespaces of %s: %v", name, err)
	}
	h := &Host{Name: name, t: t, pid: holder.Process.Pid}
	t.Cleanup(func() {
		h.Kill()
		lifeline.Close()
		_ = holder.Wait()
	})
	h.Run("ip link set lo up; echo " + name + " >/proc/sys/kernel/hostname")
	return h
}

// Command prepares a program to run on the host. Its process is the program's own, so it can be signalled.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(h.pid), "--net", "--uts"}
	if h.disk != "" {
		enter = append(enter, "--mount")
	}
	return exec.Command("nsenter", slices.Concat(enter, []string{"--", program}, args)...)
}

// Run runs a shell command on the host and returns its output. The test ends if it fails.
func (h *Host) Run(script string) string {
	h.t.Helper()
	out, err := h.Command("sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\n"+script).CombinedOutput()
	if err != nil {
		h.t.Fatalf("on %s, %s: %v\n%s", h.Name, script, err, out)
	}
	return string(out)
}

func (h *Host) await(script, want string) {
	h.t.Helper()
	for start := time.Now(); !strings.Contains(h.Run(script), want); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			h.t.Fatalf("on %s, %s never says %q", h.Name, script, want)
		}
	}
}

// Kill ends every process on the host with SIGKILL, as a power cut would. The host itself stays.
func (h *Host) Kill() {
	h.t.Helper()
	var dying []int // a process leaves the namespace with its first thread, and keeps its files until its last has ended
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		pids := h.Processes()
		if dying = append(slices.DeleteFunc(dying, func(pid int) bool { return !site.Alive(pid) }), pids...); len(dying) == 0 {
			return
		}
		if time.Since(start) > time.Minute {
			h.t.Fatalf("on %s, process %d does not die", h.Name, dying[0])
		}
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} { // so that none sees another die
			for _, pid := range pids {
				_ = syscall.Kill(pid, signal) // it may have just ended
			}
		}
	}
}

// Processes lists those in the host's network namespace, but for its holder.
func (h *Host) Processes() []int {
	own, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", h.pid))
	if err != nil {
		return nil
	}
	links, _ := filepath.Glob("/proc/[0-9]*/ns/net")
	var pids []int
	for _, link := range links {
		pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
		if ns, _ := os.Readlink(link); ns == own && pid != h.pid {
			pids = append(pids, pid)
		}
	}
	return pids
}
