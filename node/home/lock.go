package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/atomicfile"
	"sitebox/internal/wire"
)

// The lock is not on agent.pid, which anyone may open, and so anyone could lock.
const lockFile = "lock"

// Lock claims the node for this process until unlock is called or the process ends.
// The process must not call Holder meanwhile: closing the file again would drop the lock.
func (h Home) Lock() (unlock func(), err error) {
	file, err := os.OpenFile(h.Private(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, h.explain(err)
	}
	if unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) != nil {
		file.Close()
		pid, _ := h.Holder()
		return nil, wire.Errorf(wire.Conflict, "the agent of %s is already running, as process %d", h.Dir, pid)
	}
	return func() { file.Close() }, nil
}

// Holder returns the process that has the lock, or 0.
func (h Home) Holder() (pid int, err error) {
	file, err := os.Open(h.Private(lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, h.explain(err)
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return 0, err
	}
	return int(lock.Pid), nil
}

// WritePID tells people and scripts which process the agent is. A full disk is no error: it does so once there is room.
func (h Home) WritePID() error {
	_ = os.Remove(h.PIDFile()) // it names a process that has gone
	err := atomicfile.Write(h.PIDFile(), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		time.AfterFunc(time.Second, func() { _ = h.WritePID() })
		return nil
	}
	return err
}

func (h Home) explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%s belongs to another user: try again with sudo", h.Dir)
	}
	return err
}
