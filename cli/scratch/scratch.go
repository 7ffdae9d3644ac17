// Package scratch is `sitebox scratch`.
package scratch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Main runs the command.
func Main(args []string) int {
	var purge api.ScratchPurge
	cmd := getopt.Command{
		Usage: "sitebox scratch [ACTION] [OPTION...]",
		Summary: "Shows what users keep in their $SCRATCH on each node, the quota, and what will be purged when.\n\n" +
			getopt.HelpEntry("show", "print that (the default)") +
			getopt.HelpEntry("path", "print your $SCRATCH on this machine, and make it if need be") +
			getopt.HelpEntry("env", "the same, as code that sets SCRATCH in sh, bash or zsh") +
			strings.TrimSuffix(getopt.HelpEntry("purge [PATH]",
				"remove now, on every node, your files that are old enough for the site's purge, or all at PATH within $SCRATCH"), "\n"),
		Options: []getopt.Option{
			getopt.New("-u --user=NAME", "only that user; with purge, it is for administrators", getopt.String(&purge.User)),
			getopt.New("-w --nodelist=NODES", "with purge: only the disks of those nodes", getopt.Parsed(&purge.Nodes, hostlist.Expand)),
			getopt.New("--unused=TIME", "with purge: the files that have not been used for that long, such as 30d", getopt.Parsed(&purge.Unused, parseAge)),
			getopt.New("-n --dry-run", "with purge: list the files and remove nothing; an administrator sees every user's", getopt.Flag(&purge.DryRun)),
		},
	}
	return verb.Run(cmd, args, 0, 2, func(operands []string) error {
		agent := client.New(sitedir.Find())
		defer agent.Close()
		action := "show"
		if len(operands) > 0 {
			action, operands = operands[0], operands[1:]
		}
		plain := len(operands) == 0 && !purge.DryRun && purge.Unused == nil && purge.Nodes == nil
		switch {
		case action == "purge":
			return runPurge(agent, purge, operands)
		case !slices.Contains([]string{"show", "path", "env"}, action):
			return fmt.Errorf("there is no action %q: use show, path, env or purge", action)
		case !plain || action != "show" && purge.User != "":
			return errors.New("that goes with `sitebox scratch purge`")
		case action == "env":
			return printEnv(agent)
		case action == "path":
			return printPath(agent)
		}
		report, err := api.ReadScratch.Call(context.Background(), agent, wire.None{})
		if err != nil {
			return err
		}
		return show(os.Stdout, report, purge.User)
	})
}

func printPath(agent wire.Caller) error {
	path, err := api.MakeScratch.Call(context.Background(), agent, wire.None{})
	if err == nil {
		fmt.Println(path)
	}
	return err
}

func parseAge(text string) (*time.Duration, error) {
	var age settings.Span
	if err := age.UnmarshalText([]byte(text)); err != nil {
		return nil, err
	}
	if age == 0 && (text == "" || text[0] != '0') { // "unlimited" must not come to mean every file
		return nil, fmt.Errorf("%q is not a length of time: write it like 30d, or 0s for all files", text)
	}
	return new(age.Std()), nil
}
