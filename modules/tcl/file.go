package tcl

import (
	"cmp"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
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
	case "link":
		return Takes(1, 3, "file link ?-linktype? linkname ?target?", fileLink)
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
	case "exists", "readable", "writable", "executable":
		mode := map[string]uint32{"readable": unix.R_OK, "writable": unix.W_OK, "executable": unix.X_OK}[name]
		return func(path string) (string, error) { return Bool(unix.Access(path, mode) == nil), nil }
	case "isdirectory", "isfile":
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

func fileLink(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 2, "-symbolic -hard")
	switch {
	case err != nil:
		return "", err
	case len(args) == 1:
		return in.Call("file", "readlink", args[0])
	case given["-hard"] != "":
		err = os.Link(in.path(args[1]), in.path(args[0]))
	default:
		err = os.Symlink(in.path(args[1]), in.path(args[0]))
	}
	if err != nil {
		return "", failed("could not create new link", args[0], err)
	}
	return args[1], nil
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
