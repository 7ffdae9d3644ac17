package sshd

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sitebox/internal/notify"
)

// children is every process below this one. Launchers leave daemons behind and
// log out, and the job kills what outlives a server: so it adopts them, and stays.
// Nothing else in the process may wait for a child.
type children struct {
	mu      sync.Mutex // held while one starts, so that it is known before it can be reaped
	awaited map[int]chan syscall.WaitStatus
	reaped  notify.All
}

func adoptChildren() (*children, error) {
	c := &children{awaited: map[int]chan syscall.WaitStatus{}}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			c.reap()
			c.reaped.Changed()
		}
	}()
	return c, os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// start returns the new process, and a channel for its end.
func (c *children) start(program string, argv []string, attr *os.ProcAttr) (*os.Process, <-chan syscall.WaitStatus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	process, err := os.StartProcess(program, argv, attr)
	if err != nil {
		return nil, nil, err
	}
	c.awaited[process.Pid] = make(chan syscall.WaitStatus, 1)
	return process, c.awaited[process.Pid], nil
}

// reap collects those that have ended, and reports whether any are left.
func (c *children) reap() (left bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		if end := c.awaited[pid]; end != nil {
			end <- status
			delete(c.awaited, pid)
		}
	}
}

func (c *children) awaitAll() {
	for {
		next := c.reaped.Next()
		if !c.reap() {
			return
		}
		<-next
	}
}
