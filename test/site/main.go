// Package site gives tests a real cluster: the classroom site, run from a binary built for the purpose.
//
// A package that uses it has the build tag "cluster", and a TestMain that calls [Main].
package site

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// rootVariable names the directory that holds all that one run of a package's tests makes.
const rootVariable = "SITEBOX_TEST_ROOT"

// Main builds the binary and runs the tests. With root, it runs them in a mount
// namespace with a copy of /etc, so that user1 and user2 exist for them alone, and where root's logins run none of this machine's start-up files.
func Main(m *testing.M) {
	if os.Getenv(rootVariable) == "" {
		os.Exit(outer())
	}
	if os.Geteuid() == 0 {
		errNoUsers = addUsers()
	}
	os.Exit(m.Run())
}

func outer() int {
	root, err := os.MkdirTemp("", "sitebox-test-")
	if err == nil {
		defer os.RemoveAll(root)
		err = errors.Join(os.Chmod(root, 0o755), os.Setenv(rootVariable, root), build())
	}
	if err == nil {
		runtime.LockOSThread() // the death signal follows the thread
		err = again(syscall.CLONE_NEWNS)
		if errors.Is(err, syscall.EPERM) {
			err = again(0)
		}
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

func again(namespaces uintptr) error {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

func build() error {
	if said, err := exec.Command("go", "build", "-o", Binary(), "sitebox").CombinedOutput(); err != nil {
		return fmt.Errorf("build sitebox: %w\n%s", err, said)
	}
	return os.Chmod(Binary(), 0o755)
}

// Binary is the sitebox under test, which every user can run.
func Binary() string { return filepath.Join(os.Getenv(rootVariable), "sitebox") }

var errNoUsers = errors.New("it needs root")

func addUsers() error {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	if parents, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", os.Getppid())); own == parents {
		return errors.New("it needs a mount namespace")
	}
	const script = `set -e
		cp -a /etc "$0/etc"; mount --bind "$0/etc" /etc
		mkdir "$0/home"; mount --bind "$0/home" /home
		for file in ~root/.bashrc ~root/.bash_profile ~root/.profile; do [ ! -f $file ] || mount --bind /dev/null $file; done
		for name in user1 user2; do
			id $name >/dev/null 2>&1 || useradd --no-log-init --user-group --no-create-home --home-dir /home/$name --shell /bin/bash $name
			install -d -o $name -g $name /home/$name
		done`
	if said, err := exec.Command("sh", "-c", script, os.Getenv(rootVariable)).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	_, err := user.Lookup("user2")
	return err
}

// NeedUsers skips a test unless user1 and user2 exist, and it can act as them.
func NeedUsers(t testing.TB) {
	t.Helper()
	if errNoUsers != nil {
		t.Skipf("cannot act as other users: %v", errNoUsers)
	}
}

// Need skips a test unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

// Client returns a program that test/clients/install has set up, or skips the test.
func Client(t testing.TB, program string) string {
	t.Helper()
	dir := os.Getenv("SITEBOX_CLIENTS")
	if dir == "" {
		t.Skip("run test/clients/install DIR, and set SITEBOX_CLIENTS=DIR")
	}
	return filepath.Join(dir, "bin", program)
}

// TempDir makes a directory that every user can write to, and removes it after the test.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(os.Getenv(rootVariable), "")
	if err == nil {
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
