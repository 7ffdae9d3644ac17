//go:build cluster

// Package mpi tests MPI, a job's own SSH and forwarded displays on a real cluster, with the real programs.
package mpi

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"sitebox/test/netns"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// within returns a shell whose failures are those of a subtest.
func within(sh site.Shell, t *testing.T) site.Shell {
	sh.T, sh.Work = t, site.TempDir(t)
	return sh
}

// background starts a script that is killed, if need be, when the test ends. It should exec its last command.
func background(sh site.Shell, script string) {
	sh.T.Helper()
	cmd := sh.Command(script)
	if err := cmd.Start(); err != nil {
		sh.T.Fatal(err)
	}
	sh.T.Cleanup(func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() })
}

// hold starts a job that idles until the test ends, and returns its id.
func hold(sh site.Shell, options string) string {
	sh.T.Helper()
	id := sh.Submit(options + " -o /dev/null --wrap 'sleep 1000'")
	sh.T.Cleanup(func() { sh.Await("scancel "+id+"; squeue -h -j "+id, "") })
	sh.Await("squeue -h -o %T -j "+id, "RUNNING")
	return id
}

// inJob runs a script as a batch job that must succeed, and returns its output.
func inJob(sh site.Shell, options, script string) string {
	sh.T.Helper()
	sh.Write("job.sh", "#!/bin/bash\n"+script+"\n")
	return sh.Run("sbatch -Q --wait -t 2 -o job.out " + options + " job.sh >/dev/null; status=$?; cat job.out; rm job.out; exit $status")
}

func expectInJob(sh site.Shell, options, script, want string) {
	sh.T.Helper()
	if said := inJob(sh, options, script); said != want {
		sh.T.Errorf("%s\nprinted:\n%s\nwant:\n%s", script, said, want)
	}
}

// machine returns a host that, like so many, has Docker's bridge ahead of its real network.
func machine(t *testing.T, bridge *netns.Bridge, name, device, address string) *netns.Host {
	host := netns.NewHost(t, name)
	host.Run(`ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0
		ip link add container up type veth peer name port; ip link set port up master docker0`)
	bridge.Attach(host, device, address)
	return host
}

// privateSharedMemory takes what killed ranks leave in /dev/shm away with the test.
func privateSharedMemory(t *testing.T) {
	site.NeedUsers(t) // and so there is a mount namespace
	if err := syscall.Mount("tmpfs", "/dev/shm", "tmpfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount("/dev/shm", syscall.MNT_DETACH) })
}

// laptop starts the classroom on a host of its own, since MPI libraries use every interface that they find.
func laptop(t *testing.T, user string) site.Shell {
	privateSharedMemory(t)
	host := machine(t, netns.NewBridge(t), "laptop", "eth0", "10.78.0.1/24")
	sh, dir := site.Shell{T: t, Work: site.TempDir(t), Wrap: host.Command}, filepath.Join(site.TempDir(t), "site")
	if user != "root" {
		sh = sh.As(user)
	}
	demo := fmt.Sprintf("%s demo --dir %s ", site.Binary(), dir)
	t.Cleanup(func() { sh.Run(demo + "--stop") })
	sh.Run(demo + "--detach")
	sh.Setup = ". " + dir + "/env"
	return sh
}

// lab makes a cluster of three hosts, n1 to n3, with four cores each, and returns a shell on the first.
func lab(t *testing.T) site.Shell {
	privateSharedMemory(t)
	bridge := netns.NewBridge(t)
	var first site.Shell
	for i, name := range site.Nodes() {
		device := []string{"eno1", "eno1", "enp3s0"}[i]
		host, dir := machine(t, bridge, name, device, fmt.Sprintf("10.78.0.%d/24", i+1)), filepath.Join(site.TempDir(t), name)
		sh := site.Shell{T: t, Work: site.TempDir(t), Wrap: host.Command, Setup: fmt.Sprintf("export SITEBOX_DIR=%s PATH=%[1]s/bin:$PATH", dir)}
		t.Cleanup(func() { sh.Run(site.Binary() + " stop --jobs") })
		if i == 0 {
			first = sh
			sh.Run(site.Binary() + " init")
		} else {
			sh.Run(site.Binary() + " join " + first.Run("sitebox token"))
		}
		sh.Run(`set -e; sitebox stop; printf '[simulated]\ncores = 4\nmemory = 4000\n' >>$SITEBOX_DIR/node.toml`)
		// Libraries list the interfaces in /sys, so the agent and its jobs must find the host's own there.
		sh.Run(`mkdir sys; unshare --mount sh -ec 'mount -t sysfs sysfs sys
			for dir in class/net devices/virtual/net; do mount --bind sys/$dir /sys/$dir; done; umount sys; sitebox start'`)
	}
	first.Await("sinfo -h -o '%D %c %t'", "3 4 idle")
	return first
}

// library is one implementation of MPI.
type library struct {
	name, compiler, launcher string
	// viaSSH are the options that make the launcher use ssh.
	viaSSH string
}

// libraries has Debian's two, and the later releases from conda-forge under SITEBOX_TEST_PREFIX.
func libraries() []library {
	prefix := cmp.Or(os.Getenv("SITEBOX_TEST_PREFIX"), "/opt/sitebox-ci")
	return []library{
		{"openmpi4", "mpicc.openmpi", "mpirun.openmpi", "--mca plm rsh"},
		{"mpich4", "mpicc.mpich", "mpiexec.mpich", "-launcher ssh"},
		{"openmpi5", prefix + "/openmpi5/bin/mpicc", prefix + "/openmpi5/bin/mpirun", "--prtemca plm ssh"},
		{"mpich5", prefix + "/mpich5/bin/mpicc", prefix + "/mpich5/bin/mpiexec", "-launcher ssh"},
	}
}

// with returns a shell that has testdata/sum.c as ./sum, built with the library.
func (l library) with(sh site.Shell, t *testing.T) site.Shell {
	site.Need(t, "gcc", l.compiler, l.launcher)
	sh = within(sh, t)
	compile(sh, l.compiler, "sum", "-Wl,-rpath,"+filepath.Join(filepath.Dir(l.compiler), "..", "lib"))
	// The machine has fewer cores than the nodes claim.
	sh.Setup += "\nexport OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none"
	return sh
}

func compile(sh site.Shell, compiler, name string, options ...string) {
	sh.T.Helper()
	cmd := exec.Command(compiler, append([]string{"-Wall", "-Werror", "-o", filepath.Join(sh.Work, name), "testdata/" + name + ".c"}, options...)...)
	cmd.Env = append(os.Environ(), "OMPI_CC=gcc", "MPICH_CC=gcc")
	if said, err := cmd.CombinedOutput(); err != nil {
		sh.T.Fatalf("%s: %v\n%s", cmd, err, said)
	}
}
