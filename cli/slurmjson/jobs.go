package slurmjson

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

// Job is an entry of squeue and scontrol show job.
func Job(j view.Job) Object {
	s, need, size, asked := j.Spec, j.Spec.Need, j.Size(), j.Requests()
	files := j.Files()
	task, waiting := tasks(j)
	perCPU, perNode := memory(j)
	states := []string{j.State.String()}
	if j.Shown() != j.State {
		states = append(states, j.Shown().String())
	}
	return Object{
		"job_id": j.ID, "name": s.Name, "cluster": j.Cluster, "account": s.Account, "qos": s.QOS, "partition": j.PartitionList(),
		"user_name": j.User.Name, "user_id": j.User.UID, "group_name": j.User.Group, "group_id": j.User.GID,
		"array_job_id": set(j.Array.ID), "array_task_id": task, "array_task_string": waiting, "array_max_tasks": set(j.Array.Throttle),
		"job_state": states, "state_reason": j.Why(), "state_description": "", "hold": j.Hold != 0, "dependency": j.Dependency(),
		"priority": set(j.Priority), "nice": s.Nice, "requeue": !s.NoRequeue, "restart_cnt": j.Restarts,
		"exit_code": exit(j.Exit), "derived_exit_code": exit(j.WorstStep()),
		"comment": s.Comment, "system_comment": j.SystemComment, "admin_comment": "", "wckey": s.WCKey,
		"mail_user": cmp.Or(s.MailUser, j.User.Name), "mail_type": mailTypes(s.MailType), "flags": []string{},
		"shared": sharing(j), "failed_node": "", "extra": "", "container": "", "resv_name": need.Reservation, "het_job_id": set(0), "het_job_offset": set(0),

		"submit_time": instant(j.Submitted), "eligible_time": instant(j.Eligible), "accrue_time": instant(j.Eligible),
		"start_time": instant(j.Start()), "end_time": instant(j.End()), "suspend_time": instant(j.SuspendedAt),
		"deadline": instant(s.Deadline), "time_limit": minutes(j.TimeLimit), "time_minimum": minutes(s.TimeMin),

		"nodes": j.NodeList(), "batch_host": j.BatchHost(), "scheduled_nodes": hostlist.Fold(j.Forecast.Where),
		"node_count": set(size.Nodes), "max_nodes": set(need.MaxNodes), "cpus": set(size.CPUs), "tasks": set(size.Tasks),
		"cpus_per_task": set(j.CPUsPerTask()), "tasks_per_node": set(need.TasksPerNode), "minimum_cpus_per_node": set(j.MinCPUs()),
		"memory_per_cpu": perCPU, "memory_per_node": perNode, "minimum_tmp_disk_per_node": set(need.TmpDisk),
		"features": need.Constraint, "required_nodes": need.Nodes, "excluded_nodes": need.Exclude, "licenses": need.Licenses,
		"billable_tres": optional(j.Allocated().Billing), "max_cpus": set(0),
		"tres_req_str": j.Requested().TRES(), "tres_alloc_str": j.Allocated().TRES(), "gres_detail": j.GPUsHeld(),
		"tres_per_job": asked.PerJob, "tres_per_node": asked.PerNode, "tres_per_task": asked.PerTask,
		"cpus_per_tres": asked.CPUsPerGPU, "memory_per_tres": asked.MemoryPerGPU, "job_resources": resources(j),

		"batch_flag": !s.Interactive, "allocating_node": s.SubmitHost, "command": j.Command, "current_working_directory": s.WorkDir,
		"standard_input": files.In, "standard_output": files.Out, "standard_error": files.Err,
	}
}

// mailTypes spells events as the JSON does.
func mailTypes(events []string) []string {
	spelling := strings.NewReplacer("TIME_LIMIT_90", "TIME=90%", "TIME_LIMIT_80", "TIME=80%", "TIME_LIMIT_50", "TIME=50%",
		"TIME_LIMIT", "TIME=100%", "INVALID_DEPEND", "INVALID_DEPENDENCY")
	spelt := list(events)
	for i, event := range events {
		spelt[i] = spelling.Replace(event)
	}
	return spelt
}

func sharing(j view.Job) []string {
	if j.Spec.Need.Exclusive {
		return []string{"none"}
	}
	return []string{}
}

// tasks returns a task's index, or else the list of those that wait together.
func tasks(j view.Job) (index number, waiting string) {
	if j.Array.Tasks.Len() == 1 {
		return set(j.Array.Tasks.Min()), ""
	}
	return number{}, j.TaskList()
}

func memory(j view.Job) (perCPU, perNode number) {
	amount, forCPU := j.MinMemory()
	if forCPU {
		return set(amount), number{}
	}
	return number{}, set(amount)
}

func resources(j view.Job) Object {
	if len(j.Shares) == 0 {
		return Object{}
	}
	return Object{
		"nodes": j.NodeList(), "allocated_cores": j.Allocated().CPUs, "allocated_cpus": j.Allocated().CPUs, "allocated_hosts": len(j.Shares),
		"allocated_nodes": Each(j.Shares, func(s api.Share) Object {
			return Object{"nodename": s.Node, "cpus_used": s.CPUs.Len(), "memory_used": s.Memory, "memory_allocated": s.Memory}
		}),
	}
}

