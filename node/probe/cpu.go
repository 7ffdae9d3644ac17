package probe

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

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

// topology returns a shape whose product is exactly len(usable). Where cores
// differ in their threads, as on a hybrid CPU or under a cpuset, each thread
// counts as a core. Where sockets differ in their cores, they count as one.
func topology(sysfs fs.FS, usable []int) (sockets, coresPerSocket, threadsPerCore int) {
	threadsOfSocket, threadsOfCore := map[string]int{}, map[string]int{}
	for _, cpu := range usable {
		read := func(name string) string {
			text, _ := fs.ReadFile(sysfs, fmt.Sprintf("cpu%d/topology/%s", cpu, name))
			return strings.TrimSpace(string(text))
		}
		core := read("thread_siblings_list") // core_id can repeat within a socket
		if core == "" {
			core = fmt.Sprint(cpu)
		}
		threadsOfSocket[read("physical_package_id")]++
		threadsOfCore[core]++
	}
	threadsPerCore = common(threadsOfCore, 1)
	sockets = len(usable) / common(threadsOfSocket, len(usable))
	return sockets, len(usable) / sockets / threadsPerCore, threadsPerCore
}

// common returns the count that all have, or else otherwise.
func common(counts map[string]int, otherwise int) int {
	if distinct := slices.Compact(slices.Sorted(maps.Values(counts))); len(distinct) == 1 {
		return distinct[0]
	}
	return otherwise
}
