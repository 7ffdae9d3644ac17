//go:build cluster

package stage

import (
	"fmt"
	"testing"

	"sitebox/test/lab"
)

func TestOutputFollowsItsUserHome(t *testing.T) {
	t.Parallel()
	_, ash, birch, _ := lab.Start(t)

	t.Run("as it is written", func(t *testing.T) {
		home := project(t, ash, "live")
		wait, open := gate(t)
		home.Run("echo old >err; echo older >err.link")
		job := home.Run("umask 027; sbatch --parsable -w birch -D /tmp -o $PWD/logs/%j.out -e $PWD/err --wrap 'echo one; echo oops >&2; " + wait + "; echo two >/dev/stdout'")
		home.Await("cat logs/"+job+".out err", "one\noops")
		open()
		finish(home, job, "COMPLETED")
		home.Expect("cat logs/"+job+".out; stat -c '%U %a' logs logs/*", "one\ntwo\nalice 750\nalice 640")
		birch.Expect("find /home/alice $SITEBOX_DIR/scratch/stage/output -type f", "")
	})

	t.Run("from many tasks into one file", func(t *testing.T) {
		home := project(t, ash, "many")
		home.Run("echo 0 >all; sbatch --wait -a 1-12 -x ash -D /tmp -o $PWD/all --open-mode=append --wrap 'echo $SLURM_ARRAY_TASK_ID'")
		home.Expect("sort -n all | xargs", "0 1 2 3 4 5 6 7 8 9 10 11 12")
	})

	t.Run("whole and once, though agents are killed", func(t *testing.T) {
		home := project(t, ash, "killed")
		wait, open := gate(t)
		const block = 200_000
		job := home.Submit(fmt.Sprintf(`-w birch -D /tmp -o $PWD/out --wrap '(%s; touch /tmp/stop) & n=0
			until [ -e /tmp/stop ] || [ $n = 200 ]; do seq $((n*%d+1)) $((n*%[2]d+%[2]d)); n=$((n+1)); sleep 0.1; done; echo $n >&2; wait' -e $PWD/blocks`, wait, block))
		for _, m := range []*lab.Machine{birch, ash, birch} {
			home.Await("test $(stat -c %s out) -gt "+home.Run("stat -c %s out 2>/dev/null || echo 0")+" && echo grows", "grows")
			m.KillAgent()
			m.StartAgent()
		}
		open()
		finish(home, job, "COMPLETED")
		home.Await("sitebox stage", "No files are on their way.")
		home.Run(fmt.Sprintf("seq $(($(cat blocks)*%d)) | cmp - out", block))
	})

	t.Run("when home is back, with the results, before a job that depends on them", func(t *testing.T) {
		home, away := project(t, ash, "off"), project(t, birch, "elsewhere")
		wait, open := gate(t)
		job := home.Submit("--stage -w birch -o out --wrap 'echo before; " + wait + "; echo after; head -c 50M /dev/urandom >big; echo done >result'")
		next := home.Submit("-d afterok:" + job + " -o next --wrap 'cat result'")
		staged := home.Submit("--stage -w cedar -d afterok:" + job + " -o staged --wrap 'cat result'")
		home.Await("cat out", "before")
		ash.Host.Kill()
		open()
		finish(away, job, "COMPLETED")
		away.Await("squeue -h -o %r -j "+staged, "SubmitHostDown:ash")
		birch.KillAgent()
		birch.StartAgent()
		away.Await("sitebox stage | awk '/waiting: ash is off/ { print $1, $3 }' | sort | xargs", job+" output "+job+" results")
		ash.StartAgent()
		finish(home, next, "COMPLETED")
		finish(home, staged, "COMPLETED")
		home.Await("cat out next staged", "before\nafter\ndone\ndone")
	})
}
