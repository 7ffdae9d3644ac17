//go:build cluster

// Package life tests what befalls a site: machines that come and go, files that are damaged, backups and upgrades.
package life

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"sitebox/gossip"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// here is the options that keep a node on loopback.
func here(t testing.TB) string {
	port, err := gossip.FreePort(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(" --address 127.0.0.1 --port %d", port)
}

// machine returns the shell of a directory beside the classroom's nodes, whose agent is stopped after the test.
func machine(s *site.Site, dir string) site.Shell {
	shell := s.On(dir)
	s.T.Cleanup(func() { shell.Run("[ ! -e $SITEBOX_DIR/node.toml ] || sitebox stop --jobs") })
	return shell
}

func awaitVoters(shell site.Shell, want string) {
	shell.T.Helper()
	site.Eventually(shell.T, "the voters are "+want, func() bool {
		status := shell.Status()
		return status.Scheduler != "" && strings.Join(slices.Sorted(slices.Values(status.Voters)), " ") == want
	})
}

// awaitAgreement waits until that many replicas are sound, and hold the same.
func awaitAgreement(shell site.Shell, replicas int) {
	shell.T.Helper()
	shell.Await("said=$(sitebox verify 2>&1) && grep -cE ' (voter|copy) ' <<<$said || echo \"$said\"", fmt.Sprint(replicas))
}

// logged waits for a node's agent to log something.
func logged(shell site.Shell, text string) {
	shell.T.Helper()
	shell.Await(fmt.Sprintf("grep -qF %q $SITEBOX_DIR/agent.log && echo yes", text), "yes")
}

const (
	history = "sacct -nPX -a -S 2000-01-01 -E 2100-01-01 -s CD,F -o JobID,JobName,State,ExitCode,NodeList,Start,End"
	queue   = "squeue -h -o '%i %j %T'"
)

// fill gives a site a history and a held job, a snapshot that follows both, and a held job that only its log knows of.
// It returns the history and the queue.
func fill(s *site.Site) string {
	s.Run("sbatch -Q -J past -a 1-30 -o /dev/null --mem=10 --wrap 'exit $((SLURM_ARRAY_TASK_ID % 3))'")
	s.Await(history+" | wc -l", "30")
	s.Run("sbatch -Q -H -J early -o early.out --wrap 'echo early'; sitebox config set log_entries 16")
	s.Await("ls "+s.Dir+"/n?/private/replica/snapshots/*[0-9]/state.bin | wc -l", "3")
	s.Run("sitebox config set log_entries 8192; sbatch -Q -H -J late -o late.out --wrap 'echo late'")
	return s.Run(history + "; " + queue)
}

// runHeld shows that the held jobs still have their scripts.
func runHeld(shell site.Shell) {
	shell.T.Helper()
	shell.Run("scontrol release $(squeue -h -o %i -n early,late | paste -sd,)")
	shell.Await("cat early.out late.out", "early\nlate")
}
