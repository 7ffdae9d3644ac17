package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/modules/catalogue"
	mf "sitebox/modules/modulefile"
	"sitebox/modules/tree"
)

// The limits on modules that load modules.
const (
	maxNesting = 100
	maxRuns    = 10_000
)

// Load loads each module in turn. After a failure it goes on to the rest, as Environment Modules does,
// unless all that it has met are Lua files: then, as in Lmod, nothing is loaded.
func (s *Session) Load(specs ...string) error {
	rollBack := s.checkpoint()
	var failures []error
	var anyLua, anyTcl bool
	for _, spec := range specs {
		m, err := s.Resolve(spec)
		if err == nil {
			anyLua, anyTcl = anyLua || m.IsLua(), anyTcl || !m.IsLua()
			err = s.operate(func() error { return s.load(m, spec, false) })
		}
		if failures = append(failures, err); err != nil {
			if refusal, is := errors.AsType[*mf.Refusal](err); is && refusal.Stop {
				break
			}
		}
	}
	err := errors.Join(failures...)
	if err != nil && anyLua && !anyTcl {
		rollBack()
	}
	return err
}

// loadSpec finds a module and loads it.
func (s *Session) loadSpec(spec string, auto bool) (name string, err error) {
	m, err := s.Resolve(spec)
	if err != nil {
		return "", err
	}
	return m.Name, s.load(m, spec, auto)
}

// displaces is a file's request to be run again from its start, once another member of its family has gone.
type displaces struct{ rival, by *record }

func (d displaces) Error() string { return "it is of the same family as " + d.rival.name }

// load loads a module, for the user or, if auto, only for other modules.
func (s *Session) load(m tree.Module, asked string, auto bool) error {
	named := func(r *record) bool { return r.name == m.Name }
	if slices.ContainsFunc(s.loading, named) {
		return nil // modules that load each other
	}
	if i := slices.IndexFunc(s.loaded, named); i >= 0 {
		// Lmod loads it afresh. Once is enough, or a web of dependencies would take for ever.
		if !m.IsLua() || auto || slices.Contains(s.renewed, m.File) {
			s.loaded[i].auto = s.loaded[i].auto && auto
			return nil
		}
		s.renewed = append(s.renewed, m.File)
	}
	err := s.attempt(func() error {
		rival := s.rivalOf(m)
		for {
			if err := s.displace(rival, m); err != nil {
				return err
			}
			r := &record{name: m.Name, file: m.File, asked: asked, auto: auto, sticky: m.Sticky}
			err := s.attempt(func() error { return s.apply(r) })
			again, is := errors.AsType[displaces](err)
			if !is || again.by != r || !slices.Contains(s.loaded, again.rival) {
				return err
			}
			rival = again.rival
		}
	})
	if refusal, is := errors.AsType[*mf.Refusal](err); is && refusal.Skip {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot load %s: %w", m.Name, err)
	}
	if path := catalogue.Missing(m.Dir, []string{m.Name})[m.Name]; path != "" {
		s.notef("%s is missing on this node, which has no %s. A job can ask for a node that has it: --constraint=module:%[1]s", m.Name, path)
	}
	return nil
}

// rivalOf returns the loaded version that m replaces, or nil. Tcl modules stand side by side, but for the catalogue's.
func (s *Session) rivalOf(m tree.Module) *record {
	for _, r := range s.loaded {
		if (m.IsLua() || s.inCatalogue(m.File)) && mf.ShortName(r.name) == mf.ShortName(m.Name) {
			return r
		}
	}
	return nil
}

func (s *Session) displace(rival *record, m tree.Module) error {
	if rival == nil {
		return nil
	}
	if rival.name != m.Name {
		s.notef("%s replaces %s", m.Name, rival.name)
	}
	return s.unload(rival)
}

// apply runs a module's file, and adds it to those that are loaded.
func (s *Session) apply(r *record) error {
	if strings.Contains(r.name+r.file, ":") {
		return errors.New("its path has a colon, which LOADEDMODULES cannot hold")
	}
	for _, other := range s.loaded {
		for _, t := range other.steps {
			if t.kind == stepConflict && r.answersTo(t.name) && !s.Force {
				return conflictError(other, r)
			}
		}
	}
	if len(s.loading) >= maxNesting {
		return fmt.Errorf("modules load each other more than %d deep", maxNesting)
	}
	s.loading = append(s.loading, r)
	err := s.run(r, mf.Loading, loader{s, r}, s.Messages)
	s.loading = s.loading[:len(s.loading)-1]
	s.loaded = append(s.loaded, r)
	s.inactive = slices.DeleteFunc(s.inactive, func(spec string) bool { return mf.ShortName(spec) == mf.ShortName(r.name) })
	s.publish()
	return err
}

