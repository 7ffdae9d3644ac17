package scontrol

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

func (s *control) jobRecord(j view.Job) record {
	var r record
	s.addIdentity(&r, j)
	s.addTimes(&r, j)
	s.addResources(&r, j)
	addFilesAndNotes(&r, j)
	return r
}

func (s *control) addIdentity(r *record, j view.Job) {
	array := ""
	if j.Array.ID != 0 {
		array = fmt.Sprintf(" ArrayJobId=%d ArrayTaskId=%s", j.Array.ID, j.TaskList())
	}
	if j.Array.Throttle > 0 {
		array += fmt.Sprintf(" ArrayTaskThrottle=%d", j.Array.Throttle)
	}
	wckey := ""
	if j.Spec.WCKey != "" {
		wckey = " WCKey=" + j.Spec.WCKey
	}
	r.addf("JobId=%d%s JobName=%s", j.ID, array, j.Spec.Name)
	r.addf("UserId=%s(%d) GroupId=%s(%d) MCS_label=N/A", j.User.Name, j.User.UID, j.User.Group, j.User.GID)
	r.addf("Priority=%d Nice=%d Account=%s QOS=%s%s", j.Priority, j.Spec.Nice, view.OrNull(j.Spec.Account), view.OrNull(j.Spec.QOS), wckey)
	r.addf("JobState=%s Reason=%s Dependency=%s", j.Shown(), strings.ReplaceAll(j.Why(), " ", "_"), view.OrNull(j.Dependency()))
	r.addf("Requeue=%d Restarts=%d BatchFlag=%d Reboot=0 ExitCode=%s",
		view.Bit(!j.Spec.NoRequeue), j.Restarts, view.Bit(!j.Spec.Interactive), view.ExitCode(j.Exit))
	if s.details {
		r.addf("DerivedExitCode=%s", view.ExitCode(j.WorstStep()))
	}
}

func (s *control) addTimes(r *record, j view.Job) {
	clock := s.c.Clock()
	at := func(t api.Time) string { return clock.Format(t, "Unknown") }
	least, beforePause := "N/A", 0
	if j.Spec.TimeMin != 0 {
		least = units.FormatClock(j.Spec.TimeMin)
	}
	if j.SuspendedAt != 0 {
		beforePause = int(j.Used().Seconds())
	}
	r.addf("RunTime=%s TimeLimit=%s TimeMin=%s", units.FormatClock(j.Used()), units.FormatClock(j.TimeLimit), least)
	r.addf("SubmitTime=%s EligibleTime=%s", at(j.Submitted), at(cmp.Or(j.Eligible, j.Spec.Begin)))
	r.addf("AccrueTime=%s", at(j.Eligible))
	r.addf("StartTime=%s EndTime=%s Deadline=%s", at(j.Start()), at(j.End()), clock.Format(j.Spec.Deadline, "N/A"))
	if j.Preemption != nil {
		r.addf("PreemptTime=%s", at(j.Preemption.At))
	}
	r.addf("SuspendTime=%s SecsPreSuspend=%d", clock.Format(j.SuspendedAt, "None"), beforePause)
}

