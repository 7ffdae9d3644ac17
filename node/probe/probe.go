// Package probe measures the machine: what it can offer to jobs, and how hard it is working.
package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"golang.org/x/sys/unix"

	"sitebox/internal/api"
)

// Hardware returns the processors and the memory.
func Hardware() (api.Hardware, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return api.Hardware{}, fmt.Errorf("measure the memory: %w", err)
	}
	usable, err := usableCPUs()
	if err != nil {
		return api.Hardware{}, fmt.Errorf("list the CPUs: %w", err)
	}
	h := topology(os.DirFS("/sys"), usable)
	h.Memory = forJobs(api.MiB(memory.Total >> 20))
	h.Arch, h.OS = System()
	h.Features = Features()
	return h, nil
}

// forJobs keeps a twentieth of the memory, up to 4 GiB, for the system. It
// rounds down, so that the few pages by which one boot differs from another seldom show.
func forJobs(total api.MiB) api.MiB {
	const step = 64
	return max(step, (total-min(total/20, 4096))/step*step)
}

// FreeDisk returns the space that users have left on the disk on which dir is, or would be made.
func FreeDisk(dir string) api.MiB {
	usage, err := disk.Usage(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return FreeDisk(parent)
	} else if err != nil {
		return 0
	}
	return api.MiB(usage.Free >> 20)
}

// Load returns what it can measure, and leaves the rest zero.
func Load() (l api.Load) {
	if average, err := load.Avg(); err == nil {
		l.Average = float32(average.Load1)
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		l.FreeMemory = api.MiB(memory.Available >> 20)
	}
	return l
}

// BootID returns a text that changes when the machine restarts, and at no other time.
func BootID() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return fmt.Sprint(Booted())
	}
	return strings.TrimSpace(string(id))
}

// Booted returns when the machine started.
func Booted() api.Time {
	stat, _ := os.ReadFile("/proc/stat")
	_, rest, _ := strings.Cut(string(stat), "\nbtime ")
	var seconds int64
	_, _ = fmt.Sscan(rest, &seconds) // zero is "not known"
	return api.Time(seconds * 1000)
}

// System returns the machine's architecture, and its kernel's name and release.
func System() (arch, kernel string) {
	var system unix.Utsname
	_ = unix.Uname(&system) // it fails only for a bad address
	return unix.ByteSliceToString(system.Machine[:]), unix.ByteSliceToString(system.Sysname[:]) + " " + unix.ByteSliceToString(system.Release[:])
}
