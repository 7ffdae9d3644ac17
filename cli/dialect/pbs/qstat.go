package pbs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/dialect/jobid"
	"sitebox/cli/dialect/request"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
	"sitebox/internal/units"
)

// The exit statuses by which programs tell that a job has gone.
const (
	StatusFinished = 35
	StatusUnknown  = 153
)

// remembered is how far back -x lists, unless jobs are named.
const remembered = 14 * units.Day

// Qstat is one use of the command.
type Qstat struct {
	c        *console.Console
	operands []string
	users    []string
	// states holds the letters to show, and is empty for all.
	states string

	full, json, history, tasks, arrays, queues bool
	alternate, hosts, oneLine, comments        bool
}

// NewQstat returns the command with no options read.
func NewQstat(c *console.Console) *Qstat { return &Qstat{c: c} }

// Manual returns the command's tables.
func (q *Qstat) Manual() *console.Manual {
	alternate := func(set getopt.Setter) getopt.Setter {
		return func(value string) error {
			q.alternate = true
			return set(value)
		}
	}
	return &console.Manual{Command: getopt.Command{
		Usage:   "qstat [OPTION...] [JOB... | QUEUE...]",
		Summary: "Lists jobs as PBS and Torque do. " + jobenv.DialectVariable + "=sge chooses Grid Engine's way.",
		Options: []getopt.Option{
			getopt.New("-f", "show all about each", getopt.Flag(&q.full)),
			jsonOption(&q.json),
			getopt.New("-x", "show jobs that have ended too: those named, or those of the last 14 days", getopt.Flag(&q.history)),
			getopt.New("-t", "show each task of an array", getopt.Flag(&q.tasks)),
			getopt.New("-J", "show only arrays", getopt.Flag(&q.arrays)),
			getopt.New("-a", "add each job's size and time limit, as -u, -r, -i, -H, -n and -s do", getopt.Flag(&q.alternate)),
			getopt.New("-u=USER,...", "only these users' jobs, or with * everyone's", alternate(getopt.List(&q.users))),
			getopt.New("-r", "only the jobs that run", alternate(getopt.Assign(&q.states, "RSE"))),
			getopt.New("-i", "only those that wait", alternate(getopt.Assign(&q.states, "QHW"))),
			getopt.New("-H", "only those that have ended", alternate(getopt.Assign(&q.states, "C"))),
			getopt.New("-n", "add a line with each job's nodes", alternate(getopt.Flag(&q.hosts))),
			getopt.New("-s", "add a line with why it waits", alternate(getopt.Flag(&q.comments))),
			getopt.New("-1", "put those on the job's own line", getopt.Flag(&q.oneLine)),
			getopt.New("-Q -q", "list the queues", getopt.Flag(&q.queues)),
			getopt.Ignore("-w", "nothing is ever cut or folded"),
			getopt.Ignore("-E", "there is one server"),
			getopt.Refuse("-B", "use sitebox status"),
		},
	}}
}

// Parse reads the arguments.
func (q *Qstat) Parse(args []string) (err error) {
	q.operands, err = q.Manual().Parse(args)
	q.history, q.full = q.history || q.states == "C", q.full || q.json
	for i, user := range q.users {
		q.users[i], _, _ = strings.Cut(user, "@")
	}
	if slices.Contains(q.users, "*") {
		q.users = nil
	}
	return err
}

// Print lists what the arguments asked for.
func (q *Qstat) Print(site api.SiteInfo) error {
	filter, err := q.filter(site)
	if err != nil {
		return err
	}
	if q.queues {
		return q.printQueues(site, filter.Partitions)
	}
	list, err := q.fetch(filter, site.Now)
	if err != nil {
		return err
	}
	var shown []entry
	var status int
	if len(filter.Jobs) > 0 {
		shown, status = q.named(filter.Jobs, list, site.Settings.KeepEnded.Std())
	} else {
		shown = slices.DeleteFunc(entries(list, q.tasks), func(e entry) bool { return e.ended() && !q.history })
	}
	shown = slices.DeleteFunc(shown, func(e entry) bool {
		return q.states != "" && !strings.Contains(q.states, e.state()) || q.arrays && e.Array.ID == 0
	})
	if err := q.printJobs(site, shown); err != nil {
		return err
	}
	return console.Exit(status)
}

func (q *Qstat) filter(site api.SiteInfo) (api.Filter, error) {
	filter := api.Filter{Users: q.users}
	for _, operand := range q.operands {
		queue, _, _ := strings.Cut(operand, "@")
		switch ref, err := jobid.Parse(operand, site.Settings.Cluster); {
		case err == nil && !q.queues:
			filter.Jobs = append(filter.Jobs, ref)
		case site.Settings.Partition(queue) != nil:
			filter.Partitions = append(filter.Partitions, queue)
		case jobid.IsNumbered(operand) && !q.queues:
			return filter, err
		case queue != "":
			return filter, fmt.Errorf("Unknown queue %.40s: `qstat -Q` lists them", queue)
		}
	}
	return filter, nil
}

