//go:build cluster

package pbs

import (
	"strings"
	"testing"

	"sitebox/test/site"
)

func TestJobs(t *testing.T) {
	each(t, map[string]func(site.Shell){
		"pbs variables":       pbsVariables,
		"pbs arrays":          pbsArrays,
		"pbs shell":           pbsShell,
		"chunks share nodes":  chunksShareNodes,
		"sge variables":       sgeVariables,
		"sge pipeline":        sgePipeline,
		"job within a job":    jobWithinAJob,
		"interrupted wait":    interruptedWait,
		"holds":               holds,
		"nodes":               nodes,
		"setting":             setting,
		"sbatch reads #PBS":   sbatchReadsPBS,
		"hopeless dependency": hopelessDependency,
	})
}

func number(id string) string { return id[:strings.IndexAny(id, ".[")] }

func pbsVariables(sh site.Shell) {
	sh.Write("job.pbs", "#PBS -N vars\r\n#PBS –l nodes=2:ppn=2\r\n#PBS -j oe -W block=true\r\n"+
		`[ "$PWD" = "$HOME" ] && cd "$PBS_O_WORKDIR" && ls job.pbs
echo $PBS_JOBID $PBS_JOBNAME $PBS_QUEUE $PBS_ENVIRONMENT $PBS_NP $PBS_NUM_NODES $PBS_NUM_PPN ${PBS_ARRAYID-none} $(cat $PBS_NODEFILE)
srun -N1 -n1 -w n2 sh -c 'echo $PBS_NODENUM $(uniq $PBS_NODEFILE)'
`)
	id := sh.Run("SHELL=/bin/sh qsub job.pbs")
	sh.Expect("cat vars.o"+number(id), "job.pbs\n"+id+" vars ps PBS_BATCH 4 2 2 none n1 n1 n2 n2\n1 n1 n2")
}

func pbsArrays(sh site.Shell) {
	sh.Write("a", "#!/bin/sh\necho $PBS_JOBID $PBS_ARRAYID $PBS_ARRAY_INDEX $PBS_ARRAY_ID\nexit $((PBS_ARRAYID == 3 ? 5 : 0))\n")
	id := sh.Run("qsub -V -j oe -W block=true -J 1-3:2 a; test $? = 5")
	n := number(id)
	sh.Expect("cat a.o"+n+".3", n+"[3].classroom 3 3 "+id)
	sh.Expect("qstat -xf '"+id+"' | grep -e Id -e Exit", "Job Id: "+id+"\n    Exit_status = 5")
	sh.Expect("qstat -xt "+n+" | awk 'NR > 2 { print $1, $5 }'", n+"[1].classroom F\n"+n+"[3].classroom F")
	sh.Expect("qsub -z -V -j oe -W block=true -t 0,2%1 -o log a; ls log*", "log-0\nlog-2")
}

func pbsShell(sh site.Shell) {
	said := sh.Run(`echo 'echo $PBS_ENVIRONMENT $(cat $PBS_NODEFILE); exit 4' | SHELL=/bin/sh qsub -I -l nodes=2 2>err; echo $?; grep -c -e ready -e completed err`)
	if want := "PBS_INTERACTIVE n1 n2\n4\n2"; said != want {
		sh.T.Errorf("got %q, want %q", said, want)
	}
}

func chunksShareNodes(sh site.Shell) {
	sh.Expect(`echo 'wc -l <$PBS_NODEFILE' | qsub -z -V -l select=11:ncpus=1:mem=100mb -W block=true -j oe -o out; cat out`, "11")
}

func sgeVariables(sh site.Shell) {
	sh.Write("job.sh", `#!/bin/sh
#$ -S /bin/bash -cwd -j y -pe mpi 6 -l hostname=n1|n3 -sync y -terse -N vars
echo ${BASH_VERSION:+bash} $JOB_ID $JOB_NAME $QUEUE $PE $NSLOTS $NHOSTS $SGE_TASK_ID $1
awk '{ slots += $2 } END { print slots, NF, $1 }' $PE_HOSTFILE
[ "$PWD" = "$SGE_O_WORKDIR" ] && exit 7
`)
	id, rest, _ := strings.Cut(sh.Run("qsub job.sh argument; echo $?"), "\n")
	if want := "Job " + id + " exited with exit code 7.\n7"; rest != want {
		sh.T.Errorf("got %q, want %q", rest, want)
	}
	sh.Expect("cat vars.o"+id, "bash "+id+" vars ps mpi 6 2 undefined argument\n6 4 n3")
}

