package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/tree"
)

// Switch takes an old module and a new, or a new one alone in place of its loaded version.
func (s *Session) Switch(specs ...string) error {
	return s.operate(func() error {
		_, err := s.swap(specs, false)
		return err
	})
}

// swap returns the new module's name. The Tcl modules that needed the old one are loaded again after it.
func (s *Session) swap(specs []string, auto bool) (string, error) {
	if len(specs) != 1 && len(specs) != 2 {
		return "", errors.New("switch takes the new module, or the old and the new")
	}
	wanted := specs[len(specs)-1]
	m, err := s.Resolve(wanted)
	old := s.last(specs[0])
	if len(specs) == 1 {
		root, _, _ := strings.Cut(m.Name, "/")
		if old = s.last(mf.ShortName(m.Name)); old == nil {
			old = s.last(root)
		}
	}
	switch {
	case err != nil:
		return "", err
	case old == nil && m.IsLua() && len(specs) == 2:
		return "", fmt.Errorf("%s is not loaded: try `module load %s`", specs[0], wanted)
	case old == nil:
		return m.Name, s.load(m, wanted, auto)
	}
	dependants := s.dependants(old)
	for _, r := range slices.Backward(dependants) {
		if _, err := s.remove(r); err != nil {
			return "", err
		}
	}
	if err := s.unload(old); err != nil {
		return "", err
	}
	if err := s.load(m, wanted, auto); err != nil {
		return "", err
	}
	if err := s.loadAgain(dependants); err != nil {
		return "", err
	}
	// One of them may have brought the old module back, over the new.
	if old.name != m.Name && slices.Contains(s.Loaded(""), old.name) && len(dependants) > 0 {
		return "", fmt.Errorf("%s needs %s: unload it first, or switch with --no-auto", dependants[0].name, old.name)
	}
	return m.Name, nil
}

func (s *Session) loadAgain(records []*record) error {
	for _, r := range records {
		m, err := s.Resolve(r.name)
		if err != nil {
			m, err = s.Resolve(r.file) // its directory is no longer on MODULEPATH
			m.Name = r.name
		}
		if err == nil {
			err = s.load(m, r.asked, r.auto)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Reload unloads every module, and loads it again from its file as that now is.
func (s *Session) Reload() error {
	return s.operate(func() error {
		records := slices.Clone(s.loaded)
		for _, r := range slices.Backward(records) {
			if _, err := s.remove(r); err != nil {
				return err
			}
		}
		return s.loadAgain(records)
	})
}

// followPath makes hierarchies work, after MODULEPATH has changed. Each of the earlier Lua modules
// whose name no longer leads to its file is set aside, and each that was set aside is loaded if it now can be.
func (s *Session) followPath(earlier []*record) error {
	waiting := slices.Clone(s.inactive)
	stale := func(r *record) bool {
		if !r.isLua() || !slices.Contains(s.loaded, r) {
			return false
		}
		m, _ := s.Tree.Resolve(s.Dirs(), r.name)
		return m.File != r.file
	}
	// Either step may change MODULEPATH again. Both use something up, so this ends.
	for changed := true; changed; {
		changed = false
		for _, r := range slices.Backward(earlier) {
			if stale(r) {
				if err := s.unload(r); err != nil {
					return err
				}
				s.inactive, changed = slices.Insert(s.inactive, 0, r.asked), true
			}
		}
		for _, spec := range slices.Clone(s.inactive) {
			if m, err := s.Tree.Resolve(s.Dirs(), spec); err == nil && slices.Contains(s.inactive, spec) {
				s.inactive, changed = slices.DeleteFunc(s.inactive, func(other string) bool { return other == spec }), true
				s.revive(m, spec)
			}
		}
	}
	for _, spec := range s.inactive {
		if !slices.Contains(waiting, spec) {
			s.notef("%s is set aside until MODULEPATH offers it again", spec)
		}
	}
	return nil
}

func (s *Session) revive(m tree.Module, spec string) {
	if err := s.load(m, spec, false); err != nil {
		s.notef("%v", err)
	} else {
		s.notef("%s is loaded again, from %s", m.Name, m.Dir)
	}
}
