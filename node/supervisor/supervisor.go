// Package supervisor starts a process under a small parent that outlives the caller.
//
// The parent is this same binary, but only the C of it: see nursery.c and supervisor.c.
// It keeps the caller's rights and stays outside the process's cgroup, so the
// process can neither kill it nor forge its result. It is a subreaper: when the
// process ends, it kills all that is left below it, and only then exits.
//
// It writes what happens to a status file, on which it holds a lock. Making that
// file is the claim to a launch, and the lock tells a later caller whether the
// process numbers in it still mean anything. The plan, with its environment, is
// passed in memory and never rests on a disk.
package supervisor

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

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
	p, err := spawn(&plan, planFile, claim)
	for again := 2; again > 0 && errors.Is(err, errNoAnswer); again-- { // a dying nursery may still take the second request
		p, err = spawn(&plan, planFile, claim)
	}
	if err != nil {
		claim.Close()
	}
	return p, err
}

// Adopt takes over from the caller that gave statusPath to Start. The error
// is fs.ErrNotExist if that caller died before anything was started.
func Adopt(statusPath string) (*Process, error) {
	file, err := os.Open(statusPath)
	if err != nil {
		return nil, err
	}
	held := func() bool { return unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil }
	p := &Process{status: file, done: make(chan struct{}), alive: func() bool { return false }}
	for ; held(); time.Sleep(time.Millisecond) {
		// The lock is asked again because only a holder's number cannot have gone to another process.
		if s, err := readStatus(file); err != nil {
			return nil, errors.Join(err, file.Close())
		} else if id, alive := proc.Identify(s.supervisor); s.child != 0 && (!alive || held()) {
			p.supervisor, p.child, p.alive = id.PID, s.child, id.Alive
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
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_APPEND|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	if err := unix.Flock(fd, unix.LOCK_EX); err != nil {
		return nil, errors.Join(os.NewSyscallError("flock", err), file.Close())
	}
	return file, nil
}

// errNoAnswer means that nothing was started: the nursery was killed with the request in hand.
var errNoAnswer = fmt.Errorf("start a supervisor: %w", unix.EINTR)

// spawn has a supervisor forked. That is the caller's child, and holds a pipe on which it says how the start went.
func spawn(plan *Plan, text, status *os.File) (*Process, error) {
	pipe, err := order(plan, text, status)
	if err != nil {
		return nil, fmt.Errorf("start a supervisor: %w", err)
	}
	var told [8]byte
	_, silence := io.ReadFull(pipe, told[:]) // if it ends first, the status file says why
	cause, pid := syscall.Errno(binary.NativeEndian.Uint32(told[:])), int(binary.NativeEndian.Uint32(told[4:]))
	s, unread := readStatus(status)
	if cause == 0 && s.supervisor != 0 {
		p := &Process{supervisor: s.supervisor, child: s.child, status: status, done: make(chan struct{})}
		p.alive = func() bool { return !p.Gone() }
		go func() {
			defer pipe.Close()
			_, _ = pipe.Read(told[:])
			reap(p.supervisor)
			p.finish()
		}()
		return p, nil
	}
	pipe.Close()
	switch {
	case cause == 0 && errors.Is(silence, io.EOF) && unread == nil:
		return nil, errNoAnswer
	case cause == 0: // it may be running, so it must not be asked for again
		return nil, fmt.Errorf("hear from a supervisor: %w", cmp.Or(unread, silence, error(unix.EIO)))
	case pid == 0:
		return nil, fmt.Errorf("start a supervisor: %w", cause)
	}
	reap(pid)
	return nil, &fs.PathError{Op: "write", Path: status.Name(), Err: cause}
}

// order sends the nursery a supervisor's descriptors, and returns the other end of its pipe.
func order(plan *Plan, text, status *os.File) (*os.File, error) {
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	defer unix.Close(null)
	files := slices.Repeat([]int{null}, max(3, len(plan.Files)))
	for i, file := range plan.Files {
		if file != nil {
			files[i] = int(file.Fd())
		}
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	defer unix.Close(pipe[1])
	if err := request(plan.Outside, append(files, int(text.Fd()), int(status.Fd()), pipe[1])); err != nil {
		unix.Close(pipe[0])
		return nil, err
	}
	return os.NewFile(uintptr(pipe[0]), "pipe"), nil
}

func reap(pid int) {
	for {
		if _, err := syscall.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
