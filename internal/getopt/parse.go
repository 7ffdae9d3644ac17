package getopt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrHelp is what Parse returns for --help, and for -h where the table has no other use for it.
var ErrHelp = errors.New("help was asked for")

// Command is a program's options.
type Command struct {
	// Usage is the line of help that shows the operands, and Summary says what the command does.
	Usage, Summary string
	Options        []Option
	// StopAtOperand leaves alone all that follows the first operand, as a command that runs another must.
	StopAtOperand bool
	// WholeWords takes -abc for one option, as Grid Engine does. It has a value for each
	// word of its Arg, and its setter gets them joined by spaces.
	WholeWords bool
}

// Parse calls the options' setters in the order of args, and returns the operands.
// A setter's error is wrapped with the option's name, unless it is Verbatim.
func (c *Command) Parse(args []string) (operands []string, err error) {
	for len(args) > 0 && err == nil {
		arg, rest := c.mendDashes(args[0]), args[1:]
		switch {
		case arg == "--":
			return append(operands, rest...), nil
		case strings.HasPrefix(arg, "--"):
			args, err = c.long(arg, rest)
		case strings.HasPrefix(arg, "-") && arg != "-" && c.WholeWords:
			args, err = c.word(arg, rest)
		case strings.HasPrefix(arg, "-") && arg != "-":
			args, err = c.cluster(arg[1:], rest)
		case c.StopAtOperand:
			return args, nil
		default:
			operands, args = append(operands, args[0]), rest
		}
	}
	return operands, err
}

// ParseEnv calls the setters of the options whose variables are set; lookup is like os.LookupEnv.
// An option with no value counts unless its variable says 0, no or false. One that needs a value is skipped if it is empty.
func (c *Command) ParseEnv(lookup func(string) (string, bool)) error {
	for _, o := range c.Options {
		for _, variable := range o.Variables {
			value, set := lookup(variable)
			if o.Arg == "" {
				set, value = set && !slices.Contains([]string{"0", "no", "false"}, strings.ToLower(value)), ""
			} else if value == "" && !o.Optional {
				set = false
			}
			if !set {
				continue
			}
			if err := o.apply(value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// Verbatim marks a setter's error as one whose text needs no more words.
func Verbatim(err error) error { return verbatim{err} }

type verbatim struct{ error }

func (v verbatim) Unwrap() error { return v.error }

func (o Option) apply(value string) error {
	if o.Support == Refused {
		return fmt.Errorf("%s is not supported: %s", o.Name(), o.Help)
	}
	err := o.Set(value)
	if _, whole := errors.AsType[verbatim](err); err == nil || whole {
		return err
	}
	return fmt.Errorf("invalid %s: %w", o.Name(), err)
}

// long applies "--name" or "--name=value", and returns the arguments that are left.
func (c *Command) long(arg string, rest []string) ([]string, error) {
	name, value, attached := strings.Cut(arg, "=")
	o, err := c.find(strings.Map(plainDash, name))
	switch {
	case err != nil:
		return nil, err
	case attached && o.Arg == "" && o.Support != Refused:
		return nil, fmt.Errorf("option '%s' doesn't allow an argument", o.Name())
	case attached:
		return rest, o.apply(value)
	}
	return o.applyNext(rest)
}

// word applies "-name VALUE...".
func (c *Command) word(name string, rest []string) ([]string, error) {
	o, known := c.exact(name)
	count := len(strings.Fields(o.Arg))
	switch {
	case !known && name == "-help":
		return nil, ErrHelp
	case !known:
		return nil, c.unrecognized(name)
	case count < 2:
		return o.applyNext(rest)
	case len(rest) < count:
		return nil, fmt.Errorf("option '%s' requires %s", name, o.Arg)
	}
	return rest[count:], o.apply(strings.Join(rest[:count], " "))
}

// cluster applies the letters of "-abc" or "-abVALUE".
func (c *Command) cluster(letters string, rest []string) ([]string, error) {
	for i, letter := range letters {
		o, ok := c.exact("-" + string(letter))
		value := letters[min(i+utf8.RuneLen(letter), len(letters)):]
		switch {
		case !ok && letter == 'h':
			return nil, ErrHelp
		case !ok:
			return nil, fmt.Errorf("invalid option -- %q: see --help", letter)
		case value == "":
			return o.applyNext(rest)
		case o.Arg != "":
			return rest, o.apply(value)
		}
		if err := o.apply(""); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// applyNext applies an option that had no value attached.
func (o Option) applyNext(rest []string) ([]string, error) {
	switch {
	case o.Arg == "" || o.Optional || o.Support == Refused:
		return rest, o.apply("")
	case len(rest) == 0:
		return nil, fmt.Errorf("option '%s' requires an argument", o.Name())
	}
	return rest[1:], o.apply(rest[0])
}

func (c *Command) exact(name string) (Option, bool) {
	i := slices.IndexFunc(c.Options, func(o Option) bool { return slices.Contains(o.Names, name) })
	if i < 0 {
		return Option{}, false
	}
	return c.Options[i], true
}

// startingWith returns, for each option that has one, a name with that prefix.
func (c *Command) startingWith(prefix string) []string {
	var names []string
	for _, o := range c.Options {
		if i := slices.IndexFunc(o.Names, func(name string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
			names = append(names, o.Names[i])
		}
	}
	return names
}

// find returns the option that a long name spells or begins.
func (c *Command) find(name string) (Option, error) {
	if o, ok := c.exact(name); ok {
		return o, nil
	}
	switch names := c.startingWith(name); {
	case name == "--help":
		return Option{}, ErrHelp
	case len(names) == 1:
		return c.find(names[0])
	case len(names) > 1 && name != "--":
		return Option{}, fmt.Errorf("option '%s' is ambiguous; possibilities: %s", name, strings.Join(names, " "))
	}
	return Option{}, c.unrecognized(name)
}

func (c *Command) unrecognized(name string) error {
	all := []string{"--help"}
	for _, o := range c.Options {
		all = append(all, o.Names...)
	}
	if near := Nearest(name, all); near != "" {
		return fmt.Errorf("unrecognized option '%.60s': did you mean %s?", name, near)
	}
	return fmt.Errorf("unrecognized option '%.60s': see --help", name)
}

// plainDash maps the hyphens, dashes and minus signs of typeset text to the plain one.
func plainDash(r rune) rune {
	if '\u2010' <= r && r <= '\u2015' || r == '\u2212' || r == '\ufe63' || r == '\uff0d' {
		return '-'
	}
	return r
}

// mendDashes turns typeset dashes at the start of arg into hyphens. A single
// one may stand for one hyphen or for two, so what follows it decides.
func (c *Command) mendDashes(arg string) string {
	rest := strings.TrimLeftFunc(arg, func(r rune) bool { return plainDash(r) == '-' })
	dashes := arg[:len(arg)-len(rest)]
	if strings.Trim(dashes, "-") == "" || rest == "" {
		return arg
	}
	name, _, attached := strings.Cut(strings.Map(plainDash, rest), "=")
	_, known := c.exact("--" + name)
	isWord := len(name) > 2 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-") == ""
	if utf8.RuneCountInString(dashes) > 1 || known || name == "help" || isWord && (attached || c.startingWith("--"+name) != nil) {
		return "--" + rest
	}
	return "-" + rest
}
