package modulefile

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"sitebox/modules/shell"
	"sitebox/modules/tcl"
)

// action returns one of the functions that do something, or nil.
func (l *luaReader) action(name string) func(args []string) error {
	// needs checks for so many arguments that are text. It is how a nil from os.getenv is caught.
	needs := func(count int, run func(args []string) error) func([]string) error {
		return func(args []string) error {
			if len(args) < count {
				return fmt.Errorf("argument %d of %s must be text, not %s", len(args)+1, name, l.state.Get(len(args)+1).Type())
			}
			return run(args)
		}
	}
	exactly := func(count int, verb Verb) func([]string) error {
		return needs(count, func(args []string) error { return l.Host.Do(Act(verb, args[:count]...)) })
	}
	modules := func(verb Verb) func([]string) error {
		return needs(1, func(args []string) error { return l.Host.Do(Act(verb, args...)) })
	}
	switch name {
	case "setenv":
		return exactly(2, SetEnv)
	case "pushenv":
		return func(args []string) error {
			if l.state.Get(2) == lua.LFalse {
				return exactly(1, PushEnv)(args)
			}
			return exactly(2, PushEnv)(args)
		}
	case "unsetenv":
		return exactly(1, UnsetEnv)
	case "prepend_path":
		return needs(2, l.path(PrependPath))
	case "append_path":
		return needs(2, l.path(AppendPath))
	case "remove_path":
		return needs(2, l.path(RemovePath))
	case "set_alias":
		return exactly(2, Alias)
	case "unset_alias":
		return exactly(1, Alias)
	case "set_shell_function":
		return needs(2, l.shellFunction)
	case "unset_shell_function":
		return needs(1, func(args []string) error { return l.shellFunction(args[:1]) })
	case "load":
		return modules(Load)
	case "try_load":
		return modules(TryLoad)
	case "load_any", "depends_on_any":
		return modules(LoadAny)
	case "depends_on":
		return modules(DependsOn)
	case "always_load":
		return modules(AlwaysLoad)
	case "unload", "always_unload":
		return modules(Unload)
	case "purge":
		return exactly(0, Purge)
	case "prereq":
		return needs(1, func(args []string) error { return l.each(Prereq, args) })
	case "prereq_any":
		return modules(Prereq)
	case "conflict":
		return modules(Conflict)
	case "family":
		return exactly(1, Family)
	case "whatis":
		return exactly(1, Whatis)
	case "help":
		return l.help
	case "execute":
		return l.execute
	case "source_sh":
		return needs(2, func(args []string) error {
			l.budget.left -= programCost
			return l.sourceScript(args[0], strings.Split(strings.TrimSpace(args[1]), " "))
		})
	case "inherit":
		return func([]string) error { return l.inherit() }
	case "requireFullName":
		return func([]string) error { return l.requireFullName() }
	case "module_version":
		return needs(2, func(args []string) error { return l.symbols(args[0], args[1:]) })
	case "module_alias":
		return exactly(2, Symbol)
	case "hide_version", "hide_modulefile":
		return modules(Hide)
	case "add_property":
		return func(args []string) error {
			if slices.Equal(args, []string{"lmod", "sticky"}) {
				return l.Host.Do(Act(Sticky))
			}
			return nil
		}
	case "remove_property", "extensions", "complete", "uncomplete", "haveDynamicMPATH":
		return func([]string) error { return nil } // they change no environment
	}
	return nil
}

// inherit runs the file that this one hides, as a part of this module.
func (l *luaReader) inherit() error {
	next := *l.Run
	if next.File = l.Host.Shadowed(l.Name, l.File); next.File == "" {
		return fmt.Errorf("there is nothing to inherit: no later directory of MODULEPATH has %s", l.Name)
	}
	if next.inherited++; next.inherited > maxInherited {
		return fmt.Errorf("stopped at %d inherited files: do they inherit for ever?", maxInherited)
	}
	l.budget.left -= programCost
	return next.Execute()
}

func (l *luaReader) path(verb Verb) func([]string) error {
	return func(args []string) error {
		return l.Host.Do(Action{
			Verb: verb, Args: args[:2],
			Separator: tcl.Arg(args, 2, lua.LVAsString(l.option("delim"))),
			Priority:  int(lua.LVAsNumber(l.option("priority"))),
		})
	}
}

// shellFunction takes a name, a body for bash, and one for csh, where it becomes an alias.
func (l *luaReader) shellFunction(args []string) error {
	if l.Shell.Family() == shell.Csh {
		return l.Host.Do(Act(Alias, args[0], tcl.Arg(args, 2, "")))
	}
	return l.Host.Do(Act(Function, args[0], tcl.Arg(args, 1, "")))
}

func (l *luaReader) help(texts []string) error {
	if l.Mode == Helping {
		l.say(strings.Join(texts, "\n") + "\n")
	}
	return nil
}

func (l *luaReader) execute([]string) error {
	code, modes := l.option("cmd"), l.option("modeA")
	list, isList := modes.(*lua.LTable)
	if code.Type() != lua.LTString || !isList {
		return errors.New(`execute takes {cmd="...", modeA={"load"}}`)
	}
	for i := range list.Len() {
		if mode := list.RawGetInt(i + 1).String(); mode == string(l.Mode) || mode == "all" {
			return l.Host.Do(Act(Code, code.String()))
		}
	}
	return nil
}

func (l *luaReader) say(text string) {
	l.budget.left -= messageCost + len(text)
	fmt.Fprint(l.Messages, text)
}

