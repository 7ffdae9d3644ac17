package scontrol

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"sitebox/cli/clock"
	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// jobUpdate is the changes that a command line asks for.
type jobUpdate struct {
	api.JobChange
	clock *clock.Clock
	// relative are the changes that depend on the job, which has to be read first.
	relative []func(view.Job, *api.JobChange) error
}

func (u *jobUpdate) keys() keys {
	instant := func(text string) (api.Time, error) { return u.clock.ParseNext(text) }
	return append(keys{
		{"TimeLimit", "the limit; += and -= adjust it, and only an administrator may raise a running job's", u.setTimeLimit},
		{"EndTime", "when a running job's time is up, which sets its limit", u.setEndTime},
		{"TimeMin", "as --time-min", changeBy(&u.TimeMin, units.ParseTimeLimit)},
		{"StartTime,EligibleTime", "as --begin", changeBy(&u.Begin, instant)},
		{"Deadline", "as --deadline", changeBy(&u.Deadline, instant)},
		{"Dependency", "as --dependency; nothing clears it", change(&u.Dependency, getopt.String)},
		{"JobName,Name", "as --job-name; with no JobId, JobName picks the jobs", change(&u.Name, getopt.String)},
		{"Comment", "as --comment", change(&u.Comment, getopt.String)},
		{"Partition", "as --partition", change(&u.Partitions, getopt.List)},
		{"Account", "as --account", change(&u.Account, getopt.String)},
		{"QOS", "as --qos", change(&u.QOS, getopt.String)},
		{"WCKey", "as --wckey", change(&u.WCKey, getopt.String)},
		{"MailUser", "as --mail-user", change(&u.MailUser, getopt.String)},
		{"MailType", "as --mail-type", changeBy(&u.MailType, jobopt.ParseMailTypes)},
		{"Nice", "as --nice", changeBy(&u.Nice, jobopt.ParseNice)},
		{"Priority", "the priority, for an administrator", change(&u.Priority, count)},
		{"Requeue", "1 if the job may run again, else 0", changeBy(&u.Requeue, jobopt.ParseYes)},
		{"ArrayTaskThrottle", "how many tasks may run at once; 0 is any number", change(&u.Throttle, count)},
		{"WorkDir", "where the job runs", changeBy(&u.WorkDir, absolute)},
		{"StdIn", "as --input", change(&u.Stdin, getopt.String)},
		{"StdOut", "as --output", change(&u.Stdout, getopt.String)},
		{"StdErr", "as --error", change(&u.Stderr, getopt.String)},
		{"AdminComment,Extra", "use Comment", nil},
		{"UserID", "pick jobs by JobId or JobName", nil},
	}, u.needKeys()...)
}

func absolute(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("%.40q is not an absolute path", path)
	}
	return path, nil
}

func (u *jobUpdate) setTimeLimit(text string) (err error) {
	amount := strings.TrimLeft(text, "+-")
	if amount == text {
		return changeBy(&u.TimeLimit, units.ParseTimeLimit)(text)
	}
	if u.TimeDelta, err = units.ParseTimeLimit(amount); u.TimeDelta == units.Unlimited {
		return fmt.Errorf("%.40q is not an amount to add or take away", amount)
	}
	if text[0] == '-' {
		u.TimeDelta = -u.TimeDelta
	}
	return err
}

func (u *jobUpdate) setEndTime(text string) error {
	end, err := u.clock.ParseNext(text)
	u.relative = append(u.relative, func(j view.Job, c *api.JobChange) error {
		switch {
		case j.State != api.Running && j.State != api.Suspended:
			return console.Baref("Job is not running for job %s", j.Ref())
		case end <= j.Now:
			return console.Baref("Invalid time specified for job %s", j.Ref())
		}
		c.TimeLimit = new(j.Used() + time.Duration(end.Unix()-j.Now.Unix())*time.Second)
		return nil
	})
	return err
}

// need makes a setter that checks its value at once, and keeps the change for each job.
func (u *jobUpdate) need(set func(n *api.Need, value string) error) getopt.Setter {
	return func(value string) error {
		u.relative = append(u.relative, func(j view.Job, c *api.JobChange) error {
			c.Need = cmp.Or(c.Need, new(j.Spec.Need))
			return set(c.Need, value)
		})
		return set(new(api.Need), value)
	}
}

// gpus is need for a value that is written as --gres writes GPUs.
func (u *jobUpdate) gpus(set func(n, read *api.Need)) getopt.Setter {
	return u.need(func(n *api.Need, value string) error {
		var read api.Need
		if err := jobopt.SetGres(&read, value); err != nil {
			return err
		}
		if read.GPUMemory > 0 || read.Resources != "" {
			return errors.New("only GPUs can be counted so: Gres takes the rest")
		}
		set(n, &read)
		return nil
	})
}

