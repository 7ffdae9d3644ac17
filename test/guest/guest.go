// Package guest gives tests a virtual machine, for what they cannot try on their own: cgroup v2, systemd, a power cut.
//
// A guest is emulated by qemu, and has no network. Commands and their results pass over a serial port, one at
// a time, and files come in on a disk. The script named install makes what it boots from.
package guest

import (
	"archive/tar"
	"bufio"
	_ "embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sitebox/test/site"
)

var (
	//go:embed answer.sh
	answerScript []byte
	//go:embed ask.bash
	askScript string
	//go:embed init.sh
	initScript []byte
)

const (
	qemu = "qemu-system-x86_64"
	// emulation has a guest's CPUs take turns on one thread. With a thread each, qemu 7.2 can keep its translation of
	// a breakpoint that Linux writes for a moment while it patches its own code, and the guest then traps there for ever.
	emulation = "tcg,thread=single"
	// mostPut is the size of the disk by which files come in.
	mostPut = 1 << 30
	// bootLimit is long so that a busy machine passes too.
	bootLimit = 10 * time.Minute
)

// Guest is a machine with two CPUs, 1 GiB of memory, and the accounts user1 and user2. Its Shell is root's, in /tmp.
type Guest struct {
	site.Shell
	dir     string
	options []string // qemu's, for what it boots from and its hardware
	machine *exec.Cmd
	off     chan struct{}
}

// Debian boots a guest with systemd, on a disk of its own.
func Debian(t testing.TB) *Guest {
	t.Helper()
	g := newGuest(t)
	g.host("cp", "--sparse=always", filepath.Join(images(t), "disk"), g.path("disk"))
	g.options = []string{"-append", kernelOptions + " root=/dev/nvme0n1 rw"}
	g.Boot()
	return g
}

// Quick boots a guest with cgroup v2 that has only busybox, bash and setpriv, in memory. Its disk, /dev/nvme0n1, is empty.
// Hardware is more options for qemu.
func Quick(t testing.TB, hardware ...string) *Guest {
	t.Helper()
	site.Need(t, "busybox", "cpio", "setpriv")
	g := newGuest(t)
	g.check(os.WriteFile(g.path("init"), initScript, 0o755))
	g.host("bash", "-ec", `cd "$0"; truncate -s 512M disk; mkdir -p root/bin; chmod 755 root root/bin; mv init root; cp "$(type -P busybox)" root/bin
		cd root; find . | cpio --quiet -o -H newc -R 0:0 >../initrd`, g.dir)
	g.options = append([]string{"-append", kernelOptions, "-initrd", g.path("initrd")}, hardware...)
	g.Boot()
	bash, _ := exec.LookPath("bash")
	setpriv, _ := exec.LookPath("setpriv")
	g.Install(bash, "/bin/bash")
	g.Install(setpriv, "/usr/bin/setpriv")
	return g
}

const kernelOptions = "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests"

func images(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(os.Getenv("SITEBOX_TEST_PREFIX"), "guest")
	if _, err := os.Stat(filepath.Join(dir, "stamp")); err != nil {
		t.Skip("set SITEBOX_TEST_PREFIX, and run test/guest/install $SITEBOX_TEST_PREFIX/guest")
	}
	return dir
}

func newGuest(t testing.TB) *Guest {
	t.Helper()
	site.Need(t, qemu, "bash", "flock")
	images(t)
	g := &Guest{dir: t.TempDir()}
	g.Shell = site.Shell{T: t, Work: "/tmp", Setup: ":", Wrap: g.command}
	t.Cleanup(func() {
		if g.PowerCut(); t.Failed() {
			console, _ := os.ReadFile(g.path("console"))
			t.Logf("the guest's console:\n%s", console[max(0, len(console)-4000):])
		}
	})
	return g
}

func (g *Guest) command(program string, args ...string) *exec.Cmd {
	return exec.Command("bash", append([]string{"-c", askScript, "ask", g.dir, program}, args...)...)
}

