package tcl

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// path expands a leading tilde.
func (in *Interp) path(name string) string {
	if !strings.HasPrefix(name, "~") {
		return name
	}
	in.stepsLeft -= 20
	owner, _, _ := strings.Cut(name[1:], "/")
	if owner == "" {
		return in.Get("env(HOME)") + name[1:]
	}
	if account, err := user.Lookup(owner); err == nil {
		return account.HomeDir + name[1+len(owner):]
	}
	return name
}

// splitPath returns a path's parts, of which the first is "/" if it is absolute. It keeps . and .., as Tcl does.
func splitPath(path string) []string {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if strings.HasPrefix(path, "/") {
		return append([]string{"/"}, parts...)
	}
	return parts
}

func joinPath(paths ...string) string {
	var parts []string
	for _, path := range paths {
		if strings.HasPrefix(path, "/") {
			parts = nil
		}
		parts = append(parts, splitPath(path)...)
	}
	if len(parts) > 0 && parts[0] == "/" {
		return "/" + strings.Join(parts[1:], "/")
	}
	return strings.Join(parts, "/")
}

func dirname(path string) string {
	parts := splitPath(path)
	if len(parts) > 1 {
		return joinPath(parts[:len(parts)-1]...)
	} else if filepath.IsAbs(path) {
		return "/"
	}
	return "."
}

func tail(path string) string {
	path = strings.TrimRight(path, "/")
	return path[strings.LastIndexByte(path, '/')+1:]
}

// normalize makes a path absolute, and follows the links in all but its last part.
func normalize(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	dir, err := unix.Getwd()
	parts := splitPath(joinPath(dir, path))
	full := "/"
	for i, part := range parts {
		full = filepath.Join(full, part)
		if i < len(parts)-1 {
			if target, err := filepath.EvalSymlinks(full); err == nil {
				full = target
			}
		}
	}
	if filepath.IsAbs(path) {
		return full, nil
	}
	return full, err
}

func fileCommand(name string) Command {
	usage := "file " + name + " name"
	switch name {
	case "join":
		return Takes(1, Many, usage+" ?name ...?", func(_ *Interp, args []string) (string, error) { return joinPath(args...), nil })
	case "split":
		return unary(usage, func(path string) string { return List(splitPath(path)...) })
	case "dirname":
		return unary(usage, dirname)
	case "tail":
		return unary(usage, tail)
	case "extension":
		return unary(usage, filepath.Ext)
	case "rootname":
		return unary(usage, func(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) })
	case "pathtype":
		return unary(usage, func(path string) string {
			return map[bool]string{true: "absolute", false: "relative"}[filepath.IsAbs(path)]
		})
	case "separator":
		return constant("/")
	case "mkdir", "delete", "copy":
		return func(in *Interp, args []string) (string, error) { return "", in.changeFiles(name, args) }
	}
	ask := fileQuestion(name)
	if ask == nil {
		return nil
	}
	return Takes(1, 1, usage, func(in *Interp, args []string) (string, error) {
		in.stepsLeft -= 4 + len(args[0])/4
		answer, err := ask(in.path(args[0]))
		if err != nil {
			return "", failed("could not read", args[0], err)
		}
		return answer, nil
	})
}

// fileQuestion is the subcommands that look at one file.
func fileQuestion(name string) func(path string) (string, error) {
	switch name {
	case "normalize":
		return normalize
	case "nativename":
		return func(path string) (string, error) { return joinPath(path), nil }
	case "readlink":
		return os.Readlink
	case "exists", "exist", "readable", "writable", "executable":
		mode := map[string]uint32{"readable": unix.R_OK, "writable": unix.W_OK, "executable": unix.X_OK}[name]
		return func(path string) (string, error) { return Bool(unix.Access(path, mode) == nil), nil }
	case "isdirectory", "isdir", "isfile":
		return func(path string) (string, error) {
			info, err := os.Stat(path)
			return Bool(err == nil && (name == "isfile" && info.Mode().IsRegular() || name != "isfile" && info.IsDir())), nil
		}
	case "size":
		return describe(os.Stat, func(info fs.FileInfo) string { return strconv.FormatInt(info.Size(), 10) })
	case "mtime":
		return describe(os.Stat, func(info fs.FileInfo) string { return strconv.FormatInt(info.ModTime().Unix(), 10) })
	case "type":
		return describe(os.Lstat, func(info fs.FileInfo) string {
			kinds := map[fs.FileMode]string{
				0: "file", fs.ModeDir: "directory", fs.ModeSymlink: "link", fs.ModeNamedPipe: "fifo", fs.ModeSocket: "socket", fs.ModeDevice: "blockSpecial",
			}
			return cmp.Or(kinds[info.Mode().Type()], "characterSpecial")
		})
	}
	return nil
}

func describe(stat func(string) (fs.FileInfo, error), say func(fs.FileInfo) string) func(string) (string, error) {
	return func(path string) (string, error) {
		info, err := stat(path)
		if err != nil {
			return "", err
		}
		return say(info), nil
	}
}

func (in *Interp) changeFiles(verb string, args []string) error {
	given, paths, err := options(args, 0, "-force")
	if err != nil {
		return err
	}
	force := given["-force"] != ""
	if verb == "copy" {
		if len(paths) != 2 {
			return wrongArgs("file copy ?-force? source target")
		}
		return copyFile(in.path(paths[0]), in.path(paths[1]), force)
	}
	for _, path := range paths {
		switch path = in.path(path); {
		case verb == "mkdir":
			err = os.MkdirAll(path, 0o777)
		case force:
			err = os.RemoveAll(path)
		default:
			err = os.Remove(path)
		}
		if err != nil && (verb == "mkdir" || !os.IsNotExist(err)) {
			return failed("can't "+verb, path, err)
		}
	}
	return nil
}

func copyFile(from, to string, force bool) error {
	if info, err := os.Stat(to); err == nil && info.IsDir() {
		to = filepath.Join(to, tail(from))
	}
	source, err := os.Stat(from)
	if err != nil {
		return failed("error copying", from, err)
	}
	if _, err := os.Lstat(to); err == nil && !force {
		return failed("error copying to", to, fs.ErrExist)
	} else if source.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	text, err := readFile(from)
	if err != nil {
		return failed("error copying", from, err)
	}
	return os.WriteFile(to, []byte(text), source.Mode().Perm())
}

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
