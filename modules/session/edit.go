package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/shell"
)

// isEdit reports whether an action changes a variable or defines a command.
func isEdit(a mf.Action) bool { return a.Verb <= mf.Function }

func checkEdit(a mf.Action) error {
	switch name := a.Args[0]; {
	case a.Verb >= mf.Alias && !shell.IsCommand(name):
		return fmt.Errorf("%q cannot be the name of a command", name)
	case a.Verb < mf.Alias && !shell.IsVariable(name):
		return fmt.Errorf("%q cannot be the name of a variable", name)
	case slices.ContainsFunc(a.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }):
		return fmt.Errorf("the value of %s has a NUL in it", name)
	}
	return nil
}

// maxSteps bounds the changes that one modulefile makes.
const maxSteps = 5000

// edit carries out an action for which isEdit holds, and adds to r the steps that undo it.
func (s *Session) edit(r *record, a mf.Action) error {
	if err := checkEdit(a); err != nil {
		return err
	}
	name, hasValue := a.Args[0], len(a.Args) > 1
	value := strings.Join(a.Args[1:], cmp.Or(a.Separator, ":"))
	if len(r.steps) >= maxSteps || len(value)+len(s.env[name]) > 2*maxVariable {
		return fmt.Errorf("stopped at %s, after too many changes or too long a value: does it loop for ever?", name)
	}
	exact := s.inCatalogue(r.file)
	switch verb := a.Verb; {
	case verb == mf.PushEnv || exact && verb == mf.SetEnv || exact && verb == mf.UnsetEnv && !hasValue:
		old, set := s.env[name]
		rank := 0
		for _, earlier := range s.pushes(name) {
			rank = max(rank, earlier.rank+1)
		}
		r.steps = append(r.steps, step{kind: stepPush, name: name, value: old, held: set, rank: rank})
		s.assign(name, value, hasValue)
	case verb == mf.SetEnv:
		r.steps = append(r.steps, step{kind: stepSet, name: name})
		s.env[name] = value
	case verb == mf.UnsetEnv:
		if delete(s.env, name); hasValue {
			r.steps = append(r.steps, step{kind: stepSet, name: name, value: value, held: true})
		}
	case verb == mf.Alias || verb == mf.Function:
		t := step{kind: map[mf.Verb]stepKind{mf.Alias: stepAlias, mf.Function: stepFunction}[verb], name: name}
		if s.define(t, value); value != "" {
			r.steps = append(r.steps, t)
		}
	default:
		s.editPath(r, a, value)
	}
	return nil
}

func (s *Session) define(t step, body string) {
	if t.kind == stepAlias {
		s.code = append(s.code, s.Shell.Alias(t.name, body))
	} else {
		s.code = append(s.code, s.Shell.Function(t.name, body))
	}
}

func (s *Session) pushes(name string) []*step {
	return s.stepsWhere(func(t *step) bool { return t.kind == stepPush && t.name == name })
}

// wanting returns the steps by which modules want an entry in a path.
func (s *Session) wanting(name, entry string) []*step {
	return s.stepsWhere(func(t *step) bool {
		return t.value == entry && t.name == name && (t.kind == stepFront || t.kind == stepBack)
	})
}

// entries splits a path. An empty one has no entries, unless a module asked for the empty entry.
func (s *Session) entries(name, separator string) []string {
	value, set := s.env[name]
	if !set || value == "" && len(s.wanting(name, "")) == 0 {
		return nil
	}
	return strings.Split(value, separator)
}

func (s *Session) editPath(r *record, a mf.Action, value string) {
	name, separator := a.Args[0], cmp.Or(a.Separator, ":")
	path, entries := s.entries(name, separator), strings.Split(value, separator)
	if a.Verb == mf.PrependPath {
		slices.Reverse(entries)
	}
	for _, entry := range entries {
		same := func(other string) bool { return other == entry }
		if a.Verb == mf.RemovePath {
			path = slices.DeleteFunc(path, same)
			continue
		}
		t := step{kind: stepBack, name: name, value: entry, separator: separator, rank: a.Priority}
		t.held = a.Duplicates || !slices.Contains(path, entry)
		if !t.held && r.isLua() { // Lmod moves an entry that is already there
			path = slices.DeleteFunc(path, same)
		}
		at := len(path)
		if a.Verb == mf.PrependPath {
			t.kind, at = stepFront, s.outranking(name, path, a.Priority)
		}
		if t.held || r.isLua() {
			path = slices.Insert(path, at, entry)
		}
		r.steps = append(r.steps, t)
	}
	if _, set := s.env[name]; set || len(path) > 0 {
		s.assign(name, strings.Join(path, separator), len(path) > 0)
	}
}

// outranking counts the entries at the front of a path that were put there with a higher priority.
func (s *Session) outranking(name string, path []string, priority int) int {
	for i, entry := range path {
		if !slices.ContainsFunc(s.wanting(name, entry), func(t *step) bool { return t.rank > priority }) {
			return i
		}
	}
	return len(path)
}

// undo takes back the steps of a loaded module, latest first.
func (s *Session) undo(r *record) {
	for len(r.steps) > 0 {
		t := r.steps[len(r.steps)-1]
		var path []string
		if t.kind == stepFront || t.kind == stepBack {
			path = s.entries(t.name, t.separator)
		}
		r.steps = r.steps[:len(r.steps)-1]
		switch t.kind {
		case stepSet:
			s.assign(t.name, t.value, t.held)
		case stepPush:
			s.pop(t)
		case stepFront, stepBack:
			s.release(t, path)
		case stepAlias, stepFunction:
			s.define(t, "")
		}
	}
}

// pop brings back what a push covered or, if a later push covers it in turn, leaves that to the later one.
func (s *Session) pop(t step) {
	later := slices.DeleteFunc(s.pushes(t.name), func(other *step) bool { return other.rank < t.rank })
	if len(later) == 0 {
		s.assign(t.name, t.value, t.held)
		return
	}
	next := slices.MinFunc(later, func(a, b *step) int { return a.rank - b.rank })
	next.value, next.held = t.value, t.held
}

// release removes a step's entry from its path, or hands it to another step that wants it.
func (s *Session) release(t step, path []string) {
	first, last := slices.Index(path, t.value), -1
	for i, entry := range path {
		if entry == t.value {
			last = i
		}
	}
	if !t.held || first < 0 {
		return
	}
	if others := s.wanting(t.name, t.value); len(others) > 0 && first == last {
		others[0].held = true
		return
	}
	if t.kind == stepBack {
		first = last
	}
	path = slices.Delete(path, first, first+1)
	s.assign(t.name, strings.Join(path, t.separator), len(path) > 0)
}

// EditPath changes a path at the user's own word, so no module will take the change back.
func (s *Session) EditPath(a mf.Action) error {
	return s.attempt(func() error {
		modulePath := s.env["MODULEPATH"]
		if err := s.edit(&record{}, a); err != nil {
			return err
		}
		for _, entry := range a.Args[1:] {
			for _, t := range s.wanting(a.Args[0], entry) {
				t.held = false
			}
		}
		if s.env["MODULEPATH"] == modulePath {
			return s.checkSizes()
		}
		return s.operate(func() error { return s.followPath(slices.Clone(s.loaded)) })
	})
}
