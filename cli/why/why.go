// Package why is `sitebox why`, which says in sentences why a job waits, or how it ended.
//
// What it says of a waiting job is the scheduler's own account. What it says of
// any other comes from the job's record, and so lasts as long as the history.
package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Main runs the verb, and returns its exit status.
func Main(args []string) int { return console.Main("sitebox why", args, Run) }

// Run is the verb's body.
func Run(c *console.Console, args []string) error {
	return console.Exit(verb.Run(getopt.Command{
		Usage: "sitebox why JOB...",
		Summary: "Says why a job waits: what blocks it on each node, who is ahead, when it should start, and what smaller " +
			"request would start now. For a job that has ended, says what ended it and what to change.",
	}, args, 1, maxJobs, func(ids []string) error {
		for i, id := range ids {
			if i > 0 {
				c.Printf("\n")
			}
			if err := (&teller{c}).tell(id); err != nil {
				_ = c.Out.Flush() // what has been said comes before the error
				return err
			}
		}
		return nil
	}))
}

// maxJobs bounds one command line, since each waiting job costs the scheduler several passes.
const maxJobs = 100

type teller struct{ c *console.Console }

// sayf prints a line, in which users' text cannot act on a terminal.
func (t *teller) sayf(format string, args ...any) {
	t.c.Printf("%s\n", console.Clean(fmt.Sprintf(format, args...)))
}

func (t *teller) at(instant api.Time) string { return t.c.Clock().Format(instant, "an unknown time") }

func (t *teller) tell(id string) error {
	job, _, _ := strings.Cut(id, ".") // a step's fate is its job's
	ref, err := api.ParseRef(job)
	if err != nil {
		return fmt.Errorf("%w: `squeue --me` lists your jobs", err)
	}
	list, err := console.Call(t.c, api.History, api.HistoryQuery{Filter: api.Filter{Jobs: []api.Ref{ref}}, Steps: true})
	if err != nil {
		return err
	}
	jobs := view.Jobs(list)
	if len(jobs) == 0 {
		return fmt.Errorf("there is no job %s: `squeue --me` lists your jobs, and `sacct` those that have ended", ref)
	}
	if len(jobs) > 1 {
		t.c.Printf("Array %s: %s.\n\n", ref, tally(jobs))
	}
	for i, j := range examples(jobs) {
		if i > 0 {
			t.c.Printf("\n")
		}
		if err := t.tellOne(j); err != nil {
			return err
		}
	}
	return nil
}

func (t *teller) tellOne(j view.Job) error {
	switch {
	case j.State.Ended():
		t.ended(j)
	case j.State != api.Pending:
		t.running(j)
	default:
		account, err := console.Call(t.c, api.Why, j.Ref())
		if wire.Is(err, wire.Finished) {
			t.sayf("%s has just stopped waiting: ask again.", title(j))
			return nil
		}
		if err != nil {
			return err
		}
		t.waiting(&account)
	}
	return nil
}

func title(j view.Job) string { return fmt.Sprintf("Job %s (%s)", j.Label(), j.Spec.Name) }

// tally counts an array's tasks by their state.
func tally(jobs []view.Job) string {
	counts := map[api.State]int{}
	for _, j := range jobs {
		counts[j.State] += max(1, j.Array.Tasks.Len())
	}
	var words []string
	for _, state := range api.States() {
		if counts[state] > 0 {
			words = append(words, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(words, ", ")
}

// examples picks from an array the first task in each state that wants explaining or, if none does, the first of all.
func examples(jobs []view.Job) []view.Job {
	notable := slices.DeleteFunc(slices.Clone(jobs), func(j view.Job) bool { return j.State == api.Running || j.State == api.Completed })
	if len(notable) == 0 {
		return jobs[:1]
	}
	slices.SortStableFunc(notable, func(a, b view.Job) int { return cmp.Compare(a.State, b.State) })
	return slices.CompactFunc(notable, func(a, b view.Job) bool { return a.State == b.State })
}
