// Package modulefile runs modulefiles, in Tcl or in Lua, and hands what they ask for to a Host.
//
// Both languages come down to the same Actions. What an action means for the
// environment, in each mode, is the Host's business.
package modulefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"sitebox/modules/environ"
	"sitebox/modules/shell"
	"sitebox/modules/tcl"
)

// The releases whose languages these readers answer as.
const (
	ModulesRelease = "5.2.0"
	LmodRelease    = "8.7"
)

// Mode is why a file is being run.
type Mode string

// The modes.
const (
	Loading   Mode = "load"
	Unloading Mode = "unload"
	Showing   Mode = "display"
	Helping   Mode = "help"
	Scanning  Mode = "whatis"
)

// Verb is a kind of Action.
type Verb uint8

// The verbs, each with its Args.
const (
	SetEnv      Verb = iota // variable, value
	PushEnv                 // variable, and a value unless it is to be unset; unloading brings back the old one
	UnsetEnv                // variable, and perhaps a value for it after unloading
	PrependPath             // variable, entries
	AppendPath              // variable, entries
	RemovePath              // variable, entries
	Alias                   // name, and a body unless it is to be removed
	Function                // as Alias
	Chdir                   // directory
	Code                    // text for the shell to run

	Load       // modules, each wanted
	TryLoad    // modules, each wanted if it exists
	LoadAny    // modules, one of them wanted
	DependsOn  // modules, each wanted for as long as this one is loaded
	AlwaysLoad // modules, each wanted for good
	Unload     // modules
	Switch     // perhaps the old module, and the new
	Purge      // nothing
	Prereq     // modules, one of them needed
	Conflict   // modules
	Family     // name
	Sticky     // in a modulefile nothing; in a .modulerc, modules
	Whatis     // text

	Symbol  // in a .modulerc: a name, and the module that it stands for
	Virtual // in a .modulerc: a name, and the file that it loads
	Hide    // in a .modulerc: modules
	Forbid  // in a .modulerc: modules
)

// Action is one thing that a file asks for.
type Action struct {
	Verb Verb
	Args []string
	// The rest is for paths. An empty Separator is a colon.
	Separator  string
	Duplicates bool
	Priority   int
}

// Act makes an Action.
func Act(verb Verb, args ...string) Action { return Action{Verb: verb, Args: args} }

// Host is the world as a file sees it.
type Host interface {
	Do(Action) error
	// Env returns the environment as it now is. The caller leaves it unchanged.
	Env() environ.Map
	// Loaded returns the loaded modules that spec names, or all of them if it is empty.
	Loaded(spec string) []string
	// Available returns the module that loading spec would load, or "".
	Available(spec string) string
	// Shadowed returns the next file on MODULEPATH, after file, that has the same full name, or "".
	Shadowed(name, file string) string
}

// Run is one run of one file.
type Run struct {
	File string
	// Name is the module's full name, and Asked the one that led to it. For a .modulerc, Name is its directory's.
	Name, Asked string
	Mode        Mode
	// Command is the verb that the user typed.
	Command string
	Shell   shell.Dialect
	Host    Host
	// Messages takes what the file says. When Showing it takes each command too, and when Helping the help.
	Messages io.Writer
	// inherited counts the files that have led to this one by inherit.
	inherited int
}

// Refusal is a file's own decision to go no further.
type Refusal struct {
	Reason string
	// Skip means that nothing has gone wrong, and Stop that no later module is to be tried.
	Skip, Stop bool
}

func (r *Refusal) Error() string { return r.Reason }

// IsLua tells a file's language, and so whose rules apply to its module: Lmod's or Environment Modules'.
func IsLua(file string) bool { return strings.HasSuffix(file, ".lua") }

// ShortName returns a module's name without its version.
func ShortName(name string) string {
	if i := strings.LastIndexByte(name, '/'); i > 0 {
		return name[:i]
	}
	return name
}

// Execute runs the file. An error names the file and the line.
func (r *Run) Execute() error {
	text, err := tcl.ReadScript(r.File)
	if cause, is := errors.AsType[*fs.PathError](err); is {
		err = cause.Err
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot read %s: %w", r.File, err)
	case IsLua(r.File):
		return r.lua(text)
	}
	return r.tcl(text)
}

// each does a verb for every argument by itself.
func (r *Run) each(verb Verb, args []string) error {
	for _, arg := range args {
		if err := r.Host.Do(Act(verb, arg)); err != nil {
			return err
		}
	}
	return nil
}

// inDirectory spells out a name that a .modulerc gives relative to itself, as ./1.0 or /1.0.
func (r *Run) inDirectory(name string) string {
	if version, is := strings.CutPrefix(strings.TrimPrefix(name, "."), "/"); is {
		return r.Name + "/" + version
	}
	return name
}

// symbols gives a module more versions.
func (r *Run) symbols(module string, versions []string) error {
	module = r.inDirectory(module)
	for _, version := range versions {
		if err := r.Host.Do(Act(Symbol, ShortName(module)+"/"+version, module)); err != nil {
			return err
		}
	}
	return nil
}

// sourceScript does what sourcing a shell script does. Unloading goes by the record of that, and runs nothing.
func (r *Run) sourceScript(shellName string, argv []string) error {
	if r.Mode != Loading && r.Mode != Showing {
		return nil
	}
	actions, err := Source(shellName, argv, r.Host.Env())
	for _, a := range actions {
		if err == nil && (a.Verb != Function || r.Shell.Name() == "bash") {
			err = r.Host.Do(a)
		}
	}
	return err
}
