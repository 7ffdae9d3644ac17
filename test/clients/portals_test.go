//go:build cluster

package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

func batchspawner(sh shell) {
	sh.script(`echo ${HOME:+home}; srun sh -c 'echo $TOKEN ${OTHER-unset}; sleep 600'`, "--output="+sh.Work+"/spawner_%j.log", "--job-name=spawner-jupyterhub",
		"--chdir="+sh.Work, "--export=PATH,TOKEN", "--get-user-env=L", "--partition=pg", "--time=00:05:00", "--mem=100", "--gres=gpu:1", "--cpus-per-task=1")
	job := sh.match(`cd /; TOKEN=secret OTHER=x sbatch --parsable <"$OLDPWD/job.sh"`, `(\d+)`)
	sh.Await("cat spawner_"+job+".log", "home\nsecret unset")
	// The hub runs each command under sudo, which resets PATH.
	sh.Expect(`sq=$(command -v squeue); PATH=/usr/bin:/bin $sq -h -j `+job+" -o '%T %B'", "RUNNING n3")
	sh.Expect("squeue -h -j "+sh.Submit("--hold --wrap=true")+" -o '%T %B'", "PENDING n/a")
	sh.Expect("scancel "+job, "")
	sh.Await("squeue -h -j "+job+" -o '%T %B'", "")
}

func openOnDemand(sh shell) {
	const unit, cluster = "\x1f", " -M classroom"
	sh.script("sleep 600")
	submit := func(options string) string {
		return sh.match("sbatch "+options+" --parsable"+cluster+" <job.sh", `(\d+);classroom`)
	}
	job := submit("--export NONE -J desktop -p pg --gpus-per-node 1 -n 1 -t 01:00:00 -A lab --qos normal --no-requeue -D $PWD -i /dev/null -o out -e err")
	held := submit(fmt.Sprintf("--export ALL -H --requeue --mail-user a@example.org --mail-type BEGIN --begin 2037-01-01T00:00:00 -a 1-2 -d afterok:%s:%[1]s", job))
	submit("--export PATH,HOME -d after:" + held + " -d afternotok:" + held + " -d afterany:" + held)
	sh.has(submit("--priority 5 --begin 2037-01-01T00:00:00"), "Priority=5")
	sh.reaches(job, "RUNNING")

	fields := strings.Fields(`Account JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes EndTime Dependency Feature ArrayJobID GroupName GroupID
		OverSubscribe Sockets JobArrayID Cores Name Threads Comment ArrayTaskID TimeLimit TimeLeft MinMemory TimeUsed ReqNodes NodeList Command
		Contiguous QOS Partition PriorityLong Reason StartTime StateCompact State UserName UserID Reservation SubmitTime WCKey Licenses ExcNodes
		CoreSpec Nice SchedNodes SCT WorkDir tres-alloc tres-per-node`)
	row := sh.match(`squeue --all --states=all --noconvert -O '`+strings.Join(fields, ":"+unit+",")+":"+unit+`' -u "$(id -un)" -j `+job+cluster,
		`CLUSTER: classroom\n(?:[^\x1f\n]+\x1f){50}\n((?:[^\x1f\n]*\x1f){50})`)
	for field, want := range map[string]string{
		"JobID": job, "Name": "desktop", "StateCompact": "R", "BatchHost": "n3", "TimeLimit": "1:00:00", "MinMemory": "500M", "tres-per-node": "gres/gpu:1",
	} {
		if got := strings.Split(row, unit)[slices.Index(fields, field)]; got != want {
			sh.T.Errorf("%s is %q, want %q", field, got, want)
		}
	}
	sh.match("sacct -P --delimiter '"+unit+"' -n --units G --allocations -o User,Group,JobId,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,"+
		"TotalCPU,MaxRSS,Partition,Submit,Start,End,ReqTRES --state R -j "+job+" -S now-1hour -E now+1hour"+cluster, strings.Join([]string{
		`[^\x1f]+`, `[^\x1f]+`, job, "desktop", `[\d:]{8}`, `0\.49G`, "1", "1", "01:00:00", "RUNNING", `[\d:.]+`, "", "pg", `[\dT:-]{19}`, `[\dT:-]{19}`,
		"Unknown", `billing=1,cpu=1,gres/gpu=1,mem=0\.49G,node=1`,
	}, unit))

	sh.Expect("sinfo -aho %F/%C"+cluster, "1/2/0/3/1/11/0/12")
	sh.Expect("sinfo -ahNO nodehost:100,gres:512,gresused:512,statelong"+cluster+" | tr -s ' ' | uniq",
		"n1 (null) gpu:0 idle \nn2 (null) gpu:0 idle \nn3 gpu:a100:2 gpu:a100:1(IDX:0) mixed ")
	sh.Expect("sinfo -ho '\x1e%c\x1f%n\x1f%f'"+cluster+" | sort", "\x1e4\x1fn1\x1fintel,fast\n\x1e4\x1fn2\x1fintel\n\x1e4\x1fn3\x1famd")
	const pairs = `(?: \w+=\S+)*`
	sh.match("scontrol show part -o"+cluster, `(?:\n?PartitionName=p[sg]`+pairs+` AllowAccounts=ALL AllowQos=ALL`+pairs+` TRES=\S+){2}`)
	sh.Expect(fmt.Sprintf("scontrol release %s%s && scontrol hold %[1]s%[2]s && scancel %[3]s%[2]s", held, cluster, job), "")
	sh.has(held, "Priority=0")
	sh.Refuse("scontrol hold 99"+cluster, "Invalid job id specified")
	sh.Refuse("scontrol release 99"+cluster, "Invalid job id specified")
}

