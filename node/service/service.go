// Package service keeps a node's agent running: under systemd where there is one, and otherwise detached.
package service

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"sitebox/internal/clock"
	"sitebox/internal/sitedir"
	"sitebox/node/home"
)

const (
	// Ousted is the exit status of an agent that must not be started again, since it is no member or has a twin.
	Ousted = 78
	// stopLimit is how long an agent may take to stop before it is killed.
	stopLimit = 20 * time.Second
)

// machineWide reports whether h is the machine's own node, which alone may put files outside its directory.
func machineWide(h home.Home) bool {
	return h.Dir == sitedir.System && os.Getenv(sitedir.Variable) == ""
}

func haveSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

func underSystemd(h home.Home) bool {
	_, err := os.Stat(unitPath)
	return h.Dir == sitedir.System && haveSystemd() && err == nil
}

func systemctl(args ...string) error {
	if said, err := exec.Command("systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(said))
	}
	return nil
}

// MachineStopping reports whether systemd is stopping this process because the machine is shutting down.
func MachineStopping() bool {
	if os.Getenv("INVOCATION_ID") == "" {
		return false
	}
	said, _ := exec.Command("systemctl", "is-system-running").Output() // it fails for every state but "running"
	return string(bytes.TrimSpace(said)) == "stopping"
}

// Start starts the agent, and returns once it has claimed its node.
func Start(h home.Home) error {
	exited := make(chan struct{})
	if underSystemd(h) {
		if err := systemctl("start", unitName); err != nil {
			return err
		}
		time.AfterFunc(stopLimit, func() { close(exited) })
	} else if err := detach(h, exited); err != nil {
		return err
	}
	for {
		if pid, err := h.Holder(); pid != 0 || err != nil {
			return err
		}
		select {
		case <-exited:
			return fmt.Errorf("the agent did not start:\n%s", LastWords(h))
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func detach(h home.Home, exited chan<- struct{}) error {
	log, err := os.OpenFile(h.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(h.Binary(), "agent")
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// It outlives the shell that started it, and should not carry that shell's secrets about.
	cmd.Env = []string{sitedir.Variable + "=" + string(h.Dir)}
	for _, name := range []string{"PATH", "HOME", "LANG", "TZ", "LD_LIBRARY_PATH", "SITEBOX_DEBUG", clock.Variable} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // its log says why
		close(exited)
	}()
	return nil
}

// Stop stops the agent, if it runs, and returns once it has gone.
func Stop(h home.Home) error {
	if underSystemd(h) {
		if err := systemctl("stop", unitName); err != nil {
			return err
		}
	}
	signals := []syscall.Signal{syscall.SIGCONT, syscall.SIGTERM}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		pid, err := h.Holder()
		if pid == 0 || err != nil {
			return err
		}
		if time.Since(began) > stopLimit {
			signals = []syscall.Signal{syscall.SIGKILL}
		}
		for _, signal := range signals {
			if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
				return fmt.Errorf("stop the agent, process %d: %w", pid, err)
			}
		}
		signals = nil
	}
}

// LastWords returns the end of the agent's log, or says where to find it.
func LastWords(h home.Home) string {
	if underSystemd(h) {
		said, _ := exec.Command("journalctl", "--quiet", "--output=cat", "--lines=5", "--unit="+unitName).Output() // the advice stands without it
		return string(said) + "see `journalctl -u " + unitName + "`"
	}
	log, err := os.ReadFile(h.Log())
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
