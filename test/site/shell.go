package site

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience is how long a test waits for a condition. It is long so that a busy machine passes too.
const patience = 90 * time.Second

// Eventually waits until a condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	// The longer it takes, the busier the machine may be, and the less it can spare for asking.
	for began := time.Now(); !holds(); time.Sleep(min(time.Second, 20*time.Millisecond+time.Since(began)/5)) {
		if time.Since(began) > patience {
			t.Fatalf("never true: %s", what)
		}
	}
}

// Shell runs bash as someone at one node would.
type Shell struct {
	T testing.TB
	// Work is the directory in which scripts run. Every user can write to it.
	Work string
	// Setup is shell code that puts sitebox's commands first on PATH, ahead of any other Slurm's.
	Setup string
	// Wrap, if set, makes the command that runs a program: on another host, say.
	Wrap func(program string, args ...string) *exec.Cmd
	user string
}

// As returns the shell of user1 or user2. It skips the test if there are no such users.
func (sh Shell) As(user string) Shell {
	NeedUsers(sh.T)
	sh.user = user
	return sh
}

// Part runs one part of a long test, and names it in the log.
func (sh Shell) Part(name string, do func()) {
	sh.T.Helper()
	sh.T.Log(name)
	do()
}

// Command returns the command that runs a script.
func (sh Shell) Command(script string) *exec.Cmd {
	argv := []string{"bash", "-c", fmt.Sprintf("cd '%s'; %s\n%s", sh.Work, sh.Setup, script)}
	if u := sh.user; u != "" {
		argv = append([]string{"setpriv", "--reuid=" + u, "--regid=" + u, "--init-groups", "env", "HOME=/home/" + u, "USER=" + u, "LOGNAME=" + u}, argv...)
	}
	command := exec.Command
	if sh.Wrap != nil {
		command = sh.Wrap
	}
	cmd := command(argv[0], argv[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"SLURM", "SBATCH_", "SQUEUE_", "SINFO_", "SACCT_", "SITEBOX_DIR="}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
	// Should another Slurm's command be reached after all, it fails without asking DNS for a controller.
	cmd.Env = append(cmd.Env, "LC_ALL=C", "TZ=UTC", "SLURM_CONF=/dev/null")
	return cmd
}

// Try runs a script, and returns what it printed on either stream, less the last line break.
func (sh Shell) Try(script string) (string, error) {
	said, err := sh.Command(script).CombinedOutput()
	return strings.TrimSuffix(string(said), "\n"), err
}

// Run is Try for a script that must succeed.
func (sh Shell) Run(script string) string {
	sh.T.Helper()
	said, err := sh.Try(script)
	if err != nil {
		sh.T.Fatalf("%s: %v\n%s", script, err, said)
	}
	return said
}

// Expect runs a script that must succeed, and print want.
func (sh Shell) Expect(script, want string) {
	sh.T.Helper()
	if said := sh.Run(script); said != want {
		sh.T.Errorf("%s\nprinted:\n%s\nwant:\n%s", script, said, want)
	}
}

// Refuse runs a script that must fail, and say each of some things.
func (sh Shell) Refuse(script string, says ...string) {
	sh.T.Helper()
	said, err := sh.Try(script)
	if err == nil {
		sh.T.Errorf("%s succeeded:\n%s", script, said)
	}
	for _, want := range says {
		if !strings.Contains(said, want) {
			sh.T.Errorf("%s does not say %q:\n%s", script, want, said)
		}
	}
}

// Await runs a script again and again until it prints want.
func (sh Shell) Await(script, want string) {
	sh.T.Helper()
	var said string
	defer func() {
		if said != want {
			sh.T.Logf("it last printed:\n%s", said)
		}
	}()
	Eventually(sh.T, fmt.Sprintf("%s prints %q", script, want), func() bool {
		said, _ = sh.Try(script)
		return said == want
	})
}

// Submit runs sbatch with the arguments, which are shell code, and returns the job's id.
func (sh Shell) Submit(args string) string {
	sh.T.Helper()
	return sh.Run("sbatch --parsable " + args)
}

// Write makes a file in Work that every user can read and run.
func (sh Shell) Write(name, content string) {
	sh.T.Helper()
	if err := os.WriteFile(filepath.Join(sh.Work, name), []byte(content), 0o755); err != nil {
		sh.T.Fatal(err)
	}
}

// Gate returns a command that blocks, inside a job, until the test writes the named file.
func (sh Shell) Gate(name string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done", filepath.Join(sh.Work, name))
}

// Status is part of what `sitebox status --json` prints.
type Status struct {
	Scheduler, Trouble string
	Voters             []string
	Nodes              []Node
}

// Node is one of a Status. Alive is what gossip has told the node that was asked.
type Node struct {
	Name, Address, Role, State string
	Alive                      bool
}

// Status asks the shell's node.
func (sh Shell) Status() (status Status) {
	sh.T.Helper()
	if err := json.Unmarshal([]byte(sh.Run("sitebox status --json")), &status); err != nil {
		sh.T.Fatal(err)
	}
	return status
}