// Boot starts a guest that is off, and returns once it takes commands.
func (g *Guest) Boot() {
	g.T.Helper()
	for _, name := range []string{"port.in", "port.out"} {
		_ = os.Remove(g.path(name)) // with what the last boot left in it
		g.check(syscall.Mkfifo(g.path(name), 0o600))
	}
	port, err := os.OpenFile(g.path("port.out"), os.O_RDWR, 0)
	g.check(err)
	defer port.Close()
	g.post(map[string][]byte{"answer.sh": answerScript})
	g.machine = exec.Command(qemu, append([]string{
		"-accel", emulation, "-smp", "2", "-m", "1024", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(images(g.T), "kernel"), "-serial", "file:" + g.path("console"), "-serial", "pipe:" + g.path("port"),
		"-device", "nvme,serial=guest",
		"-drive", "id=disk,if=none,format=raw,file=" + g.path("disk"), "-device", "nvme-ns,drive=disk,nsid=1",
		"-drive", "id=post,if=none,format=raw,file=" + g.path("post"), "-device", "nvme-ns,drive=post,nsid=2",
	}, g.options...)...)
	g.machine.Stderr, g.machine.SysProcAttr = g.T.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	g.check(g.machine.Start())
	machine, off := g.machine, make(chan struct{})
	g.off = off
	g.check(port.SetReadDeadline(time.Now().Add(bootLimit)))
	go func() {
		_ = machine.Wait() // it says nothing of how the guest fared
		port.Close()
		close(off)
	}()
	if _, err := bufio.NewReader(port).ReadString('\n'); err != nil {
		g.T.Fatalf("the guest did not boot: %v", err)
	}
}

// PowerCut stops the guest at once. Its disk keeps what had been written to it, and nothing that was only cached.
func (g *Guest) PowerCut() {
	if g.off != nil {
		_ = g.machine.Process.Kill() // it may be off already
		<-g.off
	}
}

// ShutDown has systemd stop the guest in good order, and returns once it is off.
func (g *Guest) ShutDown() {
	g.T.Helper()
	_, _ = g.Try("systemctl poweroff") // the answer may not get out
	select {
	case <-g.off:
	case <-time.After(bootLimit):
		g.T.Fatal("the guest does not shut down")
	}
}

// As returns the shell of user1 or user2.
func (g *Guest) As(user string) site.Shell {
	shell := g.Shell
	shell.Wrap = func(program string, args ...string) *exec.Cmd {
		become := []string{"--reuid=" + user, "--regid=" + user, "--init-groups", "env", "HOME=/home/" + user, "USER=" + user, program}
		return g.command("/usr/bin/setpriv", append(become, args...)...) // by its path, or busybox would run its own
	}
	return shell
}

// Write makes a file that every user can read and run. A relative path is within Work.
func (g *Guest) Write(path, content string) {
	g.T.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(g.Work, path)
	}
	g.deliver(map[string][]byte{path: []byte(content)})
}

// Put copies a file of this machine's into the guest.
func (g *Guest) Put(from, to string) {
	g.T.Helper()
	g.Write(to, string(g.read(from)))
}

// Install is Put for a program, with those of its libraries that the guest lacks.
func (g *Guest) Install(from, to string) {
	g.T.Helper()
	files := map[string][]byte{to: g.read(from)}
	listing, _ := exec.Command("ldd", from).Output() // a static program has none
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(listing), -1) {
		if g.command("test", "-e", library).Run() != nil {
			files[library] = g.read(library)
		}
	}
	g.deliver(files)
}

func (g *Guest) deliver(files map[string][]byte) {
	g.T.Helper()
	const unpack = "blockdev --flushbufs /dev/nvme0n2 && dd if=/dev/nvme0n2 bs=1M count=$0 status=none | tar -xC /"
	if said, err := g.command("sh", "-c", unpack, strconv.FormatInt(g.post(files)>>20+1, 10)).CombinedOutput(); err != nil {
		g.T.Fatalf("put files into the guest: %v\n%s", err, said)
	}
}

// post writes an archive to the guest's second disk, and returns its size.
func (g *Guest) post(files map[string][]byte) int64 {
	disk, err := os.OpenFile(g.path("post"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	g.check(err)
	archive := tar.NewWriter(disk)
	for path, data := range files {
		g.check(archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(data))}))
		_, err := archive.Write(data)
		g.check(err)
	}
	g.check(archive.Close())
	size, err := disk.Seek(0, io.SeekCurrent)
	g.check(errors.Join(err, disk.Truncate(mostPut), disk.Close()))
	return size
}

func (g *Guest) path(name string) string { return filepath.Join(g.dir, name) }

func (g *Guest) read(path string) []byte {
	g.T.Helper()
	data, err := os.ReadFile(path)
	g.check(err)
	return data
}

// host runs a command on this machine.
func (g *Guest) host(program string, args ...string) {
	g.T.Helper()
	if said, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		g.T.Fatalf("%s: %v\n%s", program, err, said)
	}
}

func (g *Guest) check(err error) {
	g.T.Helper()
	if err != nil {
		g.T.Fatal(err)
	}
}
