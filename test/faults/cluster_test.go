//go:build cluster

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sitebox/test/lab"
	"sitebox/test/site"
)

// cluster is five machines of two cores and two GPUs, each with its files on a small disk of its own.
type cluster struct {
	t        *testing.T
	machines []*machine
	// shared is a directory that all of them see.
	shared string
	rounds int
	// rows is the history when the cluster was last at rest.
	rows []row
	// patience is how long it may take to come to rest, once healed.
	patience time.Duration
	// leaving is held by the one machine that may be out of the cluster.
	leaving sync.Mutex

	mu      sync.Mutex
	journal []string
}

type machine struct {
	*lab.Machine
	c *cluster
	// busy is held by a fault that needs the machine to itself.
	busy sync.Mutex
	// hardware is the address of its network card, and address its IP address.
	hardware, address string
}

// settings make the cluster give nodes up, replace voters and take snapshots within the length of a fault.
const (
	nodeTimeout = "6s"
	settings    = "node_timeout=" + nodeTimeout + " voter_timeout=4s kill_wait=1s keep_ended=3s log_entries=64 mail.sendmail=none"
)

// declare gives a new node its hardware. Jobs ask for its feature, and so do not meet the real hardware before that.
const declare = `sitebox stop; sed -i 's/^features = .*/features = ["declared"]/' $SITEBOX_DIR/node.toml
	printf '[simulated]\ncores = 2\nmemory = 2000\ngpus = ["a100", "a100"]\n' >>$SITEBOX_DIR/node.toml`

// clusters counts those of this process. Cgroups are named for nodes, and all clusters share the kernel, so no two may share a name.
var clusters atomic.Int32

// removeCgroups removes those of jobs that a broken sitebox has lost sight of.
func removeCgroups(t *testing.T, suffix string) {
	site.Eventually(t, "the jobs' cgroups are gone", func() bool {
		find := exec.Command("find", "/sys/fs/cgroup", "-ignore_readdir_race", "-depth", "-type", "d", "-path", "*/sitebox-?"+suffix+"-*", "-delete")
		return find.Run() == nil
	})
}

func newCluster(t *testing.T, binary string) *cluster {
	site.Need(t, "nft", "flock", "setsid")
	c := &cluster{t: t, shared: fileServer(t), patience: 4 * time.Minute}
	suffix := fmt.Sprint(os.Getpid(), "x", clusters.Add(1))
	t.Cleanup(func() { removeCgroups(t, suffix) })
	l := lab.New(t)
	for i := range 5 {
		name := fmt.Sprintf("%c%s", 'a'+i, suffix)
		m := &machine{Machine: l.Add(name), c: c, address: fmt.Sprint("10.77.0.", i+1)}
		m.Setup += fmt.Sprintf("\nPATH=%s/bin:%s:$PATH:/usr/sbin", lab.Dir, filepath.Dir(binary))
		m.hardware = m.Run(`ip -brief link show eth0 | awk '{print $3}'`)
		m.Run("mkdir $SITEBOX_DIR; mount -t tmpfs -o size=160m,mode=755 disk $SITEBOX_DIR; " + newBootID + "; mount --bind /srv/boot /proc/sys/kernel/random/boot_id")
		if c.machines = append(c.machines, m); i == 0 {
			m.Run("sitebox init && for pair in " + settings + "; do sitebox config set ${pair/=/ } || exit; done")
		} else {
			m.Join(c.machines[0].Machine)
		}
		m.Run(declare + "; sitebox start")
	}
	t.Cleanup(c.report)
	return c
}

// media is where the tests' file servers are mounted, out of the way of the machines' own /tmp.
var media = sync.OnceValue(func() error { return syscall.Mount("tmpfs", "/media", "tmpfs", 0, "") })

// fileServer returns a directory that the machines made after it all see. It is served through FUSE: with boot ids
// of their own they pass for separate kernels, which sitebox knows cannot share a local disk.
func fileServer(t *testing.T) string {
	site.Need(t, "bindfs")
	site.NeedUsers(t) // and so the mounts are the test's own
	if err := media(); err != nil {
		t.Fatal(err)
	}
	disk := site.TempDir(t)
	mount := filepath.Join("/media", filepath.Base(disk))
	server := exec.Command("bindfs", "-f", disk, mount)
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := errors.Join(os.Mkdir(mount, 0o755), os.WriteFile(disk+"/served", nil, 0o644), server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = syscall.Unmount(mount, syscall.MNT_DETACH), server.Process.Kill(), server.Wait() })
	site.Eventually(t, "the directory is served", func() bool {
		_, err := os.Stat(mount + "/served")
		return err == nil
	})
	return mount
}

const newBootID = "cat /proc/sys/kernel/random/uuid >/srv/boot"

// note adds to the story that is told if the test fails.
func (c *cluster) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.journal = append(c.journal, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// report keeps the story, the marks and the agents' logs among the test's artifacts.
func (c *cluster) report() {
	if !c.t.Failed() {
		return
	}
	c.t.Logf("what was done last:\n%s", strings.Join(c.journal[max(0, len(c.journal)-150):], "\n"))
	files := map[string][]byte{"journal": []byte(strings.Join(c.journal, "\n"))}
	files["marks"], _ = os.ReadFile(filepath.Join(c.marks(), "log"))
	for _, m := range c.machines {
		files[m.Name+".log"], _ = os.ReadFile(m.Host.Path(lab.Dir + "/agent.log"))
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(c.t.ArtifactDir(), name), data, 0o644); err != nil {
			c.t.Log(err)
		}
	}
}

// marks is where this round's jobs run, and write.
func (c *cluster) marks() string { return filepath.Join(c.shared, fmt.Sprint("round", c.rounds)) }

// try runs a script that other faults may make fail.
func (m *machine) try(script string) bool {
	said, err := m.Try(script)
	if err != nil {
		m.c.note("on %s, %.60q: %v: %.300s", m.Name, script, err, said)
	}
	return err == nil
}

// insist runs a script until it works, as it must once the other faults have passed.
func (m *machine) insist(script func() string) {
	for deadline := time.Now().Add(5 * time.Minute); !m.try(script()); time.Sleep(time.Second) {
		if time.Now().After(deadline) || m.c.t.Failed() {
			m.c.t.Errorf("on %s, this never works: %s", m.Name, script())
			return
		}
	}
}

func (m *machine) must(script string) { m.insist(func() string { return script }) }

// signal sends one to the agent, which is known by the file that it wrote.
func (m *machine) signal(name string) { m.try("kill -" + name + " $(cat $SITEBOX_DIR/agent.pid)") }

func (m *machine) killAgent() {
	m.try(`pid=$(cat $SITEBOX_DIR/agent.pid) && kill -KILL $pid && while grep -qs '^State:.[^Z]' /proc/$pid/task/*/status; do sleep 0.02; done`)
}

// start does not wait for the agent to be of use, since that may take a majority.
func (m *machine) start(variables string) {
	m.must(variables + " timeout --foreground 5 sitebox start; [ -e /proc/$(cat $SITEBOX_DIR/agent.pid)/fd/0 ]")
}
