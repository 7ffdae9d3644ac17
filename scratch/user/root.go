// Package user keeps each user's $SCRATCH: it makes it, measures it, and purges what has lain unused.
//
// All that is within a user's directory is touched with that user's rights
// alone, which also serves on a file server that does not trust root.
package user

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/internal/sitedir"
	"sitebox/scratch"
)

// markName is a link in a root whose target names the disk.
const markName = ".sitebox-disk"

// Root is a directory that holds one for each user, by name.
type Root string

// Path returns a user's $SCRATCH.
func (r Root) Path(name string) string { return filepath.Join(string(r), name) }

// Make returns nil once a user's directory is there, and is theirs.
func (r Root) Make(name string, owner scratch.Owner) error {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") {
		return fmt.Errorf("%q cannot be the name of a directory", name)
	}
	var stat unix.Stat_t
	look := func() error { return unix.Lstat(r.Path(name), &stat) }
	err := owner.Do(look)
	if errors.Is(err, fs.ErrNotExist) {
		if err = r.create(name, owner); err == nil || errors.Is(err, fs.ErrExist) {
			err = owner.Do(look)
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot make %s: %w: %s must be open to root, or have mode 1777", r.Path(name), err, r)
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR || stat.Uid != owner.UID:
		return fmt.Errorf("%s is not a directory that belongs to %s (uid %d here): move it away, or change its owner", r.Path(name), name, owner.UID)
	}
	return nil
}

// create uses root's rights only where the user's fall short, and only in a directory where nobody else can change the name.
func (r Root) create(name string, owner scratch.Owner) error {
	if err := sitedir.MakeOpenDir(string(r)); err != nil {
		return err
	}
	mkdir := func() error { return unix.Mkdir(r.Path(name), 0o700) }
	var stat unix.Stat_t
	if err := owner.Do(mkdir); !errors.Is(err, fs.ErrPermission) || unix.Stat(string(r), &stat) != nil || stat.Uid != 0 || stat.Mode&0o022 != 0 {
		return err
	}
	draft, err := os.MkdirTemp(string(r), ".new-") // so that a job beside this one never finds it root's
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := os.Lchown(draft, int(owner.UID), int(owner.GID)); err != nil {
		return err
	}
	err = unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, r.Path(name), unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // NFS has no such flag
		err = os.Rename(draft, r.Path(name))
	}
	return err
}

// Disk returns a name that is the same on all nodes that see one directory at this path, or "" if there is none.
func (r Root) Disk() string {
	mark := r.Path(markName)
	name, err := os.Readlink(mark)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.Symlink(rand.Text(), mark); errors.Is(err, fs.ErrNotExist) {
			return ""
		}
		name, err = os.Readlink(mark)
	}
	if err != nil {
		return string(r) // only a file server refuses root
	}
	return name
}

// owners finds the users' directories. Whatever else is in the root is left alone.
func (r Root) owners() (map[string]scratch.Owner, error) {
	entries, err := os.ReadDir(string(r))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	owners := map[string]scratch.Owner{}
	for _, entry := range entries {
		if owner, ok := ownerOf(r.Path(entry.Name())); ok {
			owners[entry.Name()] = owner
		}
	}
	return owners, err
}

// ownerOf returns false unless dir is a directory that is named after its owner.
func ownerOf(dir string) (scratch.Owner, bool) {
	var stat unix.Stat_t
	name := filepath.Base(dir)
	ok := name[0] != '.' && unix.Lstat(dir, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && goesBy(stat.Uid, name)
	return scratch.Owner{UID: stat.Uid, GID: stat.Gid}, ok
}

// goesBy reports whether uid is the user of that name. On a shared disk, both may be known only to another node.
func goesBy(uid uint32, name string) bool {
	id := strconv.Itoa(int(uid))
	if named, err := user.Lookup(name); err == nil {
		return named.Uid == id
	}
	_, err := user.LookupId(id)
	return errors.As(err, new(user.UnknownUserIdError))
}
