package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/node/proc"
)

// agentLeaf is where an agent steps aside to, since a group of the second version holds either processes or limited groups.
const agentLeaf = "sitebox-agent"

// Tree is where a node makes the groups of its jobs: a scope of systemd's where
// there is one to be had, and otherwise directly beneath the agent's own.
type Tree struct {
	// Group has the controllers that work, and is zero if no group can be made.
	Group
	// Missing says why, for each of the others.
	Missing map[Controller]string
	scope   *scope
}

// Open finds out what can be done on this machine, by trying it. The name is for this node alone.
func Open(name string) *Tree {
	t := &Tree{Missing: map[Controller]string{}}
	memberships, mounts := read("/proc/self", "cgroup"), read("/proc/self", "mountinfo")
	own := func(c Controller) string { return locate(memberships, mounts, c) }
	unified := strings.TrimSuffix(own(""), "/"+agentLeaf)
	if own(Memory) == "" && unified != "" {
		if t.scope = openScope(name, unified, mounts); t.scope != nil {
			unified = t.scope.dir
		}
	}
	for _, g := range []Group{{Dir: unified}, {Dir: own("freezer"), V1: true}} {
		if t.Dir == "" && g.Dir != "" && unix.Access(g.Dir+"/cgroup.procs", unix.W_OK) == nil && g.try(name, Limits{}) == nil {
			t.Group = g
		}
	}
	t.Controls = map[Controller]string{}
	for _, c := range Controllers() {
		if err := t.add(c, own(c), name); err != nil {
			delete(t.Controls, c)
			t.Missing[c] = err.Error()
		}
	}
	return t
}

// add takes a controller on. Its directory is empty unless it is of the first version.
func (t *Tree) add(c Controller, dir, trial string) error {
	switch t.Controls[c] = dir; {
	case os.Geteuid() != 0 && (t.Dir == "" || dir != "" && unix.Access(dir, unix.W_OK) != nil):
		return errors.New("cgroups need root or delegation")
	case t.Dir == "":
		return errors.New("no cgroup can be made here")
	case c == Devices && os.Geteuid() != 0:
		return errors.New("refusing devices needs root")
	case dir == "" && t.V1:
		return fmt.Errorf("the %s controller is not mounted", c)
	case dir == "":
		t.Controls[c] = t.Dir
		if err := t.enable(c); err != nil {
			return err
		}
	}
	return t.Only(c).try(trial, Limits{Memory: 1 << 20, Processes: 1, Denied: []Device{{Major: 1, Minor: 7}}})
}

func (g Group) try(name string, limits Limits) error {
	trial := g.Child(name+"-trial", Controllers()...)
	_ = trial.Remove() // an agent may have died just here
	return errors.Join(trial.Make(limits), trial.Remove())
}

// enable lets the groups within the tree use a controller of the second version.
func (t *Tree) enable(c Controller) error {
	switch {
	case c == Devices:
		return nil
	case !slices.Contains(strings.Fields(read(t.Dir, "cgroup.controllers")), string(c)):
		return fmt.Errorf("the %s controller is not available in %s", c, t.Dir)
	case strings.HasSuffix(t.Dir, ".service"):
		return fmt.Errorf("systemd gave no scope, and with controllers in %s it could not restart the agent", filepath.Base(t.Dir))
	}
	if _, err := os.Stat(t.Dir + "/cgroup.type"); err == nil { // the root of all has none, and may hold processes
		if err := t.stepAside(); err != nil {
			return err
		}
	}
	return write(t.Dir, "cgroup.subtree_control", "+"+string(c))
}

// stepAside empties the tree's own group, if the agent and its helpers are all that it holds.
func (t *Tree) stepAside() error {
	pids := proc.ReadPIDs(t.Dir + "/cgroup.procs")
	ours := append(proc.Descendants(os.Getpid()), os.Getpid())
	if slices.ContainsFunc(pids, func(pid int) bool { return !slices.Contains(ours, pid) }) {
		return fmt.Errorf("other processes share %s: start the agent in a cgroup of its own", t.Dir)
	}
	for _, pid := range pids {
		if err := moveTo(filepath.Join(t.Dir, agentLeaf), pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

func moveTo(dir string, pid int) error {
	if err := unix.Mkdir(dir, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return &os.PathError{Op: "mkdir", Path: dir, Err: err}
	}
	return write(dir, "cgroup.procs", strconv.Itoa(pid))
}

// Ready brings back a scope that has been stopped. It returns the directory for what
// should outlive the agent and stay outside any job's limits, or "" if the agent's own will do.
func (t *Tree) Ready() (outside string, err error) {
	if t.scope == nil {
		return "", nil
	}
	return t.scope.leaf(), t.scope.ensure(func() error {
		for c := range t.Controls {
			if err := t.enable(c); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close lets the tree go once its last job has.
func (t *Tree) Close() {
	if t.scope != nil {
		t.scope.release()
	}
}

// locate finds a process's directory from its cgroup and mountinfo files: in the
// first version's hierarchy that has a controller or, for none, in the second's.
func locate(memberships, mounts string, c Controller) string {
	for line := range strings.Lines(memberships) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 && slices.Contains(strings.Split(f[1], ","), string(c)) {
			return mounted(f[2], mounts, c)
		}
	}
	return ""
}

// mounted returns the directory of a path within a hierarchy, or "".
func mounted(path, mounts string, c Controller) string {
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(kind) < 3 {
			continue
		}
		wanted := kind[0] == "cgroup" && slices.Contains(strings.Split(kind[2], ","), string(c)) || kind[0] == "cgroup2" && c == ""
		if wanted && within(mount[3], path) {
			return filepath.Join(mount[4], strings.TrimPrefix(path, mount[3]))
		}
	}
	return ""
}
