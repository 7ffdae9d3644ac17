// Package shell writes the code that carries a change of environment into the
// program that asked for it. Values are quoted so that they stay text; names
// are not, so callers check them with IsVariable and IsCommand.
package shell

import (
	"strings"
	"unicode"
)

// Family is a group of shells that share a syntax, as modulefiles name it.
type Family string

// The families.
const (
	Sh     Family = "sh"
	Csh    Family = "csh"
	Fish   Family = "fish"
	Python Family = "python"
)

// Names lists what Named accepts.
const Names = "sh, bash, ksh, zsh, csh, tcsh, fish, python"

// A Dialect returns whole statements, or "" for what its language cannot do.
type Dialect interface {
	Name() string
	Family() Family
	// Quote returns one word that stands for text.
	Quote(text string) string
	Set(variable, value string) string
	Unset(variable string) string
	// Alias and Function define a command whose body is code, or remove it if body is empty.
	Alias(name, body string) string
	Function(name, body string) string
	Chdir(dir string) string
	// Print writes a line on the caller's standard output.
	Print(line string) string
	// Code ends a piece of a modulefile's own code, so that another statement can follow.
	Code(code string) string
	// Status is the last statement, and tells the caller whether all went well.
	Status(ok bool) string
}

// Named returns the dialect of a shell, or nil.
func Named(name string) Dialect {
	switch name {
	case "sh", "bash", "ksh", "zsh":
		return posix(name)
	case "csh", "tcsh":
		return csh(name)
	case "fish":
		return fish{}
	case "python":
		return python{}
	}
	return nil
}

// IsVariable reports whether every shell takes name as a variable's.
func IsVariable(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && onlyWord(name, "")
}

// IsCommand reports whether name can be an alias's or a function's.
func IsCommand(name string) bool {
	return name != "" && name[0] != '-' && name[0] != '+' && onlyWord(name, ".+-:@")
}

// onlyWord reports whether s has only ASCII letters, digits, underscores and the characters of extra.
func onlyWord(s, extra string) bool {
	for i := range len(s) {
		c := s[i]
		if lower := c | 0x20; (lower < 'a' || lower > 'z') && (c < '0' || c > '9') && c != '_' && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return true
}

// Printable replaces the characters that would steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, text)
}

func either(ok bool, yes, no string) string {
	if ok {
		return yes
	}
	return no
}
