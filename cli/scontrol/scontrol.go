// Package scontrol shows and changes jobs, nodes, partitions and reservations.
//
// Its verbs, entities and keys ignore case, and may be cut short.
package scontrol

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/script"
	"sitebox/cli/slurmjson"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

type control struct {
	c                                  *console.Console
	all, details, oneLine, quiet, json bool
	// leaving ends the reading of verbs.
	leaving bool
}

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("scontrol", args, Run) }

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	s := &control{c: c}
	words, err := c.Parse(s.manual(), args)
	if err != nil {
		return err
	}
	if _, err := c.NamedCluster(); err != nil {
		return err
	}
	if len(words) == 0 {
		return s.converse()
	}
	return s.verbs().run("keyword", words)
}

// Manual returns the command's tables.
func Manual() *console.Manual { return (&control{c: new(console.Console)}).manual() }

func (s *control) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "scontrol [OPTION...] [VERB [ARGUMENT...]]",
			Summary: "Shows and changes jobs, nodes, partitions and reservations. With no verb, it reads them from standard input.",
			Options: slices.Concat([]getopt.Option{
				getopt.New("-d --details", "add what a job holds on each node, and a node's GPUs in use", getopt.Flag(&s.details)),
				getopt.New("-o --oneliner", "print each record on one line", getopt.Flag(&s.oneLine)),
				getopt.New("-Q --quiet", "say nothing where there is nothing to show", getopt.Flag(&s.quiet)),
				getopt.New("-a --all", "add the partitions that are closed to your groups", getopt.Flag(&s.all)).Env("SCONTROL_ALL"),
				getopt.New("--hide", "leave them out; the default", getopt.Assign(&s.all, false)),
				getopt.Ignore("-F --future", "no node is declared before it joins"),
				getopt.Ignore("-v --verbose", "there is no more to tell"),
				getopt.Refuse("-u --uid=USER", "a request is its sender's; use sudo -u"),
			}, slurmjson.Options(&s.json), s.c.Common(), console.OneCluster("--federation", "--local", "--sibling")),
		},
		Sections: func() []console.Section {
			return []console.Section{
				s.verbs().section("Verbs"), s.entities().section("What show takes"),
				new(jobUpdate).keys().section("Keys of update JobId=LIST"),
				nodeKeys(new(api.NodeChange)).section("Keys of update NodeName=LIST"),
				new(partitionUpdate).keys().section("Keys of create and update PartitionName=NAME"),
				new(reservationUpdate).keys().section("Keys of create and update ReservationName=NAME"),
			}
		},
	}
}

