//go:build cluster

// Package conformance runs recorded behaviour against the classroom site: see README.md.
package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sitebox/test/site"
)

const (
	// sites is how many classrooms share the cases out. Most of a case's time goes in waiting.
	sites = 3
	// caseLimit ends a case that hangs.
	caseLimit = 200 * time.Second
)

func TestMain(m *testing.M) { site.Main(m) }

func TestCases(t *testing.T) {
	site.NeedUsers(t)
	site.Need(t, "tcsh", "zsh", "python3", "expect", "script", "setpriv", "ssh", "mpicc.openmpi", "mpicc.mpich")
	names := make(chan string, 1000)
	for _, name := range cases() {
		names <- name
	}
	close(names)
	var workers sync.WaitGroup
	defer workers.Wait()
	for range sites {
		classroom := site.Start(t)
		classroom.Expect(`basename "$(realpath "$(command -v sbatch)")"`, "sitebox")
		workers.Go(func() {
			for name := range names {
				t.Run(name, func(t *testing.T) { check(t, classroom.Shell, name) })
			}
		})
	}
}

func cases() (names []string) {
	scripts, _ := filepath.Glob("testdata/*/*.sh")
	for _, path := range scripts {
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(path, "testdata/"), ".sh"))
	}
	return names
}

func check(t *testing.T, shell site.Shell, name string) {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile(path + ".out")
	if err != nil {
		t.Fatal(err)
	}
	if got := run(t, shell, fmt.Sprintf(". '%s.sh'", path)); got != string(want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if said := run(t, shell, "reset_site"); strings.Contains(said, "never true") {
		t.Errorf("the site cannot be reset after this case:\n%s", said)
	}
}

// run returns what a script prints, on either stream, when run in an empty directory.
func run(t *testing.T, shell site.Shell, script string) string {
	lib, err := filepath.Abs("testdata/lib.sh")
	if err != nil {
		t.Fatal(err)
	}
	// A file, since with a pipe we would wait for whatever the script has left in the background.
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	shell.Work = site.TempDir(t)
	cmd := shell.Command(fmt.Sprintf(". '%s'; %s", lib, script))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	limit := time.AfterFunc(caseLimit, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	_ = cmd.Wait() // only what it prints counts
	if !limit.Stop() {
		t.Errorf("no end after %s", caseLimit)
	}
	said, err := os.ReadFile(out.Name())
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(said), shell.Work, "$CASE")
}
