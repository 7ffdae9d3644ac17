// Package environ holds an environment in the two shapes that modules need.
package environ

import (
	"maps"
	"slices"
	"strings"
)

// List is an environment as a process gets it. It keeps its order, and is cheap for a few edits.
type List []string

func (l List) index(name string) int {
	return slices.IndexFunc(l, func(entry string) bool {
		return len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name)
	})
}

// Has reports whether a variable is set.
func (l List) Has(name string) bool { return l.index(name) >= 0 }

// Get returns a variable's value, or "".
func (l List) Get(name string) string {
	if i := l.index(name); i >= 0 {
		return l[i][len(name)+1:]
	}
	return ""
}

// Set gives a variable a value.
func (l *List) Set(name, value string) {
	if i := l.index(name); i >= 0 {
		(*l)[i] = name + "=" + value
	} else {
		*l = append(*l, name+"="+value)
	}
}

// Map returns the same variables by name.
func (l List) Map() Map {
	m := make(Map, len(l))
	for _, entry := range l {
		if name, value, ok := strings.Cut(entry, "="); ok {
			m[name] = value
		}
	}
	return m
}

// Map is an environment by name.
type Map map[string]string

// List returns the same variables in the order of their names. It is never nil, which os/exec takes for our own.
func (m Map) List() List {
	list := make(List, 0, len(m))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list = append(list, name+"="+m[name])
	}
	return list
}

// Changed returns, sorted, the variables that m sets, changes or lacks, compared with before.
func (m Map) Changed(before Map) []string {
	var names []string
	for name, value := range m {
		if old, was := before[name]; !was || old != value {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, is := m[name]; !is {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
