package scratch

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// guest is the user that the jobs run as.
func guest() uint32 {
	if os.Geteuid() == 0 {
		return 65534
	}
	return uint32(os.Geteuid())
}

func open(t *testing.T, root string, keep string) *Area {
	t.Helper()
	must(t, os.Chmod(filepath.Dir(root), 0o755))
	must(t, os.Chmod(root, 0o755))
	area, err := Open(root, func(name string) bool { return name == keep }, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(area.Close)
	return area
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// job makes a job's directory and runs a script in it as the guest.
func job(t *testing.T, area *Area, name, script string) {
	t.Helper()
	must(t, area.Make(name, guest(), guest()))
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = area.Path(name)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: guest(), Gid: guest()}}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func expectFiles(t *testing.T, pattern string, want int) {
	t.Helper()
	if found, _ := filepath.Glob(pattern); len(found) != want {
		t.Errorf("%s: found %q, want %d", pattern, found, want)
	}
}

func TestAwkwardFilesAreRemovedAndLinksAreNotFollowed(t *testing.T) {
	area := open(t, t.TempDir(), "")
	job(t, area, "1", "touch precious")
	job(t, area, "2", `ln -s `+area.Path("1")+` link; mkfifo pipe; touch "$(printf 'a\nb')" $(seq 3000)
		mkdir -p locked/in $(yes deep | head -200 | paste -sd/); touch locked/in/f; chmod 0 locked/in locked .`)
	area.Discard("2")
	expectFiles(t, area.Path("2"), 0)
	area.Empty(t.Context())
	expectFiles(t, area.trash+"/*", 0)
	expectFiles(t, area.Path("1/precious"), 1)
}

// A job of the agent's own user can put a link in the place of its whole directory.
func TestALinkInPlaceOfTheDirectoryIsNotFollowed(t *testing.T) {
	for _, mode := range []os.FileMode{0o700, 0o755} {
		area, elsewhere := open(t, t.TempDir(), ""), t.TempDir()
		must(t, os.MkdirAll(elsewhere+"/shm/precious", 0o755))
		must(t, os.Chmod(elsewhere, mode))
		must(t, os.Symlink(elsewhere, area.Path("1")))
		area.Discard("1")
		area.Empty(t.Context())
		expectFiles(t, area.trash+"/*", 0)
		expectFiles(t, elsewhere+"/shm/precious", 1)
		if info, err := os.Stat(elsewhere); err != nil || info.Mode().Perm() != mode {
			t.Errorf("the link's target had mode %v, and is now %v, %v", mode, info, err)
		}
	}
}

func TestLeftoversOfACrashAreRemoved(t *testing.T) {
	root := t.TempDir()
	first := open(t, root, "")
	job(t, first, "1", "touch f")
	job(t, first, "2", "touch f")
	first.Close()
	open(t, root, "2").Empty(t.Context())
	expectFiles(t, root+"/jobs/[0-9]", 1)
	expectFiles(t, root+"/jobs/2/f", 1)
	expectFiles(t, first.trash+"/*", 0)
}

func TestADirectoryThatIsNotOursIsRefused(t *testing.T) {
	root := t.TempDir()
	must(t, os.MkdirAll(root+"/jobs/thesis", 0o755))
	if _, err := Open(root, func(string) bool { return false }, nil); err == nil {
		t.Error("opened")
	}
	expectFiles(t, root+"/jobs/thesis", 1)
}

func TestMountsAndOthersFilesAreLeft(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("mounting needs root")
	}
	area := open(t, t.TempDir(), "")
	area.Close() // so that it is the test that empties it
	job(t, area, "1", "touch precious")
	job(t, area, "2", "mkdir mounted; touch mine")
	must(t, os.MkdirAll(area.Path("2/roots/own"), 0o755))
	must(t, unix.Mount(area.Path("1"), area.Path("2/mounted"), "", unix.MS_BIND, ""))
	area.Discard("2")
	area.Empty(t.Context())
	mounts, _ := filepath.Glob(area.trash + "/*/mounted")
	must(t, unix.Unmount(mounts[0], 0))
	expectFiles(t, area.Path("1/precious"), 1)
	expectFiles(t, area.trash+"/*/roots/own", 1)
	expectFiles(t, area.trash+"/*/mine", 0)
}
