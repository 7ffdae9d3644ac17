// Package seff says how well jobs used what they held.
package seff

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/usage"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/efficiency"
	"sitebox/internal/getopt"
)

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("seff", args, Run) }

// Manual returns the command's tables.
func Manual() *console.Manual { return manual(new(console.Console)) }

func manual(c *console.Console) *console.Manual {
	return &console.Manual{Command: getopt.Command{
		Usage:   "seff JOB...",
		Summary: "Compares the CPU time, memory and GPUs that a job used with what it held. One that still runs is measured now.",
		Options: append(c.Common(), getopt.Ignore("-d", "sacct --long has the figures behind the report")),
	}}
}

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	operands, err := c.Parse(manual(c), args)
	if err != nil {
		return err
	}
	var targets view.Targets
	if err := targets.Add(strings.Join(operands, ",")); err != nil {
		return fmt.Errorf("%q is not the id of a job, such as 12 or 12_3", err.Error())
	} else if len(targets) == 0 {
		return errors.New("name a job, as in `seff 12`: sacct lists yours")
	}
	list, err := console.Call(c, api.History, api.HistoryQuery{Filter: api.Filter{Jobs: targets.Refs()}, Steps: true})
	if err != nil {
		return err
	}
	for i, j := range view.Jobs(list) {
		if i > 0 {
			c.Printf("\n")
		}
		report(c, j)
	}
	for _, t := range targets {
		if !slices.ContainsFunc(list.Jobs, func(j api.Job) bool { return t.Matches(&j) }) {
			return console.WithStatus(2, console.Hinted("Job not found.", "there is no job %s", t.Ref))
		}
	}
	return nil
}

func report(c *console.Console, j view.Job) {
	var unmeasured error
	if j.State == api.Running || j.State == api.Suspended {
		unmeasured = usage.Measure(c, j.Job)
	}
	r := efficiency.Of(j.Job, j.Now)
	for _, line := range r.Lines(j.Cluster) {
		c.Printf("%s\n", console.Clean(line))
	}
	if unmeasured != nil {
		c.Printf("WARNING: the steps that still run are left out: %s\n", console.Clean(unmeasured.Error()))
		return
	}
	for _, sentence := range r.Advice() {
		c.Advisef("%s", sentence)
	}
}
