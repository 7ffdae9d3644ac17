package environ

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The limits on a program that a modulefile runs.
const (
	runLimit    = 2 * time.Minute
	outputLimit = 16 << 20
)

// Result is what a program left.
type Result struct {
	Stdout, Stderr string
	// Status is the exit status, or -1 after a signal.
	Status int
}

// Run runs a program, found on m's PATH, in m. With merge, its errors go to Stdout too.
// It fails only if the program cannot start, or passes the limits of time or output.
func (m Map) Run(argv []string, stdin string, merge bool) (Result, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), runLimit, fmt.Errorf("it did not end within %v", runLimit))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	path, err := m.LookPath(argv[0])
	if err != nil {
		return Result{}, err
	}
	stdout, stderr := &bounded{stop: stop}, &bounded{stop: stop}
	cmd := exec.CommandContext(ctx, path)
	cmd.Args, cmd.Env, cmd.Stdout, cmd.Stderr = argv, m.List(), stdout, stderr
	cmd.WaitDelay = time.Second // a child left in the background may hold the pipes
	if merge {
		cmd.Stderr = stdout
	}
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	err = cmd.Run()
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	if cmd.ProcessState == nil {
		return Result{}, err
	}
	return Result{stdout.text.String(), stderr.text.String(), cmd.ProcessState.ExitCode()}, nil
}

// LookPath finds a program on m's PATH.
func (m Map) LookPath(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search, set := m["PATH"]
	if !set {
		search = "/usr/bin:/bin"
	}
	for _, dir := range filepath.SplitList(search) {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", errors.New("no such file or directory")
}

// bounded collects output, and stops the program when there is too much.
type bounded struct {
	text bytes.Buffer
	stop context.CancelCauseFunc
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > outputLimit {
		b.stop(fmt.Errorf("it wrote more than %d MiB", outputLimit>>20))
		return 0, io.ErrShortWrite
	}
	return b.text.Write(p)
}
