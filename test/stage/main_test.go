//go:build cluster

// Package stage tests jobs on machines that share no disk and no account files.
package stage

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// project returns the user's shell in a new directory of their home, for one test.
func project(t *testing.T, m *lab.Machine, name string) site.Shell {
	t.Helper()
	shell := m.Login(lab.User)
	shell.T = t
	shell.Wrap = within(m, "90s")
	shell.Run("mkdir -p " + name)
	shell.Work += "/" + name
	return shell
}

// within runs programs on a machine, and fails those that take too long: a job that is waited for may never start.
func within(m *lab.Machine, limit string) func(string, ...string) *exec.Cmd {
	return func(program string, args ...string) *exec.Cmd {
		return m.Host.Command("timeout", append([]string{limit, program}, args...)...)
	}
}

// gate returns a command that blocks a job on any machine, and the function that lets it go on.
func gate(t *testing.T) (wait string, open func()) {
	dir := site.TempDir(t) // which goes with the test, so that one that fails leaves no job waiting
	return fmt.Sprintf("while [ -d %s ]; do sleep 0.05; done", dir), func() { os.Remove(dir) }
}

// finish waits for a job to leave the queue, and checks the state that it ended in.
func finish(shell site.Shell, job, state string) {
	shell.T.Helper()
	shell.Await("squeue -h -j "+job, "")
	shell.Expect("sacct -nXP -o state -j "+job+" | cut -d' ' -f1 | uniq", state)
}