func lightning(sh shell) {
	sh.Expect(`sbatch -QW -o plain --wrap 'echo ${SLURM_NTASKS-unset}'; cat plain`, "unset")
	sh.Expect(`srun -Q bash -c 'echo $SLURM_JOB_NAME'`, "bash")
	sh.Write("rank", `#!/bin/bash
first=$(scontrol show hostnames $SLURM_STEP_NODELIST | head -n1)
echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURM_NTASKS $SLURM_NTASKS_PER_NODE $SLURM_NODELIST $first $SLURMD_NODENAME >rank$SLURM_PROCID
[[ $SLURM_RESTART_COUNT || $SLURM_PROCID != 0 ]] && exit
trap 'scontrol requeue $SLURM_JOB_ID' USR1
touch ready
while :; do sleep 0.05; done
`)
	job := sh.batch("srun ./rank", "--nodes=2", "--ntasks-per-node=2", "--nodelist=n1,n2", "--signal=SIGUSR1@90", "-o out")
	sh.Await("ls ready && cat rank0 rank3", "ready\n0 0 0 4 2 n[1-2] n1 n1\n3 1 1 4 2 n[1-2] n1 n2")
	sh.Expect("scancel -s USR1 "+job, "")
	sh.reaches(job, "COMPLETED")
	sh.has(job, "Restarts=1")
	sh.Expect(`srun -Q -n2 --gres=gpu:2 printenv CUDA_VISIBLE_DEVICES`, "0,1\n0,1")
}

func torch(sh shell) {
	job := sh.batch(`head=$(scontrol show hostnames $SLURM_JOB_NODELIST); srun --nodes=1 --ntasks=1 -w $head printenv SLURMD_NODENAME CUDA_VISIBLE_DEVICES`,
		"--ntasks=1", "--nodes=1", "--gpus-per-task=1", "-o out")
	sh.reaches(job, "COMPLETED")
	sh.Expect("cat out", "n3\n0")
	address := sh.match("srun -Q --nodes=1 --ntasks=1 -w n2 hostname --ip-address", `([\d.]+)(?: .*)?`)
	if address == "127.0.1.1" {
		sh.T.Errorf("n2 calls itself %s, at which no other node can reach it", address)
	}
	sh.Expect("sinfo --format %P,%m --noconvert", "PARTITION,MEMORY\nps*,4000\npg,4000")
	sh.match("sacct --parsable2 -j "+job, `JobID\|JobName\|Partition\|Account\|AllocCPUS\|State\|ExitCode\n`+job+`\|job\.sh\|ps\|\w+\|1\|COMPLETED\|0:0(?s:.*)`)
	var accounted struct {
		Jobs []struct {
			ID    json.Number `json:"job_id"`
			State struct{ Current []string }
		}
	}
	var queued struct {
		Jobs []struct {
			State     []string `json:"job_state"`
			Resources struct {
				Nodes []struct {
					Name   string `json:"nodename"`
					CPUs   int    `json:"cpus_used"`
					Memory int    `json:"memory_allocated"`
				} `json:"allocated_nodes"`
			} `json:"job_resources"`
		}
	}
	if err := errors.Join(json.Unmarshal([]byte(sh.Run("sacct --json -S1970-01-01-00:00:01 -j "+job)), &accounted),
		json.Unmarshal([]byte(sh.Run("squeue --json -t all -j "+job)), &queued)); err != nil {
		sh.T.Fatal(err)
	}
	if got, want := fmt.Sprint(accounted, queued), "{[{"+job+" {[COMPLETED]}}]} {[{[COMPLETED] {[{n3 1 500}]}}]}"; got != want {
		sh.T.Errorf("the JSON holds %s, want %s", got, want)
	}
	sh.script("true", "--nodes=1", "hetjob", "--nodes=1")
	sh.Refuse("sbatch job.sh", "heterogeneous jobs are not supported")
}

