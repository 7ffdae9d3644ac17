//go:build cluster

package life

import (
	"fmt"
	"testing"

	"sitebox/test/site"
)

// spoil is shell code that overwrites a byte of some files wherever a text is. It must be in one of them.
const spoil = `spoil() {
	places=$(grep -Habo "$@") || { echo "no $*"; exit 1; }
	while IFS=: read -r file at _; do printf '#' | dd of="$file" bs=1 seek=$at conv=notrunc status=none; done <<<"$places"
}
cd $SITEBOX_DIR/private/replica; `

func TestADamagedVoterIsHealedFromTheOthers(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	want, n3 := fill(s), s.On("n3")
	for _, c := range []struct{ name, damage, noticed string }{
		{"a byte of the log", "spoil 'echo mark' log.db", "fails its checksum"},
		{"the log cut short", "truncate -s 5000 log.db", "the replica is damaged"},
		{"the log emptied", ": >log.db", "writes are gone"},
		{"a page of the log", "dd if=/dev/zero of=log.db bs=4096 seek=1 count=1 conv=notrunc", "the replica is damaged"},
		{"the write-ahead log cut short", "truncate -s 100 log.db-wal", "writes are gone"},
		{"a byte of the snapshot", "spoil early snapshots/*/state.bin", "CRC"},
		{"the snapshot gone", "rm -r snapshots/*", "the replica is damaged"},
		{"a byte of the history", "spoil past history.db", "the history is damaged"},
		{"the history cut short", "truncate -s 20000 history.db", "the history is damaged"},
	} {
		t.Log(c.name)
		mark := s.Submit("-H --wrap 'echo mark'")
		awaitAgreement(s.Shell, 3)
		if c.name == "the write-ahead log cut short" {
			s.Kill("n3")
		} else {
			n3.Run("sitebox stop") // which leaves all in the main files
		}
		n3.Run(spoil + c.damage + "; : >$SITEBOX_DIR/agent.log; sitebox start")
		logged(n3, c.noticed)
		s.Run("scancel " + mark)
		awaitVoters(s.Shell, "n1 n2 n3")
	}
	awaitAgreement(s.Shell, 3)
	s.Run("sitebox config set pinned_voters n3")
	awaitVoters(n3, "n3")
	s.Kill("n1", "n2")
	n3.Expect(history+"; "+queue, want)
	runHeld(n3)
}

func TestDamageToARunningSchedulerIsMended(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	want := fill(s)
	s.Run("sitebox config set pinned_voters n1") // so that it has only itself to mend from
	awaitVoters(s.Shell, "n1")
	s.Run(spoil + "spoil early snapshots/*/state.bin")
	s.Refuse("sitebox verify", "n1: damage has been found")
	awaitAgreement(s.Shell, 3)
	s.Run(spoil + "spoil echo blobs/*")
	runHeld(s.Shell)
	logged(s.Shell, "is not what was stored")
	s.Await(history+" --name past | wc -l; ls $SITEBOX_DIR/private | grep -c damaged", "30\n0")
	s.Expect(history+" --name past", want[:len(s.Run(history+" --name past"))])
}

func TestTheOnlyCopyIsKeptAndSalvaged(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	fill(s)
	s.Run("sitebox node remove n2 n3; sbatch -Q -H -J last --wrap 'echo mark'; sitebox stop")
	s.Run(spoil + "at=$(grep -abo past history.db | tail -1 | cut -d: -f1); printf '#' | dd of=history.db bs=1 seek=$at conv=notrunc status=none; sitebox start")
	logged(s.Shell, "but for what could be salvaged")
	s.Await("[ $("+history+" | wc -l) -ge 29 ] && ls $SITEBOX_DIR/private/replica/history.lost.db | wc -l", "1")

	s.Run("sbatch -Q -H -J spoilt --wrap 'echo spoilt'; sitebox stop")
	s.Run(spoil + "spoil 'echo spoilt' log.db; sitebox start")
	logged(s.Shell, "sitebox recover")
	s.Expect("sitebox recover | grep -c 'The copy is not whole'; squeue -h -o %j -S i | xargs", "1\nearly late last")
	runHeld(s.Shell)
}

