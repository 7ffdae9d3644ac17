//go:build cluster

package life

import (
	"slices"
	"strings"
	"testing"

	"sitebox/test/site"
)

func TestTheSchedulerLeavesAndJoinsAgain(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	name := s.Status().Scheduler
	rest := slices.DeleteFunc(site.Nodes(), func(node string) bool { return node == name })
	leaver, other := s.On(name), s.On(rest[0])
	token := other.Run("sitebox token")
	job := other.Submit("-w " + name + " -o out --wrap 'echo begun; sleep 1000'")
	other.Await("cat out", "begun")
	leaver.Refuse("sitebox leave", "is running jobs (1)", "--jobs")
	if said := leaver.Run("sitebox leave --jobs"); !strings.Contains(said, name+" is no longer a member") {
		t.Errorf("leave said: %s", said)
	}
	leaver.Expect("ls $SITEBOX_DIR | grep -cE 'private|node.toml|spool|agent.pid' || true", "0")
	other.Expect("sinfo -h -N -p ps -o %N | xargs; sacct -nPXD -o State -j "+job, strings.Join(rest, " ")+"\nNODE_FAIL\nPENDING")
	awaitAgreement(other, 2)

	leaver.Run("sitebox join " + token + " --node " + name + here(t))
	awaitVoters(other, "n1 n2 n3")
	other.Await("squeue -h -o '%T %N'", "RUNNING "+name)
}

func TestARemovedNodeIsShutOutAndEndsItsJobs(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	n3, token := s.On("n3"), s.Run("sitebox token")
	s.Submit("-w n3 --no-requeue -o /dev/null --wrap 'echo $$ >pid; exec sleep 1000'")
	s.Await("wc -l <pid", "1")
	s.Refuse("sitebox node remove n9", `no node named "n9"`)
	s.Refuse("sitebox node remove n1", "sitebox leave")
	s.Refuse("sitebox node remove n3", "is running jobs")
	s.Kill("n3")
	s.Await("sitebox node remove n3 | grep -c -e 'Removed n3' -e 'partitions pg' -e 'no longer a voter' -e 'jobs (1)'", "4")
	s.Expect("sacct -nPX -S now-1hour -o State; sinfo -h -p ps -o %N; sitebox config | grep -c n3 || true", "NODE_FAIL\nn[1-2]\n0")

	_, _ = n3.Try("sitebox start") // which fails, unless the machine is too busy for n1 to answer in time
	logged(n3, "has been removed from its cluster")
	s.Await("ps -o stat= -p $(cat pid) | grep -vc Z", "0")
	n3.Refuse("sitebox start", "has been removed", "sitebox leave")
	n3.Run("sitebox leave")
	n3.Refuse("sitebox join "+token+" --node n3"+here(t), "before a node was removed")
	n3.Run("sitebox join " + s.Run("sitebox token") + " --node n3" + here(t))
	awaitVoters(s.Shell, "n1 n2 n3")

	// One that is on finds out at once.
	s.Run("sitebox node remove n2")
	logged(s.On("n2"), "has been removed from its cluster")
	s.Expect("cat "+s.Dir+"/n?/agent.log | grep -c 'administrator: remove n[23]\" user='", "2")
	s.Expect("sbatch -Q --wait -w n3 -o out --wrap 'echo $SLURMD_NODENAME'; cat out", "n3")
}

func TestACloneAndADuplicateNameAreCaughtButAReinstalledMachineRejoins(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	job := s.Submit("-w n3 -o out --wrap 'echo begun; sleep 1000'")
	s.Await("cat out", "begun")
	join := "sitebox join " + s.Run("sitebox token") + " --node n3"
	machine(s, "twin").Refuse(join+" --replace"+here(t), "already has a node named n3", "it is running")

	clone := machine(s, "clone")
	port := strings.Fields(here(t))[3]
	clone.Run("sleep 2; mkdir -p $SITEBOX_DIR/private; cd $SITEBOX_DIR; cp ../n3/private/{key,membership,charter} private; " +
		"sed '0,/^port = .*/s//port = " + port + "/' ../n3/node.toml >node.toml; sitebox start || true")
	logged(clone, "as from a cloned disk")
	s.Kill("n3") // so that the clone could pass for it
	clone.Expect("sitebox leave --force | grep -c 'does not speak for it'", "1")
	s.Restart()
	s.Expect("sinfo -h -p ps -o %N -t alloc,mix; sacct -nPXD -o State -j "+job, "n3\nRUNNING")

	s.Run("scontrol update NodeName=n3 Comment=mine")
	s.On("n3").Run("sitebox stop --jobs; rm -r $SITEBOX_DIR/*")
	elsewhere := strings.Replace(here(t), "127.0.0.1", "127.0.0.2", 1)
	s.On("n3").Refuse(join+elsewhere, "already has a node named n3", "--replace")
	s.On("n3").Run(join + here(t))
	s.Await("sacct -nPXD -o State -j "+job, "NODE_FAIL\nRUNNING")
	s.Expect("scontrol show node n3 | grep -c Comment=mine; sinfo -h -p pg -o %N", "1\nn3")
	awaitAgreement(s.Shell, 3)
}

