package session

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/internal/getopt"
	"sitebox/modules/environ"
	mf "sitebox/modules/modulefile"
	"sitebox/modules/tree"
)

func (s *Session) run(r *record, mode mf.Mode, host mf.Host, messages io.Writer) error {
	if mode == mf.Loading {
		if s.runs++; s.runs > maxRuns {
			return fmt.Errorf("stopped after %d modulefiles: do they load and unload each other for ever?", maxRuns)
		}
	}
	run := mf.Run{File: r.file, Name: r.name, Asked: r.asked, Mode: mode, Command: s.Command, Shell: s.Shell, Host: host, Messages: messages}
	return run.Execute()
}

// observer is the host of a file that must change nothing. The file sees its own edits, in a copy of the environment.
type observer struct {
	*Session
	copy    *Session
	r       *record
	actions []mf.Action
}

func (s *Session) observer(r *record) *observer {
	o := &observer{Session: s, r: &record{file: r.file}, copy: &Session{Options: Options{Shell: s.Shell}}}
	o.copy.env = maps.Clone(s.env)
	return o
}

func (o *observer) Env() environ.Map { return o.copy.env }

func (o *observer) Do(a mf.Action) error {
	if len(o.actions) > 2*maxSteps {
		return errors.New("stopped after too many commands: does it loop for ever?")
	}
	if o.actions = append(o.actions, a); isEdit(a) {
		return o.copy.edit(o.r, a)
	}
	return nil
}

// Inspect runs a module's file in a mode that changes nothing, and returns what it asked for.
func (s *Session) Inspect(m tree.Module, mode mf.Mode, messages io.Writer) ([]mf.Action, error) {
	r := &record{name: m.Name, file: m.File, asked: m.Name}
	host := s.observer(r)
	err := s.run(r, mode, host, messages)
	if _, refused := errors.AsType[*mf.Refusal](err); refused {
		err = nil
	}
	return host.actions, err
}

// Resolve returns the module that spec stands for. If there is none, the error says what may have been meant.
func (s *Session) Resolve(spec string) (tree.Module, error) {
	m, err := s.Tree.Resolve(s.Dirs(), spec)
	if errors.Is(err, tree.ErrNotFound) {
		err = notFound{s, s.Dirs(), spec}
	}
	return m, err
}

// notFound puts off its search for advice until someone reads it.
type notFound struct {
	s    *Session
	dirs []string
	spec string
}

func (notFound) Unwrap() error { return tree.ErrNotFound }

func (e notFound) Error() string {
	return fmt.Sprintf("there is no module %q: %s", e.spec, e.advice())
}

func (e notFound) advice() string {
	if tree.IsPath(e.spec) {
		return "a modulefile in Tcl starts with #%Module, and the name of one in Lua ends in .lua"
	}
	var names, versions []string
	for _, dir := range e.dirs {
		file := filepath.Join(dir, e.spec)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return file + " cannot be read, or its first line does not start with #%Module"
		}
		entries, _ := e.s.Tree.List(dir, tree.Filter{})
		for _, entry := range entries {
			names = append(names, mf.ShortName(entry.Name), entry.Name)
			if tree.Matches(entry.Name, mf.ShortName(e.spec)) && !slices.Contains(versions, entry.Name) {
				versions = append(versions, entry.Name)
			}
		}
	}
	nearest := getopt.Nearest(e.spec, names)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), strings.ToLower(e.spec)) }); i >= 0 {
		nearest = names[i]
	}
	switch {
	case len(e.dirs) == 0:
		return "MODULEPATH is empty; add a directory with `module use DIR`"
	case len(versions) > 0:
		return "there is " + strings.Join(versions[max(len(versions)-8, 0):], ", ")
	case nearest != "":
		return "did you mean " + nearest + "?"
	}
	return "`module avail` lists them, and `module spider` those that another module unlocks"
}
