// Sitebox turns a few Linux machines into a cluster that answers to Slurm's commands.
//
// It is one program under many names: the name that it is called by, or else
// its first argument, picks a row of the table in this file.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sitebox/cli/accounts"
	"sitebox/cli/dialect"
	"sitebox/cli/owner"
	"sitebox/cli/run"
	"sitebox/cli/sacct"
	"sitebox/cli/sbatch"
	"sitebox/cli/scancel"
	"sitebox/cli/scontrol"
	"sitebox/cli/scratch"
	"sitebox/cli/seff"
	"sitebox/cli/sinfo"
	"sitebox/cli/site"
	"sitebox/cli/sprio"
	"sitebox/cli/squeue"
	"sitebox/cli/ssh"
	"sitebox/cli/sstat"
	"sitebox/cli/stage"
	"sitebox/cli/user"
	"sitebox/cli/why"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	_ "sitebox/internal/startup"
	"sitebox/internal/verb"
	"sitebox/internal/version"
	"sitebox/modules"
	"sitebox/node"
	"sitebox/node/demo"
	"sitebox/node/deputy"
	"sitebox/node/doctor"
	"sitebox/node/fabric"
	"sitebox/node/gpu/driver"
	"sitebox/node/gpu/inspect"
	"sitebox/node/step"
)

// command is one thing that the program does. One with no summary is left out of the help.
type command struct {
	name, summary string
	run           func(args []string) int
}

// programs are the commands that have a link of their own.
func programs() []command {
	return []command{
		{"sbatch", "submit a batch script", sbatch.Main},
		{"srun", "run a command on the cluster, or as a step of a job", run.Srun},
		{"salloc", "hold resources for a shell or a command", run.Salloc},
		{"sbcast", "copy a file to a job's nodes", run.Sbcast},
		{"squeue", "list the jobs that wait or run", squeue.Main},
		{"sinfo", "list the partitions and nodes", sinfo.Main},
		{"scancel", "cancel or signal jobs", scancel.Main},
		{"scontrol", "show and change jobs, nodes and partitions", scontrol.Main},
		{"sacct", "list jobs past and present", sacct.Main},
		{"sstat", "show what running steps have used", sstat.Main},
		{"seff", "say how well a job used what it held", seff.Main},
		{"sacctmgr", "manage accounts, users and QOS, and their limits", accounts.Sacctmgr},
		{"sshare", "list shares and recent use", accounts.Sshare},
		{"sprio", "list the parts of waiting jobs' priorities", sprio.Main},
		{"sreport", "sum up the use of a period", accounts.Sreport},
		{"qsub", "submit a script for PBS, Torque or Grid Engine", dialect.Qsub},
		{"qstat", "list jobs as those systems do", dialect.Qstat},
		{"qdel", "delete jobs", dialect.Qdel},
		{"qhold", "keep jobs from starting", dialect.Qhold},
		{"qrls", "let held jobs start", dialect.Qrls},
		{"pbsnodes", "list the nodes as PBS does", dialect.Pbsnodes},
		{"modulecmd", "what the shells' `module` command runs", modules.Main},
	}
}

