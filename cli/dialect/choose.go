package dialect

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"sitebox/cli/console"
	"sitebox/cli/dialect/request"
	"sitebox/cli/script"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
)

// reading is what one dialect makes of qsub's arguments alone.
type reading struct {
	submitter
	dialect string
	err     error
}

// choose returns the dialect of a qsub, and its script, which is nil if it has none.
//
// The arguments name the script, whose directives say how to read the arguments. So both dialects try.
func (c command) choose(args []string) (chosen reading, text []byte, err error) {
	dialects, err := c.dialects()
	if err != nil {
		return chosen, nil, err
	}
	chosen, other := c.try(dialects[0], args), c.try(dialects[1], args)
	if word := c.gridEngineWord(args); word != "" {
		if chosen.dialect == jobenv.PBS {
			chosen, other = other, chosen
		}
		other.err = fmt.Errorf("%s is an option of Grid Engine, and the script is written for PBS", word)
	}
	if errors.Is(chosen.err, getopt.ErrHelp) {
		c.Printf("%s\nWhere a script has no directives, %s=%s chooses the other dialect.\n",
			chosen.Base().Manual.Help(), jobenv.DialectVariable, other.dialect)
		return chosen, nil, console.Exit(0)
	}
	if text, err = readScript(chosen, other, args); err != nil {
		return chosen, nil, err
	}
	switch {
	case other.claim(text) > chosen.claim(text):
		return other, text, other.err
	case chosen.err != nil && other.err == nil && chosen.claim(text) == noClaim && len(other.Base().Operands) < 2:
		return chosen, nil, fmt.Errorf("%w\nIf these options are for %s, set %s=%[2]s.", chosen.err, other.dialect, jobenv.DialectVariable)
	}
	return chosen, text, chosen.err
}

func (c command) try(dialect string, args []string) reading {
	q := c.submitter(dialect)
	return reading{q, dialect, q.Parse(args)}
}

// gridEngineWord returns an argument that only Grid Engine has a use for, or "".
// PBS must not be let read one: it would take -cwd for -c wd, and -hold_jid for -h -o ld_jid.
func (c command) gridEngineWord(args []string) string {
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		args = args[:dashes]
	}
	for _, o := range c.submitter(jobenv.SGE).Base().Manual.Options {
		for _, name := range o.Names {
			if (len(name) > 2 || name == "-b") && slices.Contains(args, name) {
				return name
			}
		}
	}
	return ""
}

// readScript reads what the first dialect that understands the arguments takes for the script.
func readScript(chosen, other reading, args []string) ([]byte, error) {
	switch {
	case chosen.err == nil:
		return chosen.Base().ReadScript()
	case other.err == nil:
		return other.Base().ReadScript()
	}
	// The fault to report is the one in the script's dialect, and the script is most likely the last argument.
	guess := request.Request{Console: chosen.Base().Console, Operands: args[len(args)-1:]}
	if info, err := os.Stat(guess.Operands[0]); err != nil || !info.Mode().IsRegular() || guess.Operands[0] == "-" {
		return nil, chosen.err
	}
	text, _ := guess.ReadScript()
	return text, nil
}

// How strongly a script speaks a dialect. A late directive may be in a script that this one writes.
const (
	noClaim = iota
	lateDirective
	leadingDirective
)

func (r reading) claim(text []byte) int {
	own := r.Directives(text)
	switch first := slices.IndexFunc(own, func(d script.Directive) bool { return d.Skipped == "" }); {
	case first < 0:
		return noClaim
	case slices.Contains(script.Directives(text, r.Base().Marker), own[first]):
		return leadingDirective
	}
	return lateDirective
}