func (u *jobUpdate) needKeys() keys {
	memory := func(per api.Per) getopt.Setter {
		return u.need(func(n *api.Need, value string) error {
			n.MemoryPer = per
			return getopt.Parsed(&n.Memory, units.ParseMemory)(value)
		})
	}
	return keys{
		{"NumNodes,ReqNodes", "as --nodes", u.need(func(n *api.Need, value string) (err error) {
			n.MinNodes, n.MaxNodes, err = jobopt.ParseRange(value)
			return err
		})},
		{"NumTasks", "as --ntasks", u.need(func(n *api.Need, value string) error { return getopt.Int(&n.Tasks, 1)(value) })},
		{"NumCPUs,ReqProcs", "the tasks that it takes to come to this many CPUs", u.need(func(n *api.Need, value string) error {
			err := getopt.Int(&n.Tasks, 1)(value)
			n.Tasks = (n.Tasks-1)/max(1, n.CPUsPerTask) + 1
			return err
		})},
		{"TasksPerNode", "as --ntasks-per-node", u.need(func(n *api.Need, value string) error { return count(&n.TasksPerNode)(value) })},
		{"CPUsPerTask", "as --cpus-per-task", u.need(func(n *api.Need, value string) error { return getopt.Int(&n.CPUsPerTask, 1)(value) })},
		{"MinCPUsNode", "as --mincpus", u.need(func(n *api.Need, value string) error { return count(&n.MinCPUs)(value) })},
		{"MinMemoryNode", "as --mem", memory(api.PerNode)},
		{"MinMemoryCPU", "as --mem-per-cpu", memory(api.PerCPU)},
		{"MinTmpDiskNode", "as --tmp", u.need(func(n *api.Need, value string) error { return getopt.Parsed(&n.TmpDisk, units.ParseMemory)(value) })},
		{"Gres,TresPerNode", "as --gres", u.need(jobopt.SetGres)},
		{"TresPerJob", "gres/gpu[:TYPE]:N, as --gpus", u.gpus(func(n, read *api.Need) { n.GPUs, n.GPUType = read.GPUsPerNode, read.GPUType })},
		{"TresPerTask", "the same, as --gpus-per-task", u.gpus(func(n, read *api.Need) { n.GPUsPerTask, n.GPUType = read.GPUsPerNode, read.GPUType })},
		{"CpusPerTres", "gres/gpu:N, as --cpus-per-gpu", u.gpus(func(n, read *api.Need) { n.CPUsPerGPU = read.GPUsPerNode })},
		{"Features", "as --constraint", u.need(func(n *api.Need, value string) error { n.Constraint = value; return nil })},
		{"Licenses", "as --licenses", u.need(func(n *api.Need, value string) error { n.Licenses = value; return nil })},
		{"ReservationName", "as --reservation", u.need(func(n *api.Need, value string) error { n.Reservation = value; return nil })},
		{"ReqNodeList", "as --nodelist", u.need(func(n *api.Need, value string) error { return getopt.Parsed(&n.Nodes, jobopt.Hosts)(value) })},
		{"ExcNodeList", "as --exclude", u.need(func(n *api.Need, value string) error { return getopt.Parsed(&n.Exclude, jobopt.Hosts)(value) })},
		{"OverSubscribe,Shared", "no for whole nodes, or yes to share them", u.need(func(n *api.Need, value string) error {
			shared, err := jobopt.ParseYes(value)
			n.Exclusive = !shared
			return err
		})},
		{"NodeList", "a job keeps its nodes until it ends", nil},
		{"BurstBuffer,Clusters,ClusterFeatures,Contiguous,CoreSpec,DelayBoot,Prefer,Reboot,ReqCores,ReqSockets,ReqThreads," +
			"ResetAccrueTime,SiteFactor,Switches,ThreadSpec,wait-for-switch", "jobs have no such setting here", nil},
	}
}

func (s *control) updateJobs(list string, ps pairs) error {
	refs, err := parseJobs(list)
	if err != nil {
		return err
	}
	return s.changeJobs(api.Filter{Jobs: refs}, ps)
}

func (s *control) changeJobs(filter api.Filter, ps pairs) error {
	if len(ps) == 0 {
		return noChanges()
	}
	u := &jobUpdate{clock: s.c.Clock()}
	if err := u.keys().apply(ps); err != nil {
		return err
	}
	if len(u.relative) == 0 {
		return s.send(api.JobControl{Action: api.Update, Filter: filter, Change: u.JobChange})
	}
	list, err := console.Call(s.c, api.Jobs, api.JobQuery{Filter: filter})
	if err == nil && len(list.Jobs) == 0 {
		err = errors.New(invalidJob)
	}
	if err != nil {
		return console.Baref("slurm_load_jobs error: %w", err)
	}
	status := 0
	for _, j := range view.Jobs(list) {
		status = max(status, s.c.Report(s.changeJob(j, u)))
	}
	return console.Exit(status)
}

func (s *control) changeJob(j view.Job, u *jobUpdate) error {
	changes := u.JobChange
	for _, set := range u.relative {
		if err := set(j, &changes); err != nil {
			return err
		}
	}
	return s.send(api.JobControl{Action: api.Update, Filter: api.Filter{Jobs: []api.Ref{j.Ref()}}, Change: changes})
}