// launchers sends the lines with which mpirun and mpiexec start their daemons, with a stand-in for the daemon.
func launchers(sh shell) {
	sh.Write("daemon", "#!/bin/sh\necho $SLURM_NODEID $SLURMD_NODENAME $SLURM_CPUS_ON_NODE\n")
	job := sh.batch(`echo $SLURM_NODELIST $SLURM_NNODES $SLURM_TASKS_PER_NODE $SLURM_CPUS_PER_TASK $SLURM_JOB_CPUS_PER_NODE
SLURM_CPU_BIND=none srun --ntasks-per-node=1 --kill-on-bad-exit --mpi=none --nodes=2 --nodelist=n2,n3 --ntasks=2 ./daemon | cut -d' ' -f1,2 | sort
srun --ntasks-per-node=1 --kill-on-bad-exit --mpi=none --cpu-bind=none --external-launcher --ntasks=3 ./daemon | sort
srun --nodelist n3 -N 1 -n 1 --input none ./daemon | cut -d' ' -f1,2
srun --jobid=$SLURM_JOBID --no-kill --kill-on-bad-exit=0 --external-launcher -N1 -n1 -w n1 ./daemon
squeue -h -j $SLURM_JOBID -o %L`, "--nodes=3", "--ntasks-per-node=2", "--cpus-per-task=2", "--time=50", "-o out")
	sh.reaches(job, "COMPLETED")
	sh.match("cat out", `n\[1-3\] 3 2\(x3\) 2 4\(x3\)\n0 n2\n1 n3\n0 n1 4\n1 n2 4\n2 n3 4\n0 n3\n0 n1 4\n(?:50|4\d):\d\d`)
	granted := sh.match("salloc --no-shell", `(?s).*Granted job allocation (\d+).*`)
	sh.Expect("scontrol update job "+granted+" TimeLimit=5", "")
	sh.has(granted, "TimeLimit=00:05:00")
}

// accountChecks look for the account among the lines, with the spaces around each taken off.
func accountChecks(sh shell) {
	sh.Run("sbatch -Q --wait -A a-rather-long-account-name -o /dev/null --wrap true; sbatch -Q --wait -A speed1 -c2 -o /dev/null --wrap 'sleep 1.1'")
	const me, lines = `"$(id -un)"`, ` | tr -d ' ' | grep -xE 'root|speed1|a-rather.*' | xargs`
	sh.Expect("sacctmgr -n -s list user "+me+" format=account%20"+lines, "a-rather-long-accou+ root speed1")
	sh.Expect("sacctmgr -n -s list user "+me+" format=account%256"+lines, "a-rather-long-account-name root speed1")
	sh.Expect("sshare -U --format Account%256 --noheader"+lines, "a-rather-long-account-name root speed1")
	sh.match("sacctmgr -nP show users withassoc format=account,qos where user="+me+" cluster=classroom", `(?:[\w-]+\|normal\n?){3,}`)
	sh.Expect("sacctmgr -nP show users withassoc format=account,qos where user="+me+" cluster=other", "")
	sh.Expect("sacctmgr -nP list user newcomer", "newcomer|root|None")
	sh.match("sshare -nP -A speed1 -o RawUsage", `[1-9]\d*`)
}
