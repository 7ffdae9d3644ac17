package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/node/supervisor"
)

const (
	loginName = "login"
	// loginTimeout allows for a profile that sets conda up from a slow file server.
	loginTimeout = 2 * time.Minute
	// loginMarker parts the environment from whatever the user's profile prints.
	loginMarker = "sitebox-environment-follows"
)

var errInterrupted = errors.New("the job was ended before it started")

// loginEnvironment runs the user's login shell inside the job, and returns the environment that it ends up with.
func (j *job) loginEnvironment() ([]string, error) {
	ctx, cancel := context.WithTimeout(j.r.ctx, loginTimeout)
	defer cancel()
	shell := j.Account.Shell(ctx)
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p, err := j.crew.start(loginName, func() (launchPlan, error) {
		// Only a leading hyphen makes a login shell of them all, and tcsh then takes no -c.
		plan := j.plan("-" + filepath.Base(shell))
		plan.Program, plan.Env = shell, j.Account.Env(shell)
		commands, err := supervisor.MemoryFile([]byte("/bin/echo " + loginMarker + "; exec /usr/bin/env -0\n"))
		plan.Files = []*os.File{commands, input}
		return plan, err
	})
	if err != nil {
		return nil, err
	}
	printed := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(output, 2*api.MaxEnvironment))
		printed <- text
	}()
	if err := j.interruptibly(func(wanted context.Context) error {
		select {
		case <-p.Done():
		case <-wanted.Done():
		case <-ctx.Done():
			return fmt.Errorf("the login shell of %s did not start within %v: look in its profile for something that waits", j.Account.Name, loginTimeout)
		}
		return nil
	}); err != nil {
		p.Signal(syscall.SIGKILL)
		return nil, err
	}
	j.crew.drop(loginName)
	_ = output.SetReadDeadline(time.Now().Add(5 * time.Second)) // in case a process outside the job was handed the pipe
	_, list, _ := strings.Cut(string(<-printed), loginMarker+"\n")
	env := strings.Split(list, "\x00")
	// An account with no real shell has printed none, and keeps what login would set.
	return jobenv.Unset(jobenv.Set(j.Account.Env(shell), env[:len(env)-1]...), "_", "SHLVL", "OLDPWD"), nil
}
