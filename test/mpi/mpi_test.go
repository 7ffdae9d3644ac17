//go:build cluster

package mpi

import (
	"os"
	"strings"
	"testing"

	"sitebox/test/site"
)

const rightSum = "4 ranks on 3 nodes sum to 6"

// ways are the commands that start a program: srun, the library's own launcher, and that over ssh.
func (l library) ways() []string { return []string{"srun", l.launcher, l.launcher + " " + l.viaSSH} }

func sumsEveryWay(sh site.Shell, l library) {
	site.Need(sh.T, "ssh")
	// The number of the next step tells whether the launcher made one. Open MPI reports a harmless race of its own.
	for i, nextStep := range []string{"1", "1", "0"} {
		expectInJob(sh, "-N3 -n4", l.ways()[i]+" ./sum 2>err || echo failed; grep -v setpgid err; srun -N1 -n1 printenv SLURM_STEP_ID", rightSum+"\n"+nextStep)
	}
}

// heedsTheUsersNetworks tries the cures for Docker's bridge that people already have in their scripts and files.
func heedsTheUsersNetworks(sh site.Shell, l library) {
	const shun, quietly = "btl_tcp_if_exclude", " 2>err || cat err"
	daemons := map[string]string{"openmpi4": " --mca oob_tcp_if_exclude lo,docker0"} // release 5 crashes on it, wherever it runs
	for _, script := range []string{
		"cp sum a.out; " + l.launcher + " --mca " + shun + " lo,docker0" + daemons[l.name] + " a.out",
		l.launcher + " --mca btl_tcp_if_include 10.78.0.0/16 ./sum",
		"export OMPI_MCA_" + shun + "=lo,docker0; " + l.launcher + " " + l.viaSSH + " ./sum",
		"export OMPI_MCA_" + shun + "=lo,docker0; srun ./sum",
	} {
		expectInJob(sh, "-N3 -n4", script+quietly, rightSum)
	}
	sh.Run("mkdir ~/.openmpi; echo '" + shun + " = lo,docker0' >~/.openmpi/mca-params.conf")
	defer sh.Run("rm -r ~/.openmpi")
	expectInJob(sh, "-N3 -n4", "srun ./sum"+quietly+"; "+l.launcher+" ./sum"+quietly, rightSum+"\n"+rightSum)
}

func TestOnMachinesWithDockersBridge(t *testing.T) {
	sh := lab(t)
	for _, l := range libraries() {
		t.Run(l.name, func(t *testing.T) {
			sh := l.with(sh, t).As("user1")
			overTCP := sh
			overTCP.Setup += "\nexport UCX_TLS=tcp,self" // or else it finds that the hosts have one kernel, and shares memory
			if strings.HasPrefix(l.name, "openmpi") {
				heedsTheUsersNetworks(overTCP, l)
			}
			if l.name != "mpich4" {
				sumsEveryWay(overTCP, l)
				return
			}
			sumsEveryWay(sh, l)
			for _, way := range l.ways() { // over TCP it may never return from MPI_Finalize, whoever starts it
				id := overTCP.Submit("-N3 -n4 -o out.%j --wrap '" + way + " ./sum'")
				sh.Await("head -1 out."+id, rightSum)
				sh.Await("scancel "+id+"; squeue -h", "")
			}
		})
	}
	t.Run("ssh by address", func(t *testing.T) {
		expectInJob(within(sh, t), "-N3", "ssh 10.78.0.3 hostname", "n3")
	})
}

