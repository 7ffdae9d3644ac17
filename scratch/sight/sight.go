// Package sight tells whether two machines see the same directory.
//
// A name proves nothing, since every machine has its /home/alice. Nor do inode
// numbers alone: disks made from one image share them. So a print settles the
// matter only where it can, for one kernel or for two local disks. Otherwise one
// machine leaves a mark in the directory for the other to find, and only where
// none can be left do the inode and its time of change decide.
//
// Its calls are answered by a process that runs as the user.
package sight

import (
	"context"
	"crypto/rand"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

const (
	// Glance describes a directory.
	Glance wire.Method[Target, Seen] = "sight.glance"
	// Mark leaves a file in a directory until the stream is closed. Its one frame is the file's name, or "" if it cannot.
	Mark wire.StreamMethod[string] = "sight.mark"
	// Find reports whether there is a file at a path.
	Find wire.Method[string, bool] = "sight.find"
)

// MarkPrefix starts the name of a mark.
const MarkPrefix = ".sitebox-mark-"

// Target names a directory or, with Nearest, the closest one above it that exists.
type Target struct {
	Path    string
	Nearest bool
}

// Seen describes a directory. It is zero if there is none that the user may enter.
type Seen struct {
	Path  string
	Print api.DirPrint
	// Changed is the inode's time of change, in nanoseconds.
	Changed int64
}

// Compare reports whether two prints are of one directory, and whether that is sure. If not, it is the better guess.
func Compare(a, b api.DirPrint) (same, sure bool) {
	switch {
	case a == api.DirPrint{} || b == api.DirPrint{}:
		return false, true
	case a.Kernel == b.Kernel && a.Device == b.Device && a.Inode == b.Inode:
		return true, true
	case !a.Remote && !b.Remote:
		return false, true
	}
	return a.Inode == b.Inode, false
}

// Handle makes mux answer the package's calls, with this process's rights.
func Handle(mux *wire.Mux) {
	var glances flights
	Glance.Handle(mux, func(ctx context.Context, _ wire.Request, t Target) (Seen, error) { return glances.join(ctx, t) })
	Find.Handle(mux, func(_ context.Context, _ wire.Request, path string) (bool, error) {
		_, err := os.Lstat(path)
		return err == nil, nil
	})
	Mark.Handle(mux, func(_ context.Context, _ wire.Request, dir string) (func(*wire.Conn), error) {
		return func(conn *wire.Conn) { mark(dir, conn) }, nil
	})
}

func mark(dir string, conn *wire.Conn) {
	name := MarkPrefix + rand.Text()
	if path := jobenv.Resolve(dir, name); os.WriteFile(path, nil, 0o600) == nil {
		defer os.Remove(path)
	} else {
		name = ""
	}
	if conn.Send(name) == nil {
		_, _ = io.Copy(io.Discard, conn) // until it is closed
	}
}

// flights has one glance at a time go to each target, so that a dead mount holds one thread however often it is asked about.
type flights struct{ out sync.Map }

type flight struct {
	done chan struct{}
	seen Seen
}

func (f *flights) join(ctx context.Context, t Target) (Seen, error) {
	own := &flight{done: make(chan struct{})}
	shared, joined := f.out.LoadOrStore(t, own)
	if !joined {
		go func() {
			own.seen = glance(t)
			f.out.Delete(t)
			close(own.done)
		}()
	}
	select {
	case <-shared.(*flight).done:
		return shared.(*flight).seen, nil
	case <-ctx.Done():
		return Seen{}, ctx.Err()
	}
}

func glance(t Target) Seen {
	for path := t.Path; ; path = filepath.Dir(path) {
		var stat unix.Stat_t
		var fs unix.Statfs_t
		if inside := path + "/."; unix.Stat(inside, &stat) == nil && unix.Statfs(inside, &fs) == nil {
			print := api.DirPrint{Kernel: kernel(), Device: uint32(stat.Dev), Inode: stat.Ino, Remote: !isLocal(uint32(fs.Type))}
			return Seen{Path: path, Print: print, Changed: stat.Ctim.Nano()}
		}
		if !t.Nearest || path == filepath.Dir(path) {
			return Seen{}
		}
	}
}

// isLocal knows the kinds of file system that two running kernels cannot both have mounted.
func isLocal(kind uint32) bool {
	const zfs, ntfs3 = 0x2fc12fc1, 0x7366746e
	switch kind {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfs,
		unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, ntfs3:
		return true
	}
	return false
}

var kernel = sync.OnceValue(func() uint64 {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		boot = []byte(rand.Text()) // like no other machine's
	}
	hash := fnv.New64a()
	hash.Write(boot)
	return hash.Sum64()
})
