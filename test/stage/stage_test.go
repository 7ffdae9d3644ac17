//go:build cluster

package stage

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/test/lab"
	"sitebox/test/site"
)

// copies lists the staged directories on a machine.
const copies = "ls $SITEBOX_DIR/scratch/stage/jobs"

func TestStaging(t *testing.T) {
	t.Parallel()
	_, ash, birch, cedar := lab.Start(t)

	t.Run("there and back, less what is ignored", func(t *testing.T) {
		home := project(t, ash, "trip")
		home.Run(`mkdir data src; echo big >data/big; echo 1 >src/kept; echo 1 >src/changed; echo 1 >removed; echo in >input
			printf '# heavy\r\ndata/\r\n' >.stageignore
			printf '#!/bin/sh\n#SBATCH --stage -w birch -i input\ncd $SLURM_SUBMIT_DIR; cat; ls | xargs; echo 2 >>src/changed; rm removed; mkdir data; hostname >data/new' >job`)
		before := home.Run("stat -c %z src/kept")
		home.Run("sbatch --wait -o out job")
		home.Expect("cat out src/changed removed data/new data/big; stat -c '%U' data/new; stat -c %z src/kept", "in\ninput job removed src\n1\n2\n1\nbirch\nbig\nalice\n"+before)
		birch.Await(copies, "")
		home.Run(`echo 'a[' >.stageignore`)
		home.Refuse("sbatch job", ".stageignore: line 1")
	})

	t.Run("by variable and by default", func(t *testing.T) {
		home := project(t, ash, "ways")
		home.Run("SBATCH_STAGE=1 sbatch --wait -w birch --wrap 'hostname >variable'")
		ash.Run("sitebox config set stage.default true")
		defer ash.Run("sitebox config set stage.default false")
		home.Run("sbatch --wait -w cedar --wrap 'hostname >default'")
		home.Expect("cat variable default", "birch\ncedar")
		home.Refuse("sbatch --no-stage -w birch --wrap true", "--stage")
		home.Refuse("SBATCH_STAGE=0 sbatch -w birch --wrap true", "--stage")
		home.Refuse("sbatch --stage -D /tmp --wrap true", "--chdir")
	})

	t.Run("to every node, for steps", func(t *testing.T) {
		home := project(t, ash, "steps")
		home.Run(`mkdir sub; echo seed >sub/in; sbatch --wait --stage -N3 -o out --wrap 'cd sub; srun sh -c "cp in \$(hostname)"'`)
		home.Expect("cat out sub/ash sub/birch sub/cedar", "seed\nseed\nseed")
	})

	t.Run("after failure, cancellation and timeout", func(t *testing.T) {
		home := project(t, ash, "ends")
		finish(home, home.Submit("--stage -w birch --wrap 'touch failed; exit 3'"), "FAILED")
		agent := client.New(sitedir.Dir(ash.Host.Path(lab.Dir))) // no command gives a limit of less than a minute
		defer agent.Close()
		for name, end := range map[string]api.JobControl{
			"CANCELLED": {Action: api.Cancel},
			"TIMEOUT":   {Action: api.Update, Change: api.JobChange{TimeLimit: new(time.Second)}},
		} {
			job := home.Submit("--stage -w birch -J " + name + " -o " + name + ".out --wrap 'touch " + name + "; echo up; sleep 600'")
			home.Await("cat "+name+".out", "up")
			end.Filter.Names = []string{name}
			if failures, err := api.Control.Call(t.Context(), agent, end); err != nil || len(failures) > 0 {
				t.Fatal(failures, err)
			}
			finish(home, job, name)
		}
		home.Run("ls failed CANCELLED TIMEOUT; grep 'DUE TO TIME LIMIT' TIMEOUT.out")
	})

	t.Run("once to each node for an array", func(t *testing.T) {
		home := project(t, ash, "array")
		home.Run("echo seed >in; sbatch --wait --stage -a 1-6%1 -w birch --wrap 'stat -c %z in >seen.$SLURM_ARRAY_TASK_ID; echo $SLURM_ARRAY_TASK_ID >>log'")
		home.Expect("cat seen.* | uniq -c | awk '{ print $1 }'; cat log* | xargs", "6\n1 2 3 4 5 6")
		birch.Await(copies, "")
	})

	t.Run("afresh for each task that follows its own", func(t *testing.T) {
		home := project(t, ash, "paired")
		wait, open := gate(t)
		first := home.Submit("--stage -a 1-2%1 -w birch --wrap '[ $SLURM_ARRAY_TASK_ID = 1 ] || " + wait + "; echo made >part.$SLURM_ARRAY_TASK_ID'")
		second := home.Submit("--stage -a 1-2 -w cedar -d aftercorr:" + first + " --wrap 'cp part.$SLURM_ARRAY_TASK_ID used.$SLURM_ARRAY_TASK_ID'")
		home.Await("cat used.1", "made")
		open()
		finish(home, second, "COMPLETED")
		home.Expect("cat used.2", "made")
	})

	t.Run("past full disks", func(t *testing.T) {
		home := project(t, ash, "full")
		ash.Run("mount -t tmpfs -o size=4m none " + home.Work)
		defer ash.Run("umount -l " + home.Work)
		home.Run("head -c 3M /dev/zero >old; echo old >.stageignore")
		finish(home, home.Submit("--stage -w birch -o out -e err --wrap 'seq 300000 | tee result'"), "COMPLETED")
		home.Await("sitebox stage | grep -c 'no space left'", "2")
		ash.Run("mount -o remount,size=20m " + home.Work)
		home.Await("sitebox stage", "No files are on their way.")
		home.Run("seq 300000 | cmp - result; cmp out result")

		home.Run("truncate -s 100T huge")
		finish(home, home.Submit("--stage -w birch -o refused --wrap true"), "FAILED")
		home.Run("grep 'scratch disk has' refused")
	})

	t.Run("a job that submits the next", func(t *testing.T) {
		home := project(t, ash, "chain")
		home.Run(`sbatch --stage -w birch --wrap 'echo 1 >state; sbatch -w cedar -d afterok:$SLURM_JOB_ID -o second --wrap "cat state; hostname"'`)
		home.Await("cat second", "1\ncedar")
	})

	t.Run("what was edited at home is kept", func(t *testing.T) {
		home := project(t, ash, "edited")
		wait, open := gate(t)
		home.Run("echo first | tee both mine >theirs")
		job := home.Submit("--stage -w birch -o out --wrap 'echo up; " + wait + "; echo jobs! | tee both theirs >new'")
		home.Await("cat out", "up")
		home.Run("cp -p both /tmp/old; echo homes | tee both mine >new; touch -r /tmp/old both")
		open()
		finish(home, job, "COMPLETED")
		beside := ".job-" + job + "-birch"
		home.Expect("cat both mine new theirs both"+beside+" new"+beside+" | xargs; grep -c both"+beside+" out", "homes homes homes jobs! jobs! jobs!\n1")
	})

	t.Run("what is written above the copy comes home", func(t *testing.T) {
		home := project(t, ash, "above")
		job := home.Submit("--wait --stage -w birch -o out --wrap 'mkdir ../results; echo dear >../results/file'")
		home.Expect("cat above.job-"+job+"-birch/results/file; grep -c above.job out", "dear\n1")
	})

	t.Run("a run that was lost with its node gives way to the next", func(t *testing.T) {
		for _, array := range []string{"", "-a 1"} {
			home := project(t, ash, fmt.Sprint("lost", len(array)))
			wait, open := gate(t)
			home.Run("echo start >state")
			job := home.Submit(array + " --stage --requeue -w birch -o out --wrap 'hostname | tee state new; " + wait + "'")
			home.Await("cat out", "birch")
			birch.Host.Kill()
			ash.Run("scontrol update NodeName=birch State=DOWN Reason=test")
			home.Await("squeue -h -o %T -j "+job, "PENDING")
			home.Run("scontrol update JobId=" + job + " ReqNodeList=cedar StartTime=now")
			home.Await("tail -1 out", "cedar")
			birch.StartAgent()
			home.Await("cat state.job-*-birch new.job-*-birch", "birch\nbirch")
			open()
			finish(home, job, "COMPLETED")
			home.Expect("cat state new", "cedar\ncedar")
			ash.Run("scontrol update NodeName=birch State=RESUME")
		}
	})

	t.Run("what cannot be delivered waits", func(t *testing.T) {
		home := project(t, ash, "closed")
		home.Run("mkdir one two; chmod 555 one two")
		kept := home.Submit("--stage -w birch -o out --wrap 'chmod 755 one; echo dear >one/result'")
		dropped := home.Submit("--stage -w cedar --wrap 'chmod 755 two; echo cheap >two/result'")
		finish(home, kept, "COMPLETED")
		finish(home, dropped, "COMPLETED")
		home.Run("grep 'kept on birch' out")
		birch.KillAgent()
		birch.Run("cd $SITEBOX_DIR/scratch/stage/jobs; mkdir 999; echo stray >999/result") // as if from an earlier cluster
		birch.StartAgent()
		birch.Expect("cat $SITEBOX_DIR/scratch/stage/unclaimed-999-*/result", "stray")
		home.Await("sitebox stage "+kept+" | grep -c 'results .*birch:/srv.*one/result.*permission denied'", "1")
		birch.Refuse("sitebox leave", "results of job "+kept, "--force")
		ash.Host.AddUser("bob", 3001)
		ash.Login("bob").Expect("sitebox stage", "No files are on their way.")
		ash.Login("bob").Refuse("sitebox stage --drop "+dropped, "nothing of job")
		home.Expect("sitebox stage --drop "+dropped, "Deleted the results of job "+dropped+" from cedar.")
		home.Run("chmod 755 one two")
		home.Await("cat one/result; ls two", "dear")
		birch.Await(copies, "")
		cedar.Await(copies, "")
	})

	t.Run("planted links lead nowhere", func(t *testing.T) {
		for _, m := range []*lab.Machine{ash, birch} {
			m.Run("mkdir -m 700 /srv/roots; echo secret >/srv/roots/file")
		}
		home := project(t, ash, "links")
		wait, open := gate(t)
		home.Run("mkdir swapped ../outside; echo 1 >swapped/file; echo 1 >target; ln -s /srv/roots/file in; ln -s /srv/roots was-link")
		job := home.Submit(`--stage -w birch -o out --wrap 'echo up; ` + wait + `; ln -s /srv/roots/file loot; ln -s /srv/roots lootdir
			echo evil | tee swapped/file >target; rm was-link; mkdir was-link; echo evil >was-link/file; cat in 2>&1 | grep -c denied'`)
		home.Await("cat out", "up")
		home.Run("rm -r swapped target; ln -s ../outside swapped; ln -s /srv/roots/file target")
		open()
		finish(home, job, "COMPLETED")
		home.Expect("sed -n 2p out; readlink loot lootdir target; ls ../outside; cat was-link/file swapped.job-*/file", "1\n/srv/roots/file\n/srv/roots\n/srv/roots/file\nevil\nevil")
		home.Run("ln -s /srv/roots/file trap; sbatch --wait --stage -w birch -o trap --wrap 'echo evil; rm -r $PWD ../.ledger; ln -s /srv/roots $PWD; ln -s /srv/roots/file ../.ledger'")
		home.Await("sitebox stage | grep -c 'no longer a directory'", "1")
		home.Run("sitebox stage --drop $(sitebox stage | awk 'END { print $1 }'); ! grep -rs secret .")
		birch.Await(copies+"; ls $SITEBOX_DIR/scratch/stage/jobs/.trash", "")
		for _, m := range []*lab.Machine{ash, birch} {
			m.Expect("ls -A /srv/roots; cat /srv/roots/file", "file\nsecret")
		}
	})

	t.Run("a large tree, though agents are killed", func(t *testing.T) { largeTree(t, ash, birch) })
}

