// Package lab gives tests a cluster as people really have them: machines that share a network and nothing else.
//
// Each has its own network and mount namespaces, and so its own /etc, /home, /srv, /mnt and /tmp. [User]
// has an account on each, with another uid on every one. Only what [site.TempDir] makes is seen by all,
// as if from a file server. A package that uses it has a TestMain that calls [site.Main].
package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sitebox/test/netns"
	"sitebox/test/site"
)

const (
	// User has an account and a home directory on every machine.
	User = "alice"
	// Dir is every machine's SITEBOX_DIR.
	Dir = "/srv/sitebox"
)

// Lab is a switch and the machines on it.
type Lab struct {
	*netns.Bridge
	Machines []*Machine
	t        testing.TB
}

// Machine is one host. Its Shell is root's, in /srv.
type Machine struct {
	site.Shell
	Host *netns.Host
	Name string
}

// New returns a lab with no machines. Without root, it skips the test.
func New(t testing.TB) *Lab {
	t.Helper()
	site.NeedUsers(t)
	return &Lab{Bridge: netns.NewBridge(t), t: t}
}

// Start returns a lab of three machines, ash, birch and cedar, that have formed a cluster.
func Start(t testing.TB) (l *Lab, ash, birch, cedar *Machine) {
	t.Helper()
	l = New(t)
	ash, birch, cedar = l.Add("ash"), l.Add("birch"), l.Add("cedar")
	ash.Run("sitebox init")
	birch.Join(ash)
	cedar.Join(ash)
	return l, ash, birch, cedar
}

// Add plugs in a machine that is in no cluster. The Nth has the address 10.77.0.N, and the uid 2000+N for [User].
func (l *Lab) Add(name string) *Machine {
	l.t.Helper()
	n, disk := len(l.Machines)+1, site.TempDir(l.t)
	m := &Machine{Name: name, Host: l.Host(name, fmt.Sprintf("10.77.0.%d/24", n))}
	m.Host.GiveDisk(disk, filepath.Dir(site.Binary()))
	m.Host.AddUser(User, 2000+n)
	m.Shell = site.Shell{
		T: l.t, Work: "/srv", Wrap: m.Host.Command,
		Setup: fmt.Sprintf("export SITEBOX_DIR=%s PATH=%[1]s/bin:%s:$PATH", Dir, filepath.Dir(site.Binary())),
	}
	l.Machines = append(l.Machines, m)
	l.t.Cleanup(m.finish)
	return m
}

// finish ends the machine's jobs in good order, so that their cgroups go.
func (m *Machine) finish() {
	if log, err := os.ReadFile(m.Host.Path(Dir + "/agent.log")); err == nil && m.T.Failed() {
		m.T.Logf("the log of %s:\n%s", m.Name, log[max(0, len(log)-4000):])
	}
	if _, err := os.Stat(m.Host.Path(Dir + "/node.toml")); err == nil {
		m.Run("sitebox stop --jobs")
	}
}

// Join makes the machine a node of the cluster that member is in.
func (m *Machine) Join(member *Machine) {
	m.T.Helper()
	m.Run("sitebox join " + member.Run("sitebox token"))
}

// Login returns the shell of someone who has an account on the machine, in their home directory.
func (m *Machine) Login(user string) site.Shell {
	shell := m.As(user)
	shell.Work = "/home/" + user
	return shell
}

// Write makes a file on the machine, by its path there, that every user can read and run.
func (m *Machine) Write(path, content string) {
	m.T.Helper()
	if err := os.WriteFile(m.Host.Path(path), []byte(content), 0o755); err != nil {
		m.T.Fatal(err)
	}
}

// PID returns the process id of the machine's agent.
func (m *Machine) PID() int {
	m.T.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(m.Run("cat $SITEBOX_DIR/agent.pid")))
	if err != nil {
		m.T.Fatal(err)
	}
	return pid
}

// KillAgent ends the agent with SIGKILL, and returns when it is dead. Its jobs go on; Host.Kill ends those too.
func (m *Machine) KillAgent() {
	m.T.Helper()
	pid := m.PID()
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		m.T.Fatal(err)
	}
	site.Eventually(m.T, "the agent is dead", func() bool { return !site.Alive(pid) })
}

// StartAgent starts the agent again.
func (m *Machine) StartAgent() {
	m.T.Helper()
	m.Run("sitebox start")
}
