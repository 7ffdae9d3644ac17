package sacct

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/slurmjson"
	"sitebox/cli/table"
	"sitebox/cli/usage"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

type options struct {
	c *console.Console

	query    api.HistoryQuery
	targets  view.Targets
	allUsers bool
	// tests are the filters that the scheduler does not apply.
	tests []func(view.Job) bool
	// shortest and longest bound the time limit.
	shortest, longest time.Duration

	style                       table.Style
	formats, presets            []string
	sizes                       usage.Sizes
	noSteps, eachTask, truncate bool
	json, scripts, listFields   bool
}

// Manual returns the command's tables.
func Manual() *console.Manual { return (&options{c: new(console.Console)}).manual() }

func (o *options) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage: "sacct [OPTION...]",
			Summary: "Lists jobs and their steps: by default your own since midnight, or everyone's for an administrator. " +
				"A list that is given twice adds up.",
			Options: slices.Concat(o.filters(), o.localFilters(), o.forms(), o.sizes.Options(), o.style.Options(), slurmjson.Options(&o.json), o.c.Common(),
				console.OneCluster("-L --allclusters", "--federation", "--local")),
		},
		Sections: func() []console.Section { return []console.Section{o.fields().Section("Fields")} },
	}
}

// adding makes a setter that adds to a list what parse finds.
func adding[T any](list *[]T, parse func(string) ([]T, error)) getopt.Setter {
	return func(text string) error {
		more, err := parse(text)
		*list = append(*list, more...)
		return err
	}
}

func words(list *[]string) getopt.Setter {
	return adding(list, func(text string) ([]string, error) { return getopt.Split(text), nil })
}

func (o *options) filters() []getopt.Option {
	q := &o.query
	instant := func(text string) (api.Time, error) { return o.c.Clock().ParsePast(text) }
	return []getopt.Option{
		getopt.New("-j --jobs=JOB[.STEP],...", "these jobs or steps, whoever's and whenever", func(list string) error {
			if err := o.targets.Add(list); err != nil {
				return getopt.Verbatim(fmt.Errorf("Bad job/step specified: %w", err))
			}
			return nil
		}),
		getopt.New("-u --user --uid=LIST", "jobs of these names or uids", words(&q.Users)),
		getopt.New("-a --allusers", "everyone's jobs", getopt.Flag(&o.allUsers)),
		getopt.New("-g --group --gid=LIST", "jobs of these groups", words(&q.Groups)),
		getopt.New("-S --starttime=TIME", "jobs that were in the system after this", getopt.Parsed(&q.From, instant)),
		getopt.New("-E --endtime=TIME", "jobs that were in the system before this", getopt.Parsed(&q.To, instant)),
		getopt.New("-s --state=LIST", "jobs that had these states between -S and -E, which then default to now and to -S",
			adding(&q.States, view.ParseStates)),
		getopt.New("--name=LIST", "jobs of these names", words(&q.Names)),
		getopt.New("-r --partition=LIST", "jobs in these partitions", words(&q.Partitions)),
		getopt.New("-A --accounts=LIST", "jobs of these accounts", words(&q.Accounts)),
		getopt.New("-q --qos=LIST", "jobs of these qualities of service", words(&q.QOS)),
		getopt.New("-W --wckeys=LIST", "jobs with these keys", words(&q.WCKeys)),
		getopt.New("-N --nodelist=LIST", "jobs and steps that ran on these nodes", adding(&q.Nodes, hostlist.Expand)),
		getopt.New("-D --duplicates", "every run of a requeued job, and not only the last", getopt.Flag(&q.Duplicates)),
	}
}

