package modulefile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sitebox/modules/tcl"
)

// tclReader gives an interpreter the commands of Environment Modules.
type tclReader struct {
	*Run
	in *tcl.Interp
	// whatis holds what the file has said of itself.
	whatis []string
}

func (r *Run) tcl(text string) error {
	if err := r.checkFormat(text); err != nil {
		return err
	}
	var code strings.Builder
	t := &tclReader{Run: r, in: tcl.New(r.Host.Env())}
	defer t.in.Close()
	t.in.Host, t.in.Stdout, t.in.Stderr = t.command, &code, r.Messages
	t.in.Set("ModulesCurrentModulefile", r.File)
	t.in.Set("ModuleTool", "Modules")
	t.in.Set("ModuleToolVersion", ModulesRelease)

	_, err := t.in.EvalFile(r.File, text)
	if proc := map[Mode]string{Helping: "ModulesHelp", Showing: "ModulesDisplay"}[r.Mode]; proc != "" && t.in.Has(proc) {
		_, failure := t.in.Call(proc)
		err = cmp.Or(err, tcl.Locate(failure, r.File, text))
	}
	switch {
	case errors.Is(err, tcl.ErrBreak):
		return &Refusal{Reason: r.File + " refused, with break"}
	case err != nil && !errors.Is(err, tcl.ErrContinue):
		return err
	}
	if version := t.in.Get("ModulesVersion"); version != "" && filepath.Base(r.File)[0] == '.' {
		return r.symbols("./"+strings.TrimPrefix(version, r.Name+"/"), []string{"default"})
	}
	if code.Len() > 0 {
		return r.Host.Do(Act(Code, strings.TrimSuffix(code.String(), "\n")))
	}
	return nil
}

// checkFormat refuses a file whose mark asks for a later major release, as #%Module6 does.
func (r *Run) checkFormat(text string) error {
	rest, marked := strings.CutPrefix(text, "#%Module")
	major, _ := strconv.Atoi(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))])
	if marked && major > int(ModulesRelease[0]-'0') {
		return fmt.Errorf("%s:1: it is written for Environment Modules %d, and sitebox reads those for %s", r.File, major, ModulesRelease)
	}
	return nil
}

// command returns a command that does something, and is shown, or else one that answers a question.
func (t *tclReader) command(name string) tcl.Command {
	usage, run := t.action(name)
	if run == nil {
		return t.question(name)
	}
	// The usage gives the number of arguments: those without a question mark are needed.
	least, most := 0, len(strings.Fields(usage))
	for word := range strings.FieldsSeq(usage) {
		if word[0] != '?' {
			least++
		}
		if strings.Contains(word, "...") {
			most = tcl.Many
		}
	}
	return tcl.Takes(least, most, name+" "+usage, func(_ *tcl.Interp, args []string) (string, error) {
		if t.Mode == Showing {
			fmt.Fprintf(t.Messages, "%-15s %s\n", name, tcl.List(args...))
		}
		return "", run(args)
	})
}

// do carries out an action, and lets the file's env array see the outcome.
func (t *tclReader) do(a Action) error {
	err := t.Host.Do(a)
	switch {
	case a.Verb <= RemovePath:
		if value, set := t.Host.Env()[a.Args[0]]; set {
			t.in.Set("env("+a.Args[0]+")", value)
		} else {
			t.in.Unset("env(" + a.Args[0] + ")")
		}
	case Load <= a.Verb && a.Verb <= Family && a.Verb != Conflict:
		t.in.SetArray("env", t.Host.Env())
	}
	return err
}

