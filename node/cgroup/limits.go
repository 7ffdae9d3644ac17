package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/ranges"
)

// Limits are what a group is held to. A zero field sets no limit beyond its parent's, and one for which the group has no controller is passed over.
type Limits struct {
	// CPUs are by the kernel's numbers.
	CPUs ranges.Set `cbor:",omitempty"`
	// Memory and Swap are in bytes. Swap goes with Memory, and zero allows none.
	Memory, Swap int64 `cbor:",omitempty"`
	// Processes counts threads too.
	Processes int      `cbor:",omitempty"`
	Denied    []Device `cbor:",omitempty"`
	// Parent readies the group for others within it. It can then hold no process itself.
	Parent bool `cbor:",omitempty"`
}

func (g Group) limit(l Limits) error {
	var enabled []string
	for _, c := range Controllers() {
		if !g.Has(c) || slices.Contains(g.Borrowed, c) {
			continue
		}
		if err := l.apply(c, g.Controls[c], g.unified(c)); err != nil {
			return err
		}
		if g.unified(c) && (c == CPUs || c == Memory) {
			enabled = append(enabled, "+"+string(c))
		}
	}
	if !l.Parent || len(enabled) == 0 {
		return nil
	}
	return write(g.Dir, "cgroup.subtree_control", strings.Join(enabled, " "))
}

func (l Limits) apply(c Controller, dir string, unified bool) error {
	switch {
	case c == CPUs && !unified: // it takes no process until it has both
		parent := filepath.Dir(dir)
		return errors.Join(write(dir, "cpuset.mems", read(parent, "cpuset.mems")), write(dir, "cpuset.cpus", cmp.Or(l.CPUs.String(), read(parent, "cpuset.cpus"))))
	case c == CPUs && len(l.CPUs) > 0:
		return write(dir, "cpuset.cpus", l.CPUs.String())
	case c == Memory && l.Memory > 0:
		return l.limitMemory(dir, unified)
	case c == Processes && l.Processes > 0:
		return write(dir, "pids.max", strconv.Itoa(l.Processes))
	case c == Devices && unified && len(l.Denied) > 0:
		return attachFilter(dir, l.Denied)
	case c == Devices && !unified:
		for _, d := range l.Denied {
			if err := write(dir, "devices.deny", fmt.Sprintf("c %d:%d rw", d.Major, d.Minor)); err != nil {
				return err
			}
		}
	}
	return nil
}

// limitMemory does what it can about swap where the kernel keeps no account of it.
func (l Limits) limitMemory(dir string, unified bool) error {
	memory, swap, allowed := "memory.max", "memory.swap.max", l.Swap
	if !unified {
		memory, swap, allowed = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", l.Memory+l.Swap
		_ = write(dir, "memory.use_hierarchy", "1") // since Linux 5.11 there is no other way
	}
	if err := write(dir, memory, fmt.Sprint(l.Memory)); err != nil {
		return err
	}
	err := write(dir, swap, fmt.Sprint(allowed))
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if !unified && l.Swap == 0 {
		return write(dir, "memory.swappiness", "0")
	}
	return nil
}

// MemoryKills counts the processes that the kernel has killed for want of memory, in a group that has no others within it.
func (g Group) MemoryKills() int {
	if !g.Has(Memory) {
		return 0
	}
	if g.unified(Memory) {
		return int(sum(read(g.Controls[Memory], "memory.events"), "oom_kill"))
	}
	return int(sum(read(g.Controls[Memory], "memory.oom_control"), "oom_kill"))
}

// Resident returns the bytes that the group's processes have in memory, with each page counted once. It is zero if that is not known.
func (g Group) Resident() int64 {
	if !g.Has(Memory) {
		return 0
	}
	return sum(read(g.Controls[Memory], "memory.stat"), "anon", "file_mapped", "total_rss", "total_mapped_file")
}

// Charged returns the bytes that count towards the group's limit, files in memory too.
func (g Group) Charged() int64 {
	file := "memory.usage_in_bytes"
	if !g.Has(Memory) {
		return 0
	} else if g.unified(Memory) {
		file = "memory.current"
	}
	bytes, _ := strconv.ParseInt(strings.TrimSpace(read(g.Controls[Memory], file)), 10, 64)
	return bytes
}

// sum adds up the lines of a file that have one of some keys and a number.
func sum(text string, keys ...string) (total int64) {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); slices.Contains(keys, key) {
			n, _ := strconv.ParseInt(value, 10, 64)
			total += n
		}
	}
	return total
}
