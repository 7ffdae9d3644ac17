//go:build cluster

package confine

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

// makeDevices makes the files of the shuffled GPUs. No driver is behind them, so opening one fails either way, but in different words.
const makeDevices = `rm -f /dev/nvidia*; for n in 0 1 2; do mknod -m 666 /dev/nvidia$n c 195 $n; done`

const overMemory = "OUT_OF_MEMORY|0:125"

// checkLimits is for a node, g1, with at least two CPUs and the shuffled GPUs. Root has a shell there, and so has an ordinary user.
func checkLimits(t *testing.T, root, user site.Shell) {
	root.Await("sinfo -h -o %G", "gpu:a100:3")
	for name, check := range map[string]func(root, user site.Shell){
		"memory": checkMemory, "cores": checkCores, "devices": checkDevices, "processes": checkProcesses,
	} {
		t.Run(name, func(t *testing.T) {
			root.T, user.T = t, t
			check(root, user)
		})
	}
}

func checkMemory(_, user site.Shell) {
	run(user, "--mem=60M", "burn mem=30 && echo fits; burn mem=100").
		said("fits", "Detected 1 oom_kill event in StepId=JOB.batch", "It had 60 MB on g1").ended(overMemory, overMemory)
	run(user, "--mem=80M", "srun burn mem=120; echo srun $?").
		said("StepId=JOB.0", "It had 80 MB", "g1: task 0: Out Of Memory", "srun 1").ended(overMemory, "COMPLETED|0:0", overMemory)
	run(user, "--mem=200M", "srun --mem=50M burn mem=80; burn mem=80").
		said("It had 50 MB").ended("COMPLETED|0:0", "COMPLETED|0:0", overMemory)
}

func checkCores(_, user site.Shell) {
	if user.Run("sinfo -h -o %Z") != "1" {
		user.T.Skip("it counts on cores with one thread")
	}
	run(user, "-c1", "burn cpus=all").printed("cpus 1")
	run(user, "-n2", `burn cpus=all; srun --exact -n1 burn cpus=all
		srun grep Cpus_allowed_list /proc/self/status | sort -u | wc -l
		srun --cpu-bind=none nproc`).printed("cpus 2\ncpus 1\n2\n2\n2")
}

func checkDevices(_, user site.Shell) {
	const probe = `cat >probe <<'EOF'
echo "[$CUDA_VISIBLE_DEVICES]" $(for n in 0 1 2; do cat /dev/nvidia$n 2>&1 | grep -q permitted || echo nvidia$n; done)
EOF`
	user.Run(probe)
	run(user, "", "sh probe").printed("[]")
	holder := user.Submit("--gpus=1 --mem=50M -o /dev/null --wrap 'sleep 600'")
	user.Await("squeue -h -o %T -j "+holder, "RUNNING")
	run(user, "--gpus=2 --mem=200M", `echo $SLURM_JOB_GPUS; sh probe
		srun -O -n2 --gpus-per-task=1 sh probe | sort
		srun --gpus=1 sh probe
		srun --gres=none sh probe`).printed("1,2\n[0,1] nvidia0 nvidia1\n[0] nvidia0 nvidia1\n[1] nvidia0 nvidia1\n[0] nvidia0\n[]")
	user.Run("scancel " + holder)
}

func checkProcesses(root, user site.Shell) {
	root.Run("sitebox config set confine.processes 64")
	defer root.Run("sitebox config set confine.processes 0")
	j := run(user, "", "burn daemon=$SLURM_JOB_ID.pid; exec burn fork=200").printed("forked 62")
	user.Expect("test -e /proc/$(cat "+j.id+".pid) || echo gone", "gone")
}

// privateDev gives this process's mount namespace a copy of /dev.
const privateDev = `set -e; mkdir dev; mount -t tmpfs -o mode=755 dev dev; cp -ax /dev/. dev
	for sub in pts shm; do mount --rbind /dev/$sub dev/$sub; done; mount --move dev /dev; `

