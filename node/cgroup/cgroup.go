// Package cgroup keeps all the processes of a job together, so that none outlives it.
//
// Groups are made directly beneath the agent's own, and exist only while their
// job does. No controller is enabled there: that would keep systemd from
// starting the agent again in a unit that still holds jobs.
package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/node/proc"
)

// Group is a cgroup, which need not have been made. The zero Group stands for none: it can do nothing, and never fails.
type Group struct {
	Dir string `cbor:",omitempty"`
	// V1 marks a group in the freezer hierarchy of the first version.
	V1 bool `cbor:",omitempty"`
}

// Usable returns the caller's own groups in which it can make others, as it finds by making and
// removing one with the given name. The newest hierarchy's comes first, and the zero Group last.
func Usable(trial string) (groups []Group) {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for _, v1 := range []bool{false, true} {
		own := locate(string(memberships), string(mounts), v1)
		child := own.Child(trial)
		if own.Dir != "" && unix.Access(own.file("cgroup.procs"), unix.W_OK) == nil && child.Make() == nil && child.Remove() == nil {
			groups = append(groups, own)
		}
	}
	return append(groups, Group{})
}

// locate finds a process's directory from its cgroup and mountinfo files.
func locate(memberships, mounts string, v1 bool) Group {
	lists := func(list string) bool { return slices.Contains(strings.Split(list, ","), "freezer") }
	var path string
	for line := range strings.Lines(memberships) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 && (v1 && lists(f[1]) || !v1 && f[0] == "0") {
			path = f[2]
		}
	}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(kind) < 3 {
			continue
		}
		wanted := v1 && kind[0] == "cgroup" && lists(kind[2]) || !v1 && kind[0] == "cgroup2"
		if below, err := filepath.Rel(mount[3], path); wanted && err == nil && filepath.IsLocal(below) {
			return Group{Dir: filepath.Join(mount[4], below), V1: v1}
		}
	}
	return Group{}
}

// Child returns the group of that name within g.
func (g Group) Child(name string) Group {
	if g.Dir == "" {
		return g
	}
	return Group{Dir: g.file(name), V1: g.V1}
}

// Make makes the group, unless it is there.
func (g Group) Make() error {
	if g.Dir == "" {
		return nil
	}
	return os.MkdirAll(g.Dir, 0o755)
}

// PIDs lists the processes in the group, and in any that were made within it.
func (g Group) PIDs() []int {
	var pids []int
	for _, member := range g.tree() {
		pids = append(pids, proc.ReadPIDs(member.file("cgroup.procs"))...)
	}
	return pids
}

// Kill sends SIGKILL to every process in the group, however fast they fork.
func (g Group) Kill() {
	if g.Dir == "" || g.write("cgroup.kill", "1") == nil {
		return
	}
	freezer, frozen, thawed := "cgroup.freeze", "1", "0" // Linux before 5.14
	if g.V1 {
		freezer, frozen, thawed = "freezer.state", "FROZEN", "THAWED"
	}
	_ = g.write(freezer, frozen) // it only makes the race shorter
	proc.Overtake(g.PIDs, unix.SIGKILL)
	_ = g.write(freezer, thawed)
}

// Remove removes the group, if it is there. It fails while a process is left.
func (g Group) Remove() error {
	if g.Dir == "" || unix.Rmdir(g.Dir) == nil {
		return nil
	}
	for _, member := range slices.Backward(g.tree()) {
		if err := os.Remove(member.Dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// tree lists g and the groups within it, parents first.
func (g Group) tree() []Group {
	entries, err := os.ReadDir(g.Dir)
	if err != nil {
		return nil
	}
	all := []Group{g}
	for _, entry := range entries {
		if entry.IsDir() {
			all = append(all, g.Child(entry.Name()).tree()...)
		}
	}
	return all
}

func (g Group) file(name string) string { return filepath.Join(g.Dir, name) }

func (g Group) write(name, value string) error {
	file, err := os.OpenFile(g.file(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
