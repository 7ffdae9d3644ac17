package user

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"sitebox/internal/settings"
	"sitebox/scratch"
)

// fixture is a root with one user's directory.
type fixture struct {
	*testing.T
	root  Root
	name  string
	owner scratch.Owner
}

func newFixture(t *testing.T) fixture {
	dir, owner := t.TempDir(), scratch.Owner{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	if owner.UID == 0 {
		owner = scratch.Owner{UID: 65534, GID: 65534}
	}
	account, err := user.LookupId(strconv.Itoa(int(owner.UID)))
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{t, Root(dir + "/users"), account.Username, owner}
	f.must(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755), f.root.Make(f.name, owner))
	return f
}

func (f fixture) must(errs ...error) {
	f.Helper()
	for _, err := range errs {
		if err != nil {
			f.Fatal(err)
		}
	}
}

// expect runs shell code as the user in their directory.
func (f fixture) expect(script, want string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	if cmd.Dir = f.root.Path(f.name); os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: f.owner.UID, Gid: f.owner.GID}}
	}
	if said, err := cmd.CombinedOutput(); err != nil || string(said) != want {
		f.Errorf("%s: %v: got %q, want %q", script, err, said, want)
	}
}

func TestOnlyWhatWasWarnedOfAndStayedUnusedIsPurged(t *testing.T) {
	f := newFixture(t)
	f.expect("mkdir -p locked gone/too tree; touch locked/f gone/too/f tree/f rewritten; chmod 555 locked", "")
	time.Sleep(50 * time.Millisecond) // files have a coarse clock
	var told int
	l := &Ledger{Save: func(map[string]Warning) error { return nil }, Tell: func(_, _, _ string) { told++ }}
	rules := settings.Scratch{PurgeAfter: settings.Span(time.Hour), PurgeWarning: settings.Span(time.Hour)}
	purge := func(busy bool) int64 {
		purged, err := l.Purge(t.Context(), f.root, rules, f.name, func() bool { return busy })
		f.must(err)
		return purged.Files
	}
	if purge(false) != 0 {
		t.Error("purged with no warning")
	}
	for range 2 {
		uses, err := l.Review(t.Context(), f.root, rules, nil)
		if f.must(err); len(uses) != 1 || uses[0].Doomed.Files != 4 || told != 1 {
			t.Fatalf("%+v, told %d times", uses, told)
		}
	}
	if purge(false) != 0 {
		t.Error("purged before its time")
	}
	time.Sleep(50 * time.Millisecond)
	f.expect("echo >rewritten; touch -d 1999-01-01 unpacked; mv tree moved", "")
	warning := l.Warnings[f.root.Path(f.name)]
	warning.Due, rules.PurgeAfter = warning.Cutoff+1, 1
	l.Warnings[f.root.Path(f.name)] = warning
	if purge(true) != 0 {
		t.Error("purged under a running job")
	}
	purge(false)
	f.expect("find . | sort", ".\n./moved\n./moved/f\n./rewritten\n./unpacked\n")
}

func TestAPurgeTouchesNothingThatTheUserCouldNot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	f := newFixture(t)
	dir := f.root.Path(f.name)
	f.must(os.MkdirAll(dir+"/roots", 0o755), os.WriteFile(dir+"/roots/f", nil, 0o644), os.Mkdir(f.root.Path("outside"), 0o777), os.Chmod(f.root.Path("outside"), 0o777))
	f.expect("touch ../outside/f mine; ln -s ../outside link; mkdir mounted", "")
	f.must(syscall.Mount(f.root.Path("outside"), dir+"/mounted", "", syscall.MS_BIND, ""))
	defer func() { f.must(syscall.Unmount(dir+"/mounted", 0)) }()
	purged, err := f.root.Sweep(t.Context(), Sweep{})
	if f.must(err); len(purged) != 1 || purged[0].Files != 2 || purged[0].Trouble == "" {
		t.Errorf("%+v", purged)
	}
	f.expect("find . | sort", ".\n./mounted\n./mounted/f\n./roots\n./roots/f\n")
}

func TestADirectoryThatIsNotTheUsersIsRefused(t *testing.T) {
	f := newFixture(t)
	f.must(os.Symlink(f.name, f.root.Path("link")))
	for _, name := range []string{"link", "..", "a/b"} {
		if f.root.Make(name, f.owner) == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

// A file server that does not trust root is, to root, a directory that is another's.
func TestInARootThatIsOpenToAllTheUserMakesIt(t *testing.T) {
	f := newFixture(t)
	f.must(os.Remove(f.root.Path(f.name)), os.Chmod(string(f.root), 0o777|os.ModeSticky))
	if os.Geteuid() == 0 {
		f.must(os.Chown(string(f.root), 1, 1))
	}
	f.must(f.root.Make(f.name, f.owner))
	f.expect("stat -c '%a %U' .", "700 "+f.name+"\n")
}
