package scratch

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Owner is the user whose files are at stake.
type Owner struct {
	UID, GID uint32
	Groups   []uint32
}

// Do calls work on a thread whose rights over files are the owner's. The work must stay on its goroutine.
func (o Owner) Do(work func() error) error {
	if os.Geteuid() != 0 || o.UID == 0 {
		return work()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := unix.Getgroups()
	if err != nil {
		return err
	}
	var groups []int
	for _, gid := range o.Groups {
		groups = append(groups, int(gid))
	}
	become := func(uid, gid int, groups []int) error { // unlike those of package syscall, these calls change one thread
		return errors.Join(unix.Setgroups(groups), unix.Setfsgid(gid), unix.Setfsuid(uid))
	}
	if err = become(int(o.UID), int(o.GID), groups); err == nil {
		err = work()
	}
	return errors.Join(err, become(0, os.Getegid(), own))
}
