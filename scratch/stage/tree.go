package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"sitebox/scratch/sight"
)

const (
	// maxEntries bounds a tree, whose listing is held in memory.
	maxEntries = 1_000_000
	// partPrefix starts the name of a file that is still arriving.
	partPrefix = ".sitebox-part-"
	// tick is longer than the step by which the kernel's file times advance.
	tick = 20 * time.Millisecond
)

// stamp is what any change to a file changes. It is zero for one that is not there.
type stamp struct {
	_                       struct{} `cbor:",toarray"`
	Mode                    fs.FileMode
	Size, Modified, Changed int64
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{
		Mode: info.Mode() & (fs.ModeType | fs.ModePerm), Size: info.Size(),
		Modified: info.ModTime().UnixNano(), Changed: info.Sys().(*syscall.Stat_t).Ctim.Nano(),
	}
}

func stampAt(root *os.Root, name string) stamp {
	info, err := root.Lstat(name)
	if err != nil {
		return stamp{}
	}
	return stampOf(info)
}

// place is a file as it was at some time.
type place struct {
	_     struct{} `cbor:",toarray"`
	Path  string
	Stamp stamp
}

// entry is a file, directory or link that is offered. A directory comes before what it holds.
type entry struct {
	_     struct{} `cbor:",toarray"`
	Path  string
	Stamp stamp
	// Target is a symbolic link's. For a file, it is the path of an earlier entry that is the same file.
	Target string
	// Was is how the receiver last had it, if it ever did.
	Was place
}

// scanner lists a tree.
type scanner struct {
	root *os.Root
	// skip, if set, leaves a path out, with all beneath it.
	skip    func(name string, info fs.FileInfo) bool
	entries []entry
	// odd lists what is neither file, directory nor link, and unread what could not be read.
	odd, unread list
	linked      map[[2]uint64]string
	newest      int64
}

// scan lists the tree, and returns once any further write is sure to change a stamp.
func (s *scanner) scan() error {
	s.linked = map[[2]uint64]string{}
	if err := s.descend("."); err != nil {
		return failure{err}
	}
	time.Sleep(min(tick, time.Until(time.Unix(0, s.newest).Add(tick))))
	return nil
}

func (s *scanner) descend(dir string) error {
	names, err := s.names(dir)
	if err != nil && dir == "." {
		return err
	} else if err != nil {
		s.unread.add(dir, err)
	}
	for _, name := range names {
		if strings.HasPrefix(name, partPrefix) || strings.HasPrefix(name, sight.MarkPrefix) {
			continue
		}
		if len(s.entries) == maxEntries {
			return fmt.Errorf("%s has over %d files, which is the limit for staging", s.root.Name(), maxEntries)
		}
		name = path.Join(dir, name)
		isDir, err := s.add(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.unread.add(name, err)
		}
		if !isDir {
			continue
		}
		if err := s.descend(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) names(dir string) ([]string, error) {
	file, err := s.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (s *scanner) add(name string) (isDir bool, err error) {
	info, err := s.root.Lstat(name)
	if err != nil || s.skip != nil && s.skip(name, info) {
		return false, err
	}
	e := entry{Path: name, Stamp: stampOf(info)}
	switch stat := info.Sys().(*syscall.Stat_t); e.Stamp.Mode.Type() {
	case fs.ModeDir:
	case fs.ModeSymlink:
		if e.Target, err = s.root.Readlink(name); err != nil {
			return false, err
		}
	case 0:
		file := [2]uint64{stat.Dev, stat.Ino}
		if e.Target = s.linked[file]; e.Target == "" && stat.Nlink > 1 {
			s.linked[file] = name
		}
	default:
		s.odd.add(name, nil)
		return false, nil
	}
	s.entries, s.newest = append(s.entries, e), max(s.newest, e.Stamp.Changed)
	return info.IsDir(), nil
}

// list names the first few of some files, for a message.
type list struct {
	named []string
	count int
}

func (l *list) add(name string, why error) {
	const mostNamed = 10
	if l.count++; l.count > mostNamed {
		return
	}
	if name = fmt.Sprintf("%q", name); why != nil {
		name += " (" + cause(why) + ")"
	}
	l.named = append(l.named, name)
}

// cause leaves out the path, which may be a passing one.
func cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return err.Error()
}

// say returns a sentence that ends with the list, or none if that is empty.
func (l *list) say(lead string) []string {
	if l.count == 0 {
		return nil
	}
	text := lead + ": " + strings.Join(l.named, ", ")
	if more := l.count - len(l.named); more > 0 {
		text += fmt.Sprintf(", and %d more", more)
	}
	return []string{text}
}
