package scratch

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
)

// deepestWalk bounds the descriptors that a walk holds. What lies deeper is left out.
const deepestWalk = 200

// File is something that a walk has found. It is valid until the visit returns.
type File struct {
	// Dir is a descriptor of the directory that holds it.
	Dir  int
	Name string
	// Stat is from before any visit to what it holds.
	Stat unix.Statx_t

	parent *File
	moved  time.Time // when a directory above it was last renamed, at the latest
}

// IsDir reports whether it is a directory.
func (f *File) IsDir() bool { return f.Stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// Path returns its path from the top of the walk.
func (f *File) Path() string {
	if f.parent == nil {
		return f.Name
	}
	return f.parent.Path() + "/" + f.Name
}

// AddTo counts a file with the space that it takes, which its hard links share. Directories are not counted as files.
func (f *File) AddTo(t *api.Tally) {
	if bytes := int64(f.Stat.Blocks) * 512; f.IsDir() {
		t.Bytes += bytes
	} else {
		t.Files, t.Bytes = t.Files+1, t.Bytes+bytes/int64(max(1, f.Stat.Nlink))
	}
}

// Changed returns when it was last written or put in its place, which tar and touch cannot backdate.
func (f *File) Changed() time.Time { return timeOf(f.Stat.Ctime) }

// Used returns when it was last read or changed, or came here with a directory that was moved.
// To list a directory is not to use it.
func (f *File) Used() time.Time {
	used := later(f.moved, f.Changed())
	if !f.IsDir() {
		used = later(used, timeOf(f.Stat.Atime))
	}
	return used
}

func timeOf(t unix.StatxTimestamp) time.Time { return time.Unix(t.Sec, int64(t.Nsec)) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Walk visits all that the owner can see beneath path, with the owner's rights, and a directory after what it holds.
// It follows no link and enters no mount. What vanishes or cannot be read is passed over.
func (o Owner) Walk(ctx context.Context, path string, visit func(*File)) error {
	top, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(top)
	return o.Do(func() error {
		w := walk{ctx: ctx, visit: visit}
		if err := unix.Statx(top, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS, &w.top); err != nil {
			return &os.PathError{Op: "stat", Path: path, Err: err}
		}
		w.enter(top, ".", nil, 0)
		return ctx.Err()
	})
}

type walk struct {
	ctx   context.Context
	top   unix.Statx_t
	visit func(*File)
}

func (w *walk) enter(at int, name string, self *File, depth int) {
	fd, err := unix.Openat(at, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), "")
	defer dir.Close()
	f := &File{Dir: fd, parent: self}
	if self != nil {
		if f.moved = self.moved; self.Stat.Ctime != self.Stat.Mtime { // a change to its entries sets both
			f.moved = self.Used()
		}
	}
	for {
		names, _ := dir.Readdirnames(1024)
		if len(names) == 0 {
			return
		}
		for _, f.Name = range names {
			if unix.Statx(fd, f.Name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &f.Stat) != nil || w.foreign(f) {
				continue
			}
			if f.IsDir() && depth < deepestWalk {
				w.enter(fd, f.Name, f, depth+1)
			}
			if w.ctx.Err() != nil {
				return
			}
			w.visit(f)
		}
	}
}

// foreign reports whether something is mounted there. Only directories are held to the device, since an overlay's files are not on it.
func (w *walk) foreign(f *File) bool {
	elsewhere := f.Stat.Dev_major != w.top.Dev_major || f.Stat.Dev_minor != w.top.Dev_minor
	return f.Stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 || f.IsDir() && elsewhere
}