func TestAVoterPassesOnItsVoteBeforeItSleeps(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	machine(s, "n4").Run("sitebox join " + s.Run("sitebox token") + " --node n4" + here(t))
	s.On("n2").Run("sitebox hand-over")
	awaitVoters(s.Shell, "n1 n3 n4")
	s.On("n2").Run("sitebox hand-over --back")
	s.On("n3").Run("sitebox hand-over")
	awaitVoters(s.Shell, "n1 n2 n4")
}

func TestANodeWhoseClockIsFarOffDeclinesToLead(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	n3 := s.On("n3")
	n3.Run("SITEBOX_CLOCK_OFFSET=5h sitebox restart")
	// As the only voter it has to lead. It gives that up as soon as another can.
	s.Run("sitebox config set pinned_voters n3")
	awaitVoters(s.Shell, "n3")
	s.Run("sitebox config set pinned_voters n1,n2,n3")
	awaitVoters(s.Shell, "n1 n2 n3")
	logged(n3, "declines to be the scheduler")
	site.Eventually(t, "another node leads", func() bool { return slices.Contains([]string{"n1", "n2"}, s.Status().Scheduler) })
	job := n3.Submit("-H --wrap true")
	s.Expect("echo $(( ($(SLURM_TIME_FORMAT=%s squeue -h -o %V -j "+job+") - $(date +%s)) / 3600 ))", "0")
}

func TestASiteThatWasOffForAYearComesBack(t *testing.T) {
	s := site.Start(t)
	want := fill(s)
	s.Submit("-J long -o long.out --wrap 'echo begun; sleep 1000'")
	s.Await("cat long.out", "begun")
	token := s.Run("sitebox token")
	s.Stop()
	t.Setenv("SITEBOX_CLOCK_OFFSET", "8784h")
	s.Restart()
	s.Await("sacct -nPXD -S 2000-01-01 --name long -o State", "NODE_FAIL\nRUNNING")
	s.Expect(history+"; "+queue+" -n early,late", want)
	machine(s, "n4").Refuse("sitebox join "+token+" --node n4"+here(t), "the token expired")
	runHeld(s.Shell)
}

func TestTheLogIsQuietButSaysWhoChangedWhat(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	const lines = "cat $SITEBOX_DIR/../n?/agent.log"
	s.Run("sbatch -Q --wait -o /dev/null -a 1-20 --wrap 'srun true'")
	s.Expect(lines+" | grep -ci job || true", "0")
	s.Run("sitebox config set partition.pg.max_time 2d; scontrol update NodeName=n2 State=DRAIN Reason='new disk'")
	user := s.Run("id -un")
	s.Expect(lines+" | grep -o 'done by .*'",
		`done by an administrator: change the settings" user=`+user+` from=n1 partition.pg.max_time="1d -> 2d"`+"\n"+
			`done by an administrator: change n2" user=`+user+` from=n1 state=drain reason="new disk"`)
	s.Await("find $SITEBOX_DIR/../n?/spool -mindepth 1 -name '1000*' | wc -l", "0")
}

func TestOnlyTheOwnerLooksAfterTheCluster(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	for _, command := range []string{"node remove n2", "backup file", "verify", "hand-over", "leave --force", "uninstall --force", "recover", "restore /dev/null --force"} {
		s.As("user1").Refuse("sitebox "+command, "sudo")
	}
	awaitVoters(s.Shell, "n1 n2 n3")
}
