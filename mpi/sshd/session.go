package sshd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
)

// session is a channel that runs one shell, command or sftp server. Its fields belong to the goroutine of its requests.
type session struct {
	*server
	channel  ssh.Channel
	env      []string
	terminal *terminal
	process  *os.Process
	stdout   *os.File // our end of its pipe
	// run is set by the request that starts something, and is called once that has been answered.
	run func()
}

func (s *server) serveSession(ctx context.Context, asked ssh.NewChannel) {
	channel, requests, err := asked.Accept()
	if err != nil {
		return
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	// Bash reads ~/.bashrc for a command only if it finds these, and that is where people set their PATH for launchers.
	c := &session{server: s, channel: channel, env: jobenv.Set(s.Env, "SSH_CLIENT=127.0.0.1 0 22", "SSH_CONNECTION=127.0.0.1 0 127.0.0.1 22")}
	for request := range requests {
		idle := c.run == nil
		err := c.obey(ctx, request)
		_ = request.Reply(err == nil, nil) // if the client has gone, so have its requests
		if idle && c.run != nil {
			go c.run()
		}
	}
	if c.terminal != nil {
		c.terminal.close()
	}
}

var errUnsupported = errors.New("not supported")

func (c *session) obey(ctx context.Context, request *ssh.Request) error {
	type text struct{ Text string }
	switch payload := request.Payload; {
	case request.Type == "window-change" && c.terminal != nil:
		return decoded(payload, c.terminal.resize)
	case request.Type == "signal" && c.process != nil:
		return decoded(payload, func(name text) error { return c.process.Signal(unix.SignalNum("SIG" + name.Text)) })
	case request.Type == "eow@openssh.com" && c.stdout != nil: // as after `| head`
		return c.stdout.Close()
	case c.run != nil:
		return errUnsupported
	}
	switch payload := request.Payload; request.Type {
	case "env":
		return decoded(payload, func(v struct{ Name, Value string }) error { return c.export([]string{v.Name + "=" + v.Value}, nil) })
	case "pty-req":
		return decoded(payload, c.openTerminal)
	case "x11-req":
		return decoded(payload, func(r api.DisplayRequest) error { return c.export(c.forwardDisplay(ctx, r)) })
	case "auth-agent-req@openssh.com":
		return c.export(c.forwardAgent(ctx))
	case "shell":
		c.run = c.start(ctx, "-"+filepath.Base(c.Shell))
	case "exec":
		return decoded(payload, func(command text) error {
			c.run = c.start(ctx, filepath.Base(c.Shell), "-c", command.Text)
			return nil
		})
	case "subsystem":
		return decoded(payload, func(name text) error { return c.startSubsystem(name.Text) })
	default:
		return errUnsupported
	}
	return nil
}

func (c *session) export(variables []string, err error) error {
	c.env = jobenv.Set(c.env, variables...)
	return err
}

func (c *session) openTerminal(request terminalRequest) (err error) {
	if c.terminal != nil {
		return errUnsupported
	}
	if c.terminal, err = openTerminal(request); err != nil {
		return err
	}
	return c.export([]string{"TERM=" + request.Term, "SSH_TTY=" + c.terminal.slave.Name()}, nil)
}

// dir is the user's home, if this node has it.
func (c *session) dir() string {
	if unix.Access(c.Home+"/.", unix.X_OK) != nil {
		return "/"
	}
	return c.Home
}

func (c *session) startSubsystem(name string) error {
	if name != "sftp" {
		return errUnsupported
	}
	// It would close the channel ahead of the status, which scp looks at.
	unclosed := struct {
		io.ReadWriter
		io.Closer
	}{c.channel, io.NopCloser(nil)}
	files, err := sftp.NewServer(unclosed, sftp.WithServerWorkingDirectory(c.dir()))
	if err == nil {
		c.run = func() { c.finishWith(files.Serve()) }
	}
	return err
}

// start starts the user's shell, and returns the function that sees it to its end.
func (c *session) start(ctx context.Context, argv ...string) func() {
	attr := &os.ProcAttr{Dir: c.dir(), Env: c.env, Sys: &syscall.SysProcAttr{Setsid: true}}
	var output sync.WaitGroup
	var err error
	tty := c.terminal
	if tty != nil {
		attr.Files, attr.Sys.Setctty = tty.connect(c.channel, &output), true
	} else {
		attr.Files, err = c.connectPipes(ctx, &output)
	}
	var ended <-chan syscall.WaitStatus
	if err == nil {
		c.process, ended, err = c.children.start(c.Shell, argv, attr)
	}
	for _, file := range attr.Files {
		file.Close()
	}
	if err != nil {
		return func() { c.finishWith(err) }
	}
	return func() {
		status := <-ended
		if tty != nil {
			tty.lastCall()
		}
		output.Wait()
		c.finish(status)
	}
}

// connectPipes returns a process's ends of its three streams. Ours are closed when the session ends.
func (c *session) connectPipes(ctx context.Context, output *sync.WaitGroup) (theirs []*os.File, err error) {
	for _, to := range []io.Writer{nil, c.channel, c.channel.Stderr()} {
		r, w, err := os.Pipe()
		if err != nil {
			return theirs, err
		}
		context.AfterFunc(ctx, func() { r.Close(); w.Close() })
		if to == c.channel {
			c.stdout = r
		}
		if to != nil {
			theirs = append(theirs, w)
			output.Go(func() { _, _ = io.Copy(to, r) })
			continue
		}
		theirs = append(theirs, r)
		go func() {
			_, _ = io.Copy(w, c.channel) // it need not read its input
			w.Close()
		}()
	}
	return theirs, nil
}

// finishWith ends a session that has no process.
func (c *session) finishWith(err error) {
	const failure = syscall.WaitStatus(1 << 8)
	if err == nil {
		c.finish(0)
		return
	}
	fmt.Fprintf(c.channel.Stderr(), "sitebox: %v\r\n", err)
	c.finish(failure)
}

// finish tells the client how the session ended, if it is still there.
func (c *session) finish(status syscall.WaitStatus) {
	defer c.channel.Close()
	_ = c.channel.CloseWrite()
	if !status.Signaled() {
		_, _ = c.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status.ExitStatus())}))
		return
	}
	_, _ = c.channel.SendRequest("exit-signal", false, ssh.Marshal(struct {
		Name              string
		Core              bool
		Message, Language string
	}{Name: strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG"), Core: status.CoreDump()}))
}
