// Package session loads and unloads modules in a copy of a shell's environment.
//
// Loading keeps a record, in the environment itself, of each step that a
// modulefile took. Unloading undoes the record, so it works after the file has
// changed or gone. Every operation happens whole or not at all.
//
// Lmod and Environment Modules disagree on prerequisites, families and second
// versions. A module follows the one whose language its file is in.
package session

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"sitebox/modules/environ"
	"sitebox/modules/modulefile"
	"sitebox/modules/shell"
	"sitebox/modules/tree"
)

// Options say how a Session works.
type Options struct {
	Shell shell.Dialect
	// Messages takes what modulefiles say, and notes on what was done unasked.
	Messages io.Writer
	// Command is the verb that the user typed.
	Command string
	// Catalogue is the directory of the cluster's modules. One of them replaces
	// its other versions, and unloading it brings back the values that it replaced.
	Catalogue string
	// Force overrides conflicts, missing prerequisites and stickiness. Manual leaves prerequisites to the user.
	Force, Manual bool
}

// Session is one command's view of a shell.
type Session struct {
	Options
	Tree *tree.Tree
	state
	start environ.Map
	// loading holds the modules whose files are running, outermost first.
	loading []*record
	runs    int
	// renewed holds the files of the modules that this command has loaded afresh.
	renewed []string
}

// state is all that an operation may change.
type state struct {
	env    environ.Map
	loaded []*record
	// inactive names the modules that wait for MODULEPATH to offer them again.
	inactive  []string
	originals originals
	// code is for the shell to run once its variables are set.
	code []string
}

// Open reads what env says is loaded.
func Open(env environ.Map, options Options) (*Session, error) {
	s := &Session{Options: options, Tree: tree.New(env), start: env}
	s.env = maps.Clone(env)
	return s, s.decode()
}

// Env returns the environment as it now is.
func (s *Session) Env() environ.Map { return s.env }

// Code returns the statements that bring the shell up to date.
func (s *Session) Code() string {
	s.encode()
	var b strings.Builder
	for _, name := range s.env.Changed(s.start) {
		if value, set := s.env[name]; set {
			b.WriteString(s.Shell.Set(name, value))
		} else {
			b.WriteString(s.Shell.Unset(name))
		}
	}
	return b.String() + strings.Join(s.code, "")
}

// Dirs returns the directories of MODULEPATH, each once.
func (s *Session) Dirs() []string {
	var dirs []string
	for _, dir := range modulefile.Directories(s.env["MODULEPATH"]) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Inactive returns the modules that were set aside when MODULEPATH changed.
func (s *Session) Inactive() []string { return s.inactive }

// Loaded returns the loaded modules that spec names, or all of them if it is empty.
func (s *Session) Loaded(spec string) []string {
	var names []string
	for _, r := range s.find(spec) {
		names = append(names, r.name)
	}
	return names
}

// Available returns the module that loading spec would load, or "".
func (s *Session) Available(spec string) string {
	m, _ := s.Tree.Resolve(s.Dirs(), spec)
	return m.Name
}

// Shadowed returns the next file on MODULEPATH, after file, that has the same full name, or "".
func (s *Session) Shadowed(name, file string) string {
	passed := false
	for _, dir := range s.Dirs() {
		m, err := s.Tree.Resolve([]string{dir}, name)
		if err == nil && m.Name == name && passed {
			return m.File
		}
		passed = passed || m.File == file
	}
	return ""
}

func (s *Session) find(spec string) []*record {
	pick := func(spec string) []*record {
		return slices.DeleteFunc(slices.Clone(s.loaded), func(r *record) bool { return spec != "" && !r.answersTo(spec) })
	}
	found := pick(spec)
	if len(found) == 0 && len(s.loaded) > 0 {
		if real := s.Available(spec); real != "" && !tree.Matches(real, spec) { // an alias
			return pick(real)
		}
	}
	return found
}

// last returns the latest loaded module that spec names, or nil.
func (s *Session) last(spec string) *record {
	if found := s.find(spec); len(found) > 0 && spec != "" {
		return found[len(found)-1]
	}
	return nil
}

func (s *Session) inCatalogue(file string) bool {
	return s.Catalogue != "" && strings.HasPrefix(file, s.Catalogue+"/")
}

func (s *Session) notef(format string, args ...any) { fmt.Fprintf(s.Messages, format+"\n", args...) }

// checkpoint returns a function that puts everything back as it is now. It may be called once.
func (s *Session) checkpoint() (rollBack func()) {
	saved := state{maps.Clone(s.env), slices.Clone(s.loaded), slices.Clone(s.inactive), maps.Clone(s.originals), slices.Clip(s.code)}
	records := map[*record]record{}
	for _, r := range slices.Concat(s.loaded, s.loading) {
		copied := *r
		copied.steps = slices.Clone(r.steps)
		records[r] = copied
	}
	return func() {
		s.state = saved
		for r, copied := range records {
			*r = copied
		}
	}
}

// attempt keeps what change does only if it succeeds.
func (s *Session) attempt(change func() error) error {
	rollBack := s.checkpoint()
	err := change()
	if err != nil {
		rollBack()
	}
	return err
}

// operate makes one of the user's changes to what is loaded, and all that follows from it.
func (s *Session) operate(change func() error) error {
	return s.attempt(func() error {
		before, earlier := maps.Clone(s.env), slices.Clone(s.loaded)
		if err := change(); err != nil {
			return err
		}
		if s.env["MODULEPATH"] != before["MODULEPATH"] {
			if err := s.followPath(earlier); err != nil {
				return err
			}
		}
		s.originals.note(before, s.env)
		return s.checkSizes()
	})
}

// maxVariable is the longest NAME=VALUE with which Linux starts a program.
const maxVariable = 128<<10 - 1

func (s *Session) checkSizes() error {
	s.encode()
	for name, value := range s.env {
		if len(name)+1+len(value) > maxVariable && value != s.start[name] {
			return fmt.Errorf("%s would be longer than 128 KiB, and no program could then start", name)
		}
	}
	return nil
}
