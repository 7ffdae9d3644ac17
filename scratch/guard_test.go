package scratch

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// smallDisk returns an area on a file system of its own.
func smallDisk(t *testing.T, options string) (*Area, *Guard) {
	if os.Geteuid() != 0 {
		t.Skip("mounting needs root")
	}
	root := t.TempDir()
	must(t, unix.Mount("none", root, "tmpfs", 0, options))
	t.Cleanup(func() { must(t, unix.Unmount(root, 0)) })
	return open(t, root, ""), &Guard{Root: root}
}

func tenant(area *Area, name string, limit int64, ended *[]string) Tenant {
	return Tenant{
		Name: name, Area: area, Owner: Owner{UID: guest(), GID: guest()}, Limit: limit,
		PIDs: func() []int { return nil }, End: func(string) { *ended = append(*ended, name) },
	}
}

func TestFilesAreCountedAgainOnlyIfTheDiskHasLostEnough(t *testing.T) {
	area, guard := smallDisk(t, "size=100m")
	var ended []string
	job(t, area, "1", "head -c 2M /dev/zero >a")
	check := func() (int64, time.Time) {
		room, _, err := guard.Check(t.Context(), []Tenant{tenant(area, "1", 10<<20, &ended)}, 0)
		must(t, err)
		guard.counts["1"].took = 0
		return room, guard.counts["1"].at
	}
	room, first := check()
	if room != 95<<20 {
		t.Errorf("the room is %d, and should be all but 5%%, since the job's files are within its promise", room)
	}
	must(t, os.WriteFile(area.Path("1/b"), make([]byte, 7<<20), 0o600))
	if _, at := check(); at != first && at.Sub(first) < routineCount || ended != nil {
		t.Errorf("counted again, or ended %v", ended)
	}
	must(t, os.WriteFile(area.Path("1/c"), make([]byte, 2<<20), 0o600))
	if check(); len(ended) != 1 {
		t.Errorf("ended %v", ended)
	}
}

func TestAFullDiskIsBlamedOnlyOnALargeJobThatAskedForNothing(t *testing.T) {
	area, guard := smallDisk(t, "size=100m")
	var ended []string
	var tenants []Tenant
	for name, mib := range map[string][2]int64{"asked": {50, 60}, "small": {5, 0}, "large": {20, 0}, "larger": {21, 0}} {
		job(t, area, name, fmt.Sprintf("head -c %dM /dev/zero >f", mib[0]))
		tenants = append(tenants, tenant(area, name, mib[1]<<20, &ended))
	}
	area.Close()
	for range 2 {
		_, _, err := guard.Check(t.Context(), tenants, 10<<20)
		must(t, err)
	}
	if fmt.Sprint(ended) != "[larger]" {
		t.Errorf("ended %v", ended)
	}
}

func TestAFullDiskIsBlamedOnResultsAndOutputButNotOnInputs(t *testing.T) {
	area, guard := smallDisk(t, "size=100m")
	var ended []string
	var tenants []Tenant
	for _, name := range []string{"reader", "writer"} {
		job(t, area, name, "true")
		job(t, area, name+".copy", "true")
		tenants = append(tenants, tenant(area, name, 1<<20, &ended))
		tenants[len(tenants)-1].Also = []string{area.Path(name + ".copy"), area.Path(name + ".out")}
	}
	area.Close()
	must(t, os.WriteFile(area.Path("reader.copy/input"), make([]byte, 76<<20), 0o600))
	_, _, err := guard.Check(t.Context(), tenants, 10<<20)
	must(t, err)
	time.Sleep(20 * time.Millisecond) // the step by which files' times advance
	must(t, os.WriteFile(area.Path("writer.copy/result"), make([]byte, 8<<20), 0o600))
	must(t, os.WriteFile(area.Path("writer.out"), make([]byte, 8<<20), 0o600))
	if _, _, err := guard.Check(t.Context(), tenants, 10<<20); err != nil || fmt.Sprint(ended) != "[writer]" {
		t.Errorf("ended %v, %v", ended, err)
	}
}

func TestManyFilesDoNotDelayTheNextJob(t *testing.T) {
	area := open(t, t.TempDir(), "")
	job(t, area, "1", "seq 2000 | xargs touch")
	area.emptying.Lock() // as if the removal took for ever
	area.Discard("1")
	job(t, area, "2", "touch f")
	expectFiles(t, area.trash+"/1-*/*", 2000)
	area.emptying.Unlock()
	area.Empty(t.Context())
	expectFiles(t, area.trash+"/*", 0)
}
