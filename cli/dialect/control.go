package dialect

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/dialect/jobid"
	"sitebox/cli/dialect/pbs"
	"sitebox/cli/dialect/request"
	"sitebox/cli/dialect/sge"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

// control is one use of qdel, qhold or qrls, which take the options and ids of both dialects.
type control struct {
	command
	action api.Action
	// done is what Grid Engine prints for a job, given the user and the id.
	done  string
	users []string
	tasks ranges.Set
}

func qdel(c command, args []string) error {
	const grace = "a job gets TERM, and KILL after kill_wait"
	o := &control{command: c, action: api.Cancel, done: "%s has deleted job %s\n"}
	return o.run("Deletes jobs.", args,
		getopt.Ignore("-f -p", grace), getopt.Ignore("-W=force", grace), getopt.Ignore("-x", "the history is never purged"))
}

func qhold(c command, args []string) error {
	o := &control{command: c, action: api.HoldForUser, done: "modified hold of job %[2]s\n"}
	return o.run("Keeps jobs from starting.", args,
		getopt.New("-h=u|o|s", "u is a hold that the owner may lift; an administrator's o or s is not", func(kinds string) error {
			if strings.ContainsAny(kinds, "os") {
				o.action = api.HoldJob
			}
			return checkHolds(kinds)
		}))
}

func qrls(c command, args []string) error {
	o := &control{command: c, action: api.Release, done: "modified hold of job %[2]s\n"}
	return o.run("Lets held jobs start.", args, getopt.New("-h=u|o|s", "a job has one hold, which is lifted whatever its kind", checkHolds))
}

func checkHolds(kinds string) error {
	if kinds == "" || strings.Trim(kinds, "uos") != "" {
		return fmt.Errorf("%.40q is not made of u, o and s", kinds)
	}
	return nil
}

func (o *control) run(summary string, args []string, own ...getopt.Option) error {
	operands, err := o.ParseArgs(&console.Manual{Command: getopt.Command{
		Usage:   o.Name + " [OPTION...] JOB...",
		Summary: summary + " A job is an id, or all for your own; with Grid Engine chosen, it may be a name or a pattern.",
		Options: append(own,
			getopt.New("-t=INDICES", "only these tasks of an array", func(list string) (err error) {
				o.tasks, err = ranges.Parse(list, math.MaxInt32)
				return err
			}),
			getopt.New("-u=USER,...", "the jobs of these users, or with * of all", getopt.List(&o.users))),
	}}, args)
	if err != nil {
		return err
	}
	if operands = getopt.Split(strings.Join(operands, ",")); len(operands) == 0 && len(o.users) == 0 {
		return errors.New("name a job: `qstat` lists them")
	}
	dialects, err := o.dialects()
	if err != nil {
		return err
	}
	refs, unmatched, err := o.find(operands, dialects[0])
	if err != nil {
		return err
	}
	var failures api.Failures
	if len(refs) > 0 {
		if failures, err = console.Call(o.Console, api.Control, api.JobControl{Action: o.action, Filter: api.Filter{Jobs: refs}}); err != nil {
			return err
		}
	}
	if dialects[0] == jobenv.SGE {
		return o.reportSGE(refs, unmatched, failures)
	}
	return o.reportPBS(failures)
}

// find returns the jobs that the operands name, and the names that no job has.
func (o *control) find(operands []string, dialect string) (refs []api.Ref, unmatched []string, err error) {
	site, err := o.site()
	if err != nil {
		return nil, nil, err
	}
	owners := api.Filter{Mine: len(o.users) == 0}
	if !slices.Contains(o.users, "*") {
		owners.Users = o.users
	}
	if len(operands) == 0 {
		operands = []string{"all"}
	}
	for _, operand := range operands {
		name := operand
		if strings.EqualFold(operand, "all") {
			name = jobid.Any
		} else if _, err := jobid.Parse(operand, site.Settings.Cluster); err != nil && dialect == jobenv.PBS {
			return nil, nil, err
		}
		found, err := jobid.Resolve(o.Console, name, site.Settings.Cluster, owners)
		if err != nil {
			return nil, nil, err
		}
		if len(found) == 0 && name != jobid.Any {
			unmatched = append(unmatched, operand)
		}
		refs = append(refs, found...)
	}
	for i := range refs {
		if len(o.tasks) > 0 {
			refs[i].Tasks = o.tasks
		}
	}
	return refs, unmatched, nil
}

func (o *control) reportPBS(failures api.Failures) error {
	site, _ := o.site() // find has had it
	status := 0
	for _, f := range failures {
		id := jobenv.PBSID(f.Job, site.Settings.Cluster)
		switch f.Error.Code {
		case wire.NotFound:
			o.Sayf("Unknown Job Id %s", id)
			status = pbs.StatusUnknown
		case wire.Finished:
			o.Sayf("Job has finished %s", id)
			status = pbs.StatusFinished
		default:
			status = o.Report(withCause(f.Error))
		}
	}
	return console.Exit(status)
}

func (o *control) reportSGE(refs []api.Ref, unmatched []string, failures api.Failures) error {
	status := 0
	for _, ref := range refs {
		id := sge.ID(ref)
		switch i := slices.IndexFunc(failures, func(f api.Failure) bool { return f.Job.String() == ref.String() }); {
		case i < 0:
			o.Printf(o.done, console.Clean(request.Caller(o.Console).Username), id)
		case failures[i].Error.Code == wire.NotFound || failures[i].Error.Code == wire.Finished:
			unmatched = append(unmatched, id)
		default:
			status = o.Report(withCause(failures[i].Error))
		}
	}
	for _, name := range unmatched {
		status = o.Report(console.Baref("denied: job %q does not exist", name))
	}
	return console.Exit(status)
}