func TestThisMachine(t *testing.T) {
	site.NeedUsers(t)
	if runtime.NumCPU() < 2 {
		t.Skip("it needs two CPUs")
	}
	site.Shell{T: t, Work: site.TempDir(t), Setup: ":"}.Run(privateDev + makeDevices)
	root := withBurn(t, shuffled(t).Start("").Shell)
	root.Await("sitebox status | grep -o 'which limits.*'", "which limits cores, memory, processes, gpus.")
	checkLimits(t, root, root.As("user1"))
	t.Run("while the driver does not answer", func(t *testing.T) {
		root.T = t
		root.Run("mknod -m 666 /dev/nvidiactl c 195 255")
		defer root.Run("rm /dev/nvidiactl")
		down := standin.New(t, standin.Machine{Init: standin.NotLoaded}).Start("")
		down.Refuse("srun -Q --mem=50 cat /dev/nvidia1", "Operation not permitted")
	})
	t.Run("apptainer", func(t *testing.T) {
		root.T = t
		checkContainer(t, root.As("user1"))
	})
}

func checkContainer(t *testing.T, user site.Shell) {
	bin := filepath.Join(os.Getenv("SITEBOX_TEST_PREFIX"), "apptainer", "bin")
	site.Need(t, filepath.Join(bin, "apptainer"), "busybox")
	user.Run(`mkdir -p image/{bin,dev,etc,home,proc,sys,tmp,var/tmp}; touch image/etc/{passwd,group,hosts,resolv.conf}; echo inside >image/where
		cp "$(type -P burn)" "$(type -P busybox)" image/bin; ln -s busybox image/bin/sh`)
	run(user, "-c1 --mem=150M", `PATH=`+bin+`:$PATH
		apptainer -s exec image sh -c 'cat /where; burn cpus=all mem=50 && cat /dev/nvidia0; burn mem=300'`).
		said("inside\ncpus 1\n", "Operation not permitted", "It had 150 MB").ended(overMemory, overMemory)
}

func TestWithoutRootTheStatusSaysThatNothingIsEnforced(t *testing.T) {
	user := site.Shell{T: t, Work: site.TempDir(t), Setup: ". site/env 2>/dev/null"}.As("user1")
	user = withBurn(t, user)
	user.Run(site.Binary() + " demo --dir site --detach")
	defer user.Run(site.Binary() + " demo --dir site --stop")
	if said := user.Run("sitebox status"); !strings.Contains(said, "no limits enforced (cgroups need root or delegation)") {
		t.Errorf("the status is:\n%s", said)
	}
	j := run(user, "--mem=50M", "burn daemon=pid mem=100")
	j.ended("COMPLETED|0:0", "COMPLETED|0:0")
	user.Expect("test -e /proc/$(cat pid) || echo gone", "gone")
	between(user, "sacct -nP --units=M -o MaxRSS -j "+j.id+".batch", 100, 115)
}

// A process that the freezer of the first version holds does not die of SIGKILL until it is thawed.
func TestAnUnkillableProcessClosesItsNodeUntilItDies(t *testing.T) {
	site.NeedUsers(t)
	s := site.Start(t)
	freezer, err := s.Try(`dir=/sys/fs/cgroup/freezer$(sed -n 's/.*:freezer://p' /proc/self/cgroup)/sitebox-test-$$; mkdir $dir && echo $dir`)
	if err != nil {
		t.Skipf("it needs the freezer of cgroup v1: %s", freezer)
	}
	thaw := "echo THAWED >" + freezer + "/freezer.state"
	defer s.Await(thaw+"; rmdir "+freezer, "")
	s.Run("sitebox config set confine.unkillable_after 1s")
	id := s.Submit(`-w n2 --wrap 'sleep 600 & echo $! >` + freezer + `/cgroup.procs; echo FROZEN >` + freezer + `/freezer.state
		until grep -q FROZEN ` + freezer + `/freezer.state; do sleep 0.01; done; exit 3'`)
	closed := func() {
		s.Await("sinfo -h -n n2 -o %E", "unkillable process of job "+id)
		s.Await("squeue -h -j "+id+"; sacct -nP -o State,ExitCode -j "+id, "FAILED|3:0\nFAILED|3:0")
	}
	closed()
	s.Refuse("sitebox doctor", "FAULT    n2 takes no jobs: unkillable process of job "+id)
	next := s.Submit("-w n2 --wrap true")
	s.Kill("n2")
	s.Restart()
	closed()
	s.Run("srun -w n3 true") // by when the planner has had its turn
	s.Expect("squeue -h -o %T -j "+next, "PENDING")
	s.Run(thaw)
	s.Await("sacct -nPX -o State -j "+next, "COMPLETED")
	s.Await("sinfo -h -n n2 -o %T", "idle")
}
