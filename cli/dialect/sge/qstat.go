package sge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
)

// Qstat is one use of the command.
type Qstat struct {
	c      *console.Console
	filter api.Filter
	// jobs are those to show in full.
	jobs []string
	// states holds the letters of -s.
	states                string
	xml, tasks, fullNames bool
}

// NewQstat returns the command with no options read.
func NewQstat(c *console.Console) *Qstat { return &Qstat{c: c, states: "prs"} }

// Manual returns the command's tables.
func (q *Qstat) Manual() *console.Manual {
	return &console.Manual{Command: getopt.Command{
		Usage:      "qstat [OPTION...]",
		Summary:    "Lists your jobs as Grid Engine does. " + jobenv.DialectVariable + "=pbs chooses PBS's way.",
		WholeWords: true,
		Options: []getopt.Option{
			getopt.New("-u=USER,...", "these users' jobs, or with * everyone's", getopt.List(&q.filter.Users)),
			getopt.New("-q=QUEUE,...", "only those in these partitions", getopt.List(&q.filter.Partitions)),
			getopt.New("-s=STATES", "only those that are pending (p), held (h), running (r), suspended (s), or lately ended (z)", q.setStates),
			getopt.New("-j=JOB,...", "show all about these: ids, names or patterns", getopt.List(&q.jobs)),
			getopt.New("-g=d", "show each task of an array", func(how string) error {
				if q.tasks = how == "d"; !q.tasks {
					return fmt.Errorf("%.40q is not d: sinfo sums up the queues, and squeue shows a job's nodes", how)
				}
				return nil
			}),
			getopt.New("-r", "add a line with each job's whole name", getopt.Flag(&q.fullNames)),
			getopt.New("-xml", "print XML", getopt.Flag(&q.xml)),
		},
	}}
}

func (q *Qstat) setStates(letters string) error {
	q.states = strings.NewReplacer("hu", "h", "ho", "h", "hs", "h", "hj", "h", "ha", "h", "hd", "h", "a", "prs").Replace(letters)
	if q.states == "" || strings.Trim(q.states, "phrsz") != "" {
		return fmt.Errorf("%.40q is not made of p, h, r, s and z", letters)
	}
	return nil
}

// Parse reads the arguments.
func (q *Qstat) Parse(args []string) error {
	operands, err := q.Manual().Parse(args)
	if err == nil && len(operands) > 0 {
		return fmt.Errorf("%.40q is not an option: name jobs with -j", operands[0])
	}
	if q.filter.Mine = len(q.filter.Users) == 0; slices.Contains(q.filter.Users, "*") {
		q.filter.Users = nil
	}
	return err
}

// Print lists what the arguments asked for.
func (q *Qstat) Print(site api.SiteInfo) error {
	if len(q.jobs) > 0 {
		return q.printDetails(site.Settings.Cluster)
	}
	list, err := console.Call(q.c, api.Jobs, api.JobQuery{Filter: q.filter})
	if err != nil {
		return err
	}
	jobs := view.Jobs(list)
	if q.tasks {
		jobs = view.EachTask(jobs)
	}
	var started, others []job
	for _, j := range jobs {
		switch j := (job{j}); {
		case !strings.ContainsAny(j.kinds(), q.states):
		case strings.ContainsAny(j.kinds(), "rs"):
			started = append(started, j)
		default:
			others = append(others, j)
		}
	}
	if q.xml {
		q.printXML(started, others)
	} else {
		q.printTable(append(started, others...))
	}
	return nil
}

// job is a job, a task, or the tasks of an array that wait together.
type job struct{ view.Job }

// kinds returns the letters of -s that pick the job.
func (j job) kinds() string {
	switch state := j.state(); state {
	case "hqw":
		return "ph"
	case "qw", "Rq":
		return "p"
	case "dr":
		return "r"
	default:
		return state
	}
}

func (j job) state() string {
	switch shown := j.Shown(); {
	case shown == api.Completing && j.State == api.Cancelled:
		return "dr"
	case shown == api.Running || shown == api.Completing:
		return "r"
	case shown == api.Suspended:
		return "s"
	case shown == api.Requeued:
		return "Rq"
	case shown.Ended():
		return "z"
	case j.Hold != 0 || len(j.Depends) > 0:
		return "hqw"
	}
	return "qw"
}

// priority is 0.5 for a job with no -p, and less for one with.
func (j job) priority() string {
	if j.Hold != 0 {
		return "0.00000"
	}
	return fmt.Sprintf("%.5f", min(1, max(0, 0.5-float64(j.Spec.Nice)/2048)))
}

// instance names the queue and the node of the script, once there is one.
func (j job) instance() string {
	if j.BatchHost() == "" {
		return ""
	}
	return j.Partition + "@" + j.BatchHost()
}

// slots counts CPUs for a job that has no ranks to count, such as one of sbatch.
func (j job) slots() int {
	if j.Spec.Dialect == jobenv.SGE {
		return max(1, j.Spec.Need.Tasks)
	}
	return j.Size().CPUs
}

// taskList writes a run of tasks with its step, as in 1-9:1.
func (j job) taskList() string {
	list := j.Array.Tasks.Stepped()
	if len(j.Array.Tasks) == 1 && j.Array.Tasks.Len() > 1 {
		list += ":1"
	}
	return list
}

func (q *Qstat) format(instant api.Time, layout string) string {
	return instant.Std().In(q.c.Clock().Now.Location()).Format(layout)
}

func (q *Qstat) printTable(jobs []job) {
	if len(jobs) == 0 {
		return
	}
	const head = "job-ID  prior   name       user         state submit/start at     queue                          slots ja-task-ID"
	q.c.Printf("%s\n%s\n", head, strings.Repeat("-", len(head)))
	for _, j := range jobs {
		name := console.Clean(j.Spec.Name)
		row := fmt.Sprintf("%7d %s %-10.10s %-12s %-5s %s %-30s %5d %s", j.ArrayID(), j.priority(), cmp.Or(strings.ReplaceAll(name, " ", "_"), "-"),
			console.Clean(j.User.Name), j.state(), q.format(cmp.Or(j.Started, j.Submitted), "01/02/2006 15:04:05"), j.instance(), j.slots(), j.taskList())
		q.c.Printf("%s\n", strings.TrimRight(row, " "))
		if q.fullNames {
			q.c.Printf("       Full jobname:     %s\n", name)
		}
	}
}
