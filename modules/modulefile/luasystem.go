package modulefile

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"sitebox/modules/tcl"
)

// openSystemLibraries gives the file the questions of luaposix and LuaFileSystem that modulefiles ask.
// As in Lmod, both are there with or without require.
func (l *luaReader) openSystemLibraries() {
	cwd := func(*lua.LState) int {
		dir, err := os.Getwd()
		return l.giveUnless(err, lua.LString(dir))
	}
	for name, functions := range map[string]map[string]lua.LGFunction{
		"lfs": {"attributes": l.stat("mode", "file"), "dir": l.dir, "currentdir": cwd},
		"posix": {
			"stat": l.stat("type", "regular"), "uname": l.uname, "getenv": l.getenv, "getcwd": cwd,
			"getuid": func(*lua.LState) int { return l.give(lua.LNumber(os.Getuid())) },
			"readlink": func(state *lua.LState) int {
				target, err := os.Readlink(state.CheckString(1))
				return l.giveUnless(err, lua.LString(target))
			},
			"realpath": func(state *lua.LState) int {
				path, _ := filepath.Abs(state.CheckString(1))
				path, err := filepath.EvalSymlinks(path)
				return l.giveUnless(err, lua.LString(path))
			},
		},
	} {
		l.state.RegisterModule(name, functions)
	}
}

// giveUnless answers as Lua's libraries do: with a value, or with nil and why.
func (l *luaReader) giveUnless(err error, value lua.LValue) int {
	if err != nil {
		return l.give(lua.LNil, lua.LString(err.Error()))
	}
	return l.give(value)
}

// stat returns a function that describes a file, or gives one fact of it. The two libraries
// differ in the key for a file's kind, in their word for a plain file, and in following links.
func (l *luaReader) stat(kindKey, plain string) lua.LGFunction {
	return func(state *lua.LState) int {
		look := os.Stat
		if kindKey == "type" {
			look = os.Lstat
		}
		info, err := look(state.CheckString(1))
		if err != nil {
			return l.giveUnless(err, nil)
		}
		kind, known := map[os.FileMode]string{0: plain, os.ModeDir: "directory", os.ModeSymlink: "link"}[info.Mode().Type()]
		if !known {
			kind = "other"
		}
		facts, owner := state.NewTable(), info.Sys().(*syscall.Stat_t)
		facts.RawSetString(kindKey, lua.LString(kind))
		for key, number := range map[string]int64{
			"size": info.Size(), "uid": int64(owner.Uid), "gid": int64(owner.Gid), "mtime": info.ModTime().Unix(), "modification": info.ModTime().Unix(),
		} {
			facts.RawSetString(key, lua.LNumber(number))
		}
		if state.GetTop() > 1 {
			return l.give(facts.RawGetString(state.CheckString(2)))
		}
		return l.give(facts)
	}
}

func (l *luaReader) dir(state *lua.LState) int {
	entries, err := os.ReadDir(state.CheckString(1))
	l.check(err)
	l.budget.left -= functionCost + len(entries)
	names := []string{".", ".."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return l.give(l.iterator(names))
}

func (l *luaReader) uname(state *lua.LState) int {
	fields := strings.NewReplacer(
		"%s", tcl.Uname("sysname"), "%n", tcl.Uname("nodename"), "%r", tcl.Uname("release"), "%v", tcl.Uname("version"), "%m", tcl.Uname("machine"))
	return l.give(lua.LString(fields.Replace(state.OptString(1, "%s %n %r %v %m"))))
}
