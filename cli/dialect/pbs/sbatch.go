package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/cli/console"
	"sitebox/cli/dialect/request"
	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/jobenv"
	"sitebox/internal/units"
)

// ReadForSbatch lays a script's #PBS lines over sbatch's options, and returns the array that they ask for, or "".
//
// What they do not speak of keeps sbatch's defaults: the directory, the environment and slurm-ID.out.
// The variables of -v join the console's own. The job gets the PBS_ variables, unless the script
// has #SBATCH lines too: then it is one of Slurm's, and no fault in a #PBS line stops it.
func ReadForSbatch(c *console.Console, o *jobopt.Options, text []byte) (array string, err error) {
	directives := slices.DeleteFunc(script.Directives(text, "#PBS"), func(d script.Directive) bool { return !request.StartsWithOption(d) })
	if len(directives) == 0 {
		return "", nil
	}
	q := NewQsub(c, o, sync.OnceValues(c.Site))
	q.ForSlurm = slices.ContainsFunc(script.Directives(text, "#SBATCH"), func(d script.Directive) bool { return d.Skipped == "" })
	if err := q.Apply(directives); err != nil {
		return "", err
	}
	if q.Interactive || q.Wait || q.arguments != nil {
		err = errors.New("-I, -F and -W block are for qsub alone")
	}
	need, before := &o.Spec.Need, o.Spec.Need
	if err := cmp.Or(q.Excuse(err), q.Excuse(q.settle())); err != nil {
		return "", err
	}
	if q.asked.chunk.ranks == 0 && need.TasksPerNode == 1 { // nodes alone leaves the tasks to sbatch's options
		need.Tasks, need.TasksPerNode = before.Tasks, before.TasksPerNode
	}
	if q.umask != nil {
		q.Variables = append(q.Variables, fmt.Sprintf("SLURM_UMASK=%04o", *q.umask))
	}
	if limit := &o.Spec.TimeLimit; *limit != units.Unlimited {
		*limit = (*limit + time.Minute - 1).Truncate(time.Minute)
	}
	if !q.ForSlurm && directives[0].Skipped == "" {
		o.Spec.Dialect = jobenv.PBS
	}
	c.Env = jobenv.Set(c.Env, q.Variables...)
	return q.Array, q.Excuse(q.nameSbatchFiles())
}

func (q *Qsub) nameSbatchFiles() error {
	here, err := unix.Getwd()
	if err != nil {
		return err
	}
	names, err := q.names(here)
	if err != nil {
		return err
	}
	names.Percent = true
	stdout, stderr, err := q.files(names)
	if err != nil {
		return err
	}
	if q.Stdout != "" || q.join == "eo" && q.Stderr != "" {
		q.Spec.Stdout = stdout
	}
	if q.Stderr != "" && cmp.Or(q.join, "n") == "n" {
		q.Spec.Stderr = stderr
	}
	q.Spec.WorkDir = names.Expand(q.Spec.WorkDir)
	return nil
}
