package probe

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// mostCPUs is above the kernel's own limit.
const mostCPUs = 1 << 16

// usableCPUs lists the hardware threads that the agent, and so its jobs, may run on.
func usableCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// thread is where one of the kernel's CPUs sits. A core is known by its first thread, since core_id can repeat within a socket.
type thread struct{ socket, domain, core, cpu int }

// locate returns the usable threads in our order: by socket, memory domain and core.
func locate(sysfs fs.FS, usable []int) (threads []thread) {
	domains := map[int]int{}
	lists, _ := fs.Glob(sysfs, "devices/system/node/node*/cpulist") // the pattern is sound
	for _, list := range lists {
		var domain int
		_, _ = fmt.Sscanf(list, "devices/system/node/node%d/", &domain)
		for cpu := range readCPUs(sysfs, list).All() {
			domains[cpu] = domain
		}
	}
	for _, cpu := range usable {
		dir := fmt.Sprintf("devices/system/cpu/cpu%d/topology/", cpu)
		t := thread{domain: domains[cpu], core: cpu, cpu: cpu}
		socket, _ := fs.ReadFile(sysfs, dir+"physical_package_id")
		_, _ = fmt.Sscan(string(socket), &t.socket) // if it is not told, there is one
		if siblings := readCPUs(sysfs, dir+"thread_siblings_list"); len(siblings) > 0 {
			t.core = siblings.Min()
		}
		threads = append(threads, t)
	}
	slices.SortFunc(threads, func(a, b thread) int {
		return cmp.Or(a.socket-b.socket, a.domain-b.domain, a.core-b.core, a.cpu-b.cpu)
	})
	return threads
}

// readCPUs returns the kernel's numbers that a file lists, and none if it cannot be read.
func readCPUs(sysfs fs.FS, path string) ranges.Set {
	text, _ := fs.ReadFile(sysfs, path)
	cpus, _ := ranges.Parse(strings.TrimSpace(string(text)), mostCPUs)
	return cpus
}

// topology returns a shape whose product is exactly len(usable). Where cores
// differ in their threads, as on a hybrid CPU or under a cpuset, each thread
// counts as a core. Where sockets differ in their cores, they count as one.
func topology(sysfs fs.FS, usable []int) (h api.Hardware) {
	threadsOfSocket, threadsOfCore, domains := map[int]int{}, map[int]int{}, map[int][]int{}
	for ours, t := range locate(sysfs, usable) {
		threadsOfSocket[t.socket]++
		threadsOfCore[t.core]++
		domains[t.domain] = append(domains[t.domain], ours)
		h.KernelCPUs = append(h.KernelCPUs, t.cpu)
	}
	h.ThreadsPerCore = common(threadsOfCore, 1)
	h.Sockets = len(usable) / common(threadsOfSocket, len(usable))
	h.CoresPerSocket = len(usable) / h.Sockets / h.ThreadsPerCore
	if len(domains) > 1 {
		for _, domain := range slices.Sorted(maps.Keys(domains)) {
			h.NUMA = append(h.NUMA, ranges.Of(domains[domain]...))
		}
	}
	return h
}

// common returns the count that all have, or else otherwise.
func common(counts map[int]int, otherwise int) int {
	if distinct := slices.Compact(slices.Sorted(maps.Values(counts))); len(distinct) == 1 {
		return distinct[0]
	}
	return otherwise
}

// Near returns, by h's numbers, the CPUs that are closest to a PCI device. It returns none if all are equally close.
func Near(sysfs fs.FS, h api.Hardware, pci string) ranges.Set {
	local := readCPUs(sysfs, "bus/pci/devices/"+pci+"/local_cpulist")
	var near []int
	for ours, cpu := range h.KernelCPUs {
		if local.Has(cpu) {
			near = append(near, ours)
		}
	}
	if len(near) == 0 || len(near) == len(h.KernelCPUs) {
		return nil
	}
	return ranges.Of(near...)
}