func (s *control) verbs() verbs {
	act := func(action api.Action) func([]string) error {
		return func(args []string) error { return s.act(action, args) }
	}
	turn := func(flag *bool) func([]string) error { return func([]string) error { *flag = true; return nil } }
	return verbs{
		{"show ENTITY [NAME]", "print records: see below", s.show},
		{"update KEY=VALUE...", "change jobs, nodes, a partition or a reservation: see below", s.update},
		{"create PartitionName=NAME|reservation [KEY=VALUE...]", "add a partition or a reservation", s.create},
		{"delete PartitionName=NAME|ReservationName=NAME", "remove one that no job uses", s.delete},
		{"hold JOBS", "keep jobs from starting; JOBS is ids, or Name=NAME", act(api.HoldJob)},
		{"uhold JOBS", "the same, so that the owner may release them", act(api.HoldForUser)},
		{"release JOBS", "lift a hold", act(api.Release)},
		{"requeue JOBS", "stop jobs, and queue them again", act(api.Requeue)},
		{"requeuehold JOBS", "requeue and hold", act(api.RequeueHold)},
		{"suspend JOBS", "stop jobs' processes, for an administrator", act(api.Suspend)},
		{"resume JOBS", "let them go on", act(api.Resume)},
		{"top JOBS", "give waiting jobs priorities above their owners' others, for an administrator", s.top},
		{"write batch_script JOB [FILE|-]", "save a job's script, by default as slurm-JOB.sh", s.write},
		{"wait_job JOB", "return once a job has started", s.waitJob},
		{"completing", "list the jobs that have ended and are being cleared away", s.completing},
		{"ping", "say whether the scheduler answers", s.ping},
		{"reconfigure", "does nothing: a change of settings applies at once", func([]string) error { _, err := s.c.Site(); return err }},
		{"version", "as --version", func([]string) error { s.c.PrintVersion(); return nil }},
		{"help", "as --help", func([]string) error { s.c.Printf("%s", s.manual().Help()); return nil }},
		{"details", "as --details, for the lines that follow", turn(&s.details)},
		{"oneliner", "as --oneliner, for the lines that follow", turn(&s.oneLine)},
		{"exit", "read no more lines", turn(&s.leaving)},
		{"quit", "read no more lines", turn(&s.leaving)},
		{"notify", "nothing but a job writes to its output", nil},
		{"listpids", "look in the job's cgroup", nil},
		{"pidinfo", "look in /proc/PID/cgroup", nil},
		{"reboot", "drain the node, and then reboot it", nil},
		{"cancel_reboot", "drain the node, and then reboot it", nil},
		{"shutdown", "stop a node's agent on that node", nil},
		{"abort", "stop a node's agent on that node", nil},
		{"takeover", "the scheduler is elected", nil},
		{"cluster", "there is one cluster", nil},
		{"token", "there is no REST service; sitebox token makes a join token", nil},
		{"setdebug", "the agent's log has one level", nil},
		{"setdebugflags", "the agent's log has one level", nil},
		{"schedloglevel", "the agent's log has one level", nil},
		{"fsdampeningfactor", "fair share is tuned with sitebox config", nil},
		{"errnumstr", "errors have no numbers", nil},
	}
}

// converse runs a verb from each line of standard input, and fails if any did.
func (s *control) converse() error {
	status := 0
	lines := bufio.NewScanner(s.c.In)
	for !s.leaving {
		if s.c.InTerminal {
			s.c.Printf("scontrol: ")
		}
		if err := s.c.Out.Flush(); err != nil {
			return err
		}
		if !lines.Scan() {
			break
		}
		words, err := script.Words(lines.Text())
		if len(words) > 0 {
			err = s.verbs().run("keyword", words)
		}
		status = max(status, s.c.Report(err))
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read standard input: %w", err)
	}
	return console.Exit(status)
}

// verb is a word that picks what to do with those after it.
type verb struct {
	// usage is the word, with any other spellings after commas, and then its arguments.
	usage string
	// help says what it does or, if do is nil, why it is refused.
	help string
	do   func(args []string) error
}

type verbs []verb

// run carries out the first verb that words[0] spells or, failing that, begins.
func (vs verbs) run(kind string, words []string) error {
	i, err := pick(vs, func(v verb) string { return strings.Fields(v.usage)[0] }, words[0], 1)
	switch {
	case err != nil:
		return console.Baref("invalid %s: %w", kind, err)
	case vs[i].do == nil:
		return fmt.Errorf("%s is not supported: %s", vs[i].usage, vs[i].help)
	}
	return vs[i].do(words[1:])
}

func (vs verbs) section(title string) console.Section {
	s := console.Section{Title: title}
	for _, v := range vs {
		if v.do == nil {
			v.help = "refused: " + v.help
		}
		s.Add(v.usage, v.help)
	}
	return s
}

// pick returns the index of the item that has word among its names, which commas
// part. Failing that, a word of at least shortest letters picks the first that it begins.
func pick[T any](items []T, names func(T) string, word string, shortest int) (int, error) {
	var all []string
	begun := -1
	for i, item := range items {
		for name := range strings.SplitSeq(names(item), ",") {
			if strings.EqualFold(name, word) {
				return i, nil
			}
			if begun < 0 && len(word) >= shortest && strings.HasPrefix(strings.ToLower(name), strings.ToLower(word)) {
				begun = i
			}
			all = append(all, name)
		}
	}
	if begun >= 0 {
		return begun, nil
	}
	if near := getopt.Nearest(word, all); near != "" {
		return 0, fmt.Errorf("%.40s (did you mean %s?)", word, near)
	}
	return 0, fmt.Errorf("%.40s (see scontrol --help)", word)
}
