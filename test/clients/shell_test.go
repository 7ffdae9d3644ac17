//go:build cluster

package clients

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sitebox/test/site"
)

// TestCommandLines has a subtest for each client, named with the version whose source it follows.
func TestCommandLines(t *testing.T) {
	s := site.Start(t)
	for _, client := range []struct {
		name  string
		check func(shell)
	}{
		{"every client", sharedRules},
		{"ReFrame 4.11", reframe},
		{"submitit 1.5.4", submitit},
		{"dask-jobqueue 0.9.0", dask},
		{"Parsl 2026.4.20", parsl},
		{"Snakemake 7.21", snakemake7},
		{"Snakemake plugin 2.7.1", snakemakePlugin},
		{"Nextflow 26.08", nextflow},
		{"batchtools 0.9.16", batchtools},
		{"batchspawner 1.3.1", batchspawner},
		{"Open OnDemand 0.31.1", openOnDemand},
		{"the account checks of Snakemake and Open OnDemand", accountChecks},
		{"Lightning and JAX", lightning},
		{"torchrun and TorchX 0.8", torch},
		{"MPI launchers", launchers},
	} {
		t.Run(client.name, func(t *testing.T) {
			sh := shell{s.Shell}
			sh.T, sh.Work = t, site.TempDir(t)
			defer sh.Await("scancel --me; squeue -h", "")
			client.check(sh)
		})
	}
	t.Run("no scheduler", func(t *testing.T) {
		sh := shell{s.Shell}
		sh.T = t
		s.Kill(site.Nodes()...)
		lostController(sh)
	})
}

// shell merges standard error with the output, as several clients do, so any stray advice fails a match.
type shell struct{ site.Shell }

// match runs a script that must succeed and print nothing but what a pattern matches. It returns the first group.
func (sh shell) match(script, pattern string) string {
	sh.T.Helper()
	said := sh.Run(script)
	groups := regexp.MustCompile(`^(?:` + pattern + `)$`).FindStringSubmatch(said)
	if groups == nil {
		sh.T.Fatalf("%s\nprinted:\n%s\nwhich does not match:\n%s", script, said, pattern)
	}
	return append(groups, "")[1]
}

// script writes job.sh, with one directive to a line.
func (sh shell) script(body string, directives ...string) {
	sh.T.Helper()
	text := "#!/bin/bash\n"
	for _, directive := range directives {
		text += "#SBATCH " + directive + "\n\n"
	}
	sh.Write("job.sh", text+body+"\n")
}

// batch submits a script as a file, and returns the id from the usual sentence.
func (sh shell) batch(body string, directives ...string) string {
	sh.T.Helper()
	sh.script(body, directives...)
	return sh.match("sbatch job.sh", submitted)
}

const submitted = `Submitted batch job (\d+)`

// accepts checks that each set of directives, which a client writes only on request, makes a job.
func (sh shell) accepts(directives ...string) {
	sh.T.Helper()
	for _, directive := range directives {
		sh.Expect("scancel "+sh.batch("true", "--hold", directive), "")
	}
}

// reaches waits until every task of a job has a state.
func (sh shell) reaches(job, state string) {
	sh.T.Helper()
	sh.Await(fmt.Sprintf("squeue -h -t all -j %s -o %%T | sort -u", job), state)
}

// has checks that a job's record holds each Key=value.
func (sh shell) has(job string, pairs ...string) {
	sh.T.Helper()
	record := " " + sh.Run("scontrol -o show job "+job) + " "
	for _, pair := range pairs {
		if !strings.Contains(record, " "+pair+" ") {
			sh.T.Errorf("job %s lacks %s:%s", job, pair, record)
		}
	}
}

func sharedRules(sh shell) {
	for _, command := range []string{"sbatch", "srun", "salloc", "sbcast", "squeue", "sinfo", "scancel", "scontrol", "sacct"} {
		sh.Expect(command+" --version", "slurm 23.11.0")
	}
	job := sh.Submit(`--hold -N1 --mem 256MB -o out --wrap 'echo $SLURM_JOBID $SLURM_NODELIST $SLURM_NNODES'`)
	sh.Expect("squeue -h -o %T --job "+job+"; sacct -nXP -o JobIdRaw --job="+job, "PENDING\n"+job)
	sh.Expect("squeue -h -o %i -j 99,"+job, job)
	sh.Expect("squeue -j 99; echo $?", "slurm_load_jobs error: Invalid job id specified\n1")
	sh.Run("scontrol release " + job)
	sh.reaches(job, "COMPLETED")
	sh.match("cat out", job+` n\d 1`)
	sh.Expect("scancel "+job+" && scancel 99", "")
}

// lostController is what batchspawner needs, so as not to take every server for dead.
func lostController(sh shell) {
	sh.match("! squeue -h -j 7 -o '%T %B'", `slurm_load_jobs error: Unable to contact slurm controller.*\nsqueue: .+`)
}
