package catalogue

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// patience is how long a file system gets to answer, for all the paths of one question together.
const patience = 3 * time.Second

// NeedsFile returns the file of the catalogue that lists what a module needs.
func NeedsFile(module string) string { return ".needs/" + module }

// Needs returns the paths in the text of a NeedsFile. Lines of any other kind are left for later versions.
func Needs(text []byte) []string {
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return !filepath.IsAbs(line) })
}

// Present returns, sorted, the modules in dir of which this machine has everything.
func Present(dir string) []string {
	var modules []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		if name := ModuleName(file); err == nil && name != "" && !entry.IsDir() {
			modules = append(modules, name)
		}
		return nil // what cannot be read is not present
	})
	missing := Missing(dir, modules)
	modules = slices.DeleteFunc(modules, func(name string) bool { return missing[name] != "" })
	slices.Sort(modules)
	return slices.Compact(modules)
}

// Missing returns a path that this machine lacks for each of the modules that has one.
// Dir is any directory of modulefiles; only a catalogue's modules have needs.
func Missing(dir string, modules []string) map[string]string {
	if _, err := os.Stat(filepath.Join(dir, NeedsFile(""))); err != nil {
		return nil
	}
	looks := map[string][]*look{}
	for _, name := range modules {
		text, _ := os.ReadFile(filepath.Join(dir, NeedsFile(name)))
		for _, path := range Needs(text) {
			looks[name] = append(looks[name], lookAt(path, os.Stat))
		}
	}
	missing := map[string]string{}
	for name, all := range looks {
		if i := slices.IndexFunc(all, func(l *look) bool { return !l.found() }); i >= 0 {
			missing[name] = all[i].path
		}
	}
	return missing
}

// look is one stat, which on a dead mount may never return.
type look struct {
	path     string
	deadline time.Time
	done     chan struct{}
	err      error
}

// underWay holds each unfinished look by its path, so that a dead mount costs one thread a path, and one wait.
var underWay sync.Map

func lookAt(path string, stat func(string) (fs.FileInfo, error)) *look {
	l := &look{path: path, deadline: time.Now().Add(patience), done: make(chan struct{})}
	if earlier, is := underWay.LoadOrStore(path, l); is {
		return earlier.(*look)
	}
	go func() {
		_, l.err = stat(path)
		underWay.Delete(path)
		close(l.done)
	}()
	return l
}

func (l *look) found() bool {
	select {
	case <-l.done:
	case <-time.After(time.Until(l.deadline)):
	}
	select {
	case <-l.done:
		return l.err == nil
	default:
		return false
	}
}
