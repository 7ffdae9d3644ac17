// Package supervisor starts a process under a small parent that outlives the caller.
//
// The parent is this same binary, taken over by the constructor in supervisor.c.
// It keeps the caller's rights and stays outside the process's cgroup, so the
// process can neither kill it nor forge its result. It is a subreaper: when the
// process ends, it kills all that is left below it, and only then exits.
//
// It writes what happens to a status file, on which it holds a lock. Making that
// file is the claim to a launch, and the lock tells a later caller whether the
// process numbers in it still mean anything. The plan, with its environment, is
// passed in memory and never rests on a disk.
package supervisor

// #cgo CFLAGS: -std=gnu11 -Wall
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/node/proc"
)

// Self is the path of the running binary, even after its file has been replaced.
const Self = "/proc/self/exe"

// Process is a supervised process, with all that it starts.
type Process struct {
	supervisor proc.ID
	child      int
	done       chan struct{}
	result     Result
}

// Start carries out a plan, and returns once the process is in its cgroup. What
// goes wrong after that is in its Result. The status file must not exist; with
// no path, it is kept in memory.
func Start(plan Plan, statusPath string) (*Process, error) {
	text, err := plan.encode()
	if err != nil {
		return nil, err
	}
	planFile, err := MemoryFile(text)
	if err != nil {
		return nil, err
	}
	defer planFile.Close()
	claim, err := claim(statusPath)
	if err != nil {
		return nil, err
	}
	pid, err := spawn(plan.Files, planFile, claim)
	if err != nil {
		claim.Close()
		return nil, fmt.Errorf("start a supervisor: %w", err)
	}
	s, err := readStatus(claim)
	if err == nil && s.supervisor == 0 { // it could not write its first line, and has exited with the reason, or was killed
		claim.Close()
		return nil, &fs.PathError{Op: "write", Path: claim.Name(), Err: syscall.Errno(cmp.Or(api.ExitOf(reap(pid)).Code, int(unix.EINTR)))}
	}
	p := &Process{child: s.child, done: make(chan struct{})}
	p.supervisor, _ = proc.Identify(pid)
	go func() {
		p.supervisor.Wait(context.Background())
		reap(pid)
		p.finish(claim)
	}()
	return p, nil
}

// Adopt takes over from the caller that gave statusPath to Start. The error
// is fs.ErrNotExist if that caller died before anything was started.
func Adopt(statusPath string) (*Process, error) {
	file, err := os.Open(statusPath)
	if err != nil {
		return nil, err
	}
	held := func() bool { return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil }
	p := &Process{done: make(chan struct{})}
	for ; held(); time.Sleep(time.Millisecond) {
		// The lock is asked again because only a holder's number cannot have gone to another process.
		if s, err := readStatus(file); err != nil {
			return nil, errors.Join(err, file.Close())
		} else if id, alive := proc.Identify(s.supervisor); s.child != 0 && (!alive || held()) {
			p.supervisor, p.child = id, s.child
			go func() {
				id.Wait(context.Background())
				p.finish(file)
			}()
			return p, nil
		}
	}
	if s, err := readStatus(file); err != nil {
		return nil, errors.Join(err, file.Close())
	} else if s.supervisor == 0 {
		return nil, errors.Join(fs.ErrNotExist, os.Remove(statusPath), file.Close())
	}
	p.finish(file)
	return p, nil
}

// MemoryFile returns a file with no name that holds data, open at its start.
func MemoryFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sitebox", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "memory")
	_, err = file.WriteAt(data, 0)
	if err := errors.Join(err, file.Chmod(0o600)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func claim(path string) (*os.File, error) {
	if path == "" {
		return MemoryFile(nil)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(os.NewSyscallError("flock", err), file.Close())
	}
	return file, nil
}

// spawn starts a supervisor, and waits until both it and its child have closed a pipe.
func spawn(files []*os.File, plan, status *os.File) (pid int, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	ready, notReady, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer ready.Close()
	fds := make([]uintptr, max(3, len(files)))
	for i := range fds {
		fds[i] = null.Fd()
		if i < len(files) && files[i] != nil {
			fds[i] = files[i].Fd()
		}
	}
	pid, err = syscall.ForkExec(Self, []string{"sitebox-supervisor"}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{fmt.Sprint("_SITEBOX_SUPERVISE=", len(fds))},
		Files: append(fds, plan.Fd(), status.Fd(), notReady.Fd()),
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	notReady.Close()
	_, _ = io.Copy(io.Discard, ready)
	return pid, err
}

func reap(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

func (p *Process) finish(statusFile *os.File) {
	s, _ := readStatus(statusFile)
	statusFile.Close()
	p.result = s.Result
	close(p.done)
}

// Done is closed once the supervisor has gone. Unless the Result is Lost, all below it has gone too.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done.
func (p *Process) Wait() Result {
	<-p.done
	return p.result
}

// PIDs lists the process and all that it has started, parents first.
func (p *Process) PIDs() []int {
	if !p.supervisor.Alive() {
		return nil
	}
	return proc.Descendants(p.supervisor.PID)
}

// SignalMain signals the process alone.
func (p *Process) SignalMain(signal syscall.Signal) {
	for _, pid := range p.PIDs() {
		if pid == p.child {
			_ = unix.Kill(pid, signal)
		}
	}
}

// Signal signals the process and all that it has started.
func (p *Process) Signal(signal syscall.Signal) {
	if signal == unix.SIGKILL || signal == unix.SIGSTOP {
		proc.Overtake(p.PIDs, signal)
		return
	}
	proc.Signal(p.PIDs(), signal)
}

// Terminate sends SIGTERM and SIGCONT to all. From then on, what the process
// leaves behind is waited for and not killed, so the caller must follow with SIGKILL.
func (p *Process) Terminate() {
	if !p.supervisor.Alive() {
		return
	}
	_ = unix.Kill(p.supervisor.PID, unix.SIGTERM)
	p.Signal(unix.SIGSTOP) // or else a child that is forked meanwhile would hear nothing
	pids := p.PIDs()
	proc.Signal(pids, unix.SIGTERM)
	proc.Continue(pids)
}

// KillStrays kills the process group of a process whose supervisor has just been lost.
func (p *Process) KillStrays() {
	if p.Wait().Lost && p.supervisor.PID != 0 && p.child > 1 {
		_ = unix.Kill(-p.child, unix.SIGKILL)
	}
}
