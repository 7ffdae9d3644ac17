// Package site holds the verbs of sitebox that ask the agent: status, web, token and config.
package site

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/findings"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/overview"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

func call[In, Out any](method wire.Method[In, Out], in In) (Out, error) {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	return method.Call(context.Background(), agent, in)
}

// maxRows is how many nodes fit a screen, beside the rest of a status.
const maxRows = 12

// Status is `sitebox status`.
func Status(args []string) int {
	var asJSON, all bool
	return verb.Run(getopt.Command{
		Usage: "sitebox status [OPTION...]",
		Summary: "Shows the largest job that could start now, what is free on each node, who schedules, and what is wrong.\n" +
			"It answers even when there is no scheduler, and says why.",
		Options: []getopt.Option{
			getopt.New("--all", fmt.Sprintf("give each node a line, even if there are over %d", maxRows), getopt.Flag(&all)),
			getopt.New("--json", "print it for a program", getopt.Flag(&asJSON)),
		},
	}, args, 0, 0, func([]string) error {
		found, err := call(api.ReadOverview, api.OverviewQuery{})
		if err != nil {
			return err
		}
		cluster := overview.Of(&found)
		if asJSON {
			out := json.NewEncoder(os.Stdout)
			out.SetIndent("", "  ")
			return out.Encode(cluster)
		}
		return printStatus(os.Stdout, cluster, all)
	})
}

func printStatus(out io.Writer, c *overview.Cluster, all bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	printAnswer(table, c)
	if len(c.Nodes) <= maxRows || all {
		printNodes(table, c.Nodes)
	} else {
		printStates(table, c)
	}
	fmt.Fprintln(table)
	if simulated := c.Simulated(); len(simulated) > 0 {
		fmt.Fprintf(table, "The hardware of %s is simulated.\n", findings.List(simulated))
	}
	fmt.Fprintf(table, "This is %s. Confinement: %s.\n", c.Node, c.Confinement)
	if c.Page != "" {
		fmt.Fprintln(table, "`sitebox web` prints the link to the status page.")
	}
	alarms := findings.Alarming(c.Findings)
	for i, f := range alarms {
		if fmt.Fprintln(table); i == 3 && !all {
			fmt.Fprintf(table, "`sitebox doctor` lists %d more.\n", len(alarms)-i)
			break
		}
		f.Print(table)
	}
	return table.Flush()
}

// printAnswer says whether a job would start now, and where.
func printAnswer(out io.Writer, c *overview.Cluster) {
	if c.Scheduler == "" {
		fmt.Fprintf(out, "Cluster %s has no scheduler, so no job can start.\n\n", c.Name)
		return
	}
	fmt.Fprintf(out, "Cluster %s: %d running, %d waiting.\n\n", c.Name, c.Running, c.Waiting)
	var free []string
	for _, m := range c.Models {
		free = append(free, fmt.Sprintf("%d of %d %s", m.Free, m.Total, m.Type))
	}
	free = append(free, fmt.Sprintf("%d of %d cores", c.Cores.Free, c.Cores.Total), freeMemory(c.Memory))
	fmt.Fprintf(out, "Free now:\t%s\n", strings.Join(free, ", "))
	if len(c.Largest) == 0 {
		fmt.Fprintln(out, "Could start now:\tnothing; a job would wait")
	}
	for i, room := range c.Largest {
		lead := "Could start now:\tup to"
		if i > 0 {
			lead = "\tor"
		}
		fmt.Fprintf(out, "%s %s on %s%s\n", lead, room.Size(), room.Node, room.Terms())
	}
	fmt.Fprintln(out)
}

func freeMemory(a overview.Amount) string {
	_, size := overview.MemoryUnit(float64(a.Total))
	return overview.Number(float64(a.Free)/size) + " of " + overview.Memory(float64(a.Total))
}

func printNodes(out io.Writer, nodes []overview.Node) {
	fmt.Fprintln(out, "NODE\tSTATE\tROLE\tFREE CPUS\tFREE MEMORY\tFREE GPUS\tADDRESS")
	var notes []string
	for _, n := range nodes {
		cpus, memory, gpus := "-", "-", "-"
		if n.CPUs.Total > 0 && n.State != "up" {
			cpus, memory = fmt.Sprintf("%d of %d", n.CPUs.Free, n.CPUs.Total), freeMemory(n.Memory)
		}
		if n.GPUs.Total > 0 && n.State != "up" {
			gpus = fmt.Sprintf("%d of %d %s", n.GPUs.Free, n.GPUs.Total, strings.Join(slices.Compact(slices.Sorted(slices.Values(n.GPUTypes))), ", "))
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", n.Name, n.State, n.Role, cpus, memory, gpus, n.Address)
		notes = append(notes, remarks(&n)...)
	}
	if len(notes) > 0 {
		fmt.Fprintln(out)
	}
	for _, note := range notes {
		fmt.Fprintln(out, console.Clean(note))
	}
}

// remarks explains why what seems free on a node cannot be had.
func remarks(n *overview.Node) (notes []string) {
	if n.Reason != "" {
		notes = append(notes, fmt.Sprintf("%s is %s: %s", n.Name, n.State, n.Reason))
	}
	for _, d := range n.Devices {
		if len(d.Foreign) > 0 {
			notes = append(notes, fmt.Sprintf("GPU %d of %s is in use outside the scheduler, by %s.", d.Index, n.Name, d.Foreign[0].User))
		}
		if d.Idle > 0 && len(d.Jobs) > 0 {
			notes = append(notes, fmt.Sprintf("GPU %d of %s has been idle for %s, held by %s's job %s.", d.Index, n.Name, overview.Span(d.Idle), d.Jobs[0].User, d.Jobs[0].Ref))
		}
	}
	return notes
}

// printStates gives a large cluster a line for each state.
func printStates(out io.Writer, c *overview.Cluster) {
	fmt.Fprintln(out, "STATE\tNODES\tNAMES")
	for _, state := range overview.NodeStates() {
		var names []string
		for _, n := range c.Nodes {
			if n.State == state {
				names = append(names, n.Name)
			}
		}
		if list := hostlist.Fold(names); len(list) > 60 {
			fmt.Fprintf(out, "%s\t%d\t%s...\n", state, len(names), list[:57])
		} else if list != "" {
			fmt.Fprintf(out, "%s\t%d\t%s\n", state, len(names), list)
		}
	}
	fmt.Fprintf(out, "\nThe voters are %s, and the scheduler is %s. `sitebox status --all` lists each node.\n", findings.List(c.Voters), cmp.Or(c.Scheduler, "missing"))
}
