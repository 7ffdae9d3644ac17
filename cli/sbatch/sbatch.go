// Package sbatch submits a script as a job.
package sbatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// badOption is the exit status for a mistake in the options.
const badOption = 255

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("sbatch", args, Run) }

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	// The arguments name the script but outrank its directives, so they are read twice.
	first := newOptions(c)
	operands, err := c.ParseArgs(first.manual, args)
	if err != nil {
		return console.WithStatus(badOption, err)
	}
	text, err := first.readScript(operands)
	if err != nil {
		return err
	}
	o := newOptions(c)
	if err := o.read(text, args); err != nil {
		return console.WithStatus(badOption, err)
	}
	job, err := o.job(args, operands, text)
	if err != nil {
		return err
	}
	answer, err := o.Submit(context.Background(), job)
	if _, refused := errors.AsType[*wire.Error](err); refused && !job.TestOnly {
		return fmt.Errorf("Batch job submission failed: %w", err)
	} else if err != nil {
		return err
	}
	o.announce(answer)
	switch {
	case o.wait && answer.Staged:
		return awaitStaged(c, answer.ID)
	case o.wait:
		return await(c, answer.ID)
	case answer.Staged && c.ErrTerminal && c.OutTerminal && !o.Quiet:
		showCopy(c, answer.ID)
	}
	return nil
}

// readScript returns the script: from --wrap, the first operand, or standard input.
func (o *options) readScript(operands []string) ([]byte, error) {
	switch {
	case len(operands) > 0 && operands[0] == ":":
		return nil, errHeterogeneous
	case o.wrap != nil && len(operands) > 0:
		return nil, console.Hinted("Script arguments not permitted with --wrap option", "%.40q is outside the quotes of --wrap", operands[0])
	case o.wrap != nil:
		return []byte(wrapHead + *o.wrap + "\n"), nil
	case len(operands) == 0:
		if o.c.InTerminal {
			o.c.Advisef("no script was named: type one and end it with Ctrl-D, or see --help")
		}
		return script.Read(o.c.In)
	}
	f, err := os.Open(operands[0])
	if err != nil {
		return nil, console.Hinted("Unable to open file "+operands[0], "%v", errors.Unwrap(err))
	}
	defer f.Close()
	return script.Read(f)
}

const wrapHead = "#!/bin/sh\n# Made by sbatch --wrap.\n\n"

// job completes the shared submission with the script and what goes with it.
func (o *options) job(args, operands []string, text []byte) (api.Submission, error) {
	job, err := o.Submission(args)
	if err != nil {
		return job, err
	}
	job.Script, job.Array = text, o.array
	name := "sbatch"
	if o.wrap != nil {
		name = "wrap"
	}
	if len(operands) > 0 {
		name, job.Context.Args = filepath.Base(operands[0]), operands[1:]
		path := jobopt.Absolute(job.Spec.SubmitDir, operands[0])
		job.Command = jobopt.Shorten(strings.Join(slices.Concat([]string{path}, operands[1:]), " "))
	}
	job.Spec.Name = cmp.Or(job.Spec.Name, name)
	return job, errors.Join(o.addExportFile(&job.Context), o.setUmask(&job.Context), o.prepareStaging(&job))
}

func (o *options) announce(answer api.Submitted) {
	switch {
	case o.parsable && answer.Cluster != "":
		o.c.Printf("%d;%s\n", answer.ID, answer.Cluster)
	case o.parsable:
		o.c.Printf("%d\n", answer.ID)
	case o.Quiet:
	case answer.Cluster != "":
		o.c.Printf("Submitted batch job %d on cluster %s\n", answer.ID, answer.Cluster)
	default:
		o.c.Printf("Submitted batch job %d\n", answer.ID)
	}
}

// await waits for a job to end, and exits as its worst task did.
func await(c *console.Console, id api.JobID) error {
	ended, err := c.Await(api.Wait{Job: api.Ref{ID: id}})
	if err != nil {
		return fmt.Errorf("cannot wait for job %d: %w", id, err)
	}
	return console.Exit(worstStatus(ended.Jobs))
}

func worstStatus(jobs []api.Job) int {
	status := 0
	for _, j := range jobs {
		if j.State != api.Completed {
			status = max(status, j.Exit.Code, 1)
		}
	}
	return status
}
