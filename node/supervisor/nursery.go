package supervisor

// #cgo CFLAGS: -std=gnu11 -Wall
// #include "supervisor.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// onlyNursery, in its environment, makes the binary a nursery on its standard input.
	onlyNursery = "_SITEBOX_NURSERY=only"
	// WithNursery is a variable that has the binary fork a nursery as it starts, which is far quicker than to start one later.
	WithNursery = "_SITEBOX_NURSERY=too"
)

// nursery is a process of nursery.c. It ends when the caller does.
type nursery struct{ pid, socket int }

// nurseries has one for each cgroup that supervisors are wanted in.
var nurseries struct {
	sync.Mutex
	in map[string]*nursery
}

// request asks for a supervisor in a cgroup, or in the caller's if that is empty.
func request(cgroupDir string, files []int) (err error) {
	nurseries.Lock()
	defer nurseries.Unlock()
	if nurseries.in == nil {
		nurseries.in = map[string]*nursery{}
		if C.early_pid > 0 {
			nurseries.in[""] = &nursery{int(C.early_pid), int(C.early_socket)}
		}
	}
	if n := nurseries.in[cgroupDir]; n != nil {
		if err := n.send(files); !slices.Contains([]error{unix.EPIPE, unix.ECONNRESET, unix.ECONNREFUSED}, err) {
			return err
		}
		delete(nurseries.in, cgroupDir) // it has been killed
		unix.Close(n.socket)
		reap(n.pid)
	}
	n, err := startNursery(cgroupDir)
	if err != nil {
		return err
	}
	nurseries.in[cgroupDir] = n
	return n.send(files)
}

func (n *nursery) send(files []int) error {
	for {
		if err := unix.Sendmsg(n.socket, []byte{0}, unix.UnixRights(files...), nil, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func startNursery(cgroupDir string) (*nursery, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(ends[1])
	pid, err := forkInto(cgroupDir, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{onlyNursery, "LD_BIND_NOW=1"}, // or else each supervisor would look the C library's functions up again
		Files: []uintptr{uintptr(ends[1]), uintptr(ends[1]), uintptr(ends[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		unix.Close(ends[0])
		return nil, err
	}
	return &nursery{pid, ends[0]}, nil
}

// forkInto runs the binary in a cgroup, or in the caller's if that is empty.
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
