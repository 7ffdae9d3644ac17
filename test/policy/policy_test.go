//go:build cluster

// Package policy tests accounts, fair share, operators and preemption on real agents.
package policy

import (
	"fmt"
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestSharing(t *testing.T) {
	site.NeedUsers(t)
	s := site.Start(t)
	for _, part := range []struct {
		name string
		run  func(*site.Site)
	}{
		{"newcomer", newcomer}, {"owners", owners}, {"operators", operators}, {"accounts", accounts}, {"rules", rules}, {"restart", restart},
	} {
		s.Part(part.name, func() { part.run(s) })
		s.Run("scancel -p ps,pg")
		s.Await("squeue -h", "")
	}
}

func state(job string) string { return "squeue -h -t all -o %T -j " + job }

func newcomer(s *site.Site) {
	hog, late := s.As("user1"), s.As("user2")
	array := hog.Submit("-a 1-10000 -c4 -o /dev/null --wrap 'sleep 600'")
	s.Await("squeue -h -t R | wc -l", "3")
	job := late.Submit("-c4 -o /dev/null --wrap 'sleep 600'")
	s.Expect("sprio -h -S -Y -o %u | xargs", "user2 user1")
	s.Expect("sshare -nP -U -u user1,user2 -o User,FairShare | xargs", "user1|0.500000 user2|1.000000")
	hog.Run("scancel " + array + "_1")
	s.Await(state(job), "RUNNING")
	s.Await("sreport -nP -t seconds user top start=now-1day end=tomorrow format=login,used | grep -c '^user1|[1-9]'", "1")
}

// owners follows the recipe in docs/policy.md.
func owners(s *site.Site) {
	s.Run("scontrol create PartitionName=own Nodes=n2 AllowUsers=user2 PriorityTier=2; scontrol update PartitionName=ps PreemptMode=requeue GraceTime=3")
	guest, owner := s.As("user1"), s.As("user2")
	guest.Refuse("sbatch -p own --wrap true", "not permitted to use this partition")
	guest.Write("guest.sh", "#!/bin/sh\ntrap 'echo saved >>saved' USR1\ntouch began\nwhile :; do sleep 0.1; done\n")
	visitor := guest.Submit("-w n2 -c4 --signal=B:USR1 -o /dev/null guest.sh")
	s.Await("ls began", "began")
	job := owner.Submit("-p own -c4 -o /dev/null --wrap 'sleep 600'")
	s.Await(state(job), "RUNNING")
	s.Expect("cat saved; sacct -nPXD -o State -j "+visitor, "saved\nPREEMPTED\nPENDING")
	owner.Run("scancel " + job)
	s.Await(state(visitor), "RUNNING")
	s.Await("scontrol delete PartitionName=own 2>&1", "")
}

func operators(s *site.Site) {
	operator, job := s.As("user1"), s.As("user2").Submit("-o /dev/null --wrap 'sleep 600'")
	s.Await(state(job), "RUNNING")
	operator.Refuse("scontrol suspend " + job)
	s.Run("sitebox config set operators @user1")
	operator.Run(fmt.Sprintf("set -e; scontrol suspend %s; scontrol resume %[1]s; scontrol update JobId=%[1]s TimeLimit=8-0", job))
	operator.Run("set -e; scontrol update NodeName=n1 State=DRAIN Reason=fan; scontrol update NodeName=n1 State=RESUME")
	operator.Run("set -e; scontrol update PartitionName=pg MaxTime=60; sitebox config set priority.age 6000; sacctmgr -i add qos urgent")
	for _, command := range []string{
		"sitebox token", "sitebox config set operators user2", "sitebox config set kill_wait 1s", "sacctmgr -i modify user user2 set AdminLevel=operator",
		"scontrol write batch_script " + job + " -", "srun --jobid=" + job + " --overlap true", "scontrol update JobId=" + job + " JobName=other",
	} {
		operator.Refuse(command)
	}
	operator.Run("scancel " + job)
	s.Run("sitebox config set operators ''")
	operator.Refuse("sacctmgr -i delete qos urgent", "only an operator")
}

func accounts(s *site.Site) {
	s.Refuse("sacctmgr add account class </dev/null", "Changes Discarded")
	s.Run("set -e; echo y | sacctmgr add account Class MaxSubmitJobs=3; sacctmgr -i add coordinator account=class names=user1")
	teacher, student := s.As("user1"), s.As("user2")
	student.Refuse("sbatch -A class --wrap true", "Invalid account")
	teacher.Run("sacctmgr -i add user user2 account=class DefaultAccount=class MaxTRES=cpu=2,mem=1G")
	teacher.Refuse("sacctmgr -i modify account class set MaxSubmitJobs=9", "only an operator")
	s.Expect("sacctmgr -nP show assoc account=class format=account,user,maxsubmit,maxtres", "class||3|\nclass|user2|3|cpu=2,mem=1G")
	student.Run("for i in $(seq 10); do sbatch -c3 --wrap true & done; wait")
	s.Await("squeue -h -o '%a %r' | uniq -c | xargs", "3 class AssocMaxCpuPerJobLimit")
	s.Refuse("sacctmgr -i delete user user2", "Job(s) active")
	teacher.Run("scancel -u user2")
	s.Await("squeue -h", "")
}

func rules(s *site.Site) {
	s.Run("set -e; sitebox config set rules.require_mem true; sitebox config set rules.interactive_time 24h; scontrol create PartitionName=intel Nodes=ALL Features=intel DenyAccounts=class")
	s.Expect("sinfo -h -p intel -o %N", "n[1-2]")
	s.Refuse("sbatch --wrap true", "requires --mem")
	s.Refuse("srun --mem=10 -t 2-0 true", "an interactive job may run for 1-00:00:00")
	s.Expect("srun -Q --mem=10 sh -c 'squeue -h -j $SLURM_JOB_ID -o %l'", "1-00:00:00")
	s.As("user2").Refuse("sbatch --mem=10 -p intel --wrap true", "Invalid account")
}

func restart(s *site.Site) {
	const picture = "sacctmgr -P show assoc; sshare -nP -U -u user1 -o RawUsage | grep -c '^[1-9]'"
	before := s.Run(picture)
	s.Stop()
	s.Restart()
	s.Expect(picture, before)
}
