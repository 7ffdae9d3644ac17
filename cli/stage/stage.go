// Package stage is `sitebox stage`, which shows the files that are on their way, and the progress that sbatch shows of them.
package stage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/sitedir"
	"sitebox/internal/units"
	"sitebox/internal/verb"
)

// Main runs the command, and returns its exit status.
func Main(args []string) int {
	var watch, drop bool
	return verb.Run(getopt.Command{
		Usage:   "sitebox stage [OPTION...] [JOB]",
		Summary: "Lists your jobs' files that are being copied, and the output and results that wait on a node to go home.",
		Options: []getopt.Option{
			getopt.New("--watch", "show progress until all has arrived", getopt.Flag(&watch)),
			getopt.New("--drop", "delete what a job that has ended could not deliver", getopt.Flag(&drop)),
		},
	}, args, 0, 1, func(operands []string) error {
		var query api.ParcelQuery
		for _, operand := range operands {
			id, err := strconv.ParseUint(operand, 10, 63)
			if query.Job = api.JobID(id); err != nil || id == 0 {
				return fmt.Errorf("%.40q is not the id of a job or of a whole array", operand)
			}
		}
		agent := client.New(sitedir.Find())
		defer agent.Close()
		c := &console.Console{Name: "sitebox stage", Err: os.Stderr, ErrTerminal: term.IsTerminal(2), Agent: agent}
		if drop {
			return dropParcels(c, query)
		}
		if watch {
			gauge := Gauge{Console: c, Job: query.Job}
			for gauge.Show() {
				time.Sleep(Pause)
			}
			gauge.Clear()
		}
		list, err := console.Call(c, api.Parcels, query)
		if err != nil {
			return err
		}
		return show(os.Stdout, list)
	})
}

func dropParcels(c *console.Console, query api.ParcelQuery) error {
	if query.Job == 0 {
		return errors.New("--drop needs the id of a job")
	}
	list, err := console.Call(c, api.DropParcels, query)
	if err == nil && len(list.Parcels) == 0 {
		return fmt.Errorf("nothing of job %d waits to go home, that is yours and that no task still uses%s", query.Job, silence(list))
	}
	for _, p := range list.Parcels {
		fmt.Printf("Deleted the %s of job %d from %s.\n", p.Kind, p.Job, p.Node)
	}
	return err
}

func silence(list api.ParcelList) string {
	if len(list.Silent) == 0 {
		return ""
	}
	return fmt.Sprintf(" (no answer from %s)", hostlist.Fold(list.Silent))
}

func show(to io.Writer, list api.ParcelList) error {
	if len(list.Parcels) == 0 {
		_, err := fmt.Fprintf(to, "No files are on their way%s.\n", silence(list))
		return err
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tUSER\tWHAT\tFROM\tTO\tSTATE")
	for _, p := range list.Parcels {
		from, to := p.Node+":"+p.Path, p.Home+":"+p.HomePath
		if p.Kind == api.InputParcel {
			from, to = to, from
		}
		state := amount(p.Done, p.Total)
		if p.Trouble != "" {
			state = "waiting: " + p.Trouble
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", p.Job, console.Clean(p.User), p.Kind, console.Clean(from), console.Clean(to), console.Clean(state))
	}
	if len(list.Silent) > 0 {
		fmt.Fprintf(table, "There may be more%s.\n", silence(list))
	}
	return table.Flush()
}

func amount(done, total int64) string {
	if total == 0 {
		return "listing the files"
	}
	return fmt.Sprintf("%d%% of %s", min(100, done*100/total), units.RoughBytes(total))
}
