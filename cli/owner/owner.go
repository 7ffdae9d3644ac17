// Package owner has the verbs with which a person takes their workstation back, and lends it again.
package owner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Pause is `sitebox pause`.
func Pause(args []string) int {
	var b api.Break
	return verb.Run(getopt.Command{
		Usage:   "sitebox pause [OPTION...]",
		Summary: "Keeps new jobs off this machine until `sitebox resume`, across restarts too. It is for the machine's owner, and root.",
		Options: []getopt.Option{
			getopt.New("--for=TIME", "resume by itself after a time, such as 2h or 3d", func(value string) error {
				var span settings.Span
				if err := span.UnmarshalText([]byte(value)); err != nil {
					return err
				}
				if b.For = span.Std(); b.For == 0 {
					return errors.New("leave --for out to pause until `sitebox resume`")
				}
				return nil
			}),
			getopt.New("--now", "requeue the jobs that run here, except the owner's; those that cannot be requeued are ended", getopt.Flag(&b.Now)),
		},
	}, args, 0, 0, func([]string) error {
		lending, err := ask(api.Pause, b)
		if err != nil {
			return err
		}
		printJobs("Requeued", lending.Requeued)
		printJobs("Ended, since they cannot be requeued", lending.Ended)
		if printJobs("Left to finish", lending.Staying); len(lending.Staying) > 0 && !b.Now {
			fmt.Println("`sitebox pause --now` requeues other people's.")
		}
		return nil
	})
}

// Resume is `sitebox resume`.
func Resume(args []string) int {
	return verb.Run(getopt.Command{
		Usage:   "sitebox resume",
		Summary: "Ends a pause, so that this machine takes jobs again.",
	}, args, 0, 0, func([]string) error {
		_, err := ask(api.Unpause, wire.None{})
		return err
	})
}

// ask calls the agent, and prints whether the machine then takes jobs.
func ask[In any](method wire.Method[In, api.Lending], in In) (api.Lending, error) {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	lending, err := method.Call(context.Background(), agent, in)
	if err != nil {
		return lending, err
	}
	for _, c := range lending.Closures {
		until := "`sitebox resume`"
		if c.Until != 0 {
			until = c.Until.Std().Format("Mon 2 Jan 15:04")
		}
		fmt.Printf("%s takes no new jobs until %s: it is %s.\n", lending.Node, until, c.Reason)
	}
	if len(lending.Closures) == 0 {
		fmt.Printf("%s is not paused.\n", lending.Node)
	}
	return lending, nil
}

func printJobs(fate string, ids []api.JobID) {
	if len(ids) > 0 {
		fmt.Printf("%s: job %s.\n", fate, strings.ReplaceAll(strings.Trim(fmt.Sprint(slices.Sorted(slices.Values(ids))), "[]"), " ", ", job "))
	}
}
