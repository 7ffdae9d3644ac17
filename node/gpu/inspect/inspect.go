// Package inspect is `sitebox gpus`, which shows a machine's GPUs, and checks what sitebox makes of them against NVIDIA's own tools.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Main is `sitebox gpus`.
func Main(args []string) int {
	return verb.Run(getopt.Command{
		Usage: "sitebox gpus [check | clear]",
		Summary: "Lists this machine's GPUs, with what they are doing.\n\n" +
			"  check   compare them with nvidia-smi, and run a short job on each that is free, to see that CUDA gives it the right one\n" +
			"  clear   return those that have failed to service, and forget those that have gone (for root and the machine's owner)",
	}, args, 0, 1, func(operands []string) error {
		switch action := strings.Join(operands, ""); action {
		case "":
			return list(api.ReadGPUs)
		case "clear":
			return list(api.ClearGPUs)
		case "check":
			return check()
		case witnessAction:
			return witness()
		default:
			return fmt.Errorf("there is no action %q: try check or clear", action)
		}
	})
}

func ask(method wire.Method[wire.None, api.Readings]) (api.Readings, error) {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	return method.Call(context.Background(), agent, wire.None{})
}

func list(method wire.Method[wire.None, api.Readings]) error {
	r, err := ask(method)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	if len(r.Hardware.GPUs) == 0 {
		fmt.Fprintf(table, "%s has no GPUs.\n", r.Node)
	} else {
		fmt.Fprintln(table, "GPU\tTYPE\tPCI\tMEMORY\tUSED\tLOAD\tHEAT\tPOWER\tSTATE")
	}
	for i, g := range r.Hardware.GPUs {
		now := r.GPUs[i]
		fmt.Fprintf(table, "%d\t%s\t%s\t%dM\t%s\t%s\t%s\t%s\t%s\n", i, g.Type, cmp.Or(g.PCI, "-"), g.Memory,
			figure(int(now.Memory), "M"), figure(now.Load, "%"), figure(now.Heat, "C"), figure(now.Power, "W"), stateOf(r, i))
	}
	if r.DriverTrouble != "" {
		fmt.Fprintf(table, "\n%s.\n", r.DriverTrouble)
	}
	return table.Flush()
}

func figure(n int, unit string) string {
	if n < 0 {
		return "-"
	}
	return fmt.Sprint(n, unit)
}

// withheld says why no job can be given a GPU, if none can.
func withheld(r api.Readings, index int) string {
	switch c := conditionOf(r, index); {
	case c.Fault != "":
		return "out of service: " + c.Fault
	case r.Condition.Kept.GPUs.Has(index):
		return "kept for the owner"
	case c.Holder != "":
		return "taken by " + c.Holder
	}
	return ""
}

func conditionOf(r api.Readings, index int) api.GPUCondition {
	for _, c := range r.Condition.GPUs {
		if c.Index == index {
			return c
		}
	}
	return api.GPUCondition{}
}

func stateOf(r api.Readings, index int) string {
	state := cmp.Or(withheld(r, index), "in service")
	if jobs := r.GPUs[index].Jobs; len(jobs) > 0 {
		state += "; held by job " + strings.Trim(fmt.Sprint(jobs), "[]")
	}
	if outside := conditionOf(r, index).Outside; outside > 0 {
		state += fmt.Sprintf("; %dM used outside jobs", outside)
	}
	return state
}
