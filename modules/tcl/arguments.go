package tcl

import (
	"fmt"
	"slices"
	"strings"
)

// Many stands for any number of arguments.
const Many = 1 << 30

// Takes checks the number of arguments before run sees them.
func Takes(least, most int, usage string, run Command) Command {
	return func(in *Interp, args []string) (string, error) {
		if len(args) < least || len(args) > most {
			return "", wrongArgs(usage)
		}
		return run(in, args)
	}
}

func wrongArgs(usage string) error { return fmt.Errorf("wrong # args: should be %q", usage) }

// Unsupported is the error for what real Tcl has and this one lacks.
// It is fatal, since a script that caught it would go on with a wrong answer.
func Unsupported(what string) error { return Fatal(fmt.Errorf("%s is not supported", what)) }

// ensemble is a command whose first argument picks what it does.
func ensemble(name string, pick func(subcommand string) Command) Command {
	return Takes(1, Many, name+" subcommand ?arg ...?", func(in *Interp, args []string) (string, error) {
		run := pick(spellOut(name, args[0]))
		if run == nil {
			return "", Unsupported(fmt.Sprintf("%q", name+" "+args[0]))
		}
		return run(in, args[1:])
	})
}

// spellOut returns the subcommand that word is short for, as in `file dir`, or else word.
func spellOut(command, word string) string {
	var names string
	switch command {
	case "file":
		names = "dirname executable exists extension isdirectory isfile normalize readable readlink rootname writable"
	case "string":
		names = "compare equal length range tolower totitle toupper"
	case "info":
		names = "commands exists hostname patchlevel procs script tclversion"
	}
	fits := slices.DeleteFunc(strings.Fields(names), func(name string) bool { return len(word) < 3 || !strings.HasPrefix(name, word) })
	if len(fits) == 1 {
		return fits[0]
	}
	return word
}

// noSuchCommand is the error for a name that is not a command here.
func noSuchCommand(name string) error {
	const lacking = "after binary cd chan coroutine encoding fblocked fcopy fileevent interp load lrepeat seek socket tailcall tell throw time trace update vwait"
	if slices.Contains(strings.Fields(lacking), name) {
		return Unsupported("the command " + name)
	}
	return fmt.Errorf("invalid command name %q", name)
}

// options takes the leading options from args, leaving at least keep arguments.
// Known lists them, each with a colon after it if it takes a value.
func options(args []string, keep int, known string) (given map[string]string, rest []string, err error) {
	given, known = map[string]string{}, " "+known+" "
	for len(args) > keep && strings.HasPrefix(args[0], "-") {
		switch option := args[0]; {
		case option == "--":
			return given, args[1:], nil
		case strings.Contains(known, " "+option+": ") && len(args) > 1:
			given[option], args = args[1], args[2:]
		case strings.Contains(known, " "+option+" "):
			given[option], args = option, args[1:]
		default:
			return nil, nil, Unsupported(fmt.Sprintf("the option %q", option))
		}
	}
	return given, args, nil
}

// Arg returns args[i], or fallback if there are too few.
func Arg(args []string, i int, fallback string) string {
	if i < len(args) {
		return args[i]
	}
	return fallback
}
