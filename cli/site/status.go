// Package site holds the verbs of sitebox that ask the agent: status, token and config.
package site

import (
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
	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

func call[In, Out any](method wire.Method[In, Out], in In) (Out, error) {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	return method.Call(context.Background(), agent, in)
}

// report is the status as --json prints it. Its keys are a promise to programs.
type report struct {
	Cluster string `json:"cluster"`
	// Node is the one that was asked.
	Node string `json:"node"`
	// Scheduler is empty if there is none, and Trouble then says why.
	Scheduler   string       `json:"scheduler"`
	Trouble     string       `json:"trouble,omitempty"`
	Page        string       `json:"page"`
	Voters      []string     `json:"voters"`
	Confinement string       `json:"confinement"`
	Running     int          `json:"running"`
	Waiting     int          `json:"waiting"`
	Nodes       []nodeReport `json:"nodes"`
}

type nodeReport struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Version string `json:"version"`
	Alive   bool   `json:"alive"`
	// Role is scheduler, voter, copy, worker or submit-only.
	Role string `json:"role"`
	// State is idle, busy, draining, drained, down, away, or up if the scheduler has nothing to say of the node.
	State     string `json:"state"`
	Reason    string `json:"reason,omitempty"`
	Simulated bool   `json:"simulated"`
	CPUs      amount `json:"cpus"`
	Memory    amount `json:"memory_mb"`
	GPUs      amount `json:"gpus"`
	// GPUTypes has an entry for each GPU.
	GPUTypes []string `json:"gpu_types"`
}

type amount struct {
	Free  int64 `json:"free"`
	Total int64 `json:"total"`
}

// Status is `sitebox status`.
func Status(args []string) int {
	var asJSON bool
	return verb.Run(getopt.Command{
		Usage:   "sitebox status [OPTION...]",
		Summary: "Shows the nodes, what is free on them, and who schedules. It answers even when there is no scheduler, and says why.",
		Options: []getopt.Option{getopt.New("--json", "print it for a program", getopt.Flag(&asJSON))},
	}, args, 0, 0, func([]string) error {
		status, err := call(api.Status, wire.None{})
		if err != nil {
			return err
		}
		if asJSON {
			out := json.NewEncoder(os.Stdout)
			out.SetIndent("", "  ")
			return out.Encode(summarise(status))
		}
		return summarise(status).print(os.Stdout)
	})
}

func summarise(status api.ClusterStatus) report {
	r := report{Cluster: status.Cluster, Node: status.Node, Trouble: status.Trouble, Confinement: status.Confinement, Voters: []string{}}
	var nodes []api.NodeStatus
	if site := status.Site; site != nil {
		r.Scheduler, r.Running, r.Waiting, nodes = site.Scheduler, site.Running, site.Waiting, site.Nodes
	}
	for _, m := range status.Members {
		n := nodeReport{Name: m.Name, Address: m.Address, Version: m.Version, Alive: m.Alive, Role: role(m, r.Scheduler), State: "up", GPUTypes: []string{}}
		if !m.Alive {
			n.State = "away"
		}
		if i := slices.IndexFunc(nodes, func(node api.NodeStatus) bool { return node.Name == m.Name }); i >= 0 {
			n.fill(&nodes[i])
		}
		if r.Nodes = append(r.Nodes, n); m.Voter {
			r.Voters = append(r.Voters, m.Name)
		}
	}
	return r
}

func role(m api.Member, scheduler string) string {
	switch {
	case m.Name == scheduler:
		return "scheduler"
	case m.Voter:
		return "voter"
	case m.Copy:
		return "copy"
	case m.SubmitOnly:
		return "submit-only"
	}
	return "worker"
}

func (n *nodeReport) fill(node *api.NodeStatus) {
	busy := len(node.UsedCPUs) > 0
	switch {
	case node.Down:
		n.State = "down"
	case !node.Responding:
		n.State = "away"
	case node.Drain && busy:
		n.State = "draining"
	case node.Drain:
		n.State = "drained"
	case busy:
		n.State = "busy"
	default:
		n.State = "idle"
	}
	share := func(total, used int64) amount {
		if n.State != "idle" && n.State != "busy" {
			used = total
		}
		return amount{Free: max(0, total-used), Total: total}
	}
	h := node.Hardware
	n.Reason, n.Simulated = node.Reason, h.Simulated
	n.CPUs = share(int64(h.CPUs()), int64(node.UsedCPUs.Len()))
	n.Memory = share(h.Memory, node.UsedMemory)
	n.GPUs = share(int64(len(h.GPUs)), int64(node.UsedGPUs.Len()))
	for _, gpu := range h.GPUs {
		n.GPUTypes = append(n.GPUTypes, gpu.Type)
	}
}

func (r report) print(out io.Writer) error {
	if r.Scheduler == "" {
		fmt.Fprintf(out, "Cluster %s has no scheduler: %s.\nRunning jobs go on, and the queue is safe.\n\n", r.Cluster, r.Trouble)
	} else {
		fmt.Fprintf(out, "Cluster %s: %d running, %d waiting.\n\n", r.Cluster, r.Running, r.Waiting)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tROLE\tFREE CPUS\tFREE MEMORY\tFREE GPUS\tADDRESS")
	var notes, simulated []string
	for _, n := range r.Nodes {
		cpus, memory, gpus := "-", "-", "-"
		if n.CPUs.Total > 0 {
			cpus = fmt.Sprintf("%d of %d", n.CPUs.Free, n.CPUs.Total)
			memory = fmt.Sprintf("%.1f of %.1f GB", float64(n.Memory.Free)/1024, float64(n.Memory.Total)/1024)
		}
		if n.GPUs.Total > 0 {
			gpus = fmt.Sprintf("%d of %d %s", n.GPUs.Free, n.GPUs.Total, strings.Join(slices.Compact(slices.Sorted(slices.Values(n.GPUTypes))), ", "))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", n.Name, n.State, n.Role, cpus, memory, gpus, n.Address)
		if n.Reason != "" {
			notes = append(notes, fmt.Sprintf("%s is %s: %s", n.Name, n.State, console.Clean(n.Reason)))
		}
		if n.Simulated {
			simulated = append(simulated, n.Name)
		}
	}
	if len(simulated) > 0 {
		notes = append(notes, "The hardware of "+strings.Join(simulated, ", ")+" is simulated.")
	}
	notes = append(notes, fmt.Sprintf("This is %s. Confinement: %s.", r.Node, r.Confinement))
	fmt.Fprintf(table, "\n%s\n", strings.Join(notes, "\n"))
	return table.Flush()
}