func TestInTheClassroom(t *testing.T) {
	sh := laptop(t, "root")
	for _, l := range libraries() {
		t.Run("sums/"+l.name, func(t *testing.T) { sumsEveryWay(l.with(sh, t).As("user1"), l) })
		t.Run("faults/"+l.name, func(t *testing.T) { endsWhenARankFails(l.with(sh, t).As("user1")) })
		t.Run("habits/"+l.name, func(t *testing.T) { suitsPeoplesHabits(l.with(sh, t).As("user1"), l) })
		if strings.HasPrefix(l.name, "openmpi") {
			t.Run("no libpmix/"+l.name, func(t *testing.T) { saysWhatToInstall(l.with(sh, t)) })
		}
	}
	t.Run("PMI-2", func(t *testing.T) {
		if _, err := os.Stat("/usr/include/slurm/pmi2.h"); err != nil {
			t.Skip("libpmi2 is not installed")
		}
		sh := within(sh, t)
		compile(sh, "gcc", "pmi2", "-lpmi2")
		sh.Expect("srun -Q --mpi=pmi2 -N2 --ntasks-per-node=2 -m cyclic ./pmi2 | sort | sed 's/ in (vector,(0,2,1),(0,2,1))$//'",
			"0 next rank=1; near rank=0;\n1 next rank=2; near rank=1;\n2 next rank=3; near rank=0;\n3 next rank=0; near rank=1;")
	})
	t.Run("variables", func(t *testing.T) {
		sh := within(sh, t)
		const count = `sh -c 'env | grep -cE "^(PMI|MPIR_)"; true'`
		sh.Expect("srun -Q --mpi=none "+count, "0")
		sh.Expect("srun -Q -n2 sh -c '[ $PMI_RANK = 1 ] || srun --overlap -n1 --mpi=none \"$@\"' sh "+count, "0")
		sh.Expect("srun -Q sbatch -Q --wait -o out --wrap 'env >env' >/dev/null; grep -cE '^(PMI|MPIR_)' env; true", "0")
		sh.Expect("srun --mpi=list | tail -n +2 | xargs", "none pmi2 pmix")
		sh.Refuse("srun --mpi=lam true", "none, pmi2, pmix")
	})
	t.Run("the ports are the user's alone", func(t *testing.T) {
		sh := within(sh, t)
		sh.Write("knock", "#!/bin/bash\nexec 3<>/dev/tcp/${PMI_PORT/://}; trap '' PIPE; echo cmd=get_appnum >&3 2>/dev/null; head -1 <&3 2>/dev/null | grep . || echo nothing\n")
		sh.Expect("srun -Q sh -c './knock; setpriv --reuid=user2 ./knock'", "cmd=appnum rc=0 appnum=0\nnothing")
	})
	t.Run("libpmix waits to be asked", func(t *testing.T) {
		sh := libraries()[0].with(sh, t)
		sh.Write("loaded", "#!/bin/sh\ngrep -q libpmix /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/maps && echo yes || echo no\n")
		sh.Expect("srun -Q ./loaded; srun -Q --mpi=pmix ./loaded", "no\nyes")
	})
}

// endsWhenARankFails checks that ranks which would wait for ever are ended, and that nothing of theirs is left.
func endsWhenARankFails(sh site.Shell) {
	const srun = "srun -Q -t2 -N2 --ntasks-per-node=2 "
	sh.Refuse(srun+"./sum abort || { echo status $?; false; }", "rank 3 called MPI_Abort", "\nstatus 7")
	sh.Refuse(srun+"./sum die", "error: MPI rank") // another may notice first, and abort
	sh.Refuse(srun+`sh -c '[ $SLURM_PROCID = 3 ] || exec ./sum'`, "task 3 ended without calling MPI_Init")
	sh.Refuse(srun+`sh -c '[ $SLURM_NODEID = 1 ] || exec ./sum'`, "cannot all meet")
	sh.Refuse("srun -Q -t2 ./sum abort", "MPI_COMM_WORLD") // the library's own words
	sh.Await("squeue -h", "")
}

func suitsPeoplesHabits(sh site.Shell, l library) {
	sh.Expect("srun -Q -t2 -N2 -n4 -m cyclic ./sum", "4 ranks on 2 nodes sum to 6")
	if l.name != "mpich4" { // it shuts its socket down, for the shell too
		sh.Expect("srun -Q -t2 -N2 sh -c './sum && ./sum'", "2 ranks on 2 nodes sum to 1\n2 ranks on 2 nodes sum to 1")
	}
	// A program that aborts leaves a lone shell. One on a terminal is alone, however many tasks were asked for.
	sh.Expect("srun -Q -t2 -n1 sh -c './sum abort; echo $?; ./sum' 2>/dev/null", "7\n1 ranks on 1 nodes sum to 0")
	site.Need(sh.T, "script")
	sh.Expect("echo './sum >alone; "+l.launcher+" -n 2 ./sum >two </dev/null; exit' | script -qec 'srun -Q -t2 -N1 -n2 --pty sh' /dev/null >/dev/null; cat alone two",
		"1 ranks on 1 nodes sum to 0\n2 ranks on 1 nodes sum to 1")
}

func saysWhatToInstall(sh site.Shell) {
	sh.Setup += "\nexport SITEBOX_LIBPMIX=/nowhere/libpmix.so.2"
	sh.Refuse("srun -Q -t2 -N2 ./sum >out", "install libpmix2", "mpirun")
	sh.Expect("cat out; srun -Q -N2 echo others run", "others run\nothers run")
	sh.Refuse("srun -Q --mpi=pmix true", "install libpmix2")
}

func TestWithoutRoot(t *testing.T) {
	site.Need(t, "ssh", "scp")
	sh := laptop(t, "user1")
	t.Run("ssh", func(t *testing.T) {
		expectInJob(within(sh, t), "-w n1,n2", "scp job.sh n2:$PWD/copy && cmp job.sh copy && ssh n2 printenv SLURMD_NODENAME", "n2")
	})
	for _, l := range libraries()[:2] {
		t.Run(l.name, func(t *testing.T) {
			expectInJob(l.with(sh, t), "-N3", "srun ./sum", "3 ranks on 3 nodes sum to 3")
		})
	}
}