func conflictError(loaded, wanted *record) error {
	return fmt.Errorf("it conflicts with %s, which is loaded: try `module switch %[1]s %s`", loaded.name, wanted.name)
}

// loader is the host of a file that is being loaded.
type loader struct {
	*Session
	r *record
}

func (l loader) Do(a mf.Action) error {
	if isEdit(a) {
		return l.edit(l.r, a)
	}
	switch a.Verb {
	case mf.Chdir:
		l.code = append(l.code, l.Shell.Chdir(a.Args[0]))
	case mf.Code:
		l.code = append(l.code, l.Shell.Code(a.Args[0]))
	case mf.Sticky:
		l.r.sticky = true
	case mf.Family:
		return l.family(a.Args[0])
	case mf.Prereq, mf.LoadAny:
		return l.requireAny(a.Args, a.Verb == mf.LoadAny || !l.r.isLua() && !l.Manual)
	case mf.Purge:
		return l.unloadAll()
	case mf.Switch:
		name, err := l.swap(a.Args, true)
		l.r.steps = append(l.r.steps, step{kind: stepRequires, name: name})
		return err
	case mf.Load, mf.TryLoad, mf.DependsOn, mf.AlwaysLoad, mf.Unload, mf.Conflict:
		for _, spec := range a.Args {
			if err := l.relate(a.Verb, spec); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l loader) relate(verb mf.Verb, spec string) error {
	switch {
	case verb == mf.TryLoad && l.Available(spec) == "":
	case verb == mf.Conflict:
		if other := l.last(spec); other != nil && !l.Force {
			return conflictError(other, l.r)
		}
		if !l.r.isLua() { // Lmod looks only at what is loaded now
			l.r.steps = append(l.r.steps, step{kind: stepConflict, name: spec})
		}
	case verb == mf.Unload:
		if other := l.last(spec); other != nil {
			return l.unload(other)
		}
	case verb == mf.AlwaysLoad || verb != mf.DependsOn && l.r.isLua():
		_, err := l.loadSpec(spec, false)
		return err
	default:
		return l.requireAny([]string{spec}, true)
	}
	return nil
}

// requireAny makes sure that one of specs is loaded, by loading the first that it can if it may.
func (l loader) requireAny(specs []string, mayLoad bool) error {
	require := func(name string) {
		l.r.steps = append(l.r.steps, step{kind: stepRequires, name: name, value: strings.Join(specs, " ")})
	}
	for _, spec := range specs {
		if other := l.last(spec); other != nil {
			require(other.name)
			return nil
		}
	}
	err := fmt.Errorf("it needs %s: load that first", strings.Join(specs, " or "))
	if mayLoad {
		err = nil
		for _, spec := range specs {
			name, failure := l.loadSpec(spec, true)
			if failure == nil {
				require(name)
				return nil
			}
			err = errors.Join(err, failure)
		}
	}
	if l.Force && err != nil {
		l.notef("%s: %v", l.r.name, err)
		return nil
	}
	return err
}

func (l loader) family(name string) error {
	for _, other := range l.loaded {
		switch {
		case !slices.Contains(other.steps, step{kind: stepFamily, name: name}):
		case l.r.isLua():
			return displaces{other, l.r}
		case !l.Force:
			return conflictError(other, l.r)
		}
	}
	l.r.steps = append(l.r.steps, step{kind: stepFamily, name: name})
	short, variable := mf.ShortName(l.r.name), "_FAMILY_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	second := mf.Act(mf.SetEnv, "MODULES"+variable, short)
	if l.r.isLua() {
		second = mf.Act(mf.SetEnv, "LMOD"+variable+"_VERSION", strings.TrimPrefix(l.r.name[len(short):], "/"))
	}
	if err := l.edit(l.r, mf.Act(mf.SetEnv, "LMOD"+variable, short)); err != nil {
		return err
	}
	return l.edit(l.r, second)
}
