//go:build cluster

package scratch

import (
	"strings"
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

// startLab forms a cluster in which birch keeps its scratch on a disk of 200 MB, and cedar has another SITEBOX_DIR, beneath /tmp.
func startLab(t *testing.T) (ash, birch, cedar *lab.Machine) {
	l := lab.New(t)
	ash, birch, cedar = l.Add("ash"), l.Add("birch"), l.Add("cedar")
	for _, m := range l.Machines {
		m.Run("mount -t tmpfs none /var/tmp")
	}
	ash.Run("sitebox init; sitebox config set kill_wait 5m")
	birch.Join(ash)
	birch.Run(`sitebox stop; mount -t tmpfs -o size=200m,mode=755 none /mnt
		sed -i 's|^scratch = .*|scratch = "/mnt"|' $SITEBOX_DIR/node.toml; sitebox start`)
	cedar.Setup = strings.ReplaceAll(cedar.Setup, lab.Dir, "/tmp/node")
	cedar.Join(ash)
	t.Cleanup(func() { cedar.Run("sitebox stop --jobs") })
	ash.Await("sinfo -h -o '%D %T'", "3 idle")
	return ash, birch, cedar
}

func outcome(job string) string { return "squeue -h -t all -o '%T|%r' -j " + job }

func TestJobScratch(t *testing.T) {
	ash, birch, cedar := startLab(t)
	alice, there := ash.Login(lab.User), birch.Login(lab.User)
	const leftovers = "ls -A /mnt/jobs/.trash /mnt/jobs/.private /var/tmp /dev/shm | grep -v -e : -e '^$'; ls /mnt/jobs"

	ash.Part("TMPDIR has one path, and is each node's own", func() {
		alice.Expect(`srun -Q -N3 sh -c 'touch $TMPDIR/$SLURMD_NODENAME; echo $TMPDIR $(stat -c "%F %a %U" $TMPDIR) $(ls $TMPDIR | wc -l)' | uniq -c | awk '{$2 = ""; print}'`,
			"3  directory 700 alice 1")
		birch.Await(leftovers, "")
	})
	ash.Part("a login's $SCRATCH does not follow a job to a node that has another", func() {
		alice.Expect(`eval "$(sitebox scratch env)"; srun -Q -w birch printenv SCRATCH`, "/mnt/users/alice")
	})
	ash.Part("links that a job leaves are not followed", func() {
		birch.Run("mkdir /srv/roots; touch /srv/roots/file")
		there.Run(`mkdir own; touch own/file; sbatch -Q --wait -w birch -o /dev/null --wrap 'ln -s /srv/roots ~/own /srv/roots/file $TMPDIR'`)
		birch.Await(leftovers, "")
		birch.Expect("stat -c %U /srv/roots/file /home/alice/own/file", "root\nalice")
	})
	ash.Part("--tmp is scheduled against what is free", func() {
		there.Refuse("sbatch -w birch --tmp=300M --wrap true")
		const tryLarge = "srun -Q --immediate=2 -w birch --tmp=150M echo yes 2>/dev/null || echo no"
		birch.Run("head -c 100M /dev/zero >/mnt/other")
		birch.Await(tryLarge, "no")
		birch.Run("rm /mnt/other")
		birch.Await(tryLarge, "yes")
		first := there.Submit("-w birch --mem=10 --tmp=120M -o /dev/null --wrap 'sleep 300'")
		second := there.Submit("-w birch --mem=10 --tmp=120M -o /dev/null --wrap true")
		there.Await("squeue -h -S i -o %T", "RUNNING\nPENDING")
		there.Run("scancel " + first)
		there.Await("sacct -nXP -o state -j "+second, "COMPLETED")
	})
	ash.Part("a job that outgrows its --tmp is ended", func() {
		for _, hoard := range []string{
			`head -c 30M /dev/zero >$TMPDIR/f`,
			`cd $TMPDIR; seq 8000 | split -l 1 -a 4`,
			`exec 3>$TMPDIR/f; rm $TMPDIR/f; head -c 30M /dev/zero >&3`,
		} {
			job := there.Submit("-w birch --tmp=20M -o out --wrap '" + hoard + "; sleep 300'")
			there.Await(outcome(job)+"; grep -c 'and asked for 20M: ask for more with --tmp' out", "FAILED|OutOfScratch\n1")
		}
		there.Run("sbatch -Q --wait -w birch --tmp=20M -o out --wrap 'head -c 15M /dev/zero >$TMPDIR/f; ln $TMPDIR/f $TMPDIR/g; sleep 1.5'")
	})
	ash.Part("one that asked for nothing is ended before the disk is full, and others go on", func() {
		ash.Run("sitebox config set scratch.keep_free 60M")
		modest := there.Submit("-w birch --mem=10 -o /dev/null --wrap 'echo >$TMPDIR/f; touch started; until [ -e go ]; do sleep 0.1; done'")
		there.Await("ls started", "started")
		greedy := there.Submit(`-w birch --mem=400 -o out --wrap 'trap "" TERM; for i in $(seq 190); do head -c 1M /dev/zero >$TMPDIR/$i; sleep 0.01; done; sleep 300'`)
		there.Await(outcome(greedy)+"; grep -c 'nearly full' out", "FAILED|OutOfScratch\n1")
		there.Run("touch go")
		there.Await("sacct -nXP -o state -j "+modest, "COMPLETED")
	})
	ash.Part("a site gives jobs their own /tmp and /dev/shm", func() {
		ash.Run("sitebox config set scratch.private_tmp true")
		birch.Run("touch /tmp/outside")
		there.Expect(`sbatch -Q --wait -w birch -o out --wrap 'touch /tmp/a /dev/shm/b; srun ls -A /tmp /dev/shm'; cat out; ls /tmp/a /dev/shm/b 2>/dev/null | wc -l`,
			"/dev/shm:\nb\n\n/tmp:\na\n0")
		job := there.Submit("-w birch --tmp=20M -o /dev/null --wrap 'head -c 30M /dev/zero >/tmp/f; sleep 300'")
		there.Await(outcome(job), "FAILED|OutOfScratch")
		birch.Await(leftovers, "")
		// The node's directory, and the job's, are beneath the machine's /tmp here.
		cedar.Login(lab.User).Expect(`mkdir /tmp/work; for dir in /tmp/work /tmp; do cd $dir
			sbatch -Q --wait -w cedar -o out --wrap 'touch /tmp/mine $TMPDIR/f $SCRATCH/f result; srun squeue -h -o %T'; cat out; ls result
			done; ls /tmp/mine 2>/dev/null | wc -l`, "RUNNING\nresult\nRUNNING\nresult\n0")
	})
	ash.Part("all goes after a crash, of the agent or the machine", func() {
		for _, crash := range []func(){birch.KillAgent, birch.Host.Kill} {
			there.Run("rm -f started go; sbatch -Q --no-requeue -w birch -o /dev/null --wrap 'touch $TMPDIR/f /tmp/f /dev/shm/f started; until [ -e go ]; do sleep 0.1; done'")
			there.Await("ls started", "started")
			crash()
			there.Run("touch go")
			birch.Run("mkdir -p /mnt/jobs/7/of/a/job/whose/record/was/lost")
			birch.StartAgent()
			birch.Await("squeue -h; "+leftovers, "")
		}
	})
}

func TestWithoutRoot(t *testing.T) {
	site.NeedUsers(t)
	owner := site.Shell{T: t, Work: site.TempDir(t)}.As("user1")
	demo := site.Binary() + " demo --dir site"
	t.Cleanup(func() { owner.Run(demo + " --stop") })
	owner.Run(demo + " --detach")
	owner.Setup = ". site/env"
	job := owner.Submit("-w n2 --tmp=1M -o /dev/null --wrap 'head -c 2M /dev/zero | tee $SCRATCH/f >$TMPDIR/f; sleep 300'")
	owner.Await(outcome(job)+"; sitebox scratch | awk '/^user1/ {print $2, $3, $4}'", "FAILED|OutOfScratch\nn2 2.0M 1")
	owner.Refuse("sitebox user add bob", "only root")
}
