package console

import (
	"errors"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/version"
)

// Manual is a command's tables. Its parser, its --help and its reference page all come from them.
type Manual struct {
	getopt.Command
	// Sections may be nil. It is a function so that only help pays for it.
	Sections func() []Section
}

// Section lists something other than options, such as fields or verbs.
type Section struct {
	Title   string
	Entries []Entry
}

// Entry is a row of a Section.
type Entry struct{ Term, Meaning string }

// Add adds a term. Those with the same meaning share an entry.
func (s *Section) Add(term, meaning string) {
	if i := slices.IndexFunc(s.Entries, func(e Entry) bool { return e.Meaning == meaning }); i >= 0 {
		s.Entries[i].Term += ", " + term
	} else {
		s.Entries = append(s.Entries, Entry{term, meaning})
	}
}

// Help returns the text for --help.
func (m *Manual) Help() string {
	text := m.Command.Help()
	if m.Sections == nil {
		return text
	}
	for _, s := range m.Sections() {
		text += "\n" + s.Title + ":\n"
		for _, e := range s.Entries {
			text += getopt.HelpEntry(e.Term, e.Meaning)
		}
	}
	return text
}

var (
	errVersion = errors.New("the version was asked for")
	errUsage   = errors.New("the usage was asked for")
)

// Common returns the options that every command has. Parse acts on them.
// The variables stand in for --clusters, as SLURM_CLUSTERS does.
func (c *Console) Common(clusterVariables ...string) []getopt.Option {
	raise := func(err error) getopt.Setter { return func(string) error { return getopt.Verbatim(err) } }
	return []getopt.Option{
		getopt.New("-M --clusters --cluster=NAME", "this cluster's name, or all", getopt.List(&c.clusters)).
			Env("SLURM_CLUSTERS").Env(clusterVariables...),
		getopt.New("--help", "print this help", raise(getopt.ErrHelp)),
		getopt.New("--usage", "print one line of help", raise(errUsage)),
		getopt.New("-V --version", "print the release of Slurm whose behaviour is promised", raise(errVersion)),
	}
}

// Parse reads the variables and then the arguments, and returns the operands.
func (c *Console) Parse(m *Manual, args []string) ([]string, error) {
	if err := m.ParseEnv(c.LookupEnv); err != nil {
		return nil, err
	}
	return c.ParseArgs(m, args)
}

// ParseArgs reads the arguments alone. If they ask for help or the version, it prints that and returns Exit(0).
func (c *Console) ParseArgs(m *Manual, args []string) ([]string, error) {
	operands, err := m.Command.Parse(args)
	switch {
	case errors.Is(err, getopt.ErrHelp):
		c.Printf("%s", m.Help())
	case errors.Is(err, errUsage):
		c.Printf("Usage: %s\n", m.Usage)
	case errors.Is(err, errVersion):
		c.PrintVersion()
	default:
		return operands, err
	}
	return nil, Exit(0)
}

// PrintVersion prints the line that programs parse and, on a terminal, what really answers.
func (c *Console) PrintVersion() {
	c.Printf("slurm %s\n", api.SlurmVersion)
	if c.OutTerminal {
		c.Printf("sitebox %s, which answers to Slurm's commands\n", version.Number)
	}
}
