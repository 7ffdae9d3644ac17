//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sitebox/test/site"
)

// join adds a node with the machine's real hardware to the classroom.
func join(s *site.Site, name, options string) site.Shell {
	token, node := s.Run("sitebox token"), s.On(name)
	s.T.Cleanup(func() { node.Run("sitebox stop --jobs") })
	node.Run(fmt.Sprintf("sitebox join %s --node %s --address 127.0.0.1 --port %d %s", token, name, freePort(s.T), options))
	return node
}

func awaitVoters(shell site.Shell, want string) {
	shell.T.Helper()
	site.Eventually(shell.T, "the voters are "+want, func() bool {
		status := shell.Status()
		return status.Scheduler != "" && strings.Join(slices.Sorted(slices.Values(status.Voters)), " ") == want
	})
}

// fillHistory runs jobs until the start of the log has been compacted away, and returns the history.
func fillHistory(s *site.Site) string {
	s.Run("sitebox config set log_entries 16; sitebox config set keep_ended 1s")
	s.Run("for n in $(seq 60); do sbatch -Q -J job$n -o /dev/null --mem=10 --wrap \"exit $((n % 3))\"; done")
	s.Await("squeue -h -t all", "")
	for _, node := range site.Nodes() {
		site.Eventually(s.T, "there is a snapshot", func() bool { return hasSnapshot(s, node) })
	}
	s.Expect(history+" | wc -l", "120")
	return s.Run(history)
}

const history = "sacct -nP -S now-1hour -o JobID,JobName,State,ExitCode,NodeList,Start,End"

// expectAlone makes a node the scheduler, with no help from any other, and checks its history.
func expectAlone(s *site.Site, node, want string) {
	shell := s.On(node)
	shell.Run("sitebox config set pinned_voters " + node)
	awaitVoters(shell, node)
	shell.Await(history, want)
	for _, other := range shell.Status().Nodes {
		if other.Name != node && other.State != "away" {
			s.Kill(other.Name)
		}
	}
	shell.Expect(history, want)
}

func TestAReplacementVoterGetsTheWholeHistory(t *testing.T) {
	s := site.Start(t)
	want := fillHistory(s)
	n4 := join(s, "n4", "")
	if _, err := os.Stat(filepath.Join(s.Dir, "n4/private/replica")); err == nil {
		t.Error("a spare holds a replica")
	}
	s.Run("sitebox config set voter_timeout 1s")
	s.Kill("n2")
	awaitVoters(n4, "n1 n3 n4")
	if !hasSnapshot(s, "n4") {
		t.Error("the new voter did not start from a snapshot")
	}
	// The old voter finds itself replaced, and deletes its copy.
	s.Restart()
	s.Await("ls "+s.Dir+"/n2/private | grep -c replica", "0")
	expectAlone(s, "n4", want)
}

func TestADamagedVoterReturnsWithTheWholeHistory(t *testing.T) {
	for name, damage := range map[string]string{
		"wiped":         "rm -r replica",
		"empty log":     "rm replica/log.db-*; : >replica/log.db",
		"garbled log":   "rm replica/log.db-*; yes | head -c 9999 >replica/log.db",
		"no history.db": "rm replica/history.db*",
	} {
		t.Run(name, func(t *testing.T) {
			s := site.Start(t)
			want := fillHistory(s)
			s.Kill("n3")
			s.Run("cd " + s.Dir + "/n3/private && " + damage)
			s.Restart()
			expectAlone(s, "n3", want)
		})
	}
}

func TestAVoterThatStopsPassesOnItsVoteFirst(t *testing.T) {
	s := site.Start(t)
	n4 := join(s, "n4", "")
	s.Run("sitebox config set voter_timeout 1h") // or else a spare would step in anyway
	leader := s.Status().Scheduler
	site.Eventually(t, "the scheduler has heard of the spare", func() bool {
		return slices.ContainsFunc(s.On(leader).Status().Nodes, func(n site.Node) bool { return n.Name == "n4" && n.Alive })
	})
	s.On(leader).Run("sitebox stop")
	rest := append(others(leader), "n4")
	awaitVoters(n4, strings.Join(rest, " "))
	// Had the vote not been passed on, this would be the end of the majority.
	s.Kill(rest[0])
	n4.Expect("sbatch -Q --wait -w n4 -o out --wrap 'echo $SLURMD_NODENAME'; cat out", "n4")
}

func TestASubmitOnlyNodeRunsNothingAndNeverVotes(t *testing.T) {
	s := site.Start(t)
	laptop := join(s, "laptop", "--submit-only")
	laptop.Expect("sbatch -Q --wait -w n2 -o out --wrap 'echo $SLURMD_NODENAME'; cat out", "n2")
	laptop.Expect("sinfo -h -p ps -o %N", "n[1-3]")
	laptop.Refuse("sbatch -w laptop --wrap true", "Invalid node name")
	laptop.Refuse("sitebox config set pinned_voters laptop", "not a node that runs jobs")
	s.On("n3").Run("sitebox stop")
	awaitVoters(laptop, "n1 n2 n3")
}

func TestALoneNodeGoesOnWithoutItsHistory(t *testing.T) {
	shell := site.Shell{T: t, Work: site.TempDir(t)}
	shell.Setup = fmt.Sprintf("export SITEBOX_DIR=$PWD/node PATH=$PWD/node/bin:%s:$PATH", filepath.Dir(site.Binary()))
	shell.Run(fmt.Sprintf("sitebox init --node solo --address 127.0.0.1 --port %d", freePort(t)))
	t.Cleanup(func() { shell.Run("sitebox stop --jobs") })
	shell.Run("sitebox config set keep_ended 1s; SECRET=hunter2 sbatch --wait -J old -o /dev/null --wrap true")
	shell.Await("grep -rl hunter2 node/private | wc -l", "0") // so the log no longer has the job
	shell.Run("sitebox stop; rm node/private/replica/history.db*; sitebox start")
	shell.Expect("sbatch -Q --wait -J new -o /dev/null --wrap true; sacct -nPX -S now-1hour -o JobName; grep -c 'history is lost' node/agent.log", "new\n1")
}