func TestAVoterWithAFullDiskGoesOnWhenThereIsRoom(t *testing.T) {
	t.Parallel()
	site.NeedUsers(t) // for the mount namespace
	s := site.Start(t)
	for _, node := range site.Nodes() {
		s.On(node).Run("sitebox stop; cd $SITEBOX_DIR; mv private old; mkdir private; mount -t tmpfs -o size=8m,mode=700 small private; cp -a old/. private; sitebox start")
		t.Cleanup(func() {
			s.On(node).Run("sitebox stop --jobs; cd $SITEBOX_DIR; umount -l private; rmdir private; mv old private")
		})
	}
	const (
		fillDisk = "cat /dev/zero >$SITEBOX_DIR/private/ballast 2>/dev/null || true"
		freeDisk = "rm $SITEBOX_DIR/private/ballast"
		submit   = "BULK=$(head -c 60000 /dev/urandom | base64) sbatch -Q -H --wrap true"
	)
	awaitAgreement(s.Shell, 3)
	leader := s.On(s.Status().Scheduler)
	leader.Run(fillDisk)
	s.Run("for n in $(seq 10); do " + submit + " || exit; done")
	logged(leader, "disk is full")
	leader.Run(freeDisk)
	awaitAgreement(s.Shell, 3)

	for _, node := range site.Nodes() {
		s.On(node).Run(fillDisk)
	}
	acknowledged := 10
	for ; acknowledged < 100; acknowledged++ {
		if _, err := s.Try(submit); err != nil {
			break
		}
	}
	for _, node := range site.Nodes() {
		s.On(node).Run(freeDisk)
	}
	awaitAgreement(s.Shell, 3)
	s.Expect(fmt.Sprintf("[ $(squeue -h | wc -l) -ge %d ] && ls %s/n?/private | grep -c damaged || true", acknowledged, s.Dir), "0")
	if acknowledged == 100 {
		t.Error("the disks never filled")
	}
}

func TestAnAgentStartsOnAFullDisk(t *testing.T) {
	t.Parallel()
	site.NeedUsers(t) // for the mount namespace
	s := site.Start(t)
	n3 := s.On("n3")
	n3.Run("sitebox stop; mv $SITEBOX_DIR old; mkdir $SITEBOX_DIR; mount -t tmpfs -o size=128m,mode=755 small $SITEBOX_DIR; cp -a old/. $SITEBOX_DIR")
	t.Cleanup(func() { n3.Run("sitebox stop --jobs; umount -l $SITEBOX_DIR; rmdir $SITEBOX_DIR; mv old $SITEBOX_DIR") })
	n3.Run("cat /dev/zero >$SITEBOX_DIR/ballast 2>/dev/null || true; sitebox start")
	n3.Expect("sbatch -Q -H -J heard --wrap true; squeue -h -o %j", "heard")
	n3.Run("rm $SITEBOX_DIR/ballast")
	n3.Await("tr '\\0' '\\n' </proc/$(cat $SITEBOX_DIR/agent.pid)/cmdline | tail -1", "agent")
	awaitAgreement(s.Shell, 3)
}

func TestANodeThatHasLostItsSettingsIsNotSetUpAgain(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	s.Run("sitebox node remove n2 n3; sbatch -Q -H -J precious --wrap true; sitebox stop; mv $SITEBOX_DIR/node.toml .")
	for _, command := range []string{"start", "init" + here(t), "uninstall"} {
		s.Refuse("sitebox "+command, "node.toml is missing")
	}
	s.Run("mv node.toml $SITEBOX_DIR; sitebox start")
	s.Await("squeue -h -o %j", "precious")
}
