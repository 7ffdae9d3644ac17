package tree

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/internal/textfile"
	"sitebox/modules/modulefile"
)

// Entry is a line of a listing: a module, or an alias.
type Entry struct {
	Module
	// Default means that the site has made it so.
	Default bool
	// AliasOf is the module that an alias stands for.
	AliasOf string
}

// Filter picks the entries of a listing.
type Filter struct {
	// Wants is asked before a file is opened. Nil wants all.
	Wants  func(Module) bool
	Hidden bool
}

// List returns what dir holds, sorted. With an error, from a .modulerc, it still returns all that it found.
func (t *Tree) List(dir string, filter Filter) ([]Entry, error) {
	if filter.Wants == nil {
		filter.Wants = func(Module) bool { return true }
	}
	w := walk{search: search{Tree: t, dirs: []string{dir}}, Filter: filter, dir: dir}
	w.visit("", layers{t.personal()})
	slices.SortFunc(w.found, func(a, b Entry) int { return Compare(a.Module, b.Module) })
	return w.found, w.err
}

type walk struct {
	search
	Filter
	dir   string
	found []Entry
}

// visit lists the directory of a name. Above holds the rules of its parents, and then the user's.
func (w *walk) visit(name string, above layers) {
	place := filepath.Join(w.dir, name)
	entries, _ := os.ReadDir(place) // what cannot be read holds nothing
	has := func(file string) bool {
		_, found := slices.BinarySearchFunc(entries, file, func(e fs.DirEntry, file string) int { return strings.Compare(e.Name(), file) })
		return found
	}
	if has(".version") || has(".modulerc") || has(".modulerc.lua") {
		own := w.rulesOf(w.dir, name)
		if above = slices.Insert(slices.Clone(above), len(above)-1, own); own.err != nil {
			w.err = own.err
		}
		w.aliases(own)
	}
	chosen := above.symbol(name + "/default")
	if has("default") || has("default.lua") {
		if version := defaultLink(place + "/default"); version != "" {
			chosen = name + "/" + version
		}
	}
	for _, entry := range entries {
		base := entry.Name()
		if ignored(base) && (!w.Hidden || ignored(base[1:]) || base == ".needs" || base == ".version" || strings.HasPrefix(base, ".modulerc")) {
			continue
		}
		m := Module{Name: path.Join(name, strings.TrimSuffix(base, ".lua")), File: place + "/" + base, Dir: w.dir}
		switch kind := kindOf(entry, m.File); {
		case kind.IsDir() && strings.Count(m.Name, "/") < maxLevels:
			w.visit(path.Join(name, base), above)
		case !kind.IsRegular() || has(base+".lua") || !w.Wants(m):
		case (w.Hidden || !above.marks(modulefile.Hide, m)) && isModulefile(m.File):
			w.found = append(w.found, Entry{Module: m, Default: m.Name == chosen})
		}
	}
}

// aliases lists the names that rules give to modules of another name, and to files.
func (w *walk) aliases(r *rules) {
	for name, file := range r.virtual {
		if m := (Module{Name: name, File: file, Dir: w.dir}); w.Wants(m) {
			w.found = append(w.found, Entry{Module: m})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.symbols)) {
		target, m := r.symbols[name], Module{Name: name, Dir: w.dir}
		if path.Dir(name) != path.Dir(target) && w.Wants(m) {
			w.found = append(w.found, Entry{Module: m, AliasOf: target})
		}
	}
}

// kindOf follows a link. It finds nothing behind a link that only marks a default, or that leads back up.
func kindOf(entry fs.DirEntry, file string) fs.FileMode {
	if entry.Type() != fs.ModeSymlink {
		return entry.Type()
	}
	info, err := os.Stat(file)
	if err != nil || defaultLink(strings.TrimSuffix(file, ".lua")) != "" {
		return fs.ModeIrregular
	}
	for dir := file; info.IsDir() && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if parent, err := os.Stat(dir); err == nil && os.SameFile(info, parent) {
			return fs.ModeIrregular
		}
	}
	return info.Mode().Type()
}

// ignored reports whether a file is hidden, or was left by an editor or by version control.
func ignored(base string) bool {
	return base == "" || base[0] == '.' || base[0] == '#' || strings.HasSuffix(base, "~") || strings.HasSuffix(base, ",v") ||
		base == "CVS" || base == "RCS" || base == "SCCS"
}

// isModulefile reports whether a regular file is in Lua, or starts with the mark of one in Tcl.
func isModulefile(file string) bool {
	if modulefile.IsLua(file) {
		return true
	}
	// A listing does this for thousands of files, and os.Open would double its cost.
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var head [18]byte
	n, _ := unix.Read(fd, head[:])
	return HasMark(string(head[:max(n, 0)])) || HasMark(string(textfile.Decode(head[:max(n, 0)])))
}

// HasMark reports whether text starts as a modulefile in Tcl must.
func HasMark(text string) bool { return strings.HasPrefix(text, "#%Module") }
