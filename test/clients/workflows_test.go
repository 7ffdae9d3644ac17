//go:build cluster

package clients

import "fmt"

func reframe(sh shell) {
	done := sh.batch("srun --cpus-per-task=2 --export=K=V,L=W printenv K; exit 3",
		`--job-name="rfm test"`, "--ntasks=1", "--output=rfm.out", "--error=rfm.err", "--time=0:5:0", "--cpus-per-task=2", "--nodelist=n2")
	array := sh.batch("true", "--hold", "--array=0-5", "--output=rfm_%a.out")
	sh.accepts("--ntasks=2 --ntasks-per-node=1 --nodes=2", "--ntasks-per-core=1 --ntasks-per-socket=1", "--exclusive",
		"--hint=nomultithread", "--hint=multithread", "--constraint=(intel)&(fast)")
	sh.reaches(done, "FAILED")
	sh.Expect("cat rfm.out", "V")
	both := done + "," + array
	sh.match("SLURM_TIME_FORMAT=%s sacct -S $(date -d yesterday +%F) -P -j "+both+" -o jobid,state,exitcode,end,nodelist", fmt.Sprintf(
		`JobID\|State\|ExitCode\|End\|NodeList\n%s\|FAILED\|3:0\|\d{10}\|n2\n(?:%[1]s\.\w+\|.*\n){2}%s_\[0-5\]\|PENDING\|0:0\|Unknown\|None assigned`, done, array))
	sh.Expect(`squeue -h -j `+both+` -o "%A|%r"`, array+"|JobHeldUser")
	sh.Expect(`squeue -h -j `+both+` -o "%%i|%%T|%%N|%%r"`, array+"_[0-5]|PENDING||JobHeldUser")
	sh.Expect("scontrol show hostname 'n[1-2]'; scancel "+done+" "+array, "n1\nn2")
	sh.reaches(array, "CANCELLED")

	const node = `NodeName=n%d .* ActiveFeatures=%s .* State=IDLE .* Partitions=%s .*`
	sh.match("scontrol -a show -o nodes 'n[1,3]'", fmt.Sprintf(node+"\n"+node, 1, "intel,fast", "ps", 3, "amd", "ps,pg"))
	sh.Expect("scontrol -a show -o nodes | wc -l", "3")
	sh.match("scontrol -a show -o partitions", `PartitionName=ps .* Default=YES .* Nodes=n\[1-3\] .*\nPartitionName=pg .* Default=NO .*`)
	sh.Refuse("scontrol -a show -o reservations course", "Reservation course not found")
	sh.match("srun -p pg --test-only true 2>&1 >/dev/null", `srun: Job .* partition pg`)
}

func submitit(sh shell) {
	sh.Write("task", `#!/bin/bash
echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_NTASKS $SLURM_JOB_NUM_NODES $SLURM_NODEID $SLURM_PROCID $SLURM_LOCALID ${SLURM_RESTART_COUNT:-0}
[ "$SLURM_RESTART_COUNT" ] && exit
trap 'scontrol requeue ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID; exit 255' USR2
trap '' TERM
touch ready$SLURM_ARRAY_TASK_ID
while :; do sleep 0.05; done
`)
	job := sh.batch("srun --unbuffered --output $PWD/%A_%a_%t_log.out --error $PWD/%A_%a_%t_log.err ./task",
		"--job-name='a '\"'\"'b'", "--nodes=1", "--time=30", "--output=%A_%a_0_log.out", "--error=%A_%a_0_log.err", "--open-mode=append",
		"--signal=USR2@90", "--wckey=submitit", "--array=0-3%1")
	sh.accepts("--mem=2GB --ntasks-per-node=2 --cpus-per-task=2", "--mem=256MB --gpus-per-node=1 --cpus-per-gpu=2", "--gres=gpu:1 --mem-per-gpu=1GB",
		"--ntasks-per-node=2 --gpus-per-task=1 --mem-per-cpu=100MB", "--partition=ps --qos=normal --account=lab --comment='a b'",
		"--constraint=intel --exclude=n1 --nodelist=n2 --exclusive", "--dependency=afterok:"+job, "--mail-type=END --mail-user=a@example.org")
	sh.Await("ls ready0", "ready0")
	sh.Await("sacct -o JobID,State,NodeList --parsable2 -j "+job+" -j 99 | grep -vF . | sed 's/|n.$/|NODE/'",
		fmt.Sprintf("JobID|State|NodeList\n%s_0|RUNNING|NODE\n%[1]s_[1-3%%1]|PENDING|None assigned", job))
	sh.Expect("squeue -h -j "+job+"_0 -o %j", "a 'b")
	sh.Expect(fmt.Sprintf("scancel %s_1 && scancel %[1]s_[2-3] && scancel %[1]s_0 --signal SIGTERM && scancel %[1]s_0 --signal USR2", job), "")
	sh.reaches(job+"_0", "COMPLETED")
	sh.match("cat "+job+"_0_0_log.out", job+" 0 1 1 0 0 0 0\n"+job+" 0 1 1 0 0 0 1")
}

