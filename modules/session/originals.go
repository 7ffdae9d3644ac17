package session

import "sitebox/modules/environ"

// originals holds what variables were before any module touched them.
//
// Unloading one module does as the tools that its file was written for do: a
// variable that it set ends up unset, and an entry that it removed stays away.
// Purge goes further, and puts back each original that the user has not changed since.
type originals map[string]original

type original struct {
	value string
	set   bool
	// latest is a digest of the value as modules left it, or "" once someone else has changed it.
	latest string
}

func digest(env environ.Map, name string) string {
	value, set := env[name]
	return hash(flag(set) + value)
}

// note takes in what modules made of an environment.
func (all originals) note(before, after environ.Map) {
	for _, name := range after.Changed(before) {
		if isBookkeeping(name) {
			continue
		}
		o, known := all[name]
		if !known {
			o.value, o.set = before[name]
		}
		if !known || o.latest == digest(before, name) {
			o.latest = digest(after, name)
		} else {
			o = original{}
		}
		all[name] = o
	}
}

// disown forgets the originals of the variables that differ, which are not known after all.
func (all originals) disown(before, after environ.Map) {
	for _, name := range after.Changed(before) {
		all[name] = original{}
	}
}

// restore puts back into env the originals that are still good, and forgets all.
func (all originals) restore(env environ.Map) {
	for name, o := range all {
		switch {
		case o.latest != digest(env, name):
		case o.set:
			env[name] = o.value
		default:
			delete(env, name)
		}
	}
	clear(all)
}
