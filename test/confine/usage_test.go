//go:build cluster

package confine

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

// seconds turns sacct's MM:SS.mmm into a number.
const seconds = ` | awk -F: '{print $1 * 60 + $2}'`

func TestUsage(t *testing.T) {
	s := site.Start(t)
	sh := withBurn(t, s.Shell)
	field := func(step, name string) string { return "sacct -nP --units=M -j " + step + " -o " + name }

	t.Run("a job shorter than a second", func(t *testing.T) {
		sh.T = t
		batch := run(sh, "", "burn mem=80 read=20 write=30 cpu=300").id + ".batch"
		between(sh, field(batch, "TotalCPU")+seconds, 0.3, 0.59) // not counted twice
		between(sh, field(batch, "MaxRSS"), 80, 90)
		between(sh, field(batch, "MaxDiskRead"), 20, 21)
		between(sh, field(batch, "MaxDiskWrite"), 30, 31)
	})

	t.Run("tasks on two nodes", func(t *testing.T) {
		sh.T = t
		id := sh.Submit(`-w n1,n2 -n3 -o out --wrap 'srun sh -c "exec burn mem=\$((SLURM_PROCID * 40 + 20)) map=500 cpu=400 until=go"'`)
		sh.Await("cat out", "up\nup\nup")
		check := func(command string) {
			between(sh, command+"MaxRSS", 100, 105)
			between(sh, command+"AveRSS", 60, 65)
			between(sh, command+"MaxVMSize", 600, 650)
			sh.Expect(command+"NTasks,MaxRSSTask,MaxRSSNode", "3|2|n2")
			sh.Expect(command+"TRESUsageInMinTask | grep -o ',mem=.'", ",mem=0")
			between(sh, command+`TRESUsageInTot | sed 's/.*,mem=\([^,]*\).*/\1/'`, 180, 195)
		}
		sh.Await("squeue -hs -o %i | grep -cx "+id+".0", "1")
		check("sstat -nP --units=M -j " + id + " -o ")
		s.Kill("n1", "n2")
		s.Restart()
		check("sstat -nP --units=M -j " + id + ".0 -o ")
		sh.Expect("seff "+id+" | grep -c -e 'State: RUNNING' -e 'CPU Utilized: 00:00:0[12]'", "2")
		sh.Run("touch go")
		sh.Await("sacct -nPX -o State -j "+id, "COMPLETED")
		check(field(id+".0", ""))
		between(sh, field(id+".0", "TotalCPU")+seconds, 1.2, 2)
		report := regexp.MustCompile(`^Job ID: \d+\nCluster: classroom\nUser/Group: \S+/\S+\nState: COMPLETED \(exit code 0\)\nNodes: 2\nCores per node: 1
CPU Utilized: 00:00:0[12]\nCPU Efficiency: \d+\.\d\d% of \S+ core-walltime\nJob Wall-clock time: \S+
Memory Utilized: (18|19|2\d)\d\.\d\d MB\nMemory Efficiency: 1\d\.\d\d% of 1.46 GB$`)
		if said := sh.Run("seff " + id); !report.MatchString(said) {
			t.Errorf("seff printed:\n%s", said)
		}
	})

	t.Run("the processes of steps", func(t *testing.T) {
		sh.T = t
		sh.Write("own", `sleep 600 & echo $SLURM_JOB_ID.0 $SLURMD_NODENAME $(printf '%s\n' $$ $! | sort -n | paste -sd,); wait`)
		id := sh.Submit("-N2 -o pids --wrap 'srun bash own'")
		defer sh.Run("scancel " + id)
		sh.Await("grep -c , pids", "2")
		sh.Await("sstat -ni -P "+id+" | tr '|' ' '", sh.Run("sort pids"))
		sh.Expect("ps -o comm= -p $(sstat -ni -P -o Pids "+id+".batch) | grep -c srun", "1")
		sh.As("user1").Refuse("sstat -i "+id, "Access/permission denied")
	})

	t.Run("a task is all of its processes", func(t *testing.T) {
		sh.T = t
		id := sh.Submit(`-o both --wrap 'burn mem=50 until=end & burn mem=50 until=end; wait'`)
		sh.Await("cat both", "up\nup")
		between(sh, "sstat -nP --units=M -o MaxRSS -j "+id+".batch", 95, 110) // a cgroup's figure lags a little
		sh.As("user1").Refuse("sstat -a "+id, "Access/permission denied")
		sh.Run("touch end")
		sh.Await("sacct -nPX -o State -j "+id, "COMPLETED")
		between(sh, field(id+".batch", "MaxRSS"), 95, 110)
	})

	t.Run("what ssh starts", func(t *testing.T) {
		site.Need(t, "ssh")
		sh.T = t
		id := run(sh, "-w n1,n2", `b=$(type -P burn); srun -N1 -n1 sh -c 'exit 3' 2>/dev/null
			ssh n2 $b mem=90 cpu=500; ssh n2 $b mem=60 cpu=500; ssh n1 "$b cpu=500 until=never >$PWD/left 2>&1 &"; until [ -s left ]; do sleep 0.1; done`).id
		sh.Await("sacct -nP -o JobID,State,NodeList -j "+id+" | sed -n 's/^[0-9]*.\\(batch\\|extern\\)/\\1/p'", "batch|COMPLETED|n1\nextern|COMPLETED|n[1-2]")
		between(sh, field(id+".extern", "TotalCPU")+seconds, 1.5, 3)
		between(sh, field(id, "TotalCPU -X")+seconds, 1.5, 5)
		between(sh, field(id+".extern", "MaxRSS"), 90, 130) // the larger visit with its server, and not both visits
		sh.Expect(field(id+".extern", "MaxRSSNode")+"; "+field(id, "DerivedExitCode -X"), "n2\n3:0")
	})

	t.Run("mistakes", func(t *testing.T) {
		sh.T = t
		sh.Refuse("seff 7", "Job not found.")
		sh.Refuse("seff x", "is not the id of a job")
		sh.Refuse("sstat", "any jobs to stat")
		sh.Expect("sstat -n 7", "sstat: error: couldn't get steps for job 7")
	})

	t.Run("an srun that is its own job", func(t *testing.T) {
		site.NeedUsers(t)
		sh.T = t
		sh.Refuse("srun -J alone --mem=50M burn mem=100", "It had 50 MB", "task 0: Out Of Memory")
		sh.Await("sacct -nP -S now-1hour --name=alone -o State,ExitCode", overMemory+"\n"+overMemory)
	})

	t.Run("binding", func(t *testing.T) {
		sh.T = t
		const gpus = ` sh -c 'echo $SLURM_PROCID:$CUDA_VISIBLE_DEVICES' | sort | xargs`
		run(sh, "-p pg --gpus=2 --ntasks-per-gpu=2", "srun"+gpus+"; srun --gpu-bind=map_gpu:1,0"+gpus+"; srun --gpu-bind=none"+gpus).
			printed("0:0 1:0 2:1 3:1\n0:1 1:0 2:1 3:0\n0:0,1 1:0,1 2:0,1 3:0,1")
		sh.Expect("srun -w n1 -n2 --cpu-bind=v,map_cpu:1,0 true", "cpu-bind=MASK - n1, task  0  0: mask 0x2 set\ncpu-bind=MASK - n1, task  1  1: mask 0x1 set")
		sh.Refuse("srun --cpu-bind=map_cpu:3 true", "outside of job step allocation")
		sh.Refuse("srun --cpu-bind=shelves true", "is not none, threads")
		sh.Expect("srun -w n1 --cpu-freq=low true", "slurmstepd: error: --cpu-freq has no effect on n1: its CPUs are simulated")
	})

	t.Run("SIGTERM ends an srun that waits for a FIFO", func(t *testing.T) {
		sh.T = t
		sh.Run("mkfifo fifo; srun -J fifo -i fifo cat >/dev/null 2>&1 & echo $! >pid")
		sh.Await("squeue -hs -n fifo | wc -l", "1")
		sh.Run("kill $(cat pid)")
		sh.Await("squeue -h -n fifo", "")
	})
}

