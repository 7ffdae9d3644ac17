package modulefile

import (
	"fmt"
	"regexp"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"sitebox/modules/environ"
)

// openLibraries gives the file Lua's own libraries. It replaces whatever would
// use this process's environment, or write where the shell reads its code.
func (l *luaReader) openLibraries() {
	for _, open := range []lua.LGFunction{lua.OpenPackage, lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, lua.OpenOs, lua.OpenIo} {
		l.state.Push(l.state.NewFunction(open))
		l.state.Call(0, 0)
	}
	library := func(name string) *lua.LTable { return l.state.GetGlobal(name).(*lua.LTable) }
	l.state.SetFuncs(library("string"), map[string]lua.LGFunction{
		"trim":  func(state *lua.LState) int { return l.give(lua.LString(strings.TrimSpace(state.CheckString(1)))) },
		"split": l.split,
		"rep":   l.repeat,
	})
	l.state.SetFuncs(library("os"), map[string]lua.LGFunction{
		"getenv":  l.getenv,
		"execute": l.osExecute,
		"exit":    func(*lua.LState) int { l.check(&Refusal{Reason: "refused, with os.exit", Stop: true}); return 0 },
	})
	write := func(state *lua.LState) int {
		for _, value := range arguments(state) {
			l.say(lua.LVAsString(value))
		}
		return 0
	}
	nothing := func(*lua.LState) int { return 0 }
	messages := l.state.SetFuncs(l.state.NewTable(), map[string]lua.LGFunction{"write": write, "flush": nothing})
	l.state.SetFuncs(library("io"), map[string]lua.LGFunction{"write": write, "flush": nothing, "popen": l.popen})
	library("io").RawSetString("stdout", messages)
	library("io").RawSetString("stderr", messages)
	library("io").RawSetString("output", lua.LNil)
	library("table").RawSetString("unpack", l.state.GetGlobal("unpack"))
	l.openSystemLibraries()
	l.state.SetGlobal("print", l.state.NewFunction(l.print))
	// Lua's load gives way to Lmod's.
	for _, name := range []string{"load", "module", "_printregs"} {
		l.state.SetGlobal(name, lua.LNil)
	}
}

func (l *luaReader) print(state *lua.LState) int {
	var words []string
	for _, value := range arguments(state) {
		words = append(words, value.String())
	}
	l.say(strings.Join(words, "\t") + "\n")
	return 0
}

func (l *luaReader) getenv(state *lua.LState) int {
	if value, set := l.Host.Env()[state.CheckString(1)]; set {
		return l.give(lua.LString(value))
	}
	return l.give(lua.LNil)
}

func (l *luaReader) repeat(state *lua.LState) int {
	text, count := state.CheckString(1), max(state.CheckInt(2), 0)
	if count > maxString || count*len(text) > maxString {
		l.check(fmt.Errorf("a value is longer than %d MiB", maxString>>20))
	}
	return l.give(lua.LString(strings.Repeat(text, count)))
}

// split is Lmod's addition to strings: it iterates over the pieces between matches of a pattern.
func (l *luaReader) split(state *lua.LState) int {
	pattern := strings.NewReplacer("%s", `\s`, "%d", `\d`, "%w", `[[:alnum:]]`, "%%", "%", "%", `\`, "|", `\|`, `\`, `\\`).Replace(state.OptString(2, "%s+"))
	separator, err := regexp.Compile(pattern)
	l.check(err)
	return l.give(l.iterator(separator.Split(state.CheckString(1), -1)))
}

func (l *luaReader) iterator(items []string) *lua.LFunction {
	return l.state.NewFunction(func(*lua.LState) int {
		if len(items) == 0 {
			return l.give(lua.LNil)
		}
		first := items[0]
		items = items[1:]
		return l.give(lua.LString(first))
	})
}

// shell runs a command line, and passes on its complaints.
func (l *luaReader) shell(command string) environ.Result {
	l.budget.left -= programCost
	result, err := l.Host.Env().Run([]string{"/bin/sh", "-c", command}, "", false)
	l.check(err)
	l.say(result.Stderr)
	return result
}

// osExecute answers as Lua 5.3 does, which is what Lmod runs on.
func (l *luaReader) osExecute(state *lua.LState) int {
	result := l.shell(state.CheckString(1))
	l.say(result.Stdout)
	return l.status(result)
}

func (l *luaReader) status(result environ.Result) int {
	if result.Status == 0 {
		return l.give(lua.LTrue, lua.LString("exit"), lua.LNumber(0))
	}
	return l.give(lua.LNil, lua.LString("exit"), lua.LNumber(result.Status))
}

// popen runs a command to its end, and returns something to read its output from.
func (l *luaReader) popen(state *lua.LState) int {
	result := l.shell(state.CheckString(1))
	rest := result.Stdout
	line := func(*lua.LState) int {
		if rest == "" {
			return l.give(lua.LNil)
		}
		var first string
		first, rest, _ = strings.Cut(rest, "\n")
		return l.give(lua.LString(first))
	}
	return l.give(state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{
		"read": func(state *lua.LState) int {
			if !strings.HasPrefix(strings.TrimPrefix(state.OptString(2, "l"), "*"), "a") {
				return line(state)
			}
			all := rest
			rest = ""
			return l.give(lua.LString(all))
		},
		"lines": func(state *lua.LState) int { return l.give(state.NewFunction(line)) },
		"close": func(*lua.LState) int { return l.status(result) },
	}))
}