func (t *tclReader) action(name string) (usage string, run func(args []string) error) {
	// plain passes the arguments on, and named drops the options among them first.
	plain := func(verb Verb) func([]string) error {
		return func(args []string) error { return t.do(Act(verb, args...)) }
	}
	named := func(verb Verb) func([]string) error {
		return func(args []string) error { return t.modules(verb, args) }
	}
	switch name {
	case "setenv":
		return "?--set-if-undef? variable value", t.setenv
	case "pushenv":
		return "variable value", plain(PushEnv)
	case "unsetenv":
		return "?--noop-on-unload? variable ?value?", t.unsetenv
	case "prepend-path", "append-path", "remove-path":
		return "variable value ?value...?", func(args []string) error { return t.path(name, args) }
	case "set-alias":
		return "name body", plain(Alias)
	case "unset-alias":
		return "name", plain(Alias)
	case "set-function":
		return "name body", plain(Function)
	case "unset-function":
		return "name", plain(Function)
	case "chdir":
		return "directory", plain(Chdir)
	case "module":
		return "verb ?argument...?", t.module
	case "prereq", "prereq-any", "depends-on-any":
		return "module ?module...?", named(Prereq)
	case "depends-on", "prereq-all":
		return "module ?module...?", named(DependsOn)
	case "always-load":
		return "module ?module...?", named(AlwaysLoad)
	case "conflict":
		return "module ?module...?", named(Conflict)
	case "family":
		return "name", plain(Family)
	case "module-whatis":
		return "?text...?", func(args []string) error {
			t.whatis = append(t.whatis, strings.Join(args, " "))
			return t.do(Act(Whatis, strings.Join(args, " ")))
		}
	case "source-sh":
		return "shell script ?argument...?", func(args []string) error {
			defer func() { t.in.SetArray("env", t.Host.Env()) }()
			t.in.CountProgram()
			return t.sourceScript(args[0], args[1:])
		}
	case "require-fullname":
		return "", func([]string) error { return t.requireFullName() }
	case "module-version":
		return "module version ?version...?", func(args []string) error { return t.symbols(args[0], args[1:]) }
	case "module-alias":
		return "name module", func(args []string) error { return t.do(Act(Symbol, t.inDirectory(args[0]), t.inDirectory(args[1]))) }
	case "module-virtual":
		return "name file", t.virtual
	case "module-hide", "hide-version":
		return "module ?module...?", ruled(named(Hide))
	case "module-forbid":
		return "module ?module...?", ruled(named(Forbid))
	case "module-tag", "add-property":
		return "name value ?value...?", ruled(t.tag)
	case "extensions", "remove-property", "complete", "uncomplete", "modulepath-label", "module-verbosity", "module-log", "module-trace", "module-user":
		return "?argument...?", func([]string) error { return nil } // they change no environment
	}
	return "", nil
}

func (r *Run) requireFullName() error {
	if r.Mode == Loading && r.Asked != r.Name {
		return &Refusal{Reason: "it must be asked for by its full name, " + r.Name}
	}
	return nil
}

func (t *tclReader) tag(args []string) error {
	switch {
	case len(args) < 2:
		return errors.New("a tag needs a module")
	case args[0] == "sticky" || args[0] == "super-sticky":
		return t.modules(Sticky, args[1:])
	case args[0] == "lmod" && args[1] == "sticky":
		return t.do(Act(Sticky))
	}
	return nil
}

func (t *tclReader) setenv(args []string) error {
	if args[0] == "--set-if-undef" && len(args) == 3 {
		if _, set := t.Host.Env()[args[1]]; set {
			return nil
		}
		args = args[1:]
	}
	if len(args) != 2 {
		return errors.New(`wrong # args: should be "setenv variable value": put quotes round a value that has spaces`)
	}
	return t.do(Act(SetEnv, args...))
}

func (t *tclReader) unsetenv(args []string) error {
	if (args[0] == "--noop-on-unload" || args[0] == "--unset-on-unload") && len(args) > 1 {
		args = args[1:2]
	}
	return t.do(Act(UnsetEnv, args[:min(len(args), 2)]...))
}

// atHome spells out a leading ~/ in each entry of a path, as the shell does for Environment Modules.
func (t *tclReader) atHome(list string) string {
	home := t.Host.Env()["HOME"]
	if home == "" {
		return list
	}
	return strings.ReplaceAll(":"+list, ":~/", ":"+strings.TrimSuffix(home, "/")+"/")[1:]
}

