// Package proc finds, signals and waits for processes that need not be the caller's children.
package proc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/rawfile"

	"golang.org/x/sys/unix"
)

// ID names one process for as long as the machine is up, though its number may be used again.
type ID struct {
	PID int
	// Start is in clock ticks since boot.
	Start uint64
}

// Places among the fields that stat returns.
const state, threads, start = 0, 17, 19

// stat returns the fields of /proc/PID/stat that follow the command's name, or nil if there is no such process.
func stat(pid int) []string {
	text, _ := rawfile.Read(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > start {
		return fields
	}
	return nil
}

// Identify returns the ID of the living process with that number.
func Identify(pid int) (id ID, alive bool) {
	fields := stat(pid)
	if fields == nil || fields[state] == "Z" && fields[threads] == "1" {
		return ID{}, false
	}
	ticks, err := strconv.ParseUint(fields[start], 10, 64)
	return ID{PID: pid, Start: ticks}, err == nil
}

// Alive reports whether the process has yet to exit.
func (id ID) Alive() bool {
	now, alive := Identify(id.PID)
	return alive && now == id
}

// Wait returns when the process has exited or ctx has ended. It holds no
// thread meanwhile, and polls only on kernels before 5.3.
func (id ID) Wait(ctx context.Context) {
	id.waitOnDescriptor(ctx)
	for ctx.Err() == nil && id.Alive() {
		time.Sleep(20 * time.Millisecond)
	}
}

func (id ID) waitOnDescriptor(ctx context.Context) {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // if Go's poller does not take it, Wait polls
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return !id.Alive() })
	}
}

// Descendants lists the processes below pid, parents before their children.
// That is all that it ever started only if it is a subreaper.
func Descendants(pid int) []int {
	found := Children(pid)
	for i := 0; i < len(found); i++ {
		found = append(found, Children(found[i])...)
	}
	return found
}

// Children lists the processes directly below pid.
func Children(pid int) []int {
	var pids []int
	dir := fmt.Sprintf("/proc/%d/task/", pid)
	threads, _ := os.ReadDir(dir) // one that has gone has no children
	for _, thread := range threads {
		pids = append(pids, ReadPIDs(dir+thread.Name()+"/children")...)
	}
	return pids
}

// ReadPIDs returns the process numbers that a file lists, and none if it cannot be read.
func ReadPIDs(path string) []int {
	var pids []int
	list, _ := rawfile.Read(path)
	for field := range bytes.FieldsSeq(list) {
		if pid, err := strconv.Atoi(string(field)); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Signal sends a signal to each of the processes that is still there.
func Signal(pids []int, signal unix.Signal) {
	for _, pid := range pids {
		_ = unix.Kill(pid, signal)
	}
}

// Continue sends SIGCONT to processes that are listed parents first. It takes the
// children first, so that no shell wakes to find its child stopped.
func Continue(pids []int) {
	for _, pid := range slices.Backward(pids) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

// Overtake sends SIGSTOP or SIGKILL to the processes that list returns, and
// then to those that they forked meanwhile, until there are no new ones.
func Overtake(list func() []int, signal unix.Signal) {
	deadline := time.Now().Add(5 * time.Second) // against a process that cannot be signalled and keeps forking
	for seen := map[int]bool{}; ; {
		fresh := slices.DeleteFunc(list(), func(pid int) bool { return seen[pid] })
		Signal(fresh, signal)
		if len(fresh) == 0 || time.Now().After(deadline) {
			return
		}
		for _, pid := range fresh {
			seen[pid] = true
		}
		if signal == unix.SIGSTOP { // SIGKILL cuts a fork short, but SIGSTOP lets it finish
			awaitStop(fresh)
		}
	}
}

// awaitStop waits only a while, since one in vfork or on a dead file server may never stop.
func awaitStop(pids []int) {
	deadline := time.Now().Add(500 * time.Millisecond)
	for _, pid := range pids {
		for time.Now().Before(deadline) {
			if fields := stat(pid); fields == nil || fields[state] != "R" && fields[state] != "D" {
				break
			}
			time.Sleep(200 * time.Microsecond)
		}
	}
}
