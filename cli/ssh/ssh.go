// Package ssh is `sitebox ssh`, and the hidden verb through which OpenSSH reaches a job.
//
// The client is always the system's own. Sitebox gives it settings, keys and a stream.
package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/sshconfig"
	"sitebox/internal/verb"
)

// login is one use of the command.
type login struct {
	agent *client.Agent
	node  string
	proxy bool
	// options are for ssh.
	options []string
	status  int
}

// Main runs `sitebox ssh`, and returns the exit status of ssh.
func Main(args []string) int {
	l := &login{agent: client.New(sitedir.Find())}
	defer l.agent.Close()
	return cmp.Or(verb.Run(l.command(), args, 1, len(args), l.run), l.status)
}

func (l *login) command() getopt.Command {
	pass := func(spec, help string) getopt.Option {
		return getopt.New(spec, help, func(value string) error {
			if l.options = append(l.options, spec[:2]); value != "" {
				l.options = append(l.options, value)
			}
			return nil
		})
	}
	return getopt.Command{
		Usage: "sitebox ssh [OPTION...] JOB [COMMAND...]",
		Summary: "Opens a shell, or runs a command, inside a running job of yours. " +
			"JOB is an id or a name. Any other option of ssh may follow it.",
		StopAtOperand: true,
		Options: []getopt.Option{
			getopt.New("-w --node=NAME", "go to this node of the job, and not its first", getopt.String(&l.node)),
			getopt.New("--proxy", "be the ProxyCommand of another ssh, which then needs no key", getopt.Flag(&l.proxy)),
			pass("-L --local=PORT:HOST:PORT", "forward a port from here into the job"),
			pass("-R --remote=PORT:HOST:PORT", "forward a port from the job to here"),
			pass("-N --no-command", "only forward"),
			pass("-t --terminal", "give the command a terminal"),
			pass("-X --x11", "forward the display"),
			pass("-A --agent", "forward the SSH agent"),
			pass("-l --login=USER", "the job's user, who is the default; rsync passes it"),
		},
	}
}

func (l *login) run(operands []string) error {
	if l.proxy && len(operands)+len(l.options) > 1 {
		return errors.New("--proxy takes only --node and the job: give the rest to the ssh that runs it")
	}
	job, err := findJob(l.agent, operands[0])
	if err != nil {
		return err
	}
	target, err := targetOn(&job, l.node)
	if err != nil {
		return err
	}
	if l.proxy {
		return relay(l.agent, target, api.SSHProxyService)
	}
	settings, err := l.settings(&job, target.Node)
	if err != nil {
		return err
	}
	destination := []string{"-F", settings, "-l", job.User.Name, sshconfig.Alias(job.ID, target.Node)}
	return l.runClient(slices.Concat(l.options, destination, operands[1:]))
}

// settings returns the path of ssh's configuration.
func (l *login) settings(job *api.Job, node string) (string, error) {
	if err := sshconfig.Usable(string(l.agent.Dir)); err != nil {
		return "", err
	}
	key, knownHosts, err := keyFiles(l.agent, job.ID)
	if err != nil {
		return "", err
	}
	var files sshconfig.Files
	if files.Key, err = memoryFile(key); err != nil {
		return "", err
	}
	if files.KnownHosts, err = memoryFile(knownHosts); err != nil {
		return "", err
	}
	return memoryFile([]byte(sshconfig.Job{Dir: l.agent.Dir, ID: job.ID}.Outside(node, files) + "SendEnv LANG LC_*\n"))
}

// memoryFile returns the path of a file that lasts as long as this process, however that ends.
func memoryFile(data []byte) (string, error) {
	fd, err := unix.MemfdCreate("ssh", unix.MFD_CLOEXEC)
	if err != nil {
		return "", os.NewSyscallError("memfd_create", err)
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
	return path, errors.Join(unix.Fchmod(fd, 0o600), os.WriteFile(path, data, 0))
}

func (l *login) runClient(args []string) error {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	ssh := exec.Command("ssh", args...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := ssh.Start(); err != nil {
		return fmt.Errorf("%w: install the OpenSSH client, or use `srun --jobid=JOB --overlap --pty bash`", err)
	}
	go func() {
		for s := range signals {
			_ = ssh.Process.Signal(s) // it has just exited
		}
	}()
	_ = ssh.Wait() // its status is in ProcessState
	l.status = api.ExitOf(ssh.ProcessState.Sys().(syscall.WaitStatus)).Status()
	return nil
}
