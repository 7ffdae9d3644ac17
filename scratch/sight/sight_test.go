package sight

import (
	"testing"

	"sitebox/internal/api"
)

func TestCompare(t *testing.T) {
	disk := api.DirPrint{Kernel: 1, Device: 8, Inode: 100}
	for _, c := range []struct {
		name       string
		other      api.DirPrint
		same, sure bool
	}{
		{"itself", disk, true, true},
		{"nothing", api.DirPrint{}, false, true},
		{"its neighbour", api.DirPrint{Kernel: 1, Device: 8, Inode: 101}, false, true},
		{"a disk from the same image", api.DirPrint{Kernel: 2, Device: 8, Inode: 100}, false, true},
		{"an NFS client", api.DirPrint{Kernel: 2, Device: 50, Inode: 100, Remote: true}, true, false},
		{"sshfs, which numbers for itself", api.DirPrint{Kernel: 2, Device: 50, Inode: 3, Remote: true}, false, false},
	} {
		for _, pair := range [][2]api.DirPrint{{disk, c.other}, {c.other, disk}} {
			if same, sure := Compare(pair[0], pair[1]); same != c.same || sure != c.sure {
				t.Errorf("%s: same %v, sure %v", c.name, same, sure)
			}
		}
	}
}

func TestGlance(t *testing.T) {
	dir := t.TempDir()
	if seen := glance(Target{Path: dir + "/not/yet"}); seen != (Seen{}) {
		t.Errorf("a missing directory is %+v", seen)
	}
	if nearest, own := glance(Target{Path: dir + "/not/yet", Nearest: true}), glance(Target{Path: dir}); nearest != own || own.Print.Inode == 0 {
		t.Errorf("the nearest is %+v; want %+v", nearest, own)
	}
}
