package hook

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"sitebox/modules/environ"
	"sitebox/modules/shell"
)

// tcsh -f reads no start-up file, and takes no alias from its environment. Sourcing the script from
// `tcsh -c` would not do: an error in a file that the script sources would then end the script too.
//
// So the script lends its #! line, which to tcsh is a comment. modulecmd, as the job's user, writes
// a command of the same length over it and becomes tcsh. That command puts the line back.
const (
	// borrowedLine is as long as #!/bin/csh. What is left of a longer line stays a comment.
	borrowedLine = "eval $_S #"
	// The first arguments of modulecmd for the two halves.
	borrowVerb = "borrow-line" // SCRIPT PROGRAM ARG...
	returnVerb = "return-line" // SCRIPT TEXT
)

// prepareCsh returns how to start a script for tcsh, and tells its first line what to do.
func (r Root) prepareCsh(line shebang, argv []string, env *environ.List) []string {
	if len(line.text) < len(borrowedLine) {
		return argv
	}
	command := `unsetenv _S; source "$SITEBOX_MODULES/init/functions.csh"; "$SITEBOX_MODULES/modulecmd" ` +
		returnVerb + " $0:q " + shell.Named("csh").Quote(line.text[:len(borrowedLine)])
	// Tracing starts after our commands.
	for _, trace := range [][2]string{{"x", "echo"}, {"v", "verbose"}} {
		if line.has(rune(trace[0][0])) {
			command += "; set " + trace[1]
			for i := range line.flags {
				line.flags[i] = strings.ReplaceAll(line.flags[i], trace[0], "")
			}
		}
	}
	env.Set("_S", command)
	flags := slices.DeleteFunc(line.flags, func(flag string) bool { return flag == "-" })
	return slices.Concat([]string{r.path("modulecmd"), borrowVerb, argv[0]}, line.program, flags, argv)
}

// Serve does what a job's launch asks of modulecmd, and reports whether args are such a request.
func Serve(args []string) (is bool, err error) {
	switch {
	case len(args) > 2 && args[0] == borrowVerb:
		path, err := environ.List(os.Environ()).Map().LookPath(args[2])
		if err == nil {
			if err := overwrite(args[1], borrowedLine); err != nil {
				return true, err
			}
			err = syscall.Exec(path, args[2:], os.Environ())
		}
		return true, fmt.Errorf("cannot run %s: %w", args[2], err)
	case len(args) == 3 && args[0] == returnVerb:
		return true, overwrite(args[1], args[2])
	}
	return false, nil
}

// overwrite replaces the start of a file.
func overwrite(path, start string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(start)
	return cmp.Or(err, file.Close())
}