func (q *Qstat) fetch(filter api.Filter, now api.Time) (api.JobList, error) {
	switch {
	case len(filter.Jobs) > 0:
		return console.Call(q.c, api.History, api.HistoryQuery{Filter: filter, Steps: q.full})
	case q.history:
		return console.Call(q.c, api.History, api.HistoryQuery{Filter: filter, From: now.Add(-remembered), Steps: q.full})
	}
	return console.Call(q.c, api.Jobs, api.JobQuery{Filter: filter})
}

// named returns the jobs in the order of refs, and tells of those that have gone. One that has
// ended stays in -f for as long as it does in squeue, so that whoever polls learns its status.
//
// The exit status is 0 if any is left, since programs take the others to mean that all have ended.
func (q *Qstat) named(refs []api.Ref, list api.JobList, kept time.Duration) (shown []entry, status int) {
	for _, ref := range refs {
		own := list
		own.Jobs = nil
		for _, j := range list.Jobs {
			if ref.Matches(&j) {
				if len(ref.Tasks) > 0 {
					j.Array.Tasks = j.Array.Tasks.Intersect(ref.Tasks)
				}
				own.Jobs = append(own.Jobs, j)
			}
		}
		id := jobenv.PBSID(ref, list.Cluster)
		if len(own.Jobs) == 0 {
			q.c.Sayf("Unknown Job Id %s", id)
			status = StatusUnknown
			continue
		}
		left := slices.DeleteFunc(entries(own, q.tasks || len(ref.Tasks) > 0 || own.Jobs[0].Array.ID != ref.ID), func(e entry) bool {
			return e.ended() && !q.history && (!q.full || e.Now.Sub(e.Ended) > kept)
		})
		if shown = append(shown, left...); len(left) == 0 {
			q.c.Sayf("%s Job has finished, use -x or -H to obtain historical job information", id)
			status = max(status, StatusFinished)
		}
	}
	if len(shown) > 0 {
		return shown, 0
	}
	return nil, status
}

func (q *Qstat) printJobs(site api.SiteInfo, shown []entry) error {
	if !q.full {
		q.printSummary(site, shown)
		return nil
	}
	records := make([]record, len(shown))
	for i, e := range shown {
		records[i] = e.record(q.c.Clock().Now, q.history)
	}
	if q.json {
		return printJSON(q.c, site, "Jobs", records)
	}
	printRecords(q.c, "Job Id: ", "    ", records)
	return nil
}

func (q *Qstat) printSummary(site api.SiteInfo, shown []entry) {
	if len(shown) == 0 {
		return
	}
	columns := []column{{"Job id", -17}, {"Name", -16}, {"User", -16}, {"Time Use", 8}, {"S", 1}, {"Queue", -5}}
	if q.alternate {
		// Scripts skip five lines here.
		q.c.Printf("\n%s:\n\n", console.Clean(site.Settings.Cluster))
		columns = []column{{"Job ID", -15}, {"Username", -8}, {"Queue", -8}, {"Jobname", -10}, {"SessID", 6},
			{"NDS", 3}, {"TSK", 3}, {"Memory", 6}, {"Time", 5}, {"S", 1}, {"Elap", 5}}
	}
	rows := make([][]string, len(shown))
	for i, e := range shown {
		rows[i] = q.row(e)
	}
	printTable(q.c, columns, rows)
}

func (q *Qstat) row(e entry) []string {
	name, used := cmp.Or(e.Spec.Name, "--"), ""
	if e.Started != 0 && !e.array {
		used = request.FormatWalltime(e.Used())
	}
	if !q.alternate {
		return []string{e.id, name, e.User.Name, cmp.Or(used, "0"), e.letter(q.history), e.PartitionList()}
	}
	minutes := func(clock string) string { return cmp.Or(clock[:max(0, len(clock)-len(":SS"))], "--") }
	size := e.Size()
	row := []string{e.id, e.User.Name, e.PartitionList(), name, "--", fmt.Sprint(size.Nodes), fmt.Sprint(size.CPUs),
		megabytes(size.Memory), minutes(e.limit()), e.letter(q.history), minutes(used)}
	lead := []string{"\n   ", " "}[view.Bit(q.oneLine)]
	if q.hosts {
		row = append(row, lead+cmp.Or(e.execHost(), "--"))
	}
	if q.comments {
		row = append(row, lead+cmp.Or(console.Clean(e.comment()), "--"))
	}
	return row
}
