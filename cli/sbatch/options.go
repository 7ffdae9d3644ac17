package sbatch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/dialect/pbs"
	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

const maxDirectives = 500

var errHeterogeneous = errors.New("heterogeneous jobs are not supported: submit each part as a job of its own")

type options struct {
	*jobopt.Options
	c      *console.Console
	manual *console.Manual

	array, exportFile         string
	wrap                      *string
	parsable, wait, ignorePBS bool
	noStage                   bool
}

// Manual returns the command's tables.
func Manual() *console.Manual { return newOptions(new(console.Console)).manual }

func newOptions(c *console.Console) *options {
	o := &options{Options: jobopt.New(c, jobopt.Sbatch), c: c}
	s := &o.Spec
	o.manual = &console.Manual{Command: getopt.Command{
		Usage:         "sbatch [OPTION...] [SCRIPT [ARGUMENT...]]",
		Summary:       "Submits a script, or standard input, as a job. Options outrank variables, which outrank the script's #SBATCH lines.",
		StopAtOperand: true,
		Options: o.Table(append(o.stageOptions(),
			getopt.New("-a --array=INDICES", "run once for each of 0-9, 1,3,7 or 0-20:4; %N after them runs N at a time",
				getopt.String(&o.array)).Env("SBATCH_ARRAY_INX"),
			getopt.New("-o --output=PATTERN", "the file for standard output, in place of slurm-%j.out; its directory is made if need be",
				o.Path(&s.Stdout)).Env("SBATCH_OUTPUT"),
			getopt.New("-e --error=PATTERN", "a file of its own for standard error", o.Path(&s.Stderr)).Env("SBATCH_ERROR"),
			getopt.New("-i --input=PATTERN", "the file for standard input", o.Path(&s.Stdin)).Env("SBATCH_INPUT"),
			jobopt.Strict(getopt.New("--open-mode=append|truncate", "whether to keep what the output files hold",
				getopt.Parsed(&s.Append, jobopt.ParseOpenMode)).Env("SBATCH_OPEN_MODE")),
			getopt.New("--export-file=FILE", "take the environment from a file, or a descriptor's number, with a NUL after each variable",
				getopt.String(&o.exportFile)),
			getopt.New("--get-user-env[=MODE]", "start from the environment of a login shell on the node, whatever the value",
				getopt.Flag(&o.LoginEnv)).Env("SBATCH_GET_USER_ENV"),
			jobopt.Strict(getopt.New("--kill-on-invalid-dep=yes|no", "cancel the job once its dependency can never be met",
				getopt.Parsed(&s.KillOnInvalidDep, jobopt.ParseYes))),
			getopt.New("--requeue", "let the job run again if its node fails, or by scontrol requeue; the default",
				getopt.Assign(&s.NoRequeue, false)).Env("SBATCH_REQUEUE"),
			getopt.New("--no-requeue", "never run the job twice", getopt.Flag(&s.NoRequeue)).Env("SBATCH_NO_REQUEUE"),
			getopt.New("--parsable", "print the job's id alone", getopt.Flag(&o.parsable)),
			getopt.New("-W --wait", "return when the job has ended, with its exit status", getopt.Flag(&o.wait)).Env("SBATCH_WAIT"),
			getopt.New("--wrap=COMMAND", "run a line of sh in place of a script", func(line string) error { o.wrap = &line; return nil }),
			getopt.New("--ignore-pbs", "pass over #PBS lines, which otherwise outrank #SBATCH lines", getopt.Flag(&o.ignorePBS)).Env("SBATCH_IGNORE_PBS"),
			getopt.Refuse("--batch=EXPRESSION", "the script runs on the job's first node; use --constraint").Env("SBATCH_BATCH"),
		)...),
	}, Sections: fileSymbols}
	return o
}

func fileSymbols() []console.Section {
	return []console.Section{{Title: "Symbols in file names (a number after the % pads with zeros)", Entries: []console.Entry{
		{Term: "%j, %J", Meaning: "the job's id"},
		{Term: "%A, %a", Meaning: "the array's id, and the task's index"},
		{Term: "%x, %u", Meaning: "the job's name, and its user's"},
		{Term: "%N, %n", Meaning: "the node's name, and its position in the job"},
		{Term: "%s, %t", Meaning: "the step, and the task"},
		{Term: "%%", Meaning: "a percent sign"},
	}}}
}