// question returns one of the functions that are not shown, or nil.
func (l *luaReader) question(name string) lua.LGFunction {
	if fact, is := l.fact(name); is {
		return func(*lua.LState) int { return l.give(lua.LString(fact)) }
	}
	text := func(answer func(first string) string) lua.LGFunction {
		return func(state *lua.LState) int { return l.give(lua.LString(answer(state.CheckString(1)))) }
	}
	test := func(answer func(first string) bool) lua.LGFunction {
		return func(state *lua.LState) int { return l.give(lua.LBool(answer(state.OptString(1, "\x00")))) }
	}
	switch name {
	case "pathJoin":
		return l.pathJoin
	case "isDir", "isFile":
		return test(func(file string) bool {
			info, err := os.Stat(file)
			return err == nil && info.IsDir() == (name == "isDir")
		})
	case "isloaded":
		return test(func(spec string) bool { return len(l.Host.Loaded(spec)) > 0 })
	case "isPending":
		return test(func(spec string) bool { return l.Mode == Loading && (spec == l.Name || spec == ShortName(l.Name)) })
	case "colorize":
		return func(*lua.LState) int {
			return l.give(lua.LString(strings.Join(l.strings()[min(len(l.strings()), 1):], "")))
		}
	case "isAvail":
		return test(func(spec string) bool { return l.Host.Available(spec) != "" })
	case "userInGroup", "userInGroups":
		return test(func(string) bool {
			me, groups := identity()
			return me == "root" || slices.ContainsFunc(l.strings(), func(group string) bool { return slices.Contains(groups, group) })
		})
	case "convertToCanonical":
		return text(Canonical)
	case "atleast", "between":
		return text(func(module string) string {
			return module + "@" + l.state.CheckString(2) + ":" + l.state.OptString(3, "")
		})
	case "latest":
		return text(func(module string) string { return module + "/latest" })
	case "subprocess", "capture":
		return text(func(command string) string { return l.shell(command).Stdout })
	case "splitFileName":
		return func(state *lua.LState) int {
			dir, file := path.Split(state.CheckString(1))
			return l.give(lua.LString(dir), lua.LString(file))
		}
	case "hierarchyA":
		return l.hierarchy
	case "LmodMessage", "LmodWarning", "LmodError", "LmodBreak":
		return func(*lua.LState) int { l.check(l.message(name)); return 0 }
	}
	return nil
}

func (l *luaReader) fact(name string) (string, bool) {
	switch name {
	case "myModuleName":
		return ShortName(l.Name), true
	case "myModuleVersion":
		return strings.TrimPrefix(l.Name[len(ShortName(l.Name)):], "/"), true
	case "myModuleFullName":
		return l.Name, true
	case "myModuleUsrName":
		return l.Asked, true
	case "myFileName":
		return l.File, true
	case "myShellName":
		return l.Shell.Name(), true
	case "myShellType":
		return string(l.Shell.Family()), true
	case "LmodVersion":
		return LmodRelease, true
	case "mode":
		if l.Mode == Showing {
			return "show", true
		}
		return string(l.Mode), true
	}
	return "", false
}

func (l *luaReader) message(kind string) error {
	text := strings.Join(l.strings(), "")
	switch {
	case l.Mode == Scanning:
	case kind == "LmodError" && l.Mode == Loading:
		return &Refusal{Reason: text, Stop: true}
	case kind == "LmodBreak" && l.Mode == Loading:
		l.say(text + "\n")
		return &Refusal{Reason: "LmodBreak", Skip: true}
	default:
		l.say(text + "\n")
	}
	return nil
}

func (l *luaReader) pathJoin(state *lua.LState) int {
	var parts []string
	for _, value := range arguments(state) {
		if part := strings.TrimSpace(lua.LVAsString(value)); part != "" {
			parts = append(parts, part)
		}
	}
	// Unlike path.Join this keeps "..", which after a link is not the same as a step back.
	const kept = "\x00"
	joined := path.Clean(strings.ReplaceAll(strings.Join(parts, "/"), "..", kept))
	if len(parts) == 0 {
		joined = ""
	}
	return l.give(lua.LString(strings.ReplaceAll(joined, kept, "..")))
}

// hierarchy returns the names of the modules whose directories lie above this one's, nearest first.
func (l *luaReader) hierarchy(state *lua.LState) int {
	dir := strings.TrimSuffix(strings.TrimSuffix(l.File, ".lua"), "/"+state.CheckString(1))
	names := state.NewTable()
	for range min(state.CheckInt(2), strings.Count(dir, "/")/2) {
		names.Append(lua.LString(path.Base(path.Dir(dir)) + "/" + path.Base(dir)))
		dir = path.Dir(path.Dir(dir))
	}
	return l.give(names)
}

// Canonical rewrites a version so that plain comparison orders it as Lmod does: 2.4rc1, 2.4, 2.4-1, 2.4.1, 2.10.
func Canonical(version string) string {
	var pieces []string
	word := func(text string) {
		for len(pieces) > 0 && strings.Trim(pieces[len(pieces)-1], "0") == "" { // 2.4.0 is 2.4
			pieces = pieces[:len(pieces)-1]
		}
		pieces = append(pieces, "*"+text)
	}
	for rest := strings.ToLower(version); rest != ""; {
		digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		letters := len(rest) - len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz"))
		switch {
		case digits > 0:
			pieces = append(pieces, fmt.Sprintf("%09s", rest[:digits]))
		case strings.HasPrefix(rest, "dev"):
			word("@")
		case letters > 0:
			word(rest[:letters])
		case rest[0] == '-' && (len(rest) == 1 || rest[1] < 'a'): // 1.2-1 follows 1.2, and 1.2-rc1 comes before it
			word("zfinal~")
		}
		rest = rest[max(digits, letters, 1):]
	}
	word("zfinal")
	return strings.Join(pieces, ".")
}
