package site

import (
	"errors"
	"fmt"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Mail is `sitebox mail`.
func Mail(args []string) int {
	var to string
	return verb.Run(getopt.Command{
		Usage:   "sitebox mail [OPTION...]",
		Summary: "Shows where news of jobs is sent, how much waits, and what is in its way. `sitebox config` has the settings, under [mail].",
		Options: []getopt.Option{getopt.New("--try=ADDRESS", "send a trial there and to the webhook now, and say how it went", getopt.String(&to))},
	}, args, 0, 0, func([]string) error {
		if to != "" {
			return tryMail(to)
		}
		channels, err := call(api.MailStatus, wire.None{})
		for _, c := range channels {
			printChannel(c, fmt.Sprint(c.Waiting, " waiting"))
		}
		return err
	})
}

func tryMail(to string) error {
	if _, err := api.Recipients(to); err != nil {
		return err
	}
	channels, err := call(api.TryMail, to)
	if err != nil {
		return err
	}
	var sent, failed bool
	for _, c := range channels {
		outcome := "sent"
		if c.Trouble != "" {
			outcome = "not sent"
		}
		printChannel(c, outcome)
		sent, failed = sent || c.Route != "", failed || c.Trouble != ""
	}
	if failed || !sent {
		return errors.New("the trial failed: see the settings under [mail] in `sitebox config`")
	}
	return nil
}

func printChannel(c api.Channel, outcome string) {
	if c.Route == "" {
		fmt.Printf("%s: not set up\n", c.Name)
		return
	}
	if c.Trouble != "" {
		outcome += ": " + console.Clean(c.Trouble)
	}
	fmt.Printf("%s, through %s: %s\n", c.Name, c.Route, outcome)
}