func sgePipeline(sh site.Shell) {
	sh.Write("task", "#!/bin/sh\n"+sh.Gate("go")+"\necho $JOB_ID $SGE_TASK_ID $SGE_TASK_FIRST $SGE_TASK_LAST $SGE_TASK_STEPSIZE\n")
	id := number(sh.Run("qsub -V -terse -cwd -j y -t 2-6:2 -tc 1 task"))
	sum := sh.Run("qsub -V -terse -cwd -j y -o sum -hold_jid 'ta*' -b y cat 'task.o*'")
	sh = gridEngine(sh)
	sh.Await("qstat | awk 'NR > 2 { print $1, $5, $NF }'", id+" r 2\n"+id+" qw 4,6\n"+sum+" hqw 1")
	sh.Run("qdel " + id + ".4; touch go")
	sh.Await("qstat -j "+sum+" 2>&1; cat sum", "Following jobs do not exist:\n"+sum+"\n"+id+" 2 2 6 2\n"+id+" 6 2 6 2")
}

func jobWithinAJob(sh site.Shell) {
	sh.Write("inner", "#!/bin/sh\necho ${PBS_ARRAYID-none} ${PBS_JOBNAME-none}\n")
	sh.Write("outer", "#!/bin/sh\nqsub -z -V -W block=true -j oe -o pbs inner; sbatch -Q -W -o slurm inner\n")
	sh.Expect("qsub -z -V -d . -t 1 -W block=true outer; cat pbs slurm", "none inner\nnone none")
}

func interruptedWait(sh site.Shell) {
	sh.Expect(`qsub -V -cwd -terse -sync y -b y 'touch up; sleep 1000' >said & until [ -e up ] && [ -s said ]; do sleep 0.05; done
		kill $!; wait $!; echo $?; tail -n 1 said | cut -d ' ' -f 3-; qstat`, "1\nexited because of signal SIGTERM")
}

func holds(sh site.Shell) {
	owner, other := sh.As("user1"), sh.As("user2")
	id := owner.Run("echo : | qsub -V -a 209901010000 -o /dev/null -j oe")
	state := "qstat " + id + " | awk 'NR > 2 { print $5 }'"
	owner.Expect(state+"; qhold "+id+"; "+state+"; qrls "+id+"; "+state, "W\nH\nW")
	other.Refuse("qdel "+id, "belongs to user1")
	other.Expect("qdel all; qstat -u user2; SITEBOX_QSUB_DIALECT=sge qstat; "+state, "W")
	sh.Run("qhold -h s " + id)
	owner.Refuse("qrls "+id, "administrator")
}

func nodes(sh site.Shell) {
	sh.Expect("pbsnodes -a | grep -e '^n' -e properties -e ' gpus'",
		"n1\n     properties = intel,fast\nn2\n     properties = intel\nn3\n     gpus = 2\n     properties = amd")
	sh.Expect("pbsnodes -o -N 'new disk' n2; pbsnodes -l | tr -s ' '; pbsnodes -r n2; pbsnodes -l", "n2 offline new disk")
	sh.Refuse("echo : | qsub -l nodes=1:huge", "huge")
}

func setting(sh site.Shell) {
	sh.Run("sitebox config set qsub_dialect sge")
	defer sh.Run("sitebox config set qsub_dialect pbs")
	sh.Expect("echo : | qsub -h | cut -c 1-8; qstat | cut -c 1-6 | head -n 1; SITEBOX_QSUB_DIALECT=pbs qstat | cut -c 1-6 | head -n 1", "Your job\njob-ID\nJob id")
}

func sbatchReadsPBS(sh site.Shell) {
	sh.Write("job.pbs", "#!/bin/sh\n#PBS -l nodes=1:ppn=2:gpus=1\n#PBS -o log\ncd $PBS_O_WORKDIR\necho $(cat $PBS_NODEFILE) $SLURM_GPUS_ON_NODE\n")
	sh.Expect("sbatch -Q --wait job.pbs; cat log", "n3 n3 1")
}

func hopelessDependency(sh site.Shell) {
	first := sh.Run("echo false | qsub -V -h")
	second := sh.Run("echo : | qsub -V -W depend=afterok:" + first)
	sh.Run("qrls " + first)
	sh.Await("qstat -x "+second+" | awk 'NR > 2 { print $5 }'", "F")
}
