package scratch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// deepest bounds the descriptors that a removal holds. What lies deeper is moved to the top, and removed from there.
const deepest = 32

// removeAsOwner removes a directory in a parent that only the caller can write to.
func removeAsOwner(ctx context.Context, path string) error {
	top, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(top)
	var stat unix.Stat_t
	if err := unix.Fstat(top, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = Owner{UID: stat.Uid, GID: stat.Gid}.Do(func() error {
			r := removal{ctx: ctx, top: top, device: stat.Dev}
			for {
				r.again = false
				if err := r.empty(top, 0); !r.again {
					return err
				}
			}
		})
	}
	return cmp.Or(err, os.Remove(path))
}

type removal struct {
	ctx    context.Context
	top    int
	device uint64
	again  bool // something was moved to the top
}

// empty removes all that it can from the directory that handle, an O_PATH descriptor, refers to.
func (r *removal) empty(handle, depth int) (first error) {
	_ = unlock(handle) // if it was needed, the open fails
	fd, err := unix.Openat(handle, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), "")
	defer dir.Close()
	for r.ctx.Err() == nil {
		names, _ := dir.Readdirnames(1024) // an error leaves names behind, and the directory's removal fails
		if len(names) == 0 {
			return first
		}
		for _, name := range names {
			if err := r.remove(fd, name, depth); err != nil && !errors.Is(err, unix.ENOENT) && first == nil {
				first = fmt.Errorf("%q: %w", name, err)
			}
		}
	}
	return r.ctx.Err()
}

func (r *removal) remove(parent int, name string, depth int) error {
	err := unix.Unlinkat(parent, name, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if !errors.Is(err, unix.ENOTEMPTY) { // a mount point is EBUSY, even a bind mount from the same disk
		return err
	}
	handle, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil || stat.Dev != r.device {
		return cmp.Or(err, error(unix.EXDEV))
	}
	if depth == deepest {
		_ = unlock(handle)
		err := unix.Renameat(parent, name, r.top, rand.Text())
		r.again = r.again || err == nil
		return err
	}
	return cmp.Or(r.empty(handle, depth+1), unix.Unlinkat(parent, name, unix.AT_REMOVEDIR))
}

// unlock gives a directory's owner full use of it. Fchmod does not take an O_PATH descriptor.
func unlock(handle int) error { return unix.Chmod(fmt.Sprint("/proc/self/fd/", handle), 0o700) }