func (s *control) addResources(r *record, j view.Job) {
	need, size := j.Spec.Need, j.Size()
	r.addf("Partition=%s AllocNode:Sid=%s:0", j.PartitionList(), j.Spec.SubmitHost)
	r.addf("ReqNodeList=%s ExcNodeList=%s", view.OrNull(need.Nodes), view.OrNull(need.Exclude))
	if len(j.Forecast.Where) > 0 && j.State == api.Pending {
		r.addf("NodeList= SchedNodeList=%s", hostlist.Fold(j.Forecast.Where))
	} else {
		r.addf("NodeList=%s", j.NodeList())
	}
	r.addIfSet("BatchHost", j.BatchHost())
	nodes := strconv.Itoa(size.Nodes)
	if j.State == api.Pending && need.MaxNodes > 0 {
		nodes += "-" + strconv.Itoa(need.MaxNodes)
	}
	r.addf("NumNodes=%s NumCPUs=%d NumTasks=%d CPUs/Task=%d ReqB:S:C:T=0:0:%s:%s",
		nodes, size.CPUs, size.Tasks, j.CPUsPerTask(), view.OrAny(need.CoresPerSocket), view.OrAny(need.ThreadsPerCore))
	r.addf("ReqTRES=%s", j.Requested().TRES())
	r.addf("AllocTRES=%s", view.OrNull(j.Allocated().TRES()))
	r.addf("Socks/Node=%s NtasksPerN:B:S:C=%d:0:%s:%s CoreSpec=*",
		view.OrAny(need.Sockets), need.TasksPerNode, view.OrAny(need.TasksPerSocket), view.OrAny(need.TasksPerCore))
	if s.details && len(j.Shares) > 0 {
		addShares(r, j)
	}
	memory, perCPU := j.MinMemory()
	r.addf("MinCPUsNode=%d MinMemory%s=%s MinTmpDiskNode=%s",
		j.MinCPUs(), [...]string{"Node", "CPU"}[view.Bit(perCPU)], units.FormatMemory(memory), units.FormatMemory(need.TmpDisk))
	r.addf("Features=%s DelayBoot=00:00:00", view.OrNull(need.Constraint))
	r.addIfSet("Reservation", need.Reservation)
	r.addf("OverSubscribe=%s Contiguous=0 Licenses=%s Network=(null)", j.Sharing(), view.OrNull(need.Licenses))
}

// addShares adds a line for each run of nodes on which the job holds the same.
func addShares(r *record, j view.Job) {
	total := view.Null
	if gpus := j.Allocated().GPUs; gpus > 0 {
		total = view.GPUs(j.Shares[0].GPUType, gpus)
	}
	r.addf("JOB_GRES=%s", total)
	describe := func(share api.Share) string {
		text := fmt.Sprintf("CPU_IDs=%s Mem=%d GRES=", share.CPUs, share.Memory)
		if len(share.GPUs) > 0 {
			text += view.GPUsOf(share)
		}
		return text
	}
	var run []string
	for i, share := range j.Shares {
		if run = append(run, share.Node); i+1 == len(j.Shares) || describe(j.Shares[i+1]) != describe(share) {
			r.addf("  Nodes=%s %s", hostlist.Fold(run), describe(share))
			run = nil
		}
	}
}

func addFilesAndNotes(r *record, j view.Job) {
	files, asked := j.Files(), j.Requests()
	r.addf("Command=%s", view.OrNull(j.Command))
	r.addf("WorkDir=%s", j.Spec.WorkDir)
	r.addIfSet("SystemComment", j.SystemComment)
	r.addIfSet("Comment", j.Spec.Comment)
	r.addIfSet("StdErr", files.Err)
	r.addIfSet("StdIn", files.In)
	r.addIfSet("StdOut", files.Out)
	r.addIfSet("CpusPerTres", asked.CPUsPerGPU)
	r.addIfSet("MemPerTres", asked.MemoryPerGPU)
	r.addIfSet("CPU_freq", j.Spec.CPUFreq)
	if j.Spec.GPUBind != "" {
		r.addf("TresBind=gres/gpu:%s", j.Spec.GPUBind)
	}
	r.addIfSet("TresPerJob", asked.PerJob)
	r.addIfSet("TresPerNode", asked.PerNode)
	r.addIfSet("TresPerTask", asked.PerTask)
	if len(j.Spec.MailType) > 0 {
		r.addf("MailUser=%s MailType=%s", cmp.Or(j.Spec.MailUser, j.User.Name), strings.Join(j.Spec.MailType, ","))
	}
}

func (s *control) stepRecord(step view.Step) record {
	var r record
	r.addf("StepId=%s UserId=%d StartTime=%s TimeLimit=UNLIMITED", step.Label(), step.Job.User.UID, s.c.Clock().Format(step.Started, "Unknown"))
	r.addf("State=%s Partition=%s NodeList=%s", step.Shown(), step.Job.Partition, step.NodeList())
	r.addf("Nodes=%d CPUs=%d Tasks=%d Name=%s Network=(null)", len(step.Nodes), step.CPUs, step.Tasks, step.Name)
	r.addf("TRES=%s", step.Size().SortedTRES(units.FormatMemory))
	return r
}
