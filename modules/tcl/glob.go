package tcl

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func cmdGlob(in *Interp, args []string) (string, error) {
	given, patterns, err := options(args, 0, "-nocomplain -tails -join -directory: -dir: -types: -type:")
	if err != nil {
		return "", err
	}
	if given["-join"] != "" {
		patterns = []string{joinPath(patterns...)}
	}
	dir, types := in.path(given["-directory"]+given["-dir"]), given["-types"]+given["-type"]
	var found []string
	for _, pattern := range in.expandBraces(patterns) {
		for _, path := range in.glob(dir, in.path(pattern)) {
			if !hasType(path, types) {
				continue
			}
			if given["-tails"] != "" {
				path = strings.TrimPrefix(path, strings.TrimSuffix(joinPath(dir), "/")+"/")
			}
			found = append(found, path)
		}
	}
	if len(found) == 0 && given["-nocomplain"] == "" {
		return "", cmp.Or(in.spend(0), fmt.Errorf("no files matched glob pattern %q", strings.Join(patterns, " ")))
	}
	return List(found...), nil
}

// expandBraces replaces each pattern that has {a,b} with its alternatives.
func (in *Interp) expandBraces(patterns []string) []string {
	for i := 0; i < len(patterns) && in.spend(len(patterns[i])+16*len(patterns)) == nil; {
		before, after, closed := strings.Cut(patterns[i], "}")
		open := strings.LastIndexByte(before, '{')
		if !closed || open < 0 {
			i++
			continue
		}
		choices := strings.Split(before[open+1:], ",")
		for n, choice := range choices {
			choices[n] = before[:open] + choice + after
		}
		patterns = slices.Concat(patterns[:i], choices, patterns[i+1:])
	}
	return patterns
}

// glob returns the paths under dir that fit a pattern, in order.
func (in *Interp) glob(dir, pattern string) []string {
	paths := []string{dir}
	for _, part := range splitPath(pattern) {
		var next []string
		for _, path := range paths {
			if !strings.ContainsAny(part, `*?[\`) {
				next = append(next, joinPath(path, part))
			} else if in.spend(20*bytesPerStep) == nil {
				entries, _ := os.ReadDir(cmp.Or(path, ".")) // what cannot be read has no matches
				for _, entry := range entries {
					if name := entry.Name(); (name[0] != '.' || part[0] == '.') && in.match(part, name) {
						next = append(next, joinPath(path, name))
					}
				}
			}
		}
		paths = next
	}
	for i := range paths {
		if strings.HasSuffix(pattern, "/") {
			paths[i] += "/"
		}
	}
	return paths
}

// hasType reports whether a file exists and is what glob's -types asks for.
func hasType(path, types string) bool {
	link, err := os.Lstat(path)
	if err != nil {
		return false
	}
	for letter, mode := range map[string]uint32{"r": unix.R_OK, "w": unix.W_OK, "x": unix.X_OK} {
		if slices.Contains(strings.Fields(types), letter) && unix.Access(path, mode) != nil {
			return false
		}
	}
	info, err := os.Stat(path)
	wants := func(letter string) bool { return slices.Contains(strings.Fields(types), letter) }
	return !wants("d") && !wants("f") && !wants("l") ||
		wants("l") && link.Mode()&fs.ModeSymlink != 0 ||
		err == nil && (wants("d") && info.IsDir() || wants("f") && info.Mode().IsRegular())
}