// read applies the script's directives, the variables and the arguments, each outranking the last.
func (o *options) read(text []byte, args []string) error {
	if err := o.readDirectives(text); err != nil {
		return err
	}
	if err := o.readPBS(text, args); err != nil {
		return err
	}
	if err := o.ReadEnv(&o.manual.Command, o.c.LookupEnv); err != nil {
		return err
	}
	if old := script.Directives(text, "#SLURM -"); len(old) > 0 {
		o.Notice(fmt.Sprintf("line %d: #SLURM lines are not read: write them as #SBATCH lines", old[0].Line))
	}
	_, err := o.manual.Parse(args)
	return err
}

// readPBS applies the script's #PBS lines, unless anything that outranks them says --ignore-pbs.
func (o *options) readPBS(text []byte, args []string) error {
	if !bytes.Contains(text, []byte("#PBS")) {
		return nil
	}
	ahead := newOptions(o.c)
	_ = ahead.ReadEnv(&ahead.manual.Command, o.c.LookupEnv) // their faults are reported in their turn
	_, _ = ahead.manual.Parse(args)
	if o.ignorePBS || ahead.ignorePBS {
		return nil
	}
	array, err := pbs.ReadForSbatch(o.c, o.Options, text)
	if err != nil {
		return fmt.Errorf("%w\n--ignore-pbs passes over the #PBS lines.", err)
	}
	o.array = cmp.Or(array, o.array)
	return nil
}

func (o *options) readDirectives(text []byte) error {
	directives := script.Directives(text, "#SBATCH")
	skipped := func(d script.Directive) bool { return d.Skipped != "" }
	if i := slices.IndexFunc(directives, skipped); i >= 0 { // only the first: a script that writes others may hold hundreds
		o.Notice(fmt.Sprintf("line %d: this #SBATCH line does not count, because %s", directives[i].Line, directives[i].Skipped))
	}
	if directives = slices.DeleteFunc(directives, skipped); len(directives) > maxDirectives {
		return fmt.Errorf("the script has %d #SBATCH lines, over the limit of %d", len(directives), maxDirectives)
	}
	for _, d := range directives {
		if len(d.Text) > api.MaxSpec {
			return fmt.Errorf("line %d is over the limit of %d KiB for an #SBATCH line", d.Line, api.MaxSpec>>10)
		}
		if err := o.readDirective(d.Text); err != nil {
			return onLine(d.Line, err)
		}
	}
	return nil
}

// onLine names the line in an error: in its hint, if its text is one that programs match.
func onLine(line int, err error) error {
	if fixed, ok := errors.AsType[*wire.Error](err); ok {
		fixed.Hint = fmt.Sprintf("line %d: %s", line, fixed.Hint)
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}

func (o *options) readDirective(line string) error {
	words, err := script.Words(line)
	if err != nil {
		return err
	}
	stray, err := o.manual.Parse(words)
	switch {
	case err != nil:
		return err
	case o.wrap != nil:
		return errors.New("--wrap belongs on the command line, in place of a script")
	case len(stray) == 0:
		return nil
	case slices.Contains([]string{"hetjob", "packjob"}, strings.ToLower(stray[0])):
		return errHeterogeneous
	}
	return fmt.Errorf("Invalid directive found in batch script: %.40s (quote a value that has spaces, and start a comment with #)", stray[0])
}

// addExportFile lays the variables of --export-file over what --export lets through, which is then nothing by default.
func (o *options) addExportFile(inherited *api.Context) error {
	path := o.exportFile
	if path == "" {
		return nil
	}
	if _, err := strconv.ParseUint(path, 10, 31); err == nil {
		path = "/dev/fd/" + path
	}
	text, err := jobopt.ReadFile(path, api.MaxEnvironment)
	if err != nil {
		return fmt.Errorf("invalid --export-file: %w", err)
	}
	if o.Export == "" {
		inherited.Env = slices.DeleteFunc(inherited.Env, func(variable string) bool { return !strings.HasPrefix(variable, "SLURM_") })
	}
	variables := strings.FieldsFunc(string(text), func(r rune) bool { return r == 0 })
	if i := slices.IndexFunc(variables, func(variable string) bool { return strings.Index(variable, "=") < 1 }); i >= 0 {
		return fmt.Errorf("invalid --export-file: entry %d is not NAME=VALUE", i+1)
	}
	inherited.Env = jobenv.Set(inherited.Env, jobenv.Strip(variables)...)
	return nil
}

// setUmask lets SLURM_UMASK stand in for the caller's own.
func (o *options) setUmask(inherited *api.Context) error {
	text, set := jobenv.Lookup(jobenv.Strip(o.c.Env), "SLURM_UMASK")
	if !set {
		return nil
	}
	mask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return fmt.Errorf("SLURM_UMASK is %.40q: write an octal mask such as 027", text)
	}
	inherited.Umask = uint32(mask)
	return nil
}
