package stage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/units"
	"sitebox/scratch"
)

// renaming is held from finding a name free to taking it.
var renaming sync.Mutex

// shelf is the tree that a receiver fills. It decides what may be replaced.
type shelf struct {
	root *os.Root
	// tag is set at home. Without one, all that is in the tree may be replaced.
	tag   string
	aside bool
	// dirs maps each directory of the sender's to the real one, never a link, that stands for it here.
	dirs map[string]string
	made map[string]bool
}

func newShelf(root *os.Root, tag string) shelf {
	return shelf{root: root, tag: tag, dirs: map[string]string{".": "."}, made: map[string]bool{}}
}

// destination returns where an entry belongs: where it was last put, or else under its own name.
func (s *shelf) destination(e *entry) (string, error) {
	dir, ok := s.dirs[path.Dir(e.Path)]
	if !ok {
		return "", errors.New("its directory could not be made")
	}
	if e.Was.Path != "" && path.Dir(e.Was.Path) == dir {
		return e.Was.Path, nil
	}
	return path.Join(dir, path.Base(e.Path)), nil
}

// isFree reports whether name holds nothing, or only what the entry is a later state of.
func (s *shelf) isFree(e *entry, name string) bool {
	if s.aside && !e.Stamp.Mode.IsDir() && path.Base(name) == path.Base(e.Path) {
		return false
	}
	now := stampAt(s.root, name)
	return now == stamp{} || !now.Mode.IsDir() && (s.tag == "" || e.Was == place{Path: name, Stamp: now})
}

// choices yields a destination, and then the names beside it for when it is taken.
func (s *shelf) choices(e *entry, to string) iter.Seq[string] {
	const longest, most = 150, 100
	stem := path.Base(e.Path)
	if len(stem) > longest {
		stem = strings.ToValidUTF8(stem[:longest], "")
	}
	beside := path.Join(path.Dir(to), stem+"."+s.tag)
	return func(yield func(string) bool) {
		if !yield(to) || s.tag == "" || !yield(beside) {
			return
		}
		for n := 2; n <= most && yield(fmt.Sprint(beside, ".", n)); n++ {
			continue
		}
	}
}

var errTaken = errors.New("its name is taken")

func (s *shelf) putDir(e *entry, to string) (place, error) {
	for name := range s.choices(e, to) {
		if s.isFree(e, name) {
			_ = s.root.Remove(name) // if there is something and it stays, the directory is not made
			err := s.root.Mkdir(name, e.Stamp.Mode.Perm()|0o700)
			if s.made[name] = err == nil; err != nil && !errors.Is(err, fs.ErrExist) { // another node may be making it too
				return place{}, err
			}
		}
		if now := stampAt(s.root, name); now.Mode.IsDir() {
			s.dirs[e.Path] = name
			switch mode := e.Stamp.Mode; {
			case s.made[name]:
			case s.tag == "":
				s.made[name] = s.root.Chmod(name, now.Mode.Perm()|0o700) == nil
			case e.Was.Path == "" && now.Mode != mode && now.Mode == mode|0o700: // an exchange that was cut short left it open
				s.made[name] = true
			}
			return place{Path: name, Stamp: now}, nil
		}
	}
	return place{}, errTaken
}

// putLink puts in place a link that create makes.
func (s *shelf) putLink(e *entry, to string, create func(part string) error) (place, error) {
	part := s.partOf(to)
	_ = s.root.Remove(part) // an earlier exchange may have got this far
	if err := create(part); err != nil {
		return place{}, err
	}
	return s.put(e, part, to)
}

// put moves what has arrived to the first of its choices that is free, unless one holds the same already.
func (s *shelf) put(e *entry, part, to string) (place, error) {
	defer func() { _ = s.root.Remove(part) }() // unless it has been moved
	for name := range s.choices(e, to) {
		if taken, err := s.take(e, part, name); taken || err != nil {
			return place{Path: name, Stamp: stampAt(s.root, name)}, err
		}
		if s.alike(part, name) {
			return place{Path: name, Stamp: stampAt(s.root, name)}, nil
		}
	}
	return place{}, errTaken
}

func (s *shelf) take(e *entry, part, name string) (bool, error) {
	renaming.Lock()
	defer renaming.Unlock()
	if !s.isFree(e, name) {
		return false, nil
	}
	return true, s.root.Rename(part, name)
}

// keep accepts a file that has the entry's content already.
func (s *shelf) keep(e *entry, name string) (place, error) {
	var err error
	if s.isFree(e, name) {
		err = s.dress(name, e)
	}
	return place{Path: name, Stamp: stampAt(s.root, name)}, err
}

// alike reports whether two files have the same content, or two symbolic links the same target.
func (s *shelf) alike(a, b string) bool {
	first, second := stampAt(s.root, a), stampAt(s.root, b)
	if first.Mode.Type() != second.Mode.Type() || first.Size != second.Size {
		return false
	}
	content := func(name string) []byte {
		if !first.Mode.IsRegular() {
			target, _ := s.root.Readlink(name)
			return []byte(target)
		}
		file, size, err := openFile(s.root, name)
		if err != nil {
			return nil
		}
		defer file.Close()
		return sum(file, size)
	}
	one := content(a)
	return len(one) > 0 && bytes.Equal(one, content(b))
}

// dress gives a file or directory the entry's mode and time. Some file systems keep neither, which loses no data.
func (s *shelf) dress(name string, e *entry) error {
	for _, err := range []error{s.root.Chtimes(name, time.Time{}, time.Unix(0, e.Stamp.Modified)), s.root.Chmod(name, e.Stamp.Mode.Perm())} {
		if err != nil && !errors.Is(err, unix.EPERM) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}

// checkRoom keeps a copy from filling a node's disk, which its agent and other jobs need. At home, results may replace files as large.
func (s *shelf) checkRoom(size int64) error {
	var disk unix.Statfs_t
	if s.tag != "" || unix.Statfs(s.root.Name(), &disk) != nil || disk.Blocks == 0 {
		return nil
	}
	free := int64(disk.Bavail) * disk.Bsize
	if room := free - min(free/2, scratch.UsualReserve(&disk)); size > room {
		return fmt.Errorf("the files take %s, and the node's scratch disk has room for %s", units.RoughBytes(size), units.RoughBytes(room))
	}
	return nil
}

// finish closes the directories that were made, and returns once all is on disk.
func (s *shelf) finish(entries []entry, receipts []receipt) error {
	const few = 64 // are synced one by one, which spares waiting for all else that is bound for the disk
	var err error
	if len(entries) > few {
		err = s.sync(".", unix.Syncfs)
	} else if len(entries) > 0 {
		for i, r := range receipts {
			if r.Place.Path != "" && entries[i].Stamp.Mode.Type() != fs.ModeSymlink {
				err = cmp.Or(err, s.sync(r.Place.Path, unix.Fsync))
			}
		}
		err = cmp.Or(err, s.sync(".", unix.Fsync))
	}
	for i, r := range slices.Backward(receipts) {
		if s.made[r.Place.Path] {
			err = cmp.Or(err, s.dress(r.Place.Path, &entries[i]))
		}
	}
	return err
}

func (s *shelf) sync(name string, how func(fd int) error) error {
	file, err := s.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil // its user has closed it, or taken it away
	}
	defer file.Close()
	if err := how(int(file.Fd())); err != nil && !errors.Is(err, unix.EINVAL) {
		return &fs.PathError{Op: "sync", Path: name, Err: err}
	}
	return nil
}
