package probe

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// machine makes a sysfs from the socket, memory domain and first sibling of each of the kernel's CPUs.
func machine(cpus string) (sysfs fstest.MapFS, usable []int) {
	sysfs = fstest.MapFS{}
	domains := map[string][]int{}
	for cpu, place := range strings.Fields(cpus) {
		parts, dir := strings.Split(place, "/"), fmt.Sprintf("devices/system/cpu/cpu%d/topology/", cpu)
		sysfs[dir+"physical_package_id"] = &fstest.MapFile{Data: []byte(parts[0] + "\n")}
		sysfs[dir+"thread_siblings_list"] = &fstest.MapFile{Data: []byte(parts[2] + "\n")}
		domains[parts[1]] = append(domains[parts[1]], cpu)
		usable = append(usable, cpu)
	}
	for domain, members := range domains {
		sysfs["devices/system/node/node"+domain+"/cpulist"] = &fstest.MapFile{Data: []byte(ranges.Of(members...).String() + "\n")}
	}
	return sysfs, usable
}

const twoSockets = "0/0/0 1/1/1 0/0/2 1/1/3 0/0/0 1/1/1 0/0/2 1/1/3"

func TestTopology(t *testing.T) {
	for name, c := range map[string]struct{ cpus, want string }{
		"two sockets":    {twoSockets, "2 2 2 [0 4 2 6 1 5 3 7] [0-3 4-7]"},
		"two domains":    {"0/10/0 0/2/1 0/10/2 0/2/3", "1 4 1 [1 3 0 2] [0-1 2-3]"},
		"hybrid":         {"0/0/0 0/0/0 0/0/2 0/0/2 0/0/4 0/0/5", "1 6 1 [0 1 2 3 4 5] []"},
		"uneven cpuset":  {"0/0/0 0/0/0 0/0/2 0/0/2 1/0/4 1/0/4", "1 3 2 [0 1 2 3 4 5] []"},
		"nothing listed": {"// // //", "1 3 1 [0 1 2] []"},
	} {
		h := topology(machine(c.cpus))
		if got := fmt.Sprint(h.Sockets, h.CoresPerSocket, h.ThreadsPerCore, h.KernelCPUs, h.NUMA); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestNear(t *testing.T) {
	sysfs, usable := machine(twoSockets)
	for local, want := range map[string]string{"1,3,5,7\n": "4-7", "0-7\n": "", "\n": "", "64-127\n": ""} {
		sysfs["bus/pci/devices/0000:81:00.0/local_cpulist"] = &fstest.MapFile{Data: []byte(local)}
		if got := Near(sysfs, topology(sysfs, usable), "0000:81:00.0").String(); got != want {
			t.Errorf("%q: got %q, want %q", local, got, want)
		}
	}
}

func TestFeatures(t *testing.T) {
	for cpuinfo, want := range map[string]string{
		"vendor_id\t: GenuineIntel\nflags\t\t: fpu avx avx2 avx512f avx512bw\n\nflags\t: amx_tile\n": "[intel avx avx2 avx512]",
		"processor\t: 0\nFeatures\t: fp asimd sve\n":                                                 "[neon sve]",
		"": "[]",
	} {
		if got := fmt.Sprint(featuresIn(strings.NewReader(cpuinfo))); got != want {
			t.Errorf("%q: got %s, want %s", cpuinfo, got, want)
		}
	}
}

func TestThisMachine(t *testing.T) {
	h, err := Hardware()
	if err != nil || h.CPUs() != runtime.NumCPU() || h.Memory < 64 || !strings.HasPrefix(h.OS, "Linux ") {
		t.Errorf("got %+v, %v", h, err)
	}
	if FreeDisk(filepath.Join(t.TempDir(), "not", "yet")) == 0 || Load().FreeMemory == 0 {
		t.Error("no free disk or memory")
	}
	if len(BootID()) != 36 || Booted() == 0 || Booted() > api.At(time.Now()) {
		t.Errorf("boot %s at %v", BootID(), Booted().Std())
	}
}
