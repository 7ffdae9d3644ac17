// Package jobopt holds the options that sbatch, srun and salloc share, and turns them into a submission.
//
// A command makes Options, builds its manual on Table, and calls ReadEnv before
// it parses its arguments. It then takes Submission, adds what is its own, and calls Submit.
package jobopt

import (
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

// Command is one of the commands that ask for a job. Its value starts the names of its variables.
type Command string

// The commands.
const (
	Sbatch Command = "SBATCH_"
	Srun   Command = "SLURM_"
	Salloc Command = "SALLOC_"
)

// Options is what the shared options asked for. A zero field was not asked for.
type Options struct {
	// Spec is as typed. Its Need lacks the GPUs and the checks that the method Need adds.
	Spec       api.Spec
	Dependency string
	Hold       bool
	TestOnly   bool
	Quiet      bool
	Verbose    bool
	// Export and Distribution are as typed, and valid.
	Export       string
	Distribution string
	// NoGres is set by --gres=none.
	NoGres bool
	// LoginEnv asks for the environment of a login shell, whatever Export says.
	LoginEnv bool

	c       *console.Console
	command Command
	// notices are advice about the options, for a terminal.
	notices []string
	// passed holds the variables that hand options on to the job and its steps.
	passed []string

	gres                           string
	gpus, gpusPerNode, gpusPerTask gpuCount
	tasksPerGPU                    int
	useMinNodes                    bool
	// typedMemory is the kind of memory that a directive or an argument, and not a variable, has asked for.
	typedMemory api.Per
	readingEnv  bool
	// propagate names the limits that the job inherits, or is nil for all.
	propagate []string
}

// New returns options of which none has been given.
func New(c *console.Console, command Command) *Options { return &Options{c: c, command: command} }

// Table returns the shared options and the command's own, in the order of their names.
// One of its own takes the place of a shared one that has the same Name.
func (o *Options) Table(own ...getopt.Option) []getopt.Option {
	shared := slices.Concat(o.identity(), o.timing(), o.size(), o.placement(), o.inheritance(), o.meaningless(), o.refused(),
		o.c.Common(o.variables("CLUSTERS")...))
	shared = slices.DeleteFunc(shared, func(s getopt.Option) bool {
		return slices.ContainsFunc(own, func(mine getopt.Option) bool { return mine.Name() == s.Name() })
	})
	all := slices.Concat(shared, own)
	slices.SortStableFunc(all, func(a, b getopt.Option) int { return strings.Compare(a.Name(), b.Name()) })
	return all
}

// ReadEnv applies the variables that stand in for the command's options; lookup is like os.LookupEnv.
func (o *Options) ReadEnv(command *getopt.Command, lookup func(string) (string, bool)) error {
	o.readingEnv = true
	defer func() { o.readingEnv = false }()
	return command.ParseEnv(lookup)
}

// Notice keeps advice for Submit to give on a terminal.
func (o *Options) Notice(advice string) {
	if !slices.Contains(o.notices, advice) {
		o.notices = append(o.notices, advice)
	}
}

// variables puts the command's prefix before each name.
func (o *Options) variables(names ...string) []string {
	full := make([]string, len(names))
	for i, name := range names {
		full[i] = string(o.command) + name
	}
	return slices.DeleteFunc(full, func(name string) bool { return name == "SLURM_CLUSTERS" }) // every command has it
}

// option is getopt.New with variables that take the command's prefix.
func (o *Options) option(spec, help string, set getopt.Setter, variables ...string) getopt.Option {
	return getopt.New(spec, help, set).Env(o.variables(variables...)...)
}

// only returns values if the command is the one given.
func (o *Options) only(command Command, values ...string) []string {
	if o.command != command {
		return nil
	}
	return values
}

// pass sets a variable in the job, by which its steps learn of an option.
func (o *Options) pass(variable, value string) { o.passed = append(o.passed, variable+"="+value) }

// fixedText gives a setter's errors the words that programs look for, and keeps the cause as a hint.
func fixedText(option string, set getopt.Setter) getopt.Setter {
	return func(value string) error {
		if err := set(value); err != nil {
			return getopt.Verbatim(console.Hinted("Invalid "+option+" specification", "%v", err))
		}
		return nil
	}
}
