// Package fence works out which devices a job must be refused, so that it can open its own GPUs and no others.
//
// NVIDIA's device files are made only when some program first needs them, which may be a job that has
// already started. So a device is refused by the numbers that it will have, whether or not its file is there.
package fence

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/node/cgroup"
)

const nvidiaMajor = 195

// Lookup finds devices.
type Lookup struct {
	Root fs.FS
	// At returns the device whose file has that path.
	At func(path string) (cgroup.Device, bool)
}

// Machine returns this machine's.
func Machine() Lookup { return Lookup{Root: os.DirFS("/"), At: cgroup.DeviceAt} }

// Fits reports whether some GPUs can be fenced off from the rest. One that has no device cannot.
func (l Lookup) Fits(all []api.GPU, own ranges.Set) bool {
	for i := range own.All() {
		if i >= len(all) || len(all[i].Devices) == 0 || len(l.devices(all[i].Devices[:1])) == 0 {
			return false
		}
	}
	return true
}

// Denied lists the devices of every GPU but some. That covers the cards that the node does
// not offer, such as a processor's own graphics, which would upset CUDA's and ROCm's numbers.
func (l Lookup) Denied(all []api.GPU, own ranges.Set) []cgroup.Device {
	denied, rocm := l.matching("dev/nvidia[0-9]*"), false
	var allowed []cgroup.Device
	for i, gpu := range all {
		devices := l.devices(gpu.Devices)
		if gpu.Vendor != api.AMD {
			devices = append(devices, cgroup.Device{Major: nvidiaMajor, Minor: uint32(gpu.Minor)})
		}
		if denied = append(denied, devices...); own.Has(i) {
			allowed, rocm = append(allowed, devices...), rocm || gpu.Vendor == api.AMD
		}
	}
	if rocm {
		denied = append(denied, l.matching("dev/dri/renderD*")...)
	}
	slices.SortFunc(denied, func(a, b cgroup.Device) int {
		return cmp.Or(cmp.Compare(a.Major, b.Major), cmp.Compare(a.Minor, b.Minor))
	})
	return slices.DeleteFunc(slices.Compact(denied), func(d cgroup.Device) bool { return slices.Contains(allowed, d) })
}

func (l Lookup) matching(pattern string) []cgroup.Device {
	paths, _ := fs.Glob(l.Root, pattern) // the patterns are sound
	for i := range paths {
		paths[i] = "/" + paths[i]
	}
	return l.devices(paths)
}

func (l Lookup) devices(paths []string) (devices []cgroup.Device) {
	for _, path := range paths {
		if d, ok := l.At(path); ok {
			devices = append(devices, d)
		} else if d, ok := l.capability(path); ok {
			devices = append(devices, d)
		}
	}
	return devices
}

// capability returns the device that will give access to a MIG instance. Root needs none, so the agent's own looks need not have made its file.
func (l Lookup) capability(path string) (d cgroup.Device, ok bool) {
	if _, err := fmt.Sscanf(path, "/dev/nvidia-caps/nvidia-cap%d", &d.Minor); err != nil {
		return d, false
	}
	drivers, _ := fs.ReadFile(l.Root, "proc/devices")
	for line := range strings.Lines(string(drivers)) {
		if major, found := strings.CutSuffix(line, " nvidia-caps\n"); found {
			_, err := fmt.Sscan(major, &d.Major)
			return d, err == nil
		}
	}
	return d, false
}
