package pbs

import (
	"cmp"
	"errors"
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
// has #SBATCH lines too, and so knows Slurm's.
func ReadForSbatch(c *console.Console, o *jobopt.Options, text []byte) (array string, err error) {
	directives := slices.DeleteFunc(script.Directives(text, "#PBS"), func(d script.Directive) bool { return !request.StartsWithOption(d) })
	if len(directives) == 0 {
		return "", nil
	}
	q := NewQsub(c, o, sync.OnceValues(c.Site))
	if err := q.Apply(directives); err != nil {
		return "", err
	}
	if q.Interactive || q.Wait || q.umask != nil || q.arguments != nil {
		return "", errors.New("-I, -F, -W block and -W umask are for qsub alone")
	}
	if err := q.settle(); err != nil {
		return "", err
	}
	if limit := &o.Spec.TimeLimit; *limit != units.Unlimited {
		*limit = (*limit + time.Minute - 1).Truncate(time.Minute)
	}
	if len(script.Directives(text, "#SBATCH")) == 0 && directives[0].Skipped == "" {
		o.Spec.Dialect = jobenv.PBS
	}
	c.Env = jobenv.Set(c.Env, q.Variables...)
	return q.Array, q.nameSbatchFiles()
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
	stdout, stderr, err := q.files(names)
	if q.Stdout != "" || q.join == "eo" && q.Stderr != "" {
		q.Spec.Stdout = stdout
	}
	if q.Stderr != "" && cmp.Or(q.join, "n") == "n" {
		q.Spec.Stderr = stderr
	}
	q.Spec.WorkDir = names.Expand(q.Spec.WorkDir)
	return err
}
