package sge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/dialect/jobid"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/units"
	"sitebox/internal/wire"
)

// printDetails shows the jobs of -j. It fails if all of them have gone, which is how scripts learn that.
func (q *Qstat) printDetails(cluster string) error {
	var refs []api.Ref
	for _, name := range q.jobs {
		found, err := jobid.Resolve(q.c, name, cluster, api.Filter{})
		if err != nil {
			return err
		}
		refs = append(refs, found...)
	}
	var jobs []job
	if len(refs) > 0 {
		list, err := console.Call(q.c, api.Jobs, api.JobQuery{Filter: api.Filter{Jobs: refs}})
		if err != nil && !wire.Is(err, wire.NotFound) {
			return err
		}
		for _, j := range view.Jobs(list) {
			if !j.Shown().Ended() {
				jobs = append(jobs, job{j})
			}
		}
	}
	switch jobs = slices.CompactFunc(jobs, func(a, b job) bool { return a.ArrayID() == b.ArrayID() }); {
	case len(jobs) == 0:
		return console.Baref("Following jobs do not exist:\n%s", strings.Join(q.jobs, ", "))
	case q.xml:
		q.printDetailsXML(jobs)
	default:
		for _, j := range jobs {
			q.printDetail(j)
		}
	}
	return nil
}

func (q *Qstat) printDetail(j job) {
	q.c.Printf("%s\n", strings.Repeat("=", 62))
	line := func(name string, value any) {
		if value != "" {
			q.c.Printf("%-27s %s\n", name+":", console.Clean(fmt.Sprint(value)))
		}
	}
	line("job_number", j.ArrayID())
	line("submission_time", q.format(j.Submitted, time.ANSIC))
	line("owner", j.User.Name)
	line("uid", j.User.UID)
	line("group", j.User.Group)
	line("gid", j.User.GID)
	line("sge_o_workdir", j.Spec.SubmitDir)
	line("sge_o_host", j.Spec.SubmitHost)
	line("account", j.Spec.Account)
	line("cwd", j.Spec.WorkDir)
	line("hard resource_list", j.resourceList())
	line("mail_list", j.Spec.MailUser)
	line("job_name", j.Spec.Name)
	if a := j.Array; a.ID != 0 {
		line("job-array tasks", fmt.Sprintf("%d-%d:%d", a.Min, a.Max, max(1, a.Step)))
	} else {
		line("stdout_path_list", j.Files().Out)
		line("stderr_path_list", j.Files().Err)
	}
	line("hard_queue_list", j.PartitionList())
	line("script_file", j.Command)
	line("slots", j.slots())
	line("context", j.Spec.Comment)
	var predecessors []string
	for _, d := range j.Depends {
		if d.On.ID != 0 {
			predecessors = append(predecessors, ID(d.On))
		}
	}
	line("jid_predecessor_list", strings.Join(predecessors, ","))
	if j.State == api.Pending {
		line("scheduling info", j.Reason)
	}
}

func (j job) resourceList() string {
	size := j.Size()
	list := fmt.Sprintf("h_vmem=%s", units.FormatMemory(size.Memory/api.MiB(max(1, j.slots()))))
	if j.TimeLimit != units.Unlimited {
		list += fmt.Sprintf(",h_rt=%d", j.TimeLimit/time.Second)
	}
	if size.GPUs > 0 {
		list += fmt.Sprintf(",gpu=%d", size.GPUs/max(1, size.Nodes))
	}
	return list
}
