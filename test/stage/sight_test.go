//go:build cluster

package stage

import (
	"fmt"
	"strings"
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

// It runs alone: a submission waits only seconds for nodes to look, and the other tests keep the disk busy.
func TestJobsGoWhereTheirDirectoryAndAccountAre(t *testing.T) {
	l, ash, birch, cedar := lab.Start(t)
	restartScheduler := func() {
		scheduler := cedar.Status().Scheduler
		for _, m := range l.Machines {
			if m.Name == scheduler {
				m.KillAgent()
				m.StartAgent()
			}
		}
	}

	t.Run("one person by name", func(t *testing.T) {
		for i, m := range l.Machines {
			project(t, ash, "who").Expect("srun -Q -D /tmp -w "+m.Name+" sh -c 'id -un; id -u'", fmt.Sprint("alice\n", 2001+i))
		}
		job := project(t, ash, "who").Submit("--hold --wrap true")
		project(t, birch, "who").Expect("squeue --me -h -o %i; scancel "+job, job)
	})

	t.Run("a directory of the same name is another", func(t *testing.T) {
		home := project(t, ash, "plain")
		project(t, birch, "plain")
		home.Refuse("sbatch -w birch --wrap true", "--stage", "birch", "/home/alice/plain")
		home.Refuse("sbatch -N2 --wrap true", "--stage")
		wait, open := gate(t)
		first := home.Submit("--exclusive --wrap 'hostname; " + wait + "'")
		second := home.Submit("--wrap hostname")
		home.Await("squeue -h -o %r -j "+second, "DirectoryNotShared:use_--stage")
		open()
		finish(home, second, "COMPLETED")
		home.Expect(fmt.Sprintf("cat slurm-%s.out slurm-%s.out; ls -A | wc -l", first, second), "ash\nash\n2")
	})

	t.Run("a shared directory serves everywhere, even read-only", func(t *testing.T) {
		home := project(t, ash, "shared")
		shared := site.TempDir(t)
		ash.Run("chmod 555 " + shared)
		home.Expect("cd "+shared+"; sbatch -Q --wait -N3 -o ~/shared/out --wrap 'srun pwd'; uniq -c ~/shared/out | xargs", "3 "+shared)
	})

	t.Run("--chdir needs only to exist", func(t *testing.T) {
		home := project(t, ash, "chosen")
		cedar.Run("install -d -o alice /srv/data")
		job := home.Submit("--wait -D /srv/data --wrap 'hostname; pwd'")
		// Its output cannot be in /srv/data at home, so it is where the job was submitted.
		home.Expect("tail -n +2 slurm-"+job+".out", "cedar\n/srv/data")
		home.Refuse("sbatch -w birch -D /srv/data --wrap true", "/srv/data", "birch")
		finish(home, home.Submit("-D /srv/nowhere --wrap true"), "FAILED")
	})

	t.Run("srun and salloc say where they landed", func(t *testing.T) {
		home := project(t, ash, "landing")
		project(t, birch, "landing")
		for command, says := range map[string]string{
			"srun -w birch true":   "is on birch, where /home/alice/landing is not the directory that it is here",
			"srun -w cedar true":   "is on cedar, where there is no /home/alice/landing: tasks there start in /tmp",
			"salloc -w cedar true": "is on cedar, where there is no /home/alice/landing",
		} {
			if said := home.Run(command); !strings.Contains(said, says) {
				t.Errorf("%s says %q", command, said)
			}
		}
		home.Expect("srun -w ash pwd", home.Work)
		home.Expect("srun -Q -N3 -o out.%N -e err.%N hostname 2>/dev/null; cat out.*; ls err.* | wc -l", "ash\nbirch\ncedar\n3")
	})

	t.Run("a mount that goes and comes", func(t *testing.T) {
		disk := site.TempDir(t)
		mount := "mkdir -p /mnt/nfs; mount --bind " + disk + " /mnt/nfs"
		ash.Run(mount)
		birch.Run(mount)
		home := project(t, ash, "mounts")
		home.Work = "/mnt/nfs"
		job := home.Submit("--hold --no-requeue -w birch --wrap 'hostname >where'")
		birch.Run("umount /mnt/nfs; chmod 777 /mnt/nfs")
		home.Run("scontrol release " + job)
		home.Await("squeue -h -o %r -j "+job, "DirectoryNotShared:use_--stage")
		birch.Expect("ls /mnt/nfs", "")
		home.Refuse("sbatch -w cedar --wrap true", "--stage")
		birch.Run(mount)
		cedar.Run(mount)
		home.Run("sbatch --wait -w cedar --wrap true")
		finish(home, job, "COMPLETED")
		home.Expect("cat where", "birch")
	})

	// Through FUSE, as through NFS, neither the device nor the inode says which directory it is.
	t.Run("a file server and its clients, one of which hangs", func(t *testing.T) {
		site.Need(t, "bindfs")
		export, other := site.TempDir(t), site.TempDir(t)
		ash.Run("mkdir /mnt/served; mount --bind " + export + " /mnt/served")
		birch.Run("mkdir /mnt/served; bindfs -o allow_other " + export + " /mnt/served")
		cedar.Run("mkdir /mnt/served; bindfs -o allow_other " + other + " /mnt/served")
		defer birch.Run("umount -l /mnt/served")
		defer cedar.Run("umount -l /mnt/served")
		home := project(t, ash, "served")
		home.Work = "/mnt/served"
		home.Expect("sbatch -Q --wait -w birch -o out --wrap hostname; cat out; ls -A", "birch\nout")
		home.Refuse("sbatch -w cedar --wrap true", "--stage")
		home.Expect("mkdir -m 555 fixed; cd fixed; sbatch -Q --wait -w birch -o ../out --wrap pwd; cat ../out", "/mnt/served/fixed")

		server := birch.Run("for p in /proc/[0-9]*; do grep -qsaP '^bindfs\\0.*" + export + "' $p/cmdline && basename $p; done; true")
		birch.Run("kill -STOP " + server)
		defer birch.Run("kill -CONT " + server)
		job := home.Run("mkdir -m 777 fresh; cd fresh; sbatch --parsable -w birch -o out --wrap hostname")
		home.Await("squeue -h -o %r -j "+job, "DirectoryUnchecked")
		project(t, birch, "served").Expect("sbatch -Q --wait -o out --wrap hostname; cat out", "birch")
		birch.Run("kill -CONT " + server)
		home.Await("cat fresh/out", "birch")
	})

	t.Run("an account that is made later, across an election", func(t *testing.T) {
		ash.Host.AddUser("bob", 3001)
		bob := ash.Login("bob")
		bob.T, bob.Work = t, site.TempDir(t)
		job := bob.Submit("-w birch --wrap 'id -u'")
		bob.Await("squeue -h -o %r -j "+job, "NoAccount:sitebox_user_add_--existing_bob")
		restartScheduler()
		birch.Host.AddUser("bob", 3002)
		bob.Await("cat slurm-"+job+".out", "3002")
	})

	t.Run("a node that joins while the job's home is off", func(t *testing.T) {
		home := project(t, ash, "late")
		home.Work = site.TempDir(t)
		cedar.Run("scontrol update NodeName=ash,birch,cedar State=DRAIN Reason=test")
		job := home.Submit("--wrap hostname")
		restartScheduler() // so that only the job itself knows what its directory looks like
		ash.Host.Kill()
		l.Add("dogwood").Join(cedar)
		cedar.Await("cat "+home.Work+"/slurm-"+job+".out", "dogwood")
	})
}
