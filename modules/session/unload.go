package session

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
)

// Unload unloads each module that is loaded, after the Tcl modules that cannot do without it.
func (s *Session) Unload(specs ...string) (err error) {
	for _, spec := range specs {
		s.inactive = slices.DeleteFunc(s.inactive, func(name string) bool { return name == spec || mf.ShortName(name) == spec })
		err = errors.Join(err, s.operate(func() error {
			r := s.last(spec)
			if r == nil {
				return nil
			} else if r.sticky && !s.Force {
				return s.keepSticky(r)
			}
			for _, dependant := range slices.Backward(s.dependants(r)) {
				s.notef("unloading %s, which needs %s", dependant.name, r.name)
				if err := s.unload(dependant); err != nil {
					return err
				}
			}
			return s.unload(r)
		}))
	}
	return err
}

// keepSticky declines to unload r. Lmod does not count that as a failure.
func (s *Session) keepSticky(r *record) error {
	err := fmt.Errorf("%s is sticky: unload it with --force", r.name)
	if r.isLua() {
		s.notef("%v", err)
		return nil
	}
	return err
}

// Purge unloads all but the sticky modules. If none is left, it puts back what they had replaced.
func (s *Session) Purge() error {
	s.inactive = nil
	if err := s.operate(s.unloadAll); err != nil {
		return err
	}
	if s.inactive = nil; len(s.loaded) > 0 {
		s.notef("still loaded, being sticky: %s (--force unloads them too)", strings.Join(s.Loaded(""), " "))
	} else {
		s.originals.restore(s.env)
	}
	return nil
}

func (s *Session) unloadAll() error {
	for _, r := range slices.Backward(slices.Clone(s.loaded)) {
		if s.Force || !r.sticky && !s.isNeeded(r, func(other *record) bool { return other.sticky }) {
			if _, err := s.remove(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// meets reports whether r would do for a step that requires a module.
func (r *record) meets(t step) bool {
	return t.kind == stepRequires && (t.name == r.name || slices.ContainsFunc(strings.Fields(t.value), r.answersTo))
}

// isNeeded reports whether r meets a requirement of any of the modules that count.
func (s *Session) isNeeded(r *record, counts func(*record) bool) bool {
	return slices.ContainsFunc(slices.Concat(s.loaded, s.loading), func(other *record) bool {
		return other != r && counts(other) && slices.ContainsFunc(other.steps, r.meets)
	})
}

// dependants returns, in order, the Tcl modules that would lack something if r and they were gone. Lmod leaves its own be.
func (s *Session) dependants(r *record) []*record {
	going := []*record{r}
	for _, other := range s.loaded {
		lost := func(t step) bool {
			return slices.ContainsFunc(going, func(g *record) bool { return g.meets(t) }) &&
				!slices.ContainsFunc(s.loaded, func(l *record) bool { return l != other && l.meets(t) && !slices.Contains(going, l) })
		}
		if other != r && !other.isLua() && !s.Manual && slices.ContainsFunc(other.steps, lost) {
			going = append(going, other)
		}
	}
	return going[1:]
}

// unload removes a module, and then the modules that were there only for it.
func (s *Session) unload(r *record) error {
	steps := slices.Clone(r.steps)
	brought, err := s.remove(r)
	if err != nil {
		return err
	}
	for _, spec := range brought {
		if other := s.last(spec); other != nil {
			other.auto = true
			steps = append(steps, step{kind: stepRequires, name: other.name})
		}
	}
	for _, other := range slices.Backward(slices.Clone(s.loaded)) {
		if other.auto && !other.sticky && slices.ContainsFunc(steps, other.meets) && !s.isNeeded(other, func(*record) bool { return true }) {
			if err := s.unload(other); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove undoes one module, if it is still loaded. It first runs the file, for what that says and does on
// unloading, and returns the modules which the file says that it brought and the record does not.
func (s *Session) remove(r *record) (brought []string, err error) {
	if !slices.Contains(s.loaded, r) {
		return nil, nil
	}
	host := s.observer(r)
	err = s.run(r, mf.Unloading, host, s.Messages)
	if _, refused := errors.AsType[*mf.Refusal](err); refused && !s.Force {
		return nil, fmt.Errorf("cannot unload %s: %w (--force overrides that)", r.name, err)
	} else if err != nil {
		s.notef("unloading %s all the same: %v", r.name, err)
	}
	for _, a := range host.actions {
		switch a.Verb {
		case mf.Code:
			s.code = append(s.code, s.Shell.Code(a.Args[0]))
		case mf.Load, mf.TryLoad:
			if r.isLua() || r.foreign {
				brought = append(brought, a.Args...)
			}
		}
	}
	if r.foreign {
		// With no record, take it that the file added all that it names.
		before := maps.Clone(s.env)
		defer func() { s.originals.disown(before, s.env) }()
		r.steps = host.r.steps
		for i, t := range r.steps {
			r.steps[i].held = t.kind == stepFront || t.kind == stepBack || t.kind == stepSet && t.held
		}
	}
	s.undo(r)
	s.loaded = slices.DeleteFunc(s.loaded, func(other *record) bool { return other == r })
	s.publish()
	return brought, nil
}
