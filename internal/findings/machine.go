package findings

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
)

// These rules are about each machine by itself.

// A disk is full below fullDisk. It is filling below a fiftieth of its size, but not while it has roomyDisk.
const (
	fullDisk  api.MiB = 64
	roomyDisk api.MiB = 5 << 10
)

func (e *examination) disks() {
	for _, name := range e.answered() {
		for _, d := range e.Checkups[name].Disks {
			level, state := Fault, fmt.Sprintf("is full (%d MB free)", d.Free)
			switch {
			case d.NoInodes:
				state = "is full: it has no inodes left, so no file can be made"
			case d.Free <= min(fullDisk, d.Size/10):
			case d.Free < min(roomyDisk, d.Size/50):
				level, state = Warning, fmt.Sprintf("is nearly full (%d MB free)", d.Free)
			default:
				continue
			}
			holds := "the node's state and its jobs' records"
			if d.Scratch {
				holds = "jobs' scratch space"
			}
			e.add(Disks, level, []string{name}, fmt.Sprintf("On %s, the disk with %s, %s, %s.", name, holds, d.Path, state),
				fmt.Sprintf("Clear some of it. This finds what is largest: `sudo du -xhd2 \"$(stat -c %%m '%s')\" | sort -h | tail`", d.Path))
		}
	}
}

func (e *examination) drivers() {
	group(e, func(c *api.Checkup) string { return c.Readings.DriverTrouble }, func(trouble string, nodes []string) {
		cause, cure := part(trouble, "See what `nvidia-smi` or `rocm-smi` says there.")
		e.add(GPUs, Fault, nodes, fmt.Sprintf("The GPU driver of %s is at fault: %s.", List(nodes), cause), cure)
	})
	for _, name := range e.answered() {
		readings := &e.Checkups[name].Readings
		for _, gpu := range readings.Condition.GPUs {
			if !strings.Contains(readings.DriverTrouble, gpu.Fault) {
				cause, cure := part(gpu.Fault, "If that lasts, restart the machine, and check the card's power and seating.")
				e.add(GPUs, Fault, []string{name}, fmt.Sprintf("GPU %d of %s gets no jobs: %s.", gpu.Index, name, cause), cure)
			}
		}
	}
	drivers := map[string][]string{}
	var all []string
	group(e, func(c *api.Checkup) string { return c.Readings.Driver }, func(version string, nodes []string) {
		drivers[version], all = nodes, append(all, nodes...)
	})
	if len(drivers) > 1 {
		e.add(GPUs, Note, all, "The GPU drivers differ: "+where(drivers)+". A program built for the newest may fail on the others.",
			"Install the same driver on each, and restart it.")
	}
}

// works reports whether a node runs jobs on hardware of its own, as a node of the demo or a login node does not.
func works(c *api.Checkup) bool {
	return c.Readings.Hardware.CPUs() > 0 && !c.Readings.Hardware.Simulated
}

// cgroups warns only where the agent is root: a cluster of one user has nobody to be kept from.
func (e *examination) cgroups() {
	type lack struct {
		limits, why string
		root, works bool
	}
	group(e, func(c *api.Checkup) (l lack) {
		var limits, whys []string
		for _, line := range c.Unconfined {
			limit, why, _ := strings.Cut(line, ": ")
			limits, whys = append(limits, limit), append(whys, why)
		}
		if len(limits) > 0 && c.Readings.Hardware.CPUs() > 0 {
			l = lack{List(limits), strings.Join(slices.Compact(whys), "; "), c.Root, works(c)}
		}
		return l
	}, func(l lack, nodes []string) {
		level, cure := Note, "Run the agent as root, or in a systemd user unit with `Delegate=yes`."
		if l.root {
			cure = "Take any cgroup_disable= off the kernel's command line, and let systemd start the agent. In a container, mount /sys/fs/cgroup writable."
		}
		if l.root && l.works {
			level = Warning
		}
		e.add(Cgroups, level, nodes, fmt.Sprintf("On %s, cgroup controllers are missing, so nothing limits a job's %s: %s.", List(nodes), l.limits, l.why), cure)
	})
}

func (e *examination) pmix() {
	group(e, func(c *api.Checkup) Level {
		switch {
		case c.PMIx || c.Readings.Hardware.CPUs() == 0:
			return ""
		case c.OpenMPI && works(c):
			return Warning
		}
		return Note
	}, func(level Level, nodes []string) {
		e.add(PMIx, level, nodes, subject(nodes, "has", "have")+" no libpmix, without which srun cannot start Open MPI's programs. mpirun can.",
			"`sudo apt install libpmix2` (Debian, Ubuntu) or `sudo dnf install pmix` (RHEL, Fedora)")
	})
}
