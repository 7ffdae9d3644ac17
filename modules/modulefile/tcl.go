package modulefile

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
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
}

func (r *Run) tcl(text string) error {
	var code strings.Builder
	t := &tclReader{r, tcl.New(r.Host.Env())}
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
		return "variable ?value?", plain(UnsetEnv)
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
		return "?text...?", func(args []string) error { return t.do(Act(Whatis, strings.Join(args, " "))) }
	case "source-sh":
		return "shell script ?argument...?", func(args []string) error {
			defer func() { t.in.SetArray("env", t.Host.Env()) }()
			return t.sourceScript(args[0], args[1:])
		}
	case "require-fullname":
		return "", func([]string) error { return t.requireFullName() }
	case "module-version":
		return "module version ?version...?", func(args []string) error { return t.symbols(args[0], args[1:]) }
	case "module-alias":
		return "name module", func(args []string) error { return t.do(Act(Symbol, t.inDirectory(args[0]), t.inDirectory(args[1]))) }
	case "module-hide", "hide-version":
		return "module ?module...?", named(Hide)
	case "module-forbid":
		return "module ?module...?", named(Forbid)
	case "module-tag", "add-property":
		return "name value ?value...?", t.tag
	case "extensions", "remove-property", "complete", "uncomplete", "module-verbosity", "module-log", "module-trace", "module-user":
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
	if a.Args = args; len(args) < 2 {
		return errors.New(name + " needs a variable and a value")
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
		case "-p", "--prepend", "-prepend":
		default:
			dirs = append(dirs, Directories(arg)...)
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

func (t *tclReader) question(name string) tcl.Command {
	ask := func(least, most int, usage string, answer func(args []string) string) tcl.Command {
		return tcl.Takes(least, most, name+" "+usage, func(_ *tcl.Interp, args []string) (string, error) { return answer(args), nil })
	}
	switch name {
	case "getenv":
		return ask(1, 3, "variable ?fallback?", func(args []string) string {
			if args[0] == "--return-value" && len(args) > 1 {
				args = args[1:]
			}
			if value, set := t.in.Array("env")[args[0]]; set {
				return value
			}
			return tcl.Arg(args, 1, "")
		})
	case "is-loaded":
		return ask(0, tcl.Many, "?module ...?", func(args []string) string {
			return tcl.Bool(len(args) == 0 && len(t.Host.Loaded("")) > 0 || slices.ContainsFunc(args, func(spec string) bool { return len(t.Host.Loaded(spec)) > 0 }))
		})
	case "is-avail":
		return ask(1, tcl.Many, "module ?module ...?", func(args []string) string {
			return tcl.Bool(slices.ContainsFunc(args, func(spec string) bool { return t.Host.Available(spec) != "" }))
		})
	case "is-used":
		return ask(1, 1, "directory", func(args []string) string {
			return tcl.Bool(slices.Contains(Directories(t.Host.Env()["MODULEPATH"]), filepath.Clean(args[0])))
		})
	case "uname":
		return ask(1, 1, "field", func(args []string) string { return tcl.Uname(args[0]) })
	case "versioncmp":
		return ask(2, 2, "version version", func(args []string) string { return strconv.Itoa(tcl.CompareDictionary(args[0], args[1])) })
	case "reportError", "reportWarning":
		return ask(1, 1, "message", func(args []string) string { fmt.Fprintln(t.Messages, args[0]); return "" })
	case "module-info":
		return tcl.Takes(1, 2, "module-info what ?value?", t.info)
	case "system":
		return tcl.Takes(1, tcl.Many, "system command", t.system)
	case "exit":
		return func(*tcl.Interp, []string) (string, error) {
			return "", tcl.Fatal(&Refusal{Reason: "refused, with exit", Stop: true})
		}
	}
	return nil
}

func (t *tclReader) info(_ *tcl.Interp, args []string) (string, error) {
	var facts []string // the answer, and then other words that count as it
	switch args[0] {
	case "mode":
		facts = []string{string(t.Mode)}
		if t.Mode == Unloading {
			facts = append(facts, "remove")
		}
		if t.Command == "switch" {
			facts = append(facts, "switch")
		}
	case "command":
		facts = []string{t.Command}
	case "name":
		facts = []string{t.Name}
	case "specified":
		facts = []string{t.Asked}
	case "shell":
		facts = []string{t.Shell.Name()}
	case "shelltype":
		facts = []string{string(t.Shell.Family())}
	case "type":
		facts = []string{"Tcl"}
	case "username":
		name, _ := identity()
		facts = []string{name}
	case "usergroups":
		if _, facts = identity(); len(args) == 1 {
			return tcl.List(facts...), nil
		}
	case "loaded":
		return tcl.List(t.Host.Loaded(tcl.Arg(args, 1, ""))...), nil
	case "version", "alias":
		return t.Host.Available(tcl.Arg(args, 1, "")), nil
	default:
		return "", tcl.Unsupported(strconv.Quote("module-info " + args[0]))
	}
	if len(args) == 1 {
		return facts[0], nil
	}
	return tcl.Bool(slices.Contains(facts, args[1])), nil
}

// identity returns the names of the user and of the user's groups.
func identity() (name string, groups []string) {
	me, err := user.Current()
	if err != nil {
		return "", nil
	}
	ids, _ := me.GroupIds()
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			groups = append(groups, group.Name)
		}
	}
	return me.Username, groups
}

func (t *tclReader) system(_ *tcl.Interp, args []string) (string, error) {
	if t.Mode != Loading && t.Mode != Unloading {
		return "0", nil
	}
	result, err := t.Host.Env().Run([]string{"/bin/sh", "-c", strings.Join(args, " ")}, "", true)
	fmt.Fprint(t.Messages, result.Stdout)
	return strconv.Itoa(result.Status), err
}
