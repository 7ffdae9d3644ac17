// Package recipe makes modulefiles from what is installed: a prefix, a script to source, or whatever a scan finds.
package recipe

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/tcl"
)

// Write returns a modulefile in Tcl that does the actions, in terms that Lmod and Environment Modules know too.
// One version of the module is loaded at a time.
func Write(name, about string, actions []mf.Action) []byte {
	lines := []string{"#%Module1.0", tcl.List("module-whatis", about), tcl.List("conflict", mf.ShortName(name))}
	for _, a := range actions {
		args := a.Args
		if a.Verb == mf.PrependPath || a.Verb == mf.AppendPath || a.Verb == mf.RemovePath {
			args = []string{args[0], strings.Join(args[1:], ":")}
		}
		command := map[mf.Verb]string{
			mf.SetEnv: "setenv", mf.UnsetEnv: "unsetenv", mf.Alias: "set-alias", mf.Function: "set-function",
			mf.PrependPath: "prepend-path", mf.AppendPath: "append-path", mf.RemovePath: "remove-path",
		}[a.Verb]
		// A carriage return inside braces would be read back as a line end.
		line := tcl.List(append([]string{command}, args...)...)
		if strings.Contains(line, "\r") {
			line = "eval [string map {<CR> \\r} " + tcl.List(strings.ReplaceAll(line, "\r", "<CR>")) + "]"
		}
		if a.Verb == mf.Function {
			line = "if {[module-info shell] eq {bash}} {\n" + line + "\n}"
		}
		lines = append(lines, line)
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

// Needs returns the paths by which a node can tell that it has the software that the actions set up.
// Those are the directories added to PATH or, failing that, any other paths named: all that exist here, or else the first.
func Needs(actions []mf.Action) []string {
	var programs, others []string
	for _, a := range actions {
		if a.Verb > mf.AppendPath || a.Verb == mf.UnsetEnv {
			continue
		}
		for path := range strings.SplitSeq(strings.Join(a.Args[1:], ":"), ":") {
			switch {
			case !filepath.IsAbs(path) || strings.HasPrefix(path, "//") || strings.Contains(path, "\n"):
			case a.Args[0] == "PATH":
				programs = append(programs, path)
			case a.Verb >= mf.PrependPath || exists(path): // a variable may name a place that is yet to be made
				others = append(others, path)
			}
		}
	}
	if len(programs) == 0 {
		programs = others
	}
	if here := slices.DeleteFunc(slices.Clone(programs), func(path string) bool { return !exists(path) }); len(here) > 0 {
		slices.Sort(here)
		return slices.Compact(here)
	}
	return programs[:min(len(programs), 1)]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// under returns the paths below dir that fit each pattern, in the patterns' order, each real place once.
func under(dir string, patterns ...string) []string {
	var found, places []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir), pattern))
		for _, match := range matches {
			if place, err := filepath.EvalSymlinks(match); err == nil && !slices.Contains(places, place) {
				found, places = append(found, match), append(places, place)
			}
		}
	}
	return found
}
