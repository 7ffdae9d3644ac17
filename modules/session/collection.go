package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/internal/atomicfile"
	"sitebox/modules/hook"
	"sitebox/modules/tcl"
)

// A collection is a file in ~/.module, in the format of Environment Modules, so that either can restore it.
const (
	collectionMark = "#%Module5.1"
	autoTag        = "--tag=auto-loaded"
	// anyNode stands for the directory of whichever node the collection is restored on.
	anyNode hook.Root = "$" + hook.Variable
)

// CollectionFile returns where the collection of a name is kept.
func (s *Session) CollectionFile(name string) (string, error) {
	switch {
	case strings.Contains(name, "/"):
		return name, nil
	case name == "" || name[0] == '.':
		return "", fmt.Errorf("%q cannot be the name of a collection", name)
	case s.env["HOME"] == "":
		return "", errors.New("collections are kept in ~/.module, and HOME is not set")
	}
	return filepath.Join(s.env["HOME"], ".module", name), nil
}

// Collections returns the names of the user's collections.
func (s *Session) Collections() []string {
	entries, _ := os.ReadDir(filepath.Join(s.env["HOME"], ".module")) // no directory, no collections
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name()[0] != '.' {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Save writes MODULEPATH and the loaded modules to a collection.
func (s *Session) Save(name string) error {
	file, err := s.CollectionFile(name)
	if err != nil {
		return err
	}
	lines := []string{collectionMark}
	for _, dir := range s.Dirs() {
		switch {
		case slices.ContainsFunc(s.wanting("MODULEPATH", dir), func(t *step) bool { return t.held }): // its module brings it
		case dir == s.Catalogue:
			lines = append(lines, tcl.List("module", "use", "--append", anyNode.Catalogue()))
		default:
			lines = append(lines, tcl.List("module", "use", "--append", dir))
		}
	}
	for _, r := range s.loaded {
		words := []string{"module", "load", r.name}
		if r.auto {
			words = slices.Insert(words, 2, autoTag)
		}
		lines = append(lines, tcl.List(words...))
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(file, []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}

// Restore replaces MODULEPATH and the loaded modules with those of a collection.
func (s *Session) Restore(name string) error {
	dirs, modules, err := s.readCollection(name)
	if err != nil {
		return err
	}
	return s.attempt(func() error {
		if err := s.Purge(); err != nil {
			return err
		}
		s.assign("MODULEPATH", strings.Join(dirs, ":"), len(dirs) > 0)
		return s.operate(func() error {
			for _, r := range modules {
				if _, err := s.loadSpec(r.name, r.auto); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (s *Session) readCollection(name string) (dirs []string, modules []record, err error) {
	file, err := s.CollectionFile(name)
	if err != nil {
		return nil, nil, err
	}
	text, err := tcl.ReadScript(file)
	if os.IsNotExist(err) {
		return nil, nil, fmt.Errorf("there is no collection %q: `module savelist` lists them", name)
	} else if err != nil {
		return nil, nil, err
	}
	first, _, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(first, "#%Module") && tcl.CompareDictionary(first, "#%Module6") >= 0 {
		return nil, nil, fmt.Errorf("%s is in a later format, %s", file, first)
	}
	module := tcl.Takes(2, tcl.Many, "module use|load ?option ...? name", func(_ *tcl.Interp, args []string) (string, error) {
		last := args[len(args)-1]
		switch args[0] {
		case "use":
			if last == anyNode.Catalogue() {
				last = s.Catalogue
			}
			dirs = append(dirs, last)
		case "load":
			modules = append(modules, record{name: last, auto: slices.Contains(args, autoTag) || slices.Contains(args, "--notuasked")})
		default:
			return "", tcl.Unsupported("module " + args[0] + " in a collection")
		}
		return "", nil
	})
	in := tcl.New(s.env)
	defer in.Close()
	in.Host = func(name string) tcl.Command { return map[string]tcl.Command{"module": module}[name] }
	_, err = in.EvalFile(file, text)
	return dirs, modules, err
}