func dask(sh shell) {
	job := sh.batch("echo out; echo err >&2; sleep 600", "-J dask-worker", "-n 1", "--cpus-per-task=2", "--mem=477M", "-t 00:05:00",
		"-p ps", "-A lab", "-o logs/dask-worker-%J.out", "-e logs/dask-worker-%J.err")
	sh.accepts("--mem=488281K", "--mem=1G")
	sh.Await(fmt.Sprintf("cat logs/dask-worker-%s.out logs/dask-worker-%[1]s.err", job), "out\nerr")
	sh.Expect("scancel "+job, "")
	sh.reaches(job, "CANCELLED")
	sh.match(`srun -Q -n2 sh -c 'echo $SLURM_PROCID $SLURM_NTASKS $SLURM_JOB_ID' | sort`, `0 2 \d+\n1 2 \d+`)
}

func parsl(sh shell) {
	sh.Run("sacct -X")
	sh.Write("cmd", "echo $SLURM_CPUS_ON_NODE $SLURM_JOB_NUM_NODES $SLURM_JOB_NAME")
	running := sh.batch(`srun --ntasks 2 -l bash cmd | sort
for n in 1 2; do srun --exclusive --nodes 1 -l true & done; wait
scontrol show hostname $SLURM_NODELIST | wc -l; sleep 600`,
		"--job-name=parsl.block-0", "--output=out", "--error=err", "--nodes=2", "--time=5", "--ntasks-per-node=1", "--exclusive")
	held := sh.batch("true", "--hold")
	sh.accepts("--mem=2g --cpus-per-task=2 --partition=ps --account=lab --qos=normal --constraint=intel", "--gpus-per-node=1", "--gres=gpu:2")
	sh.script("true", "--hold", "--clusters=classroom")
	sh.match("sbatch job.sh", submitted+" on cluster classroom")
	sh.Await("cat out", "0: 4 2 parsl.block-0\n1: 4 2 parsl.block-0\n2")
	both := fmt.Sprintf("'%s,%s'", running, held)
	sh.match("sacct -X --noheader --format=jobid,state%20 --job "+both, running+` +RUNNING \n`+held+` +PENDING `)
	sh.Expect("squeue --noheader --format='%i %t' --job "+both+" | sort", running+" R\n"+held+" PD")
	sh.Expect("scancel "+running+" "+held, "")
	sh.reaches(running+","+held, "CANCELLED")
}

func snakemake7(sh shell) {
	sh.reaches(sh.Submit("-o /dev/null --wrap=true"), "COMPLETED")
	account := sh.match(`sacct -nu "$(id -un)" -o Account%20 | sed -n 1p`, ` +(\w+) `)
	sh.Expect("sinfo -o %P", "PARTITION\nps*\npg")
	job := sh.match(`sbatch -J rule -o "$PWD/slurm_logs/%j.log" --export=ALL --cpus-per-task=2 -D "$PWD" -A `+account+
		` -p ps -t 5 -C intel --mem 500 --nodes 1 --ntasks 1 --wrap='srun -n1 --cpu-bind=q printenv SLURM_CPUS_ON_NODE'`, submitted)
	sh.accepts("--mem-per-cpu 100")
	sh.reaches(job, "COMPLETED")
	sh.Expect("cat slurm_logs/"+job+".log", "2")
	sh.Expect("sacct -P -n --format=JobIdRaw,State -j "+job, fmt.Sprintf("%s|COMPLETED\n%[1]s.batch|COMPLETED\n%[1]s.0|COMPLETED", job))
	sh.match("scontrol show jobid -dd "+job, `(?s).*JobState=COMPLETED .*`)
	sh.Expect("scancel "+job, "")
}

