package site

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Node is `sitebox node`.
func Node(args []string) int {
	var jobs bool
	return verb.Run(getopt.Command{
		Usage: "sitebox node remove NODE... [OPTION...]",
		Summary: "Takes machines out of the cluster for good, whether they are on or not. Their votes pass to others, their certificates\n" +
			"stop working, and so do all earlier join tokens. The jobs of a machine that is off are requeued, if they allow it.",
		Options: []getopt.Option{getopt.New("--jobs --force", "end the jobs of one that is on, too", getopt.Flag(&jobs))},
	}, args, 2, len(args), func(operands []string) error {
		if operands[0] != "remove" {
			return fmt.Errorf("%q is not something to do with a node: the only one is remove", operands[0])
		}
		nodes, err := hostlist.Expand(strings.Join(operands[1:], ","))
		if err != nil {
			return err
		}
		status, err := call(api.Status, wire.None{})
		if err != nil {
			return err
		} else if slices.Contains(nodes, status.Node) {
			return fmt.Errorf("%s is this machine: run `sitebox leave`, or remove it from another", status.Node)
		}
		for _, node := range nodes {
			if err := remove(api.Removal{Node: node, Jobs: jobs}); err != nil {
				return err
			}
		}
		fmt.Println("Earlier join tokens no longer work. On a removed machine, `sitebox uninstall` clears its files away.")
		return nil
	})
}

func remove(r api.Removal) error {
	removed, err := call(api.RemoveNode, r)
	if err != nil {
		return err
	}
	fmt.Printf("Removed %s: its certificate no longer works.\n", r.Node)
	if removed.Voted {
		fmt.Println("  It is no longer a voter.")
	}
	if removed.Jobs > 0 {
		fmt.Printf("  Its jobs (%d) have ended there, and those that allow it are requeued.\n", removed.Jobs)
	}
	if len(removed.Partitions) > 0 {
		fmt.Printf("  It is no longer listed in the partitions %s.\n", strings.Join(removed.Partitions, ", "))
	}
	return nil
}

// Verify is `sitebox verify`.
func Verify(args []string) int {
	return verb.Run(getopt.Command{
		Usage: "sitebox verify",
		Summary: "Has every node that holds the cluster's state read all of its files, and give a digest of the state and the history as they\n" +
			"were at one moment. It fails unless all answer, and agree. Damage that it finds is mended from the other copies.",
	}, args, 0, 0, func([]string) error {
		verdict, err := call(api.Verify, wire.None{})
		if err != nil {
			return err
		}
		slices.SortFunc(verdict.Audits, func(a, b api.Audit) int { return hostlist.Compare(a.Node, b.Node) })
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NODE\tROLE\tSTATE\tHISTORY\tJOBS")
		var troubles []error
		var notes []string
		digests := map[[2]string]bool{}
		for _, a := range verdict.Audits {
			role := "copy"
			if a.Voter {
				role = "voter"
			}
			if a.Trouble != nil {
				fmt.Fprintf(table, "%s\t%s\t-\t-\t-\n", a.Node, role)
				troubles = append(troubles, fmt.Errorf("%s: %s", a.Node, verb.Explain(a.Trouble)))
				continue
			}
			digests[[2]string{a.State, a.History}] = true
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\n", a.Node, role, a.State, a.History, a.Rows)
			for _, path := range a.SetAside {
				notes = append(notes, fmt.Sprintf("%s has set aside %s, which the cluster no longer uses.\n", a.Node, path))
			}
		}
		if len(digests) > 1 {
			troubles = append(troubles, fmt.Errorf("the copies differ at entry %d of the log: on the odd one out, stop the agent, "+
				"remove private/replica and start it again", verdict.Index))
		}
		if err := errors.Join(table.Flush(), errors.Join(troubles...)); err != nil {
			return err
		}
		fmt.Printf("%sThe copies are sound, and agree at entry %d of the log.\n", strings.Join(notes, ""), verdict.Index)
		return nil
	})
}
