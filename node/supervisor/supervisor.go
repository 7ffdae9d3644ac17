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
	pid, err := spawn(plan.Files, planFile, claim, plan.Outside)
	if err != nil {
		claim.Close()
		return nil, fmt.Errorf("start a supervisor: %w", err)
	}
	s, err := readStatus(claim)
	if err == nil && s.supervisor == 0 { // it could not write its first line, and has exited with the reason, or was killed
		claim.Close()
		return nil, &fs.PathError{Op: "write", Path: claim.Name(), Err: syscall.Errno(cmp.Or(api.ExitOf(reap(pid)).Code, int(unix.EINTR)))}
	}
	p := &Process{child: s.child, status: claim, done: make(chan struct{})}
	p.supervisor, _ = proc.Identify(pid)
	go func() {
		p.supervisor.Wait(context.Background())
		reap(pid)
		p.finish()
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
	p := &Process{status: file, done: make(chan struct{})}
	for ; held(); time.Sleep(time.Millisecond) {
		// The lock is asked again because only a holder's number cannot have gone to another process.
		if s, err := readStatus(file); err != nil {
			return nil, errors.Join(err, file.Close())
		} else if id, alive := proc.Identify(s.supervisor); s.child != 0 && (!alive || held()) {
			p.supervisor, p.child = id, s.child
			go func() {
				id.Wait(context.Background())
				p.finish()
			}()
			return p, nil
		}
	}
	if s, err := readStatus(file); err != nil {
		return nil, errors.Join(err, file.Close())
	} else if s.supervisor == 0 {
		return nil, errors.Join(fs.ErrNotExist, os.Remove(statusPath), file.Close())
	}
	p.finish()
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
func spawn(files []*os.File, plan, status *os.File, outside string) (pid int, err error) {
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
	pid, err = forkInto(outside, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{fmt.Sprint("_SITEBOX_SUPERVISE=", len(fds))},
		Files: append(fds, plan.Fd(), status.Fd(), notReady.Fd()),
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	notReady.Close()
	_, _ = io.Copy(io.Discard, ready)
	return pid, err
}

// forkInto runs the binary as a supervisor in a cgroup, or in the caller's if that is empty.
func forkInto(cgroupDir string, attr *syscall.ProcAttr) (pid int, err error) {
	argv := []string{"sitebox-supervisor"}
	if cgroupDir == "" {
		return syscall.ForkExec(Self, argv, attr)
	}
	if attr.Sys.CgroupFD, err = unix.Open(cgroupDir, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(attr.Sys.CgroupFD)
		attr.Sys.UseCgroupFD = true
		if pid, err = syscall.ForkExec(Self, argv, attr); err == nil {
			return pid, nil
		}
	}
	attr.Sys.UseCgroupFD = false // Linux before 5.7
	if pid, err = syscall.ForkExec(Self, argv, attr); err == nil {
		_ = os.WriteFile(cgroupDir+"/cgroup.procs", fmt.Append(nil, pid), 0) // it can do its work from the caller's too
	}
	return pid, err
}

func reap(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
