package pbs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/dialect/request"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/units"
)

// entry is what qstat shows as one job: a job, a task, or a whole array, for which its most telling task stands.
type entry struct {
	view.Job
	id string
	// array is set for a whole one.
	array bool
}

// entries gathers the tasks of each array, which come together, into one entry. With apart, each has its own.
func entries(list api.JobList, apart bool) (all []entry) {
	jobs := view.Jobs(list)
	if apart {
		jobs = view.EachTask(jobs)
	}
	for _, j := range jobs {
		e := entry{Job: j, id: jobenv.PBSID(j.Ref(), j.Cluster)}
		if e.array = j.Array.ID != 0 && !apart; e.array {
			e.id = jobenv.PBSArrayID(j.Array.ID, j.Cluster)
		}
		if last := len(all) - 1; last < 0 || all[last].id != e.id {
			all = append(all, e)
		} else if e.outranks(all[last]) {
			all[last] = e
		}
	}
	return all
}

// outranks puts a task that runs before one that waits, and that before the one that ended worst.
func (e entry) outranks(other entry) bool {
	const order = "CHWQESR"
	return cmp.Or(strings.Index(order, e.state())-strings.Index(order, other.state()), e.exitStatus()-other.exitStatus()) > 0
}

// state returns the job's letter, which is Torque's C once it has ended.
func (e entry) state() string {
	switch shown := e.Shown(); {
	case shown == api.Running:
		return "R"
	case shown == api.Suspended:
		return "S"
	case shown == api.Completing:
		return "E"
	case shown == api.Requeued:
		return "Q"
	case shown.Ended():
		return "C"
	case e.Hold != 0 || len(e.Depends) > 0:
		return "H"
	case e.Spec.Begin > e.Now:
		return "W"
	}
	return "Q"
}

func (e entry) ended() bool { return e.state() == "C" }

// exitStatus is the script's own, or 256 plus the signal that ended the job.
func (e entry) exitStatus() int {
	if !e.State.Ended() || e.State == api.Completed || e.Exit.Code != 0 {
		return e.Exit.Code
	}
	return 256 + request.Signal(e.Job.Job)
}

func (e entry) execHost() string {
	hosts := make([]string, len(e.Shares))
	for i, share := range e.Shares {
		hosts[i] = strings.TrimSuffix(fmt.Sprintf("%s/0*%d", share.Node, share.CPUs.Len()), "*1")
	}
	return strings.Join(hosts, "+")
}

// limit is empty if there is none.
func (e entry) limit() string {
	if e.TimeLimit == units.Unlimited {
		return ""
	}
	return request.FormatWalltime(e.TimeLimit)
}

// comment says why the job waits, or how it ended.
func (e entry) comment() string {
	switch {
	case e.SystemComment != "":
		return e.SystemComment
	case e.State == api.Pending && e.Reason != "":
		return "Not Running: " + e.Reason
	case e.State.Ended():
		return "Job ended as " + e.State.String()
	}
	return ""
}

func megabytes(size api.MiB) string { return fmt.Sprint(size, "mb") }

// record returns the job in full. With historic it is PBS Professional's for a job that has ended, and otherwise Torque's.
func (e entry) record(now time.Time, historic bool) record {
	r := record{name: e.id}
	when := func(name string, instant api.Time) {
		r.addIf(instant != 0, name, instant.Std().In(now.Location()).Format(time.ANSIC))
	}
	r.add("Job_Name", e.Spec.Name)
	r.add("Job_Owner", e.User.Name+"@"+e.Spec.SubmitHost)
	if e.Started != 0 && !e.array {
		usage := e.Usage()
		r.addIf(e.ended(), "resources_used.cput", request.FormatWalltime(usage.UserCPU+usage.SystemCPU))
		r.add("resources_used.walltime", request.FormatWalltime(e.Used()))
	}
	r.add("job_state", e.letter(historic))
	r.add("queue", e.PartitionList())
	r.add("server", e.Cluster)
	r.add("Account_Name", e.Spec.Account)
	when("ctime", e.Submitted)
	r.add("depend", e.depend())
	r.addIf(!e.array, "exec_host", e.execHost())
	when("Execution_Time", e.Spec.Begin)
	r.add("Hold_Types", []string{0: "n", api.HeldByUser: "u", api.HeldByAdmin: "s"}[e.Hold])
	e.addFiles(&r)
	r.add("Mail_Users", e.Spec.MailUser)
	r.add("Priority", -e.Spec.Nice)
	when("qtime", e.Submitted)
	r.add("Rerunable", boolean(!e.Spec.NoRequeue))
	e.addResources(&r)
	when("stime", e.Started)
	r.add("jobdir", e.Spec.WorkDir)
	r.add("Variable_List.PBS_O_WORKDIR", e.Spec.SubmitDir)
	r.add("comment", e.comment())
	when("etime", e.Eligible)
	if e.ended() {
		when("obittime", e.Ended)
		r.addIf(e.Started != 0, []string{"exit_status", "Exit_status"}[view.Bit(historic)], e.exitStatus())
	}
	_, arguments, _ := strings.Cut(e.SubmitLine, " ")
	r.add("Submit_arguments", arguments)
	if a := e.Array; e.array {
		r.add("array", "True")
		r.add("array_indices_submitted", fmt.Sprintf("%d-%d:%d", a.Min, a.Max, max(1, a.Step)))
	} else if a.ID != 0 {
		r.add("array_id", jobenv.PBSArrayID(a.ID, e.Cluster))
		r.add("array_index", a.Tasks.Min())
	}
	return r
}

// letter is the state, with PBS Professional's F in the history.
func (e entry) letter(historic bool) string {
	if historic && e.ended() {
		return "F"
	}
	return e.state()
}

func (e entry) depend() string {
	var conditions []string
	for _, d := range e.Depends {
		if conditions = append(conditions, d.Kind); d.On.ID != 0 {
			conditions[len(conditions)-1] += ":" + jobenv.PBSID(d.On, e.Cluster)
		}
	}
	return strings.Join(slices.Compact(conditions), ",")
}

func (e entry) addFiles(r *record) {
	if e.Spec.Interactive || e.array {
		return
	}
	files, host := e.Files(), cmp.Or(e.BatchHost(), e.Spec.SubmitHost)
	r.add("Join_Path", []string{"n", "oe"}[view.Bit(files.Out == files.Err)])
	r.add("Output_Path", host+":"+files.Out)
	r.add("Error_Path", host+":"+files.Err)
}

func (e entry) addResources(r *record) {
	size := e.Size()
	r.add("Resource_List.mem", megabytes(size.Memory))
	r.add("Resource_List.mpiprocs", size.Tasks)
	r.add("Resource_List.ncpus", size.CPUs)
	r.addIf(size.GPUs > 0, "Resource_List.ngpus", size.GPUs)
	r.add("Resource_List.nodect", size.Nodes)
	r.addIf(e.Spec.Need.Exclusive, "Resource_List.place", "excl")
	r.add("Resource_List.walltime", e.limit())
}