func snakemakePlugin(sh shell) {
	sh.Refuse(`sacct -nu "$(id -un)" -o Account%256 '|' tail -1`, "invalid option")
	sh.match("scontrol show partition pg", `(?s).*MaxNodes=UNLIMITED MaxTime=1-00:00:00 .*TotalCPUs=4 TotalNodes=1 .*DefMemPerCPU=500 .*TRES=\S*gres/gpu=2\n`)
	sh.match("scontrol show config", `(?s).*\nMaxArraySize += 100001\n.*\nMinJobAge += 300 sec\n.*`)
	const name = "0b9c1e52-uuid"
	sh.script(`echo 'echo $SLURM_GPUS $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_MIN; exit 1' | srun -n1 --cpu-bind=q --cpus-per-gpu=2 sh -s`)
	job := sh.match("sbatch --parsable --job-name "+name+" --comment rule_a -o out -e err --qos=normal --requeue --exclude=n1 --gpus=a100:1 "+
		"--ntasks-per-gpu=1 --cpus-per-gpu=2 --array=4-4 /dev/stdin < <(cat job.sh)", `(\d+)`)
	sh.accepts("--ntasks=2 --ntasks-per-node=2 --gres=gpu:1")
	sh.match("sbatch --parsable --hold --clusters classroom --wrap=true", `\d+;classroom`)
	sh.Refuse("sbatch --reservation=course --wrap=true", "Requested reservation is invalid")
	sh.Refuse("sbatch -p nowhere --wrap=true", "submission failed")
	sh.reaches(job, "FAILED")
	sh.Expect("cat out", "a100:1 4 4")
	sh.Expect("sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime $(date -d '2 days ago' +%FT%H:00) --endtime now --name "+name,
		job+"|FAILED")
	sh.Expect("squeue '--format=%i|%T' --states=all --noheader --name "+name, job+"_4|FAILED")
	sh.match("sacct -j "+job+".0 --format=Reason --noheader; sacct -j "+job+".9 --format=Reason --noheader", ` +`)
	sh.match("sacct -j "+job+" -n -X -o nodelist%-256", `n3 {255}`)
	const used = `\|[\d:]{8}\|[\d:.]+\|1\|2\|`
	sh.match("sacct --name="+name+" -S now-1hour --parsable2 --noheader --format=JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem",
		job+`_4\|`+name+`\|rule_a`+used+`\|1000M(?:\n`+job+`_4\.\w+\|\w+\|`+used+`[\d.]+[KM]\|){2}`)
	sh.Expect("scancel "+job+" 99 --clusters=all", "")
}

func nextflow(sh shell) {
	sh.script("trap 'echo 143 >.exitcode; exit' TERM; touch .begun; sleep 600 & wait",
		"-J nf-task", "-o .command.log", "--no-requeue", "--signal B:USR2@30", "-c 2", "--mem 100M", "-p ps", "-A lab")
	job := sh.match("sbatch job.sh", submitted)
	sh.script("true", "--hold", "--array 0-1", "-o /dev/null", "-t 00:05:00", "--mem-per-cpu 100M")
	array := sh.match("sbatch <job.sh", submitted)
	sh.Await("ls .begun", ".begun")
	for _, filters := range []string{`-p ps -u "$(id -un)"`, "--only-job-state"} {
		sh.Expect("squeue --noheader -o '%i %t' -t all "+filters+" | grep -e ^"+job+" -e ^"+array+" | sort", job+" R\n"+array+"_[0-1] PD")
	}
	sh.Expect(fmt.Sprintf("scancel %s %s_0 %[2]s_1", job, array), "")
	sh.reaches(job+","+array, "CANCELLED")
	sh.Expect("cat .exitcode", "143")
}

func batchtools(sh shell) {
	const list = `squeue --user="$(id -un)" --noheader --format=%i -r --states=`
	directives := []string{"--job-name=job1", "--output=log_%a", "--error=log_%a", "--time=5", "--ntasks=1", "--cpus-per-task=1",
		"--mem-per-cpu=100", "--partition='ps'", "--array=1-3%1"}
	job := sh.batch("echo out; echo err >&2; sleep 600", directives...)
	sh.Await("cat log_1", "out\nerr")
	sh.Expect(list+"PD,CF,RF,RH,RQ,SE", job+"_2\n"+job+"_3")
	sh.Expect(list+"R,S,CG,RS,SI,SO,ST", job+"_1")
	sh.Expect("scancel "+job+"_3 && "+list+"PD && scancel "+job, job+"_2")
	sh.reaches(job, "CANCELLED")
}
