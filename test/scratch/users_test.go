//go:build cluster

package scratch

import (
	"fmt"
	"path/filepath"
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

// rows prints the user, nodes, size and files of each row of the listing.
const rows = `sitebox scratch | awk 'NF == 0 {exit} NR > 1 {print $1, $2, $3, $4}'`

func TestUserScratch(t *testing.T) {
	_, ash, birch, _ := lab.Start(t)
	alice := ash.Login(lab.User)

	ash.Part("it is made on first use, and gives way to the user's own", func() {
		alice.Expect(`srun -Q -N3 sh -c 'stat -c "%n %a %U" $SCRATCH' | uniq`, lab.Dir+"/scratch/users/alice 700 alice")
		alice.Expect("sitebox scratch path; SCRATCH=/mine srun -Q printenv SCRATCH", lab.Dir+"/scratch/users/alice\n/mine")
		alice.Expect(`eval "$(sitebox scratch env)"; echo $SCRATCH`, lab.Dir+"/scratch/users/alice")
	})
	ash.Part("over the quota on all nodes together, jobs wait until there is room", func() {
		alice.Run(`srun -Q -w birch,cedar sh -c 'head -c 6M /dev/zero >$SCRATCH/big'`)
		alice.Await(rows, "alice ash 0 0\nalice birch 6.0M 1\nalice cedar 6.0M 1")
		ash.Run("sitebox config set scratch.quota 10M")
		alice.Await("sitebox scratch | grep -c '12.0M of 10M: OVER'", "1")
		alice.Await("srun -Q --immediate=2 true 2>/dev/null || echo waits", "waits")
		job := alice.Submit("-o /dev/null --wrap true")
		alice.Await("squeue -h -o '%T %r' -j "+job, "PENDING ScratchQuota")
		alice.Refuse("sitebox scratch purge -u root .", "only an administrator")
		alice.Refuse("sitebox scratch purge ../root", "not within")
		alice.Refuse("sitebox scratch purge", "--unused")
		alice.Expect("sitebox scratch purge -w cedar big", "Removed 1 file (6.0M) of alice on cedar.")
		alice.Await("sacct -nXP -o state -j "+job, "COMPLETED")
		birch.Run("test -e $SITEBOX_DIR/scratch/users/alice/big")
	})
	ash.Part("a file server that hangs stops neither a job nor the agent", func() {
		site.Need(t, "bindfs")
		export := site.TempDir(t)
		birch.Run("mkdir /mnt/served; bindfs -o allow_other " + export + " /mnt/served")
		defer birch.Run("umount -l /mnt/served")
		ash.Run("sitebox config set scratch.root /mnt/served/users")
		alice.Await("srun -Q -w birch printenv SCRATCH", "/mnt/served/users/alice")
		server := birch.Run("for p in /proc/[0-9]*; do grep -qsaP '^bindfs\\0.*" + export + "' $p/cmdline && basename $p; done; true")
		birch.Run("kill -STOP " + server)
		defer birch.Run("kill -CONT " + server)
		alice.Await("sitebox scratch | grep 'Not counted' & srun -Q -w birch printenv SCRATCH >seen; wait; cat seen",
			"Not counted, for want of an answer: birch.\n/dev/null/no-scratch")
		birch.Run("sitebox stop; sitebox start")
	})
}

func TestASharedRootIsCountedOnceAndPurgedAfterAWarning(t *testing.T) {
	site.NeedUsers(t)
	s := site.Start(t)
	root := s.Work + "/scratch"
	s.Run("mkdir -p " + root + "/datasets; touch " + root + "/datasets/kept; sitebox config set scratch.root " + root)
	sendmail := filepath.Join(t.TempDir(), "sendmail")
	s.Run(fmt.Sprintf(`printf '#!/bin/sh\ncat >>%s/mail\n' >%s; chmod 755 %[2]s; sitebox config set mail.sendmail %[2]s`, s.Work, sendmail))
	idle, busy := s.As("user1"), s.On("n2").As("user2")
	idle.Await("sitebox scratch path", root+"/user1")
	idle.Run("touch precious; cd $(sitebox scratch path); mkdir old; head -c 1M /dev/zero >old/data; ln -s " + s.Work + " link")
	job := busy.Submit("-w n3 -o /dev/null --wrap 'touch $SCRATCH/input started; " + s.Gate("go") + "; cat $SCRATCH/input'")
	s.Await("ls started", "started")
	idle.Await(rows, "user1 n[1-3] 1.0M 2\nuser2 n[1-3] 0 1")
	idle.Expect("sitebox scratch | tail -1", "Nothing is purged by age.")
	idle.Expect("sitebox scratch purge --dry-run --unused=0s | sort", "  link\n  old/data\nWould remove 2 files (1.0M) of user1 on n[1-3].")
	busy.Refuse("sitebox scratch purge --unused=0s", "has jobs running")

	s.Run("sitebox config set scratch.purge_after 1h; sitebox config set scratch.purge_warning 1h")
	idle.Await("sitebox scratch | grep -c '^user1.* 2 files (1.0M) on 20'; ls scratch/user1", "1\nPURGE-WARNING.txt\nlink\nold")
	s.Await(`grep -c '^Subject:.*Old files in your .SCRATCH' mail`, "2")
	s.Run("sitebox config set scratch.purge_after none")
	s.Await("ls scratch/user1 scratch/user2 | grep WARNING", "")

	s.Run("sitebox config set scratch.purge_warning 1s; sitebox config set scratch.purge_after 2s")
	s.Await("ls -A scratch/user1", "")
	s.Await("sitebox scratch | grep -c '^user2.*once no job'", "1")
	s.Run("touch go")
	s.Await("sacct -nXP -o state -j "+job+"; ls -A scratch/user2", "COMPLETED")
	s.Run("ls precious scratch/datasets/kept")
}
