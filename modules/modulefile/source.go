package modulefile

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/modules/environ"
	"sitebox/modules/shell"
)

// sourcing returns a command that sources the script after it, and then prints
// what the shell holds as NUL-ended NAME=VALUE. Aliases and functions have "alias " or "function " before the name.
func sourcing(shellName string) []string {
	switch shellName {
	case "sh", "bash", "ksh":
		// $0 is not the script, which would conclude that it was being run. With no arguments of its own, it would see ours.
		return []string{"bash", "--norc", "-c", `_script=$1; shift; . "$_script" "$@" >&2 || exit; set +eux; /usr/bin/env -0
			for n in "${!BASH_ALIASES[@]}"; do printf 'alias %s=%s\0' "$n" "${BASH_ALIASES[$n]}"; done
			for n in $(compgen -A function); do printf 'function %s=%s\0' "$n" "$(declare -f "$n")"; done`, "bash"}
	case "zsh":
		return []string{"zsh", "-f", "-c", `. "$0" "$@" >&2 && /usr/bin/env -0`}
	case "csh", "tcsh":
		return []string{"tcsh", "-f", "-c", "source $argv:q > /dev/stderr && /usr/bin/env -0", "-b"}
	case "fish":
		return []string{"fish", "--no-config", "-c", "source $argv >&2; and /usr/bin/env -0", "--"}
	}
	return nil
}

// Source runs a shell script, argv[0], in env, and returns actions that have the same effect.
func Source(shellName string, argv []string, env environ.Map) ([]Action, error) {
	command := sourcing(shellName)
	if command == nil {
		return nil, fmt.Errorf("cannot source a script for the shell %q", shellName)
	}
	script, _ := filepath.Abs(argv[0])
	if _, err := os.Stat(script); err != nil {
		return nil, err
	}
	// What a shell sets by itself is in both, and so is no change. A prompt made from this shell's would replace the user's.
	var states [2]environ.Map
	for i, arguments := range [][]string{{os.DevNull}, slices.Concat([]string{script}, argv[1:])} {
		result, err := env.Run(slices.Concat(command, arguments), "", false)
		if err != nil {
			return nil, fmt.Errorf("source %s with %s: %w", script, command[0], err)
		}
		if result.Status != 0 || result.Stdout == "" {
			return nil, fmt.Errorf("sourcing %s failed or left the shell, with status %d\n%s", script, result.Status, strings.TrimSpace(result.Stderr))
		}
		states[i] = environ.List(strings.Split(result.Stdout, "\x00")).Map()
		maps.DeleteFunc(states[i], func(name, _ string) bool {
			return slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL", "PS1"}, name)
		})
	}
	var actions []Action
	for _, name := range states[1].Changed(states[0]) {
		actions = append(actions, difference(name, states[0], states[1])...)
	}
	return actions, nil
}

func difference(name string, before, after environ.Map) []Action {
	value, set := after[name]
	switch kind, command, _ := strings.Cut(name, " "); {
	case kind == "alias" && shell.IsCommand(command):
		return []Action{Act(Alias, command, value)}
	case kind == "function" && shell.IsCommand(command):
		_, body, _ := strings.Cut(value, "\n")
		return []Action{Act(Function, command, body)}
	case !shell.IsVariable(name):
		return nil
	case !set:
		return []Action{Act(UnsetEnv, name)}
	case strings.HasSuffix(name, "PATH") && (before[name] != "" || isSearchPath(name, value)) || strings.HasSuffix(name, "_DIRS"):
		return pathDifference(name, strings.Split(before[name], ":"), strings.Split(value, ":"))
	}
	return []Action{Act(SetEnv, name, value)}
}

// isSearchPath tells a list such as LD_LIBRARY_PATH from a single place such as CUDA_PATH.
func isSearchPath(name, value string) bool {
	return strings.Contains(value, ":") || !strings.HasSuffix(name, "_PATH") ||
		slices.ContainsFunc([]string{"LIBRARY", "INCLUDE", "CONFIG", "PREFIX", "MODULE", "PLUGIN"}, func(kind string) bool { return strings.HasSuffix(name, kind+"_PATH") })
}

func pathDifference(name string, before, after []string) []Action {
	front, back, gone := Act(PrependPath, name), Act(AppendPath, name), Act(RemovePath, name)
	into := &front
	for _, entry := range after {
		// An empty entry is what `X=/new:$X` leaves of an unset X. It would mean the current directory.
		if entry != "" && slices.Contains(before, entry) {
			into = &back
		} else if entry != "" {
			into.Args = append(into.Args, entry)
		}
	}
	if name == "MANPATH" {
		back.Args = append(back.Args, "") // there it means the system's own pages
	}
	gone.Args = append(gone.Args, slices.DeleteFunc(before, func(entry string) bool { return entry == "" || slices.Contains(after, entry) })...)
	return slices.DeleteFunc([]Action{gone, front, back}, func(a Action) bool { return len(a.Args) == 1 })
}
