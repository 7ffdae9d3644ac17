// Package jobopt holds the options that sbatch, srun and salloc share, and turns them into a submission.
//
// A command makes Options, builds its manual on Table, and calls ReadEnv before
// it parses its arguments. It then takes Submission, adds what is its own, and calls Submit.
package jobopt

import (
	"fmt"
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
	// exports holds every list that --export was given, of which Export is the last.
	exports []string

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
	options := make([]*getopt.Option, 0, 256) // every submission pays for this, so the options themselves are moved only once
	for _, group := range [][]getopt.Option{
		own, o.identity(), o.timing(), o.size(), o.placement(), o.layout(), o.inheritance(), o.meaningless(), o.refused(), o.c.Common(o.variables("CLUSTERS")...),
	} {
		for i := range group {
			options = append(options, &group[i])
		}
	}
	slices.SortStableFunc(options, func(a, b *getopt.Option) int { return strings.Compare(a.Name(), b.Name()) })
	all := make([]getopt.Option, 0, len(options))
	for _, option := range slices.CompactFunc(options, func(a, b *getopt.Option) bool { return a.Name() == b.Name() }) {
		all = append(all, *option)
	}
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

// strict is option with Slurm's words for a bad value.
func (o *Options) strict(spec, help string, set getopt.Setter, variables ...string) getopt.Option {
	return Strict(o.option(spec, help, set, variables...))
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

// Strict gives an option's errors the words that Slurm has for them, and keeps the cause as a hint.
func Strict(option getopt.Option) getopt.Option {
	return reworded(option, func(_ string, cause error) error {
		return console.Hinted("Invalid "+option.Name()+" specification", "%v", cause)
	})
}

// count is option for a whole number. Slurm has other words for a bad one, and another exit status.
func (o *Options) count(spec, help string, p *int, least int, variables ...string) getopt.Option {
	option := o.option(spec, help, getopt.Int(p, least), variables...)
	return reworded(option, func(value string, cause error) error {
		return console.WithStatus(1, console.Hinted(fmt.Sprintf("Invalid numeric value %.40q for %s.", value, option.Name()), "%v", cause))
	})
}

func reworded(option getopt.Option, reword func(value string, cause error) error) getopt.Option {
	set := option.Set
	option.Set = func(value string) error {
		if err := set(value); err != nil {
			return getopt.Verbatim(reword(value, err))
		}
		return nil
	}
	return option
}
