package modulefile

import (
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sitebox/modules/tcl"
)

// question returns one of the commands that are not shown, or nil.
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
	case "flags":
		facts = []string{"0"}
	case "username":
		name, _ := identity()
		facts = []string{name}
	case "usergroups":
		if _, facts = identity(); len(args) == 1 {
			return tcl.List(facts...), nil
		}
	case "user": // a level of expertise, which Environment Modules no longer keeps
		facts = []string{""}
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
	t.in.CountProgram()
	result, err := t.Host.Env().Run([]string{"/bin/sh", "-c", strings.Join(args, " ")}, "", true)
	fmt.Fprint(t.Messages, result.Stdout)
	return strconv.Itoa(result.Status), err
}