func TestGPUUsage(t *testing.T) {
	node := standin.New(t, standin.Machine{Cards: standin.A100s(2)}).Start("")
	sh := withBurn(t, node.Shell)
	sh.Await("sinfo -h -o %G", "gpu:a100:2")
	id := sh.Submit(`--gpus=2 -o out --wrap 'srun sh -c "echo \$\$; exec burn until=go"'`)
	sh.Await("tail -1 out", "up")
	pid, _ := strconv.Atoi(sh.Run("head -1 out"))
	node.Change(func(m *standin.Machine) {
		m.Cards[1].Load, m.Cards[1].Joules, m.Cards[1].Processes = 80, 5000, []standin.Process{{PID: pid, Memory: 2048, Kind: "C"}}
	})
	sh.Await("sstat -nP -j "+id+" -o TRESUsageInMax | grep -o 'gpumem=[^,]*'; seff "+id+" | grep WARN", "gpumem=2G\nWARNING: held but idle: GPU 0 on g1")
	sh.Run("touch go")
	sh.Await("sacct -nPX -o State -j "+id, "COMPLETED")
	between(sh, "sacct -nPX -o ConsumedEnergyRaw -j "+id, 5000, 50000) // this machine's own processors may add some
	between(sh, "sacct -nP -o TRESUsageInMax -j "+id+`.0 | sed 's/.*gpuutil=\([0-9]*\).*/\1/'`, 1, 80)
	said := sh.Run("seff " + id)
	for _, line := range []string{"GPUs: 2", "GPU Memory Utilized: 2.00 GB", "GPU Memory Efficiency: 2.50% of 80.00 GB", "held but idle: GPU 0 on g1\n"} {
		if !strings.Contains(said, line) {
			t.Errorf("seff does not say %q:\n%s", line, said)
		}
	}
}
