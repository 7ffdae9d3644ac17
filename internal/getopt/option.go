// Package getopt reads GNU-style command lines from tables, and makes help from the same tables.
//
// Every option in a table is honoured, has no meaning here, or is refused by
// name, so none is dropped without the help saying so.
package getopt

import (
	"fmt"
	"strconv"
	"strings"
)

// Support says what becomes of an option.
type Support uint8

// The kinds of support.
const (
	Honoured Support = iota
	Meaningless
	Refused
)

// A Setter takes an option's value, which is empty if it has none.
type Setter func(value string) error

// Option is one row of a table.
type Option struct {
	// Names are the spellings, with their hyphens.
	Names []string
	// Arg names the value, and is empty if there is none. An Optional one must touch the option.
	Arg      string
	Optional bool
	// Variables stand in for the option: see Command.ParseEnv.
	Variables []string
	Support   Support
	// Help says what the option does, or why it does nothing.
	Help string
	Set  Setter
}

// New makes an option from a spec such as "-v --verbose", "-J --job-name=NAME" or "--nice[=N]".
func New(spec, help string, set Setter) Option {
	names, arg, _ := strings.Cut(spec, "=")
	names, optional := strings.CutSuffix(names, "[")
	if optional {
		arg = strings.TrimSuffix(arg, "]")
	}
	return Option{Names: strings.Fields(names), Arg: arg, Optional: optional, Help: help, Set: set}
}

// Ignore makes an option that is accepted and has no meaning here, for the reason given.
func Ignore(spec, why string) Option {
	o := New(spec, why, func(string) error { return nil })
	o.Support = Meaningless
	return o
}

// Refuse makes an option that is an error, for the reason given.
func Refuse(spec, why string) Option {
	o := New(spec, why, nil)
	o.Support = Refused
	return o
}

// Env returns the option with more variables that stand in for it. The last that is set wins.
func (o Option) Env(variables ...string) Option {
	o.Variables = append(o.Variables[:len(o.Variables):len(o.Variables)], variables...)
	return o
}

// Name returns the first long spelling or, failing that, the short one.
func (o Option) Name() string {
	for _, name := range o.Names {
		if strings.HasPrefix(name, "--") {
			return name
		}
	}
	return o.Names[0]
}

// Synopsis returns the option as help shows it: "-J, --job-name=NAME".
func (o Option) Synopsis() string {
	text := strings.Join(o.Names, ", ")
	switch {
	case o.Optional:
		return text + "[=" + o.Arg + "]"
	case o.Arg == "":
		return text
	case !strings.HasPrefix(o.Name(), "--"):
		return text + " " + o.Arg
	}
	return text + "=" + o.Arg
}

// Assign stores a fixed value.
func Assign[T any](p *T, value T) Setter {
	return func(string) error { *p = value; return nil }
}

// Flag stores true.
func Flag(p *bool) Setter { return Assign(p, true) }

// String stores the value as it is.
func String(p *string) Setter {
	return func(value string) error { *p = value; return nil }
}

// Parsed stores what parse makes of the value.
func Parsed[T any](p *T, parse func(string) (T, error)) Setter {
	return func(value string) error {
		parsed, err := parse(value)
		if err == nil {
			*p = parsed
		}
		return err
	}
}

// Int stores a whole number that is no lower than least and fits 32 bits.
func Int(p *int, least int) Setter {
	return Parsed(p, func(value string) (int, error) {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
		if err != nil || int(n) < least {
			return 0, fmt.Errorf("%.40q is not a whole number from %d up", value, least)
		}
		return int(n), nil
	})
}

// List stores the entries between commas, in place of any earlier ones.
func List(p *[]string) Setter {
	return func(value string) error { *p = Split(value); return nil }
}

// Split returns the entries between commas, less the empty ones and the space around each.
func Split(value string) []string {
	var entries []string
	for entry := range strings.SplitSeq(value, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
