package tree

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/modules/environ"
	"sitebox/modules/modulefile"
	"sitebox/modules/shell"
)

// rules is what the .modulerc and .version files of one directory say. It is their modulefile.Host.
type rules struct {
	env     environ.Map
	symbols map[string]string
	// virtual holds the file of each module that has none under its own name.
	virtual map[string]string
	// marked holds the modules that are hidden, forbidden and sticky.
	marked map[modulefile.Verb][]string
	err    error
}

func (r *rules) Env() environ.Map             { return r.env }
func (*rules) Loaded(string) []string         { return nil }
func (*rules) Available(string) string        { return "" }
func (*rules) Shadowed(string, string) string { return "" }

func (r *rules) Do(a modulefile.Action) error {
	switch a.Verb {
	case modulefile.Symbol:
		r.symbols[a.Args[0]] = a.Args[1]
	case modulefile.Virtual:
		r.virtual[a.Args[0]] = a.Args[1]
	default:
		r.marked[a.Verb] = append(r.marked[a.Verb], a.Args...)
	}
	return nil
}

// read runs those of files that exist, which speak of the module name. The key stands for them from then on.
func (t *Tree) read(key, name string, files func() []string) *rules {
	if r := t.rules[key]; r != nil {
		return r
	}
	r := &rules{env: t.env, symbols: map[string]string{}, virtual: map[string]string{}, marked: map[modulefile.Verb][]string{}}
	t.rules[key] = r
	for _, file := range files() {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && isModulefile(file) {
			run := modulefile.Run{File: file, Name: name, Mode: modulefile.Loading, Shell: shell.Named("sh"), Host: r, Messages: io.Discard}
			r.err = cmp.Or(r.err, run.Execute())
		}
	}
	return r
}

// rulesOf returns the rules in the directory of a name, or in dir itself if name is empty.
func (t *Tree) rulesOf(dir, name string) *rules {
	place := filepath.Join(dir, name)
	return t.read(place, name, func() []string {
		return []string{place + "/.version", place + "/.modulerc", place + "/.modulerc.lua"}
	})
}

// personal returns the rules of the user, and those that the environment names.
func (t *Tree) personal() *rules {
	return t.read("", "", func() []string {
		files := strings.Split(t.env["MODULERCFILE"]+":"+t.env["LMOD_MODULERC"]+":"+t.env["LMOD_MODULERCFILE"], ":")
		return append(files, t.env["HOME"]+"/.modulerc", t.env["HOME"]+"/.modulerc.lua")
	})
}

// layers are the rules that apply to a name. Later ones win.
type layers []*rules

// along returns the rules of each directory on the way to a name, and then the user's.
func (s *search) along(dir, name string) layers {
	all := layers{s.rulesOf(dir, "")}
	for i, c := range name {
		if c == '/' {
			all = append(all, s.rulesOf(dir, name[:i]))
		}
	}
	all = append(all, s.personal())
	for _, r := range all {
		s.err = cmp.Or(s.err, r.err)
	}
	return all
}

func (l layers) symbol(name string) string {
	for _, r := range slices.Backward(l) {
		if target, is := r.symbols[name]; is {
			return target
		}
	}
	return ""
}

// virtual returns the virtual modules that are called name, or are versions of it.
func (l layers) virtual(name string) (found []Module) {
	for _, r := range slices.Backward(l) {
		for other, file := range r.virtual {
			if other == name || strings.HasPrefix(other, name+"/") {
				found = append(found, Module{Name: other, File: file})
			}
		}
	}
	return found
}

func (l layers) marks(verb modulefile.Verb, m Module) bool {
	return slices.ContainsFunc(l, func(r *rules) bool {
		return slices.ContainsFunc(r.marked[verb], func(spec string) bool { return spec == m.File || Matches(m.Name, spec) })
	})
}
