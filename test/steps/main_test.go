//go:build cluster

// Package steps tests srun, salloc and sbcast on a real cluster, above all when something dies under them.
package steps

import (
	"os/exec"
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// within returns a site whose failures are those of a subtest.
func within(s *site.Site, t *testing.T) *site.Site {
	own := *s
	own.T, own.Work = t, site.TempDir(t)
	return &own
}

// background starts a command that is killed, if need be, when the test ends.
func background(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func kill(cmd *exec.Cmd) { _, _ = cmd.Process.Kill(), cmd.Wait() }
