//go:build cluster

package life

import (
	"strings"
	"testing"

	"sitebox/test/site"
)

func TestRecoveryAndTheOldMajorityComingBack(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	want, n3 := fill(s), s.On("n3")
	job := s.Submit("-J long -w n3 -o long.out --wrap 'echo began; " + s.Gate("go") + "'")
	s.Await("cat long.out", "began")
	n3.Refuse("sitebox recover", "nothing to recover from")
	awaitAgreement(s.Shell, 3)
	s.Kill("n1", "n2")
	if said := n3.Run("sitebox recover"); !strings.Contains(said, "with n3 as its scheduler") {
		t.Errorf("recover said: %s", said)
	}
	n3.Expect(history+"; "+queue+" -n early,late", want)
	n3.Expect("echo $(( $(sbatch --parsable -H -J new --wrap true) > "+job+" + 1000000 ))", "1")

	// Away from n3, the old majority is a second scheduler. It stands down when they meet.
	n3.Run("sitebox stop")
	s.Run("sitebox start")
	s.On("n2").Run("sitebox start")
	s.Await("sbatch -Q -H -J stray --wrap true && echo ok", "ok")
	n3.Run("sitebox start")
	logged(s.Shell, "stands down")
	logged(s.On("n2"), "stands down")
	awaitAgreement(s.Shell, 3)
	s.Expect("squeue -h -S i -o %j | xargs; sitebox verify | grep -c 'n[12] has set aside'", "early late long new\n2")
	s.Write("go", "")
	s.Await("sacct -nPXD -o State -j "+job+"; cat long.out", "COMPLETED\nbegan")
	runHeld(s.Shell)
}

func TestABackupRestoresTheQueueTheHistoryAndTheKeys(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	want, token := fill(s), s.Run("sitebox token")
	job := s.Submit("-J once --no-requeue -w n2 -o /dev/null --wrap 'echo ran >>ran; " + s.Gate("go") + "'")
	s.Await("cat ran", "ran")
	s.On("n2").Expect("sitebox backup saved; stat -c %a saved",
		"Saved the cluster classroom in saved: nodes 3, jobs in the queue 3, jobs in the history 30.\n600")
	s.Write("go", "")
	s.Await("squeue -h -n once", "")
	s.Await("ls "+s.Dir+"/n2/spool | grep -c "+job, "0")
	s.Refuse("sitebox restore saved", "is running", "--force")

	s.Run("sitebox stop")
	s.On("n3").Run("sitebox stop")
	fresh, restore := machine(s, "fresh"), " --node n1"+here(t)
	fresh.Run("head -c -20 saved >short; cp saved spoilt; printf '###' | dd of=spoilt bs=1 seek=900 conv=notrunc status=none; echo text >text")
	fresh.Refuse("sitebox restore short"+restore, "damaged or cut short")
	fresh.Refuse("sitebox restore spoilt"+restore, "damaged or cut short")
	fresh.Refuse("sitebox restore text"+restore, "not a backup")
	fresh.Run("sitebox restore saved" + restore)
	fresh.Expect(history+"; "+queue+" -n early,late", want)
	// n2 follows with the certificate that it has, and the job that it had finished is not run again.
	fresh.Await("sacct -nPX -o State -j "+job+"; cat ran", "NODE_FAIL\nran")
	machine(s, "n4").Run("sitebox join " + token + " --node n4 --via 127.0.0.1:" + strings.Fields(restore)[5] + here(t))
	runHeld(fresh)
}

func TestRecoveryIsSentToTheLatestCopy(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	s.Run("sitebox config set pinned_voters n1")
	awaitAgreement(s.Shell, 3)
	awaitVoters(s.Shell, "n1")
	n2, n3 := s.On("n2"), s.On("n3")
	n3.Run("sitebox stop")
	s.Run("sbatch -Q -H -J precious --wrap true")
	s.Await("sitebox verify 2>&1 | grep -cE '^n2 +copy +[0-9a-f]'", "1")
	s.Kill("n1")
	n3.Refuse("sitebox recover", "n2 has a later copy")
	n2.Run("sitebox recover; sitebox node remove n1")
	n3.Await("squeue -h -o %j", "precious")
}

func TestABackupIsNotRestoredOverARunningCluster(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	s.Run("sitebox backup saved; sbatch -Q -H -J since --wrap true")
	spare := machine(s, "spare")
	for _, name := range []string{"spare", s.Status().Scheduler} {
		spare.Refuse("sitebox restore saved --node "+name+here(t), "is running", "--force")
	}
	spare.Expect("ls $SITEBOX_DIR/private | grep -c replica || true", "0")
	s.Run("sitebox stop")
	s.Refuse("sitebox restore saved", "is running", "--force")
	s.Expect("squeue -h -o %j", "since")
	spare.Run("sitebox restore saved --force --node spare" + here(t))
	s.Await("squeue -h -o %j", "")
}

func TestTwoSurvivorsThatRecoverAtOnceMakeOneCluster(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	s.Run("sitebox config set pinned_voters n1; sbatch -Q -H -J precious --wrap true")
	awaitVoters(s.Shell, "n1")
	awaitAgreement(s.Shell, 3)
	s.Kill("n1")
	s.Run("for node in n2 n3; do SITEBOX_DIR=" + s.Dir + "/$node sitebox recover --force & done; wait") // on a busy machine, one may be too late
	awaitAgreement(s.On("n2"), 2)
	s.On("n2").Run("sbatch -Q -H -J later --wrap true")
	s.On("n3").Expect("squeue -h -S i -o %j", "precious\nlater")
}

func TestAnOldMajorityThatHasBeenRemovedStops(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	awaitAgreement(s.Shell, 3)
	s.Kill("n1", "n2")
	s.On("n3").Run("sitebox recover; sitebox node remove n1 n2; sitebox stop")
	s.Run("sitebox start")
	s.On("n2").Run("sitebox start")
	s.On("n3").Run("sitebox start")
	logged(s.Shell, "has been removed")
	logged(s.On("n2"), "has been removed")
}
