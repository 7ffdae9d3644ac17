// Package dialect has the commands of PBS, Torque and Grid Engine, as a thin front end over the one queue.
//
// This package chooses between the two dialects, and has the commands that are the same in both.
//
//	pbs, sge  the options, resources and listings of each
//	request   what qsub is asked for in either, and its submission
//	jobid     the ids of both
//
// A job keeps its dialect only for the variables that it gets: every command sees every job.
package dialect

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sitebox/cli/console"
	"sitebox/cli/dialect/pbs"
	"sitebox/cli/dialect/sge"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
	"sitebox/internal/version"
	"sitebox/internal/wire"
)

// Qsub runs the command, and returns its exit status.
func Qsub(args []string) int { return console.Main("qsub", args, program(qsub)) }

// Qstat runs the command, and returns its exit status.
func Qstat(args []string) int { return console.Main("qstat", args, program(qstat)) }

// Qdel runs the command, and returns its exit status.
func Qdel(args []string) int { return console.Main("qdel", args, program(qdel)) }

// Qhold runs the command, and returns its exit status.
func Qhold(args []string) int { return console.Main("qhold", args, program(qhold)) }

// Qrls runs the command, and returns its exit status.
func Qrls(args []string) int { return console.Main("qrls", args, program(qrls)) }

// Pbsnodes runs the command, and returns its exit status.
func Pbsnodes(args []string) int { return console.Main("pbsnodes", args, program(pbsnodes)) }

// command is one use of a command.
type command struct {
	*console.Console
	// site asks the scheduler once.
	site func() (api.SiteInfo, error)
}

// program gives a command what all have: --version, and errors that say their cause wherever they go.
// The scheduler keeps that in a hint, behind the words of Slurm that no program here looks for.
func program(body func(c command, args []string) error) console.Program {
	return func(c *console.Console, args []string) error {
		if slices.Equal(args, []string{"--version"}) {
			c.Printf("sitebox %s\n", version.Number)
			return nil
		}
		return withCause(body(command{c, sync.OnceValues(c.Site)}, args))
	}
}

func withCause(err error) error {
	refusal, ok := errors.AsType[*wire.Error](err)
	switch {
	case !ok || refusal.Hint == "":
		return err
	case refusal.Code == wire.Unreachable:
		return fmt.Errorf("cannot reach the scheduler: %s", refusal.Hint)
	case refusal.Lead != "":
		return fmt.Errorf("%s: %s", refusal.Lead, refusal.Hint)
	}
	return fmt.Errorf("%s: %s", err.Error(), refusal.Hint)
}

// dialects returns the one that the variable or else the setting chooses, and then the other.
// Without a scheduler PBS comes first, so that help still works.
func (c command) dialects() ([]string, error) {
	chosen := strings.ToLower(c.Getenv(jobenv.DialectVariable))
	if chosen == "" {
		site, _ := c.site()
		chosen = site.Settings.QsubDialect
	}
	switch chosen {
	case jobenv.SGE:
		return []string{jobenv.SGE, jobenv.PBS}, nil
	case jobenv.PBS, "":
		return []string{jobenv.PBS, jobenv.SGE}, nil
	}
	return nil, fmt.Errorf("%s is %.40q: set it to pbs or sge", jobenv.DialectVariable, chosen)
}

// lister is qstat in one dialect.
type lister interface {
	Parse(args []string) error
	Manual() *console.Manual
	Print(site api.SiteInfo) error
}

// qstat answers in the chosen dialect or, if only the other has these options, in that.
func qstat(c command, args []string) error {
	dialects, err := c.dialects()
	if err != nil {
		return err
	}
	var refusals []error
	for _, dialect := range dialects {
		var list lister = pbs.NewQstat(c.Console)
		if dialect == jobenv.SGE {
			list = sge.NewQstat(c.Console)
		}
		if err := list.Parse(args); errors.Is(err, getopt.ErrHelp) {
			c.Printf("%s", list.Manual().Help())
			return nil
		} else if err != nil {
			refusals = append(refusals, err)
			continue
		}
		site, err := c.site()
		if err != nil {
			return err
		}
		return list.Print(site)
	}
	return refusals[0]
}

func pbsnodes(c command, args []string) error { return pbs.Pbsnodes(c.Console, args) }
