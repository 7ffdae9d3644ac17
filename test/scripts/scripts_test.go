//go:build cluster

package scripts

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sitebox/test/site"
)

// install writes a script where only its owner can change it, and names it in the settings. In it, $WORK is the site's Work.
func install(s *site.Site, key, body string) string {
	s.T.Helper()
	path := filepath.Join(s.T.TempDir(), key)
	if err := os.WriteFile(path, fmt.Appendf(nil, "#!/bin/sh\nWORK=%s\n%s\n", s.Work, body), 0o755); err != nil {
		s.T.Fatal(err)
	}
	s.Run("sitebox config set scripts." + key + " " + path)
	return path
}

const reasons = "sinfo -h -R -o '%N %E'"

func TestPrologAndEpilog(t *testing.T) {
	s := site.Start(t)
	const note = `echo $SLURM_SCRIPT_CONTEXT $SLURM_JOB_ID $SLURM_JOB_NODELIST $SLURM_JOB_NAME ${SECRET-clean} $SLURM_JOB_EXIT_CODE $SLURM_JOB_EXIT_CODE2 >>$WORK/$SLURMD_NODENAME
		[ ! -e $WORK/$SLURM_SCRIPT_CONTEXT.$SLURMD_NODENAME ] || { echo noise; echo the disk is gone >&2; exit 1; }`
	install(s, "prolog", note)
	epilog := install(s, "epilog", note)

	s.Part("each node runs them around the job", func() {
		job := s.Run(`SECRET=1 sbatch --parsable -w n1,n2 -J '$(id)' -o /dev/null --wrap 'srun sh -c "echo job >>\$SLURMD_NODENAME"; exit 3'`)
		s.Await("squeue -h; cat n1", fmt.Sprintf("prolog_slurmd %s n[1-2] $(id) clean\njob\nepilog_slurmd %[1]s n[1-2] $(id) clean 768 3:0", job))
		s.Expect("cut -d' ' -f1 n2", "prolog_slurmd\njob\nepilog_slurmd")
	})
	s.Part("a failed prolog drains the node and requeues the job", func() {
		s.Run("touch prolog_slurmd.n1")
		job := s.Submit("-x n3 -o out --wrap 'echo $SLURMD_NODENAME $SLURM_RESTART_COUNT'")
		s.Await("sacct -nXP -o state -j "+job+"; cat out", "COMPLETED\nn2 1")
		s.Expect(reasons, "n1 Prolog error: the disk is gone")
		s.Run("scontrol update NodeName=n1 State=RESUME")
	})
	s.Part("a job that fails every prolog is held after two", func() {
		s.Run("touch prolog_slurmd.n2 prolog_slurmd.n3")
		job := s.Submit("-o /dev/null --wrap true")
		s.Await("squeue -h -o '%T %r' -j "+job, "PENDING JobHeldUser")
		s.Expect("sinfo -h -N -p ps -t drain | wc -l", "2")
		s.Run("rm prolog_slurmd.*; scontrol update NodeName=n[1-3] State=RESUME; scontrol release " + job)
		s.Await("sacct -nXP -o state -j "+job, "COMPLETED")
	})
	s.Part("a failed epilog drains the node and leaves the result", func() {
		s.Run("touch epilog_slurmd.n2; sbatch -Q --wait -w n2 -o /dev/null --wrap true")
		s.Expect(reasons, "n2 Epilog error: the disk is gone")
	})
	s.Part("one that others can write is not run", func() {
		s.Run("chmod o+w " + epilog + "; rm n3; sbatch -Q --wait -w n3 -o /dev/null --wrap true")
		s.Expect("cut -d' ' -f1 n3; sinfo -h -R -n n3 -o %E", fmt.Sprintf("prolog_slurmd\nEpilog error: %s is not run, since another user can change %[1]s", epilog))
	})
	s.Part("a job is cancelled amid its prolog", func() {
		s.Run("sitebox config set scripts.epilog ''")
		install(s, "prolog", "touch $WORK/begun; sleep 300")
		job := s.Submit("-w n1 -o /dev/null --wrap true")
		s.Await("ls begun", "begun")
		s.Run("scancel " + job)
		s.Await("squeue -h; sinfo -h -n n1 -p ps -o %T", "idle")
	})
}

func TestHealthCheck(t *testing.T) {
	s := site.Start(t)
	job := s.Submit("-w n2 -o /dev/null --wrap 'touch started; " + s.Gate("go") + "'")
	s.Await("ls started", "started")
	s.Run("touch sick.n2; sitebox config set scripts.health_interval 1s")
	install(s, "health_check", `[ ! -e $WORK/sick.$SLURMD_NODENAME ] || { echo GPU 0 has fallen off the bus; exit 1; }`)
	s.Await(reasons, "n2 Health check error: GPU 0 has fallen off the bus")
	waiting := s.Submit("-w n2 -o /dev/null --wrap true")
	s.Kill("n2")
	s.Run("SITEBOX_DIR=" + s.Dir + "/n2 sitebox start; touch go")
	s.Await("sacct -nXP -o state -j "+job+","+waiting, "COMPLETED\nPENDING")
	s.Run("rm sick.n2")
	s.Await(reasons+"; sacct -nXP -o state -j "+waiting, "COMPLETED")

	s.Run("sitebox config set scripts.timeout 1s")
	path := install(s, "health_check", "[ $SLURMD_NODENAME != n3 ] || sleep 300")
	s.Await("sinfo -h -R -n n3 -o %E", "Health check error: "+path+" was killed after 1s")
	s.Run("sitebox config set scripts.health_check ''")
	s.Await(reasons, "")
}
