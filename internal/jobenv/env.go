// Package jobenv works out what a job finds around it: its variables, the names
// of its files, and the limits that it inherits.
//
// An environment is a list of NAME=value. No function here changes the list that it is given.
package jobenv

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// suppliedVariable lists the variables that a node gave a job without being
// asked, each with a checksum of its value. They suit that node and that job
// alone, so they are not passed on, unless the user has changed them since.
const suppliedVariable = "SITEBOX_SUPPLIED"

// Name returns the part of NAME=value before the sign.
func Name(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func named(variable, name string) bool {
	return strings.HasPrefix(variable, name) && (len(variable) == len(name) || variable[len(name)] == '=')
}

// Lookup returns the value of a variable. The last entry counts.
func Lookup(env []string, name string) (value string, ok bool) {
	for _, variable := range slices.Backward(env) {
		if named(variable, name) {
			return variable[min(len(name)+1, len(variable)):], true
		}
	}
	return "", false
}

// Set returns env with variables in place of any of the same names.
func Set(env []string, variables ...string) []string {
	all := slices.Concat(env, variables)
	last := make(map[string]int, len(all))
	for i, variable := range all {
		last[Name(variable)] = i
	}
	kept := all[:0]
	for i, variable := range all {
		if last[Name(variable)] == i {
			kept = append(kept, variable)
		}
	}
	return kept
}

// Unset returns env without the named variables.
func Unset(env []string, names ...string) []string {
	return without(env, func(variable string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return named(variable, name) })
	})
}

// Supply returns env with those of variables that it lacks, marked so that [Withdraw] can take them back.
func Supply(env []string, variables ...string) []string {
	list, _ := Lookup(env, suppliedVariable)
	marks := strings.Fields(list)
	var added []string
	for _, variable := range variables {
		if _, taken := Lookup(env, Name(variable)); !taken {
			added = append(added, variable)
			marks = append(marks, mark(variable))
		}
	}
	return Set(env, append(added, suppliedVariable+"="+strings.Join(marks, " "))...)
}

// Withdraw returns env without what [Supply] put there and nobody has changed.
func Withdraw(env []string) []string {
	list, _ := Lookup(env, suppliedVariable)
	marks := strings.Fields(list)
	return without(env, func(variable string) bool {
		name := Name(variable)
		return name == suppliedVariable || strings.Contains(list, name) && slices.Contains(marks, mark(variable))
	})
}

// Supplied reports whether a node once supplied the named variable, whatever it holds now.
func Supplied(env []string, name string) bool {
	list, _ := Lookup(env, suppliedVariable)
	return strings.Contains(" "+list, " "+name+":")
}

func mark(variable string) string {
	return fmt.Sprintf("%s:%08x", Name(variable), crc32.ChecksumIEEE([]byte(variable)))
}

func without(env []string, unwanted func(variable string) bool) []string {
	return slices.DeleteFunc(slices.Clone(env), unwanted)
}