func exit(e api.Exit) Object {
	status, code := "SUCCESS", set(e.Code)
	switch {
	case e.Signal != 0:
		status, code = "SIGNALED", number{}
	case e.Code != 0:
		status = "ERROR"
	}
	name := strings.TrimPrefix(unix.SignalName(unix.Signal(e.Signal)), "SIG")
	return Object{"status": []string{status}, "return_code": code, "signal": Object{"id": optional(e.Signal), "name": name}}
}

// Accounted is an entry of sacct, with the steps given.
func Accounted(j view.Job, steps []view.Step) Object {
	s := j.Spec
	task, waiting := tasks(j)
	perCPU, perNode := memory(j)
	times := cpuTimes(j.Usage())
	maps.Copy(times, Object{
		"submission": j.Submitted.Unix(), "eligible": j.Eligible.Unix(), "start": j.Started.Unix(), "end": j.Ended.Unix(),
		"elapsed": j.Used() / time.Second, "suspended": j.Paused() / time.Second, "limit": minutes(j.TimeLimit),
	})
	return Object{
		"job_id": j.ID, "name": s.Name, "cluster": j.Cluster, "account": s.Account, "qos": s.QOS, "partition": j.PartitionList(),
		"user": j.User.Name, "group": j.User.Group, "wckey": Object{"wckey": s.WCKey, "flags": []string{}},
		"association": Object{"account": s.Account, "cluster": j.Cluster, "partition": "", "user": j.User.Name},
		"array": Object{
			"job_id": j.Array.ID, "task_id": task, "task": waiting,
			"limits": Object{"max": Object{"running": Object{"tasks": j.Array.Throttle}}},
		},
		"reservation": Object{"id": 0, "name": s.Need.Reservation}, "flags": []string{}, "failed_node": "", "extra": "", "container": "",
		"het":       Object{"job_id": 0, "job_offset": number{}},
		"state":     Object{"current": []string{j.State.String()}, "reason": j.WhyBlocked()},
		"comment":   Object{"administrator": "", "job": s.Comment, "system": j.SystemComment},
		"exit_code": exit(j.Exit), "derived_exit_code": exit(j.WorstStep()),
		"priority": set(j.Priority), "hold": j.Hold != 0, "time": times,
		"nodes": cmp.Or(j.NodeList(), view.NoNodes), "allocation_nodes": len(j.Shares),
		"constraints": s.Need.Constraint, "licenses": s.Need.Licenses,
		"required":    Object{"CPUs": j.Requested().CPUs, "memory_per_cpu": perCPU, "memory_per_node": perNode},
		"tres":        Object{"allocated": tres(j.Allocated()), "requested": tres(j.Requested())},
		"submit_line": j.SubmitLine, "working_directory": s.WorkDir, "steps": Each(steps, accountedStep),
	}
}

// Step is an entry of scontrol show step.
func Step(s view.Step) Object {
	return Object{
		"id": fmt.Sprintf("%d.%s", s.Job.ID, s.Suffix()), "name": s.Name, "user": s.Job.User.Name, "cluster": s.Job.Cluster,
		"state": []string{s.Shown().String()}, "partition": s.Job.Partition, "nodes": s.NodeList(),
		"number_cpus": s.CPUs, "number_tasks": s.Tasks, "tres": Object{"allocation": s.Size().TRES()},
		"time": Object{"start": instant(s.Started), "running": set(s.Used() / time.Second), "limit": minutes(units.Unlimited)},
	}
}

func accountedStep(s view.Step) Object {
	times := cpuTimes(s.Usage)
	maps.Copy(times, Object{"start": instant(s.Started), "end": instant(s.Ended), "elapsed": s.Used() / time.Second, "suspended": 0})
	return Object{
		"step":  Object{"id": fmt.Sprintf("%d.%s", s.Job.ID, s.Suffix()), "name": s.Name},
		"state": []string{s.Shown().String()}, "exit_code": exit(s.Exit), "time": times,
		"nodes": Object{"count": len(s.Nodes), "range": s.NodeList(), "list": list(s.Nodes)},
		"tasks": Object{"count": s.Tasks},
		// Slurm files the peak of memory, in bytes, under "requested".
		"tres": Object{"allocated": tres(s.Size()), "requested": figures(view.Size{Memory: s.Usage.MaxRSS}), "consumed": figures(view.Size{})},
	}
}

// figures is a step's usage, of which only the peak is measured.
func figures(peak view.Size) Object {
	return Object{"max": tres(peak), "min": []Object{}, "average": []Object{}, "total": []Object{}}
}

func cpuTimes(u api.Usage) Object {
	split := func(d time.Duration) Object {
		return Object{"seconds": d / time.Second, "microseconds": d % time.Second / time.Microsecond}
	}
	return Object{"user": split(u.UserCPU), "system": split(u.SystemCPU), "total": split(u.UserCPU + u.SystemCPU)}
}

func tres(size view.Size) []Object {
	return Each(size.Resources(), func(r view.Resource) Object {
		kind, name, _ := strings.Cut(r.Name, "/")
		return Object{"type": kind, "name": name, "id": r.ID, "count": r.Count}
	})
}
