// Package verb is the frame in which sitebox's own verbs run.
package verb

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/wire"
)

// Run parses a command line, gives the operands to body, and returns the exit status.
// With fewer operands than least or more than most, it prints the usage instead.
func Run(cmd getopt.Command, args []string, least, most int, body func(operands []string) error) int {
	name := strings.Join(strings.Fields(cmd.Usage)[:2], " ")
	operands, err := cmd.Parse(args)
	switch {
	case errors.Is(err, getopt.ErrHelp):
		fmt.Print(cmd.Help())
		return 0
	case err == nil && (len(operands) < least || len(operands) > most):
		err = errors.New("usage: " + cmd.Usage)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\nTry `%[1]s --help`.\n", name, err)
		return 2
	}
	if err := body(operands); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, Explain(err))
		return 1
	}
	return 0
}

// Explain puts an error with its hint. Slurm's words for a missing scheduler are for Slurm's commands, and are left out.
func Explain(err error) string {
	switch e := wire.AsError(err); {
	case e.Hint == "":
		return err.Error()
	case e.Text == api.Unreachable("").Text:
		return e.Hint
	default:
		return err.Error() + "\n" + e.Hint
	}
}
