package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/findings"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/node/home"
)

// agentPatience is longer than the agent waits for anyone.
const agentPatience = 35 * time.Second

// report is the outcome. Its keys are a promise to programs.
type report struct {
	// Examined names the nodes that were looked at.
	Examined []string `json:"examined"`
	// Unchecked lists the topics that nothing is known of, for want of an agent.
	Unchecked []findings.Topic   `json:"unchecked"`
	Findings  []findings.Finding `json:"findings"`
}

// Main is `sitebox doctor`. Commands are the names that the binary answers to.
func Main(commands, args []string) int {
	var asJSON, ill bool
	status := verb.Run(getopt.Command{
		Usage: "sitebox doctor [OPTION...] [DIRECTORY...]",
		Summary: "Checks every node for what goes wrong on small clusters, and gives the cure for what it finds. It changes nothing.\n" +
			"It sees whether the nodes share each DIRECTORY (default: your home, and the one that you are in). With the agent down,\n" +
			"it checks what it can from here. The exit status is 1 if it finds a fault or has a warning.",
		Options: []getopt.Option{getopt.New("--json", "print it for a program", getopt.Flag(&asJSON))},
	}, args, 0, 16, func(dirs []string) error {
		dirs, err := directories(dirs)
		if err != nil {
			return err
		}
		r := consult(home.Home{Dir: sitedir.Find()}, commands, dirs)
		if ill = len(findings.Alarming(r.Findings)) > 0; asJSON {
			out := json.NewEncoder(os.Stdout)
			out.SetIndent("", "  ")
			return out.Encode(r)
		}
		r.print(os.Stdout)
		return nil
	})
	if ill {
		return 1
	}
	return status
}

func directories(named []string) (dirs []string, err error) {
	if len(named) == 0 {
		home, _ := os.UserHomeDir()
		here, _ := os.Getwd()
		return slices.DeleteFunc(slices.Compact([]string{home, here}), func(dir string) bool { return !filepath.IsAbs(dir) || dir == "/" }), nil
	}
	for _, dir := range named {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%q is not a directory here", dir)
		}
		if dir, err = filepath.Abs(dir); err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

func consult(h home.Home, commands, dirs []string) report {
	ctx, cancel := context.WithTimeoutCause(context.Background(), agentPatience, errHung)
	defer cancel()
	agent := client.New(h.Dir)
	defer agent.Close()
	o, err := api.ReadOverview.Call(ctx, agent, api.OverviewQuery{Thorough: true, Dirs: dirs})
	r := report{Unchecked: []findings.Topic{}}
	if err == nil {
		r.Examined, r.Findings = slices.SortedFunc(maps.Keys(o.Checkups), hostlist.Compare), findings.Of(&o)
	} else {
		r = alone(h, err)
	}
	r.Findings = append(r.Findings, onPath(h, commands)...)
	return r
}

var errHung = errors.New("the agent does not answer")

type check struct {
	topic findings.Topic
	// sound is what is true if nothing is found.
	sound string
}

func checks() []check {
	return []check{
		{findings.Agent, "This machine's agent answers."},
		{findings.Majority, "There is a scheduler, and no single failure of another machine would end that."},
		{findings.Nodes, "Every node is there, and none has taken itself out of service."},
		{findings.Ports, "No node's port is blocked."},
		{findings.Names, "No node's name resolves wrongly."},
		{findings.Clocks, "The clocks agree."},
		{findings.Versions, "The nodes run one release."},
		{findings.Accounts, "The accounts are alike."},
		{findings.Directories, "Your directories are shared."},
		{findings.GPUs, "No GPU or driver is at fault."},
		{findings.Cgroups, "No cgroup controller is missing."},
		{findings.PMIx, "libpmix is installed."},
		{findings.Disks, "The disks have room."},
		{findings.Page, "The status page is served as the settings ask."},
		{findings.Path, "The commands on your PATH are sitebox's."},
	}
}

// print gives what is sound first, so that what is not stays on the screen.
func (r report) print(out io.Writer) {
	fmt.Fprintf(out, "Examined %s.\n\n", findings.List(r.Examined))
	var unchecked []string
	for _, c := range checks() {
		switch {
		case slices.ContainsFunc(r.Findings, func(f findings.Finding) bool { return f.Topic == c.topic }):
		case slices.Contains(r.Unchecked, c.topic):
			unchecked = append(unchecked, string(c.topic))
		default:
			fmt.Fprintf(out, "%-8s %s\n", "ok", c.sound)
		}
	}
	if len(unchecked) > 0 {
		fmt.Fprintf(out, "%-8s Not checked without the agent: %s.\n", "-", strings.Join(unchecked, ", "))
	}
	for _, level := range slices.Backward(findings.Levels()) {
		for _, f := range r.Findings {
			if f.Level == level {
				fmt.Fprintln(out)
				f.Print(out)
			}
		}
	}
	if len(findings.Alarming(r.Findings)) == 0 {
		fmt.Fprintln(out, "\nNothing is wrong.")
	}
}