// verbs are the commands that follow the word sitebox.
func verbs() []command {
	links := names(programs())
	setup := node.Verbs{Commands: links}
	return []command{
		{"demo", "try a cluster of three nodes on this machine", func(args []string) int { return demo.Main(links, args) }},
		{"init", "found a cluster on this machine", setup.Init},
		{"token", "print a token with which another machine can join", site.Token},
		{"join", "add this machine to a cluster", setup.Join},
		{"status", "show what could start now, the nodes, and what is wrong", site.Status},
		{"why", "say why a job waits, or what ended it", why.Main},
		{"web", "print the link to the status page", site.Web},
		{"doctor", "find what is wrong, and say what cures it", func(args []string) int { return doctor.Main(links, args) }},
		{"config", "show or change the cluster's settings", site.Config},
		{"mail", "show or try how news of jobs is sent", site.Mail},
		{"module", "add software to the cluster's catalogue, or take it out", modules.Manage},
		{"user", "make accounts on every node, or lock them", user.Main},
		{"scratch", "show what users keep in $SCRATCH, or clear it", scratch.Main},
		{"stage", "show the files that are on their way to or from jobs", stage.Main},
		{"ssh", "log in to a running job", ssh.Main},
		{"gpus", "list or check this machine's GPUs", inspect.Main},
		{"pause", "keep jobs off this machine, for its owner", owner.Pause},
		{"resume", "lend this machine again", owner.Resume},
		{"start", "start this machine's agent in the background", setup.Start},
		{"stop", "stop this machine's agent; its jobs go on", setup.Stop},
		{"restart", "upgrade this machine to this sitebox; its jobs go on", setup.Restart},
		{"node", "remove a machine from the cluster", site.Node},
		{"leave", "take this machine out of its cluster", setup.Leave},
		{"uninstall", "leave, and remove sitebox from this machine", setup.Uninstall},
		{"backup", "save the queue, the history and the keys in a file", setup.Backup},
		{"restore", "make the cluster again from a backup", setup.Restore},
		{"recover", "make the cluster again from this machine's copy", setup.Recover},
		{"verify", "check and compare the copies of the cluster's state", site.Verify},
		{"hand-over", "", setup.HandOver},
		{"agent", "run this machine's agent in the foreground", setup.Agent},
		{"version", "print the release", printVersion},
		{"help", "explain a command", help},
		{driver.Verb, "", driver.Main},
		{step.Verb, "", step.Main},
		{deputy.Verb, "", deputy.Main},
		{fabric.RankVerb, "", fabric.Rank},
		{ssh.HelperVerb, "", ssh.Helper},
	}
}

func main() {
	if program, ok := find(programs(), filepath.Base(os.Args[0])); ok {
		os.Exit(program.run(os.Args[1:]))
	}
	os.Exit(dispatch(os.Args[1:]))
}

func dispatch(args []string) int {
	switch {
	case len(args) == 0 || args[0] == "--help" || args[0] == "-h":
		return help(nil)
	case args[0] == "--version" || args[0] == "-V":
		return printVersion(nil)
	}
	all := slices.Concat(verbs(), programs())
	if c, ok := find(all, args[0]); ok {
		return c.run(args[1:])
	}
	advice := "`sitebox help` lists them"
	if near := getopt.Nearest(args[0], names(all)); near != "" {
		advice = "did you mean " + near + "?"
	}
	fmt.Fprintf(os.Stderr, "sitebox: there is no command %q: %s\n", args[0], advice)
	return 2
}

func find(commands []command, name string) (command, bool) {
	if i := slices.IndexFunc(commands, func(c command) bool { return c.name == name }); i >= 0 {
		return commands[i], true
	}
	return command{}, false
}

func names(commands []command) (list []string) {
	for _, c := range commands {
		list = append(list, c.name)
	}
	return list
}

func help(args []string) int {
	if len(args) > 0 && args[0] != "help" && args[0] != "--help" && args[0] != "-h" {
		return dispatch([]string{args[0], "--help"})
	}
	list := func(title string, commands []command) {
		fmt.Printf("\n%s\n", title)
		for _, c := range commands {
			if c.summary != "" {
				fmt.Printf("  %-10s %s\n", c.name, c.summary)
			}
		}
	}
	fmt.Println("Usage: sitebox COMMAND [ARGUMENT...]\n\nTurns a few Linux machines into a cluster that answers to Slurm's commands.")
	list("The cluster:", verbs())
	list("Jobs (these also work without the word sitebox):", programs())
	fmt.Println("\n`sitebox help COMMAND` explains one.")
	return 0
}

func printVersion(args []string) int {
	cmd := getopt.Command{Usage: "sitebox version", Summary: "Prints the release of sitebox, and that of Slurm whose commands it answers to."}
	return verb.Run(cmd, args, 0, 0, func([]string) error {
		_, err := fmt.Printf("sitebox %s (slurm %s)\n", version.Number, api.SlurmVersion)
		return err
	})
}
