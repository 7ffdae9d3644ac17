// Package tree finds modulefiles: which file a name stands for, and what a directory of MODULEPATH holds.
package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/modules/environ"
	"sitebox/modules/modulefile"
	"sitebox/modules/tcl"
)

// maxLevels bounds the parts of a name, and the aliases that lead to it.
const maxLevels = 20

// ErrNotFound is the cause of the error for a name that no file answers to.
var ErrNotFound = errors.New("no such module")

// Module is a modulefile, under its full name.
type Module struct {
	Name, File string
	// Dir is the directory of MODULEPATH that holds it, or "" if it was named by its path.
	Dir    string
	Sticky bool
	// chosen means that the site made it the default, where it could have been merely the highest.
	chosen bool
}

// IsLua reports whether Lmod's rules apply to the module.
func (m Module) IsLua() bool { return modulefile.IsLua(m.File) }

// Tree reads directories of modulefiles. It remembers their .modulerc files, so it serves for one command.
type Tree struct {
	env   environ.Map
	rules map[string]*rules
}

// New returns a Tree whose .modulerc files will see env.
func New(env environ.Map) *Tree { return &Tree{env: env, rules: map[string]*rules{}} }

// Resolve returns the module that loading spec would load from dirs.
func (t *Tree) Resolve(dirs []string, spec string) (Module, error) {
	if IsPath(spec) {
		return byPath(spec)
	}
	s := search{Tree: t, dirs: dirs}
	m := s.anywhere(strings.TrimSuffix(strings.TrimRight(spec, "/"), ".lua"), s.exact, s.partial)
	switch {
	case s.err != nil:
		return Module{}, s.err
	case m == nil:
		return Module{}, ErrNotFound
	}
	applying := s.along(m.Dir, m.Name)
	if applying.marks(modulefile.Forbid, *m) {
		return Module{}, fmt.Errorf("a .modulerc in %s forbids %s", m.Dir, m.Name)
	}
	m.Sticky = applying.marks(modulefile.Sticky, *m)
	return *m, nil
}

// IsPath reports whether spec names a file itself, and not a module on MODULEPATH.
func IsPath(spec string) bool {
	return strings.HasPrefix(spec, "/") || strings.HasPrefix(spec, "./") || strings.HasPrefix(spec, "../")
}

func byPath(spec string) (Module, error) {
	file, err := filepath.Abs(spec)
	if err != nil {
		return Module{}, err
	}
	name := strings.TrimSuffix(file, ".lua")
	for _, file := range []string{name + ".lua", name} {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && isModulefile(file) {
			return Module{Name: name, File: file}, nil
		}
	}
	return Module{}, ErrNotFound
}

// search is one question to a Tree. Err is the first thing that went wrong.
type search struct {
	*Tree
	dirs  []string
	depth int
	// lenient means that the default is only one candidate among others, so it may be missing.
	lenient bool
	err     error
}

// anywhere takes the first directory that has the name. Where that offers
// only its highest Lua file, Lmod's rule holds, and the others may do better.
func (s *search) anywhere(spec string, ways ...func(dir, spec string) *Module) *Module {
	if !filepath.IsLocal(spec) {
		return nil
	}
	for _, find := range ways {
		var best *Module
		for _, dir := range s.dirs {
			switch m := find(dir, spec); {
			case m == nil:
			case m.chosen || m.Name == spec || best == nil && !m.IsLua():
				return m
			case best == nil || Compare(*m, *best) > 0:
				best = m
			}
		}
		if best != nil {
			return best
		}
	}
	return nil
}

// exact finds a name in dir: as an alias, a file, or a directory of versions.
func (s *search) exact(dir, name string) *Module {
	if s.depth++; s.depth > maxLevels && s.err == nil {
		s.err = fmt.Errorf("%s is more than %d aliases or directories deep: do they go round in a circle?", name, maxLevels)
	}
	defer func() { s.depth-- }()
	if s.err != nil {
		return nil
	}
	applying := s.along(dir, name)
	if target := applying.symbol(name); target != "" && target != name {
		return s.follow(dir, name, target)
	}
	file := filepath.Join(dir, name)
	if target := defaultLink(file); target != "" {
		return s.follow(dir, name, path.Join(path.Dir(name), target))
	}
	if info, err := os.Stat(file + ".lua"); err == nil && info.Mode().IsRegular() {
		return &Module{Name: name, File: file + ".lua", Dir: dir}
	}
	virtual := applying.virtual(name)
	if i := slices.IndexFunc(virtual, func(m Module) bool { return m.Name == name }); i >= 0 {
		return &Module{Name: name, File: virtual[i].File, Dir: dir}
	}
	switch info, err := os.Stat(file); {
	case len(virtual) > 0 || err == nil && info.IsDir():
		return s.preferred(dir, name)
	case err == nil && info.Mode().IsRegular() && isModulefile(file):
		return &Module{Name: name, File: file, Dir: dir}
	}
	return nil
}

