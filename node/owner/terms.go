// Package owner lets a person lend their workstation to the cluster, and still have it when they need it.
//
// The [Terms] in the node's settings say whose it is, what is kept back and when it is lent. A [Host]
// holds the node to those hours and to the owner's pauses, and keeps the machine awake while it has jobs.
package owner

import (
	"errors"
	"fmt"
	"os"
	"os/user"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
)

// Terms are the table [owner] of node.toml.
type Terms struct {
	User       string   `toml:"user" comment:"Who may run 'sitebox pause' here, besides root."`
	KeepCores  int      `toml:"keep_cores" comment:"How many cores no job gets."`
	KeepMemory string   `toml:"keep_memory" comment:"Memory that no job gets, such as '8G'."`
	KeepGPUs   []int    `toml:"keep_gpus" comment:"GPUs that no job gets, by their numbers in 'sitebox gpus'."`
	Hours      []string `toml:"hours" comment:"When jobs may start, such as ['18:00-08:00', 'Sat-Sun']. If empty, at any time."`
	Evict      bool     `toml:"evict" comment:"Requeue other people's jobs when the hours end, rather than let them finish."`
}

// Sudoer returns the person who ran this program through sudo, or nothing.
func Sudoer() string {
	if name := os.Getenv("SUDO_USER"); os.Geteuid() == 0 && name != "root" {
		return name
	}
	return ""
}

// Known returns name, if this machine has such an account.
func Known(name string) (string, error) {
	if _, err := user.Lookup(name); err != nil {
		return "", fmt.Errorf("this machine has no account named %q", name)
	}
	return name, nil
}

// Check finds the first thing that is wrong. It does not look the user up, since a directory service may be down.
func (t Terms) Check() error {
	if t.KeepCores < 0 {
		return errors.New("keep_cores cannot be negative")
	}
	if _, err := t.memory(); err != nil {
		return fmt.Errorf("keep_memory: %w", err)
	}
	for _, index := range t.KeepGPUs {
		if index < 0 {
			return fmt.Errorf("keep_gpus: GPUs are numbered from 0, so there is no %d", index)
		}
	}
	if _, err := parseHours(t.Hours); err != nil {
		return fmt.Errorf("hours: %w", err)
	}
	return nil
}

func (t Terms) memory() (api.MiB, error) {
	if t.KeepMemory == "" {
		return 0, nil
	}
	return units.ParseMemory(t.KeepMemory)
}

// Kept returns the part of some hardware that is kept back: no more than it has.
// The cores are the first, which are the fastest where they differ, and where the kernel does much of its own work.
func (t Terms) Kept(h api.Hardware) (kept api.Kept) {
	if threads := min(min(t.KeepCores, h.CPUs())*h.ThreadsPerCore, h.CPUs()); threads > 0 {
		kept.CPUs = ranges.Set{{Last: threads - 1}}
	}
	memory, _ := t.memory() // it has been checked
	kept.Memory = min(memory, h.Memory)
	for _, index := range t.KeepGPUs {
		if index < len(h.GPUs) {
			kept.GPUs = kept.GPUs.Union(ranges.Of(index))
		}
	}
	return kept
}