// digest is a command that sums up a tree: names, kinds, modes, times, links and content.
const digest = `{ find . -mindepth 1 ! -type d -printf '%p %y %m %n %l\0' -type f -printf '%p %s %T@\0' -o -type d -printf '%p %m\0' | LC_ALL=C sort -z
	find . -type f -print0 | LC_ALL=C sort -z | xargs -0 cksum; } | cksum`

func largeTree(t *testing.T, ash, birch *lab.Machine) {
	site.Need(t, "script")
	size := "2G"
	if testing.Short() {
		size = "300M"
	}
	home, node := project(t, ash, "large"), birch.Shell
	home.Wrap, node.Wrap, node.T = within(ash, "8m"), within(birch, "8m"), t
	until := func(shell site.Shell, condition string) {
		shell.Run("until " + condition + "; do sleep 0.1; done 2>/dev/null")
	}
	home.Run(`mkdir tree; cd tree; head -c 30000001 /dev/urandom >block; while cat block; do :; done 2>/dev/null | head -c ` + size + ` >big
		for d in $(seq 100); do mkdir $d; (cd $d; for f in $(seq 100); do echo $d $f >$f; done); done
		touch -- $'new\nline' $'\xff\xfe' -rf ' spaced ' 'a\b' '*' "it's" ünï $(printf 'x%.0s' $(seq 255))
		ln -s 1/1 near; ln -s /etc/passwd far; ln -s nothing dangling; ln -s . loop; ln 2/2 hard; mkdir -m 500 empty; chmod 751 block`)
	ash.Write("/srv/job", "#!/bin/bash\ncd tree; "+digest+"; cd ..; mv tree back\n")
	want := home.Run("cd tree; " + digest)

	// The sbatch has a terminal, on which it shows the progress.
	shown := site.TempDir(t) + "/shown"
	submit := home.Command("script -qefc 'sbatch --stage -w birch -o ../large.out /srv/job' " + shown)
	if err := submit.Start(); err != nil {
		t.Fatal(err)
	}
	const midway = "find %s -maxdepth 1 -name '.sitebox-part-*' -size +50M | grep -q ."
	until(node, fmt.Sprintf(midway, "$SITEBOX_DIR/scratch/stage/jobs/*/large/tree")+" && grep -q 'copying to birch: [0-9]*% of' "+shown)
	birch.KillAgent()
	birch.StartAgent()
	until(home, "test -s ../large.out")
	home.Expect("cat ../large.out", want)
	if err := submit.Wait(); err != nil {
		t.Errorf("sbatch: %v", err)
	}
	until(home, fmt.Sprintf(midway, "back"))
	checkMemory(t, ash, birch)
	ash.KillAgent()
	ash.StartAgent()
	until(home, `[ "$(squeue -h; sitebox stage)" = "No files are on their way." ]`)
	checkMemory(t, ash, birch)
	home.Expect("ls -A; cd back; "+digest, "back\ntree\n"+want)
}

// checkMemory looks at the most that the machines' agents and deputies have held.
func checkMemory(t *testing.T, machines ...*lab.Machine) {
	const mostKiB = 128 << 10
	for _, m := range machines {
		measured := 0
		for _, pid := range m.Host.Processes() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			var name string
			var peak int
			_, rest, _ := strings.Cut(string(status), "VmHWM:")
			if _, err := fmt.Sscanf(string(status), "Name: %s", &name); err != nil || !strings.HasPrefix(name, "sitebox") {
				continue
			}
			if _, err := fmt.Sscan(rest, &peak); err == nil {
				measured++
				t.Logf("%s on %s has held %d MiB", name, m.Name, peak>>10)
			}
			if peak > mostKiB {
				t.Errorf("that is over %d", mostKiB>>10)
			}
		}
		if measured < 2 {
			t.Errorf("on %s, the agent and a deputy were not both found", m.Name)
		}
	}
}
