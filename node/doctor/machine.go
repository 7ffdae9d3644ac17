package doctor

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/mpi/pmix"
)

// machine looks at this machine by itself.
func machine(scene Scene) api.Checkup {
	_, noOpenMPI := exec.LookPath("ompi_info")
	return api.Checkup{
		Root: os.Geteuid() == 0, Addresses: addresses(), Disks: disks(scene), Residents: residents(),
		PMIx: hasLibrary(pmix.SystemLibrary), OpenMPI: noOpenMPI == nil,
	}
}

// addresses leaves out loopback, by which no other machine can reach this one.
func addresses() (all []netip.Addr) {
	list, _ := net.InterfaceAddrs() // without them, only the cluster's address counts as the machine's
	for _, a := range list {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && !prefix.Addr().IsLoopback() {
			all = append(all, prefix.Addr())
		}
	}
	return all
}

// disks measures the file systems of the node's directory and its scratch, once if they are the same.
func disks(scene Scene) (all []api.Disk) {
	var seen []uint64
	for _, path := range []string{scene.Dir, scene.Scratch} {
		var file unix.Stat_t
		var fs unix.Statfs_t
		if unix.Stat(path, &file) != nil || unix.Statfs(path, &fs) != nil || fs.Blocks == 0 || slices.Contains(seen, file.Dev) {
			continue
		}
		size := func(blocks uint64) api.MiB { return api.MiB(blocks * uint64(fs.Frsize) >> 20) }
		seen, all = append(seen, file.Dev), append(all, api.Disk{
			Path: path, Scratch: path != scene.Dir, Free: size(fs.Bavail), Size: size(fs.Blocks), NoInodes: fs.Files > 0 && fs.Ffree == 0,
		})
	}
	return all
}

// hasLibrary looks where the dynamic linker would, since to load the library would grow the agent for good.
func hasLibrary(name string) bool {
	var paths []string
	cache, _ := os.ReadFile("/etc/ld.so.cache")
	for text := range bytes.SplitSeq(cache, []byte{0}) {
		if bytes.HasSuffix(text, []byte("/"+name)) {
			paths = append(paths, string(text))
		}
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), "/usr/lib64", "/usr/lib") {
		paths = append(paths, filepath.Join(dir, name))
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() > 0
	})
}
