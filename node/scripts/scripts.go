// Package scripts runs a site's own programs, such as its prolog, with the agent's rights.
package scripts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unicode"

	"sitebox/internal/settings"
	"sitebox/internal/trust"
)

const (
	// maxOutput is how much is kept of the end of what a script prints, and maxReason of its last line.
	maxOutput, maxReason = 4 << 10, 200
	// lingering is how long the output of a script that has ended is read from what it left running.
	lingering = time.Second
)

// Failure is a script that was refused, could not start, ran too long or did not exit with 0.
type Failure struct {
	// Reason is one line: the script's last, if it ended by itself and printed any.
	Reason string
	Output string
}

// Run runs the program at path in /, and returns nil if it succeeds. At the limit, or when ctx ends, it kills its process group.
func Run(ctx context.Context, path string, env []string, limit settings.Span) *Failure {
	if err := trust.Check(path); err != nil {
		return &Failure{Reason: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, limit.Std())
	defer cancel()
	var output tail
	cmd := exec.CommandContext(ctx, path)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", env, &output, &output, lingering
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	runtime.LockOSThread() // the death signal follows the thread
	defer runtime.UnlockOSThread()
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	failure := &Failure{Reason: lastLine(output.kept), Output: string(output.kept)}
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		failure.Reason = path + " does not start with a line such as #!/bin/sh"
	case errors.Is(err, syscall.ENOENT):
		failure.Reason = "the program in the #! line of " + path + " is missing, or the file has Windows line ends"
	case cmd.Process == nil:
		failure.Reason = fmt.Sprintf("cannot run %s: %v", path, errors.Unwrap(err))
	case ctx.Err() != nil:
		failure.Reason = fmt.Sprintf("%s was killed after %s", path, limit)
	case failure.Reason == "":
		failure.Reason = fmt.Sprintf("%s: %v", path, err)
	}
	return failure
}

// tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-maxOutput):]
	return len(data), nil
}

// lastLine returns the last that is not blank, as short and printable text.
func lastLine(output []byte) string {
	output = bytes.TrimSpace(output)
	line := output[bytes.LastIndexAny(output, "\r\n")+1:]
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(line[:min(len(line), maxReason)])))
}
