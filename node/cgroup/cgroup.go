// Package cgroup keeps all the processes of a job together, so that none outlives it, and holds them to what it was given.
//
// A node's jobs live in a [Tree]. Each has a [Group] with its limits, and its processes
// are in groups within that. Groups exist only while their job does.
//
// One directory tracks a group's processes, in the second version of cgroups wherever that is mounted.
// Each controller is used in whichever version has it, so a machine with both needs nothing special.
package cgroup

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"sitebox/internal/rawfile"
	"sitebox/node/proc"
)

// A Controller enforces one kind of limit. It has the kernel's name.
type Controller string

// The controllers.
const (
	CPUs      Controller = "cpuset"
	Memory    Controller = "memory"
	Processes Controller = "pids"
	Devices   Controller = "devices"
)

// Controllers returns them all.
func Controllers() []Controller { return []Controller{CPUs, Memory, Processes, Devices} }

// Group is a cgroup, which need not have been made. The zero Group stands for none: it can do nothing, and never fails.
type Group struct {
	// Dir tracks the processes.
	Dir string `cbor:",omitempty"`
	// V1 marks a Dir in the freezer hierarchy of the first version.
	V1 bool `cbor:",omitempty"`
	// Controls has the directory of each controller that can be used: Dir, or one of the first version.
	Controls map[Controller]string `cbor:",omitempty"`
	// Borrowed lists those whose directory is a parent's.
	Borrowed []Controller `cbor:",omitempty"`
}

// Child returns the group of that name within g, which can have limits of some kinds. Any other that g has covers it too.
func (g Group) Child(name string, limited ...Controller) Group {
	if g.Dir == "" {
		return g
	}
	child := Group{Dir: filepath.Join(g.Dir, name), V1: g.V1, Controls: map[Controller]string{}}
	for c, dir := range g.Controls {
		if child.Controls[c] = filepath.Join(dir, name); !slices.Contains(limited, c) {
			child.Controls[c], child.Borrowed = dir, append(child.Borrowed, c)
		}
	}
	return child
}

// Only returns g less the controllers that are not listed.
func (g Group) Only(wanted ...Controller) Group {
	g.Controls = maps.Clone(g.Controls)
	maps.DeleteFunc(g.Controls, func(c Controller, _ string) bool { return !slices.Contains(wanted, c) })
	return g
}

// Has reports whether the group's processes are under a controller.
func (g Group) Has(c Controller) bool { return g.Controls[c] != "" }

// Version returns that of the cgroups that limit memory or, failing that, of Dir.
func (g Group) Version() int {
	if g.V1 || g.Has(Memory) && !g.unified(Memory) {
		return 1
	}
	return 2
}

// unified reports whether a controller is of the second version.
func (g Group) unified(c Controller) bool {
	return !g.V1 && g.Has(c) && (g.Controls[c] == g.Dir || slices.Contains(g.Borrowed, c) && within(g.Controls[c], g.Dir))
}

func within(parent, path string) bool {
	below, err := filepath.Rel(parent, path)
	return err == nil && filepath.IsLocal(below)
}

// Doors returns the directory of the second version, if any, and the files of the first. A process joins by writing 0 to each.
func (g Group) Doors() (unified string, tasks []string) {
	if unified = g.Dir; g.V1 {
		unified, tasks = "", []string{filepath.Join(g.Dir, "tasks")}
	}
	for _, c := range Controllers() {
		if g.Has(c) && !g.unified(c) {
			tasks = append(tasks, filepath.Join(g.Controls[c], "tasks"))
		}
	}
	return unified, tasks
}

// dirs lists the directories that are the group's own, Dir first.
func (g Group) dirs() (dirs []string) {
	if g.Dir != "" {
		dirs = append(dirs, g.Dir)
	}
	for _, c := range Controllers() {
		if g.Has(c) && !slices.Contains(g.Borrowed, c) && !slices.Contains(dirs, g.Controls[c]) {
			dirs = append(dirs, g.Controls[c])
		}
	}
	return dirs
}

// Make makes the group and sets its limits, unless it is there. Its parent must be.
func (g Group) Make(limits Limits) error {
	if g.Exists() {
		return nil
	}
	for _, dir := range slices.Backward(g.dirs()) { // Dir last, so that it stands for them all
		err := os.Mkdir(dir, 0o755)
		if err == nil && umaskHides() { // a job may read its own limits
			err = os.Chmod(dir, 0o755)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	err := g.limit(limits)
	if err != nil {
		_ = g.Remove() // or else the next call would take it for limited
	}
	return err
}

// Exists reports whether there is nothing for Make to do.
func (g Group) Exists() bool { return g.Dir == "" || unix.Access(g.Dir, unix.F_OK) == nil }

var umaskHides = sync.OnceValue(func() bool { return !strings.Contains(read("/proc/self", "status"), "Umask:\t0022") })

// Vacant reports whether a group that has no others within it holds no process.
func (g Group) Vacant() bool {
	pids, err := rawfile.Read(filepath.Join(g.Dir, "cgroup.procs"))
	return err == nil && len(pids) == 0
}

// Children lists the groups within g whose names begin with prefix, even those that are half made.
func (g Group) Children(prefix string) (children []Group) {
	var names []string
	for _, dir := range g.dirs() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); strings.HasPrefix(name, prefix) && !slices.Contains(names, name) {
				names, children = append(names, name), append(children, g.Child(name, Controllers()...))
			}
		}
	}
	return children
}

// PIDs lists the processes in the group, and in any that were made within it.
func (g Group) PIDs() []int {
	var pids []int
	for _, dir := range subtree(g.Dir) {
		pids = append(pids, proc.ReadPIDs(filepath.Join(dir, "cgroup.procs"))...)
	}
	return pids
}

// Kill sends SIGKILL to every process in the group, however fast they fork.
func (g Group) Kill() {
	if g.Dir == "" || write(g.Dir, "cgroup.kill", "1") == nil {
		return
	}
	freezer, frozen, thawed := "cgroup.freeze", "1", "0" // Linux before 5.14
	if g.V1 {
		freezer, frozen, thawed = "freezer.state", "FROZEN", "THAWED"
	}
	_ = write(g.Dir, freezer, frozen) // it only makes the race shorter
	proc.Overtake(g.PIDs, unix.SIGKILL)
	_ = write(g.Dir, freezer, thawed)
}

// Remove removes the group, if it is there. It fails while a process is left.
func (g Group) Remove() error {
	for _, top := range g.dirs() {
		if err := unix.Rmdir(top); err == nil || errors.Is(err, unix.ENOENT) {
			continue
		}
		for _, dir := range slices.Backward(subtree(top)) {
			if err := unix.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return &fs.PathError{Op: "remove", Path: dir, Err: err}
			}
		}
	}
	return nil
}

// subtree lists a directory and those within it, parents first.
func subtree(dir string) []string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	all := []string{dir}
	for _, entry := range entries {
		if entry.IsDir() {
			all = append(all, subtree(filepath.Join(dir, entry.Name()))...)
		}
	}
	return all
}

func write(dir, name, value string) error {
	err := rawfile.Set(filepath.Join(dir, name), value)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Op = "write " + value + " to"
	}
	return err
}

// read returns what a file holds, or nothing.
func read(dir, name string) string {
	text, _ := rawfile.Read(filepath.Join(dir, name))
	return string(text)
}
