//go:build cluster

package steps

import (
	"path/filepath"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/test/site"
)

func TestOptions(t *testing.T) {
	shared := site.Start(t)
	// Each script runs in an allocation of two tasks on each of two nodes.
	for name, c := range map[string]struct{ script, want string }{
		"each node has its own TMPDIR, unless the script picks one": {
			`srun -n2 sh -c '[ -O "$TMPDIR" ] && echo $TMPDIR' | sort -u | wc -l; TMPDIR=/var/tmp srun -n1 printenv TMPDIR`, "2\n/var/tmp",
		},
		"sbcast into TMPDIR": {
			`head -c 3000000 /dev/urandom >big; sbcast big $TMPDIR/copy; sbcast big $TMPDIR; srun -n2 sh -c 'cmp big $TMPDIR/copy && ls $TMPDIR' | sort | xargs`,
			"big big copy copy",
		},
		"bcast": {
			`printf '#!/bin/sh\necho ${0#$TMPDIR/}' >tool; chmod +x tool; srun -n2 --bcast ./tool | sed s/$SLURM_JOB_ID/ID/`,
			"slurm_bcast_ID.0\nslurm_bcast_ID.0",
		},
		"prologs and epilogs": {
			`printf '#!/bin/sh\necho export A=$SLURM_PROCID; echo unset B; echo print hello' >pro; printf '#!/bin/sh\necho "$*" >>ran' >epi; chmod +x pro epi
			B=b srun -n1 --task-prolog=pro --task-epilog=./epi --prolog=./epi --epilog=./epi sh -c 'echo $A$B'; cat ran`,
			"hello\n0\nsh -c echo $A$B\n\nsh -c echo $A$B",
		},
		"unbuffered tasks write to a terminal that changes nothing": {
			`srun -n1 -u sh -c 'test -t 1 && echo yes' | od -An -c | xargs`, "y e s n",
		},
		"one rank's output": {`srun -o 2 printenv SLURM_PROCID; srun -o none echo lost; srun -o 9 true 2>&1 | grep -c "no rank 9"`, "2\n1"},
		"labelled files in a new directory": {
			`srun -l -o logs/%N.out printenv SLURM_LOCALID; sort logs/n2.out`, "2: 0\n3: 1",
		},
		"input files for each task": {`echo a >in.0; echo b >in.1; srun -n2 -i in.%t -l cat | sort`, "0: a\n1: b"},
		"wait":                      {`srun -Q -W1 sh -c 'exec sleep $((SLURM_PROCID * 600))' 2>/dev/null; echo $?`, "137"},
		"preserve-env":              {`srun -n1 printenv SLURM_NTASKS; srun -n1 -E printenv SLURM_NTASKS`, "1\n4"},
		"a missing directory": {
			`srun -n1 -D /no/where pwd 2>&1 | grep -c "/no/where: No such file"`, "1",
		},
		"a command is found without PATH": {
			`mkdir bin; cp /bin/echo bin/mine; PATH=$PWD/bin:$PATH srun -n1 --export=NONE mine found`, "found",
		},
		"what a task leaves behind does not hold the step up": {`srun -n1 sh -c 'setsid sleep 600 & echo over'`, "over"},
	} {
		t.Run(name, func(t *testing.T) {
			s := within(shared, t)
			s.Write("job", "#!/bin/bash\n"+c.script)
			s.Expect("sbatch -Q --wait -w n1,n2 -N2 --ntasks-per-node=2 -o out job; cat out", c.want)
		})
	}

	t.Run("each task is told of its own GPUs", func(t *testing.T) {
		within(shared, t).Expect(`srun -Q -w n3 -n2 --gpus-per-task=1 sh -c 'echo $CUDA_VISIBLE_DEVICES $SLURM_STEP_GPUS' | sort`, "0 0\n1 1")
	})
	t.Run("a login bash keeps the cluster's commands", func(t *testing.T) {
		s := within(shared, t).As("user1")
		s.Write("job", "#!/bin/bash -l\n{ type -p srun; type -p ssh; } >found")
		s.Expect(`sbatch -Q --wait --export=NONE -w n1 -o out job; sed "s|$SITEBOX_DIR/||" found`, "bin/srun\nshims/ssh")
	})
	t.Run("an arbitrary layout keeps its order and repeats", func(t *testing.T) {
		const where, want = " -l printenv SLURMD_NODENAME | sort | xargs", "0: n2 1: n1 2: n2"
		s := within(shared, t)
		s.Write("hosts", "n2\nn1\nn2\n")
		s.Expect("srun -Q -m arbitrary -w n2,n1,n2"+where, want)
		s.Expect("SLURM_HOSTFILE=hosts srun -Q -n3"+where, want)
		s.Expect("salloc -Q -w n1,n2 --ntasks-per-node=2 srun -n3 -m arbitrary -w n2,n1,n2"+where, want)
	})
	t.Run("tasks on every node have time to tidy up", func(t *testing.T) {
		s := within(shared, t)
		s.Write("task", "#!/bin/sh\ntrap 'sleep 0.2; echo tidied; exit' TERM; echo >>up; while :; do sleep 0.05; done")
		job := s.Submit("-N3 -o out --wrap 'srun ./task; echo not reached'")
		s.Await("wc -l <up", "3")
		s.Run("scancel " + job)
		s.Await("sacct -nP -j "+job+".0 -o JobID,State | grep -c '0|CANCELLED$'; squeue -h", "1")
		s.Expect("grep -c tidied out; grep -c 'STEP.*CANCELLED' out", "3\n1")
	})
	t.Run("a suspended job's tasks stop on every node", func(t *testing.T) {
		s := within(shared, t)
		job := s.Submit(`-N3 --wrap 'srun sh -c "echo \$\$ >>pids; exec sleep 600"'`)
		const states = `for pid in $(cat pids); do cut -d" " -f3 /proc/$pid/stat; done | xargs`
		s.Await(states, "S S S")
		s.Run("scontrol suspend " + job)
		s.Await(states, "T T T")
		s.Run("scontrol resume " + job)
		s.Await(states, "S S S")
		s.Run("scontrol suspend " + job + "; scancel " + job)
		s.Await("squeue -h", "")
	})
	t.Run("an srun that runs out of time is a TIMEOUT", func(t *testing.T) {
		s := within(shared, t)
		srun := background(t, s.Command("exec srun -N2 -J late sh -c 'touch up.$SLURM_PROCID; exec sleep 600' 2>said"))
		s.Await("ls up.* | wc -l", "2")
		agent := client.New(sitedir.Dir(filepath.Join(s.Dir, "n1"))) // no command gives a limit of less than a minute
		defer agent.Close()
		shorten := api.JobControl{Action: api.Update, Filter: api.Filter{Names: []string{"late"}}, Change: api.JobChange{TimeLimit: new(time.Second)}}
		if failures, err := api.Control.Call(t.Context(), agent, shorten); err != nil || len(failures) > 0 {
			t.Fatal(failures, err)
		}
		_ = srun.Wait()
		s.Expect("squeue -h -t all -n late -o %T; grep -c 'DUE TO TIME LIMIT' said", "TIMEOUT\n1")
	})
	t.Run("a step counts what its tasks used", func(t *testing.T) {
		s := within(shared, t)
		job := s.Submit(`--wait -o out -n2 --wrap 'srun true; srun dd if=/dev/zero of=/dev/null bs=64M count=1'`)
		s.Expect("sacct -nP --units=M -j "+job+" -o JobID,MaxRSS | awk -F'|' '$1 ~ /[.][01]/ { print int($2 / 8) }' | xargs", "0 8")
	})
}