// preferred returns a name's default version or, if none is declared, its highest.
// A declared one that has gone counts for nothing in Lmod, and is an error in Environment Modules.
func (s *search) preferred(dir, name string) *Module {
	if m := s.exact(dir, name+"/default"); m != nil {
		m.chosen = true
		return m
	}
	m := s.highest(dir, name, func(string) bool { return true })
	if gone := s.along(dir, name+"/default").symbol(name + "/default"); gone != "" && m != nil && !m.IsLua() && !s.lenient {
		s.err = cmp.Or(s.err, fmt.Errorf("the default in %s is %s, which is not there: name a version, such as %s", filepath.Join(dir, name), gone, m.Name))
	}
	return m
}

// follow finds what an alias stands for, in the alias's own directory if it is there.
func (s *search) follow(dir, alias, target string) *Module {
	m := s.exact(dir, target)
	if m == nil {
		m = s.anywhere(target, s.exact)
	}
	if m == nil && path.Base(alias) != "default" { // partial asks for the default in turn
		m = s.anywhere(target, s.partial)
	}
	if m != nil {
		m.chosen = true
	}
	return m
}

// defaultLink returns the version beside it that a link named default points to, or "".
func defaultLink(file string) string {
	if filepath.Base(file) != "default" {
		return ""
	}
	target, err := os.Readlink(file)
	if err != nil {
		target, _ = os.Readlink(file + ".lua")
	}
	dir, version := filepath.Split(strings.TrimSuffix(target, "/"))
	if dir != "" && dir != "./" && dir != filepath.Dir(file)+"/" {
		return ""
	}
	return strings.TrimSuffix(version, ".lua")
}

// partial finds NAME/default, NAME/latest, NAME@VERSIONS, and a version given by its first numbers.
func (s *search) partial(dir, spec string) *Module {
	name, versions, ranged := strings.Cut(spec, "@")
	if !ranged {
		name, versions = path.Dir(spec), path.Base(spec)
	}
	fits := func(version string) bool {
		return inVersions(version, versions) || strings.HasPrefix(version, versions+"-")
	}
	switch {
	case name == ".":
		return nil
	case versions == "latest":
		return s.highest(dir, name, func(string) bool { return true })
	}
	s.lenient = true
	if m := s.exact(dir, name); m != nil && (versions == "default" || m.chosen && fits(strings.TrimPrefix(m.Name, name+"/"))) {
		return m
	}
	return s.highest(dir, name, fits)
}

// highest returns the highest of a name's versions that fits and is not hidden.
func (s *search) highest(dir, name string, fits func(version string) bool) *Module {
	entries, _ := os.ReadDir(filepath.Join(dir, name)) // what cannot be read has no versions
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return ignored(e.Name()) || !fits(strings.TrimSuffix(e.Name(), ".lua")) || kindOf(e, filepath.Join(dir, name, e.Name())) == fs.ModeIrregular
	})
	versions := make([]Module, len(entries))
	for i, entry := range entries {
		versions[i] = Module{Name: name + "/" + strings.TrimSuffix(entry.Name(), ".lua"), File: filepath.Join(dir, name, entry.Name())}
	}
	for _, m := range s.along(dir, name+"/").virtual(name) {
		if version, _, _ := strings.Cut(strings.TrimPrefix(m.Name, name+"/"), "/"); m.Name != name && fits(version) {
			versions = append(versions, Module{Name: name + "/" + version, File: m.File})
		}
	}
	slices.SortFunc(versions, Compare)
	for _, version := range slices.Backward(versions) {
		if s.along(dir, version.Name).marks(modulefile.Hide, version) {
			continue
		}
		if m := s.exact(dir, version.Name); m != nil {
			m.chosen = false
			return m
		}
	}
	return nil
}

// Compare orders modules by name, and two Lua versions of one name as Lmod does.
func Compare(a, b Module) int {
	if a.IsLua() && b.IsLua() && strings.Contains(a.Name, "/") && path.Dir(a.Name) == path.Dir(b.Name) {
		if order := strings.Compare(modulefile.Canonical(path.Base(a.Name)), modulefile.Canonical(path.Base(b.Name))); order != 0 {
			return order
		}
	}
	return tcl.CompareDictionary(a.Name, b.Name)
}

// Matches reports whether a module's full name is one that spec covers:
// gcc/12.2 is covered by gcc, gcc/12, gcc@12.2, gcc@11:13 and gcc@9,12.
func Matches(name, spec string) bool {
	spec = strings.TrimRight(spec, "/")
	if rest, is := strings.CutPrefix(name, spec); is {
		return rest == "" || rest[0] == '/' || rest[0] == '.' && strings.Contains(spec, "/")
	}
	short, versions, ranged := strings.Cut(spec, "@")
	version, is := strings.CutPrefix(name, short+"/")
	return ranged && is && inVersions(version, versions)
}

func inVersions(version, versions string) bool {
	begins := func(start string) bool { return version == start || strings.HasPrefix(version, start+".") }
	return slices.ContainsFunc(strings.Split(versions, ","), func(choice string) bool {
		low, high, ranged := strings.Cut(choice, ":")
		if !ranged {
			return begins(choice)
		}
		return tcl.CompareDictionary(version, low) >= 0 && (high == "" || begins(high) || tcl.CompareDictionary(version, high) < 0)
	})
}