func (t *tclReader) path(name string, args []string) error {
	a := Action{Verb: map[string]Verb{"prepend-path": PrependPath, "append-path": AppendPath, "remove-path": RemovePath}[name]}
	for ; len(args) > 2 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch option, value, joined := strings.Cut(args[0], "="); {
		case option == "--delim" && joined:
			a.Separator = value
		case option == "--delim" || option == "-d" || option == "-delim":
			a.Separator, args = args[1], args[1:]
		case option == "--duplicates":
			a.Duplicates = true
		case option != "--ignore-refcount" && option != "--noop-on-unload":
			return tcl.Unsupported("the option " + option + " of " + name)
		}
	}
	if len(args) == 3 && filepath.IsAbs(args[1]) { // in files written for Lmod, a number after the entry is its priority
		if priority, err := strconv.Atoi(args[2]); err == nil {
			a.Priority, args = priority, args[:2]
		}
	}
	if len(args) < 2 {
		return errors.New(name + " needs a variable and a value")
	}
	for _, arg := range args {
		a.Args = append(a.Args, t.atHome(arg))
	}
	return t.do(a)
}

// modules does a verb whose arguments name modules, with options among them.
func (t *tclReader) modules(verb Verb, args []string) error {
	var names []string
	for _, arg := range args {
		switch {
		case arg == "--optional" && verb == Prereq:
			return nil
		case arg == "--optional":
			verb = TryLoad
		case slices.Contains([]string{"--soft", "--hard", "--hidden-loaded", "--not-req", "--auto", "--silent", "-s"}, arg):
		case strings.HasPrefix(arg, "-"):
			return tcl.Unsupported("the option " + arg)
		case strings.HasPrefix(arg, "@") && len(names) > 0:
			names[len(names)-1] += arg
		case verb >= Sticky:
			names = append(names, t.inDirectory(arg))
		default:
			names = append(names, arg)
		}
	}
	return t.do(Act(verb, names...))
}

func (t *tclReader) module(args []string) error {
	verb, known := map[string]Verb{
		"load": Load, "add": Load, "try-load": TryLoad, "try-add": TryLoad, "load-any": LoadAny, "add-any": LoadAny,
		"unload": Unload, "rm": Unload, "remove": Unload, "del": Unload, "switch": Switch, "swap": Switch, "purge": Purge,
		"use": PrependPath, "unuse": RemovePath,
	}[args[0]]
	switch {
	case args[0] == "whatis" && t.Mode == Helping: // Intel's files give their description as their help
		fmt.Fprintln(t.Messages, strings.Join(t.whatis, "\n"))
		return nil
	case args[0] == "help" && t.Mode == Helping:
		fmt.Fprintf(t.Messages, "See also `module %s`.\n", strings.Join(args, " "))
		return nil
	case !known:
		return tcl.Unsupported(strconv.Quote("module "+args[0]) + " in a modulefile")
	case verb >= Load:
		return t.modules(verb, args[1:])
	}
	dirs := []string{"MODULEPATH"}
	for _, arg := range args[1:] {
		switch arg {
		case "-a", "--append", "-append":
			verb = AppendPath
		case "-p", "--prepend", "-prepend", "--remove-on-unload":
		default:
			if strings.HasPrefix(arg, "--") {
				return tcl.Unsupported("the option " + arg + " of module " + args[0])
			}
			dirs = append(dirs, Directories(t.atHome(arg))...)
		}
	}
	return t.do(Act(verb, dirs...))
}

// Directories returns the entries of a list for MODULEPATH, made absolute.
func Directories(list string) []string {
	var dirs []string
	for dir := range strings.SplitSeq(list, ":") {
		if abs, err := filepath.Abs(dir); dir != "" && err == nil {
			dirs = append(dirs, abs)
		}
	}
	return dirs
}
