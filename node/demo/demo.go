package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/term"

	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/node/service"
)

const sampleJob = `#!/bin/sh
#SBATCH --job-name=hello --gpus=1 --time=5
echo "Hello from job $SLURM_JOB_ID on $SLURMD_NODENAME, with GPU $CUDA_VISIBLE_DEVICES."
`

// tour runs in the sample job's directory.
const tour = `show() { printf '\n$ %s\n' "$*"; "$@"; }
set -e
show sinfo
show cat hello.sh
show sbatch --wait hello.sh
job=$(sacct -nPX --name=hello -o JobID | tail -n 1)
show cat "slurm-$job.out"
show sacct -X -j "$job"
`

// Main is `sitebox demo`. Commands are the names that the binary answers to.
func Main(commands, args []string) int {
	s := site{commands: commands, firstJob: 1, progress: os.Stdout}
	var detach, stop bool
	return verb.Run(getopt.Command{
		Usage: "sitebox demo [OPTION...]",
		Summary: "Starts a classroom site of three nodes on this machine, runs a sample job, and opens a shell in which the commands work.\n" +
			"The agents, gossip and elections are real; the CPUs and GPUs are simulated. Leaving the shell ends the site.",
		Options: []getopt.Option{
			getopt.New("--dir=DIR", "keep the site in DIR, where it can be started again (default: a temporary one)", getopt.String(&s.dir)),
			getopt.New("--detach", "start the nodes that are not running, and return; `. DIR/env` then selects the site", getopt.Flag(&detach)),
			getopt.New("--stop", "end the site's jobs and agents, and keep its state", getopt.Flag(&stop)),
			getopt.New("--first-job-id=N", "the id of a new site's first job", getopt.Int(&s.firstJob, 1)),
		},
	}, args, 0, 0, func([]string) (err error) {
		switch {
		case detach && stop:
			return errors.New("give --detach or --stop, not both")
		case s.dir == "" && (detach || stop):
			return errors.New("--detach and --stop need --dir DIR")
		case s.dir == "":
			return temporary(s)
		}
		if s.dir, err = filepath.Abs(s.dir); err != nil {
			return err
		}
		switch {
		case stop && !s.first().Exists():
			return fmt.Errorf("there is no site in %s", s.dir)
		case stop:
			return s.down()
		case !detach:
			return visit(s, s.down)
		}
		if err := s.up(context.Background()); err != nil {
			return err
		}
		fmt.Printf("To use the site: . %s\n", service.Quote(s.envFile()))
		return nil
	})
}

func temporary(s site) (err error) {
	if s.dir, err = os.MkdirTemp("", "sitebox-demo-"); err != nil {
		return err
	}
	if err := os.Chmod(s.dir, 0o755); err != nil {
		return err
	}
	return visit(s, s.remove)
}

// visit starts the site, shows it off, and calls leave however that ends.
func visit(s site, leave func() error) (err error) {
	// Caught until the site has gone. Ctrl-C at the shell's prompt is the shell's own.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	starting, started := signal.NotifyContext(ctx, os.Interrupt)
	defer started()
	defer func() { err = errors.Join(err, leave()) }()

	fmt.Printf("Starting three nodes in %s.\n", s.dir)
	if err := s.up(starting); err != nil {
		return err
	}
	work := filepath.Join(s.dir, "work")
	if err := errors.Join(sitedir.MakeOpenDir(work), os.WriteFile(filepath.Join(work, "hello.sh"), []byte(sampleJob), 0o644)); err != nil {
		return err
	}
	if err := s.run(starting, work, tour); err != nil {
		return fmt.Errorf("the sample job: %w", err)
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return nil
	}
	fmt.Println("\nThis shell is on the site: try sbatch hello.sh, squeue, sinfo -Nel or sitebox status. `exit` ends it.")
	s.tellPage(ctx)
	script, err := s.shell()
	if err != nil {
		return err
	}
	if err := s.run(ctx, work, script); err != nil && !errors.As(err, new(*exec.ExitError)) { // its last command may have failed
		return err
	}
	return nil
}

// shell returns the command for the user's shell. Start-up files often set PATH afresh, so bash reads the site's after them.
func (s site) shell() (string, error) {
	shell := cmp.Or(os.Getenv("SHELL"), "/bin/sh")
	if filepath.Base(shell) != "bash" {
		return "exec " + service.Quote(shell) + " -i", nil
	}
	rc := filepath.Join(s.dir, "bashrc")
	lines := []string{`[ -f ~/.bashrc ] && . ~/.bashrc`, ". " + service.Quote(s.envFile()), `PS1='classroom \W \$ '`, ""}
	return fmt.Sprintf("exec %s --rcfile %s -i", service.Quote(shell), service.Quote(rc)), os.WriteFile(rc, []byte(strings.Join(lines, "\n")), 0o644)
}

// run runs shell code on the site.
func (s site) run(ctx context.Context, dir, script string) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", ". "+service.Quote(s.envFile())+"\n"+script)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	return cmd.Run()
}