func (o *options) localFilters() []getopt.Option {
	count := func(get func(view.Size) int) getopt.Setter {
		return func(text string) error {
			least, most, err := jobopt.ParseRange(text)
			o.tests = append(o.tests, func(j view.Job) bool { return least <= get(j.Size()) && get(j.Size()) <= most })
			return err
		}
	}
	anyOf := func(get func(view.Job) []string) getopt.Setter {
		return func(list string) error {
			o.tests = append(o.tests, func(j view.Job) bool {
				return slices.ContainsFunc(getopt.Split(list), func(word string) bool { return slices.Contains(get(j), word) })
			})
			return nil
		}
	}
	return []getopt.Option{
		getopt.New("-i --nnodes=MIN[-MAX]", "jobs with this many nodes", count(func(s view.Size) int { return s.Nodes })),
		getopt.New("-I --ncpus=MIN[-MAX]", "jobs with this many CPUs", count(func(s view.Size) int { return s.CPUs })),
		getopt.New("-k --timelimit-min=LIMIT", "jobs with this time limit or, with -K, at least this", getopt.Parsed(&o.shortest, units.ParseTimeLimit)),
		getopt.New("-K --timelimit-max=LIMIT", "jobs with at most this time limit", getopt.Parsed(&o.longest, units.ParseTimeLimit)),
		getopt.New("-R --reason=LIST", "jobs with these reasons", anyOf(func(j view.Job) []string { return []string{j.WhyBlocked()} })),
		getopt.New("-C --constraints=LIST", "jobs that asked for any of these features", anyOf(func(j view.Job) []string {
			return strings.FieldsFunc(j.Spec.Need.Constraint, func(r rune) bool { return strings.ContainsRune("&|,()[]*", r) })
		})),
		getopt.Refuse("-x --associations=LIST", "associations have no numbers; use --accounts and --user"),
		getopt.Refuse("-F --flags=LIST", "the way in which a job was started is not recorded"),
	}
}

func (o *options) forms() []getopt.Option {
	preset := func(format string) getopt.Setter {
		return func(string) error { o.presets = append(o.presets, format); return nil }
	}
	return []getopt.Option{
		getopt.New("-o --format --fields=FIELD[%WIDTH],...", "the columns, or ALL, in place of those in SACCT_FORMAT; a negative width sets one left",
			words(&o.formats)),
		getopt.New("-b --brief", "show the id, state and exit code", preset(briefFormat)),
		getopt.New("-l --long", "show many columns", preset(longFormat)),
		getopt.New("-e --helpformat", "list the fields", getopt.Flag(&o.listFields)),
		getopt.New("-X --allocations", "leave the steps out", getopt.Flag(&o.noSteps)),
		getopt.New("--array", "give each waiting task of an array a row", getopt.Flag(&o.eachTask)),
		getopt.New("-T --truncate", "move starts and ends to within -S and -E", getopt.Flag(&o.truncate)),
		getopt.New("-B --batch-script", "print the scripts of the --jobs that are still in the queue", getopt.Flag(&o.scripts)),
		getopt.Ignore("--use-local-uid", "the uid is the one that the job was submitted with"),
		getopt.Ignore("--whole-hetjob[=yes|no]", "there are no heterogeneous jobs"),
		getopt.Ignore("-v --verbose", "there is no more to tell"),
		getopt.Refuse("--env-vars", "environments hold secrets, and never enter the history"),
		getopt.Refuse("-c --completion", "there is one history, and sacct reads it by default"),
		getopt.Refuse("-f --file=FILE", "there is one history, and sacct reads it by default"),
	}
}

func (o *options) read(args []string) error {
	operands, err := o.c.Parse(o.manual(), args)
	if err == nil && len(operands) > 0 {
		return fmt.Errorf("Unknown arguments: %.40s (put -j before a job's id, and no spaces in a list)", operands[0])
	}
	return err
}

// wants reports whether a job passes the filters that the scheduler does not apply.
func (o *options) wants(j view.Job) bool {
	if longest := cmp.Or(o.longest, o.shortest, units.Unlimited); j.TimeLimit < o.shortest || j.TimeLimit > longest {
		return false
	}
	return !slices.ContainsFunc(o.tests, func(passes func(view.Job) bool) bool { return !passes(j) })
}
