package hook

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/modules/environ"
)

// Prepare returns how to start a script, whose path is argv[0], so that module exists in it.
// The script must be the job's own copy. It keeps its name, its text and its line numbers.
// Given no script, it only brings the environment up to date for this node.
func (r Root) Prepare(script []byte, argv, variables []string) (newArgv, newVariables []string) {
	env := environ.List(slices.Clone(variables))
	r.locate(&env)
	// bash takes functions from its environment, whatever its flags are.
	if !env.Has("BASH_FUNC_module%%") && !env.Has("BASH_FUNC_module()") {
		env.Set("BASH_FUNC_module%%", "() { "+moduleBody+"\n}")
		env.Set("BASH_FUNC_ml%%", "() { module ml \"$@\"\n}")
	}
	line := readShebang(script)
	// Other shells drop those functions, which a bash that they start would then lack. A login bash needs its PATH mended.
	if (line.shell != "bash" || line.has('l') || slices.Contains(line.flags, "--login")) && !env.Has("BASH_ENV") {
		env.Set("BASH_ENV", "${SITEBOX_MODULES-}/init/functions.sh")
	}
	switch line.shell {
	case "dash":
		// dash reads a start-up file only when it is interactive, and that file turns it back.
		// Sourcing the script from `dash -c` would change the text of its error messages.
		lend(&env, "ENV", "${SITEBOX_MODULES}/init/job.sh")
		argv = slices.Concat(line.program, []string{"-i", "+m"}, line.flags, argv)
	case "zsh":
		lend(&env, "ZDOTDIR", r.path("init/zsh"))
		if line.has('f') || slices.Contains(line.flags, "--no-rcs") {
			env.Set("SITEBOX_NO_RCS", "1")
			argv = slices.Concat(line.program, line.flags, []string{"--rcs"}, argv)
		}
	case "tcsh":
		argv = r.prepareCsh(line, argv, &env)
	case "fish":
		argv = slices.Concat(line.program, []string{"-C", "source $SITEBOX_MODULES/init/functions.fish"}, line.flags, argv)
	}
	return argv, env
}

// PrepareTask is Prepare for any program that the user runs from a directory. Only a script that
// speaks of modules is started differently, and not one for tcsh, whose first line is not ours to borrow.
func (r Root) PrepareTask(dir string, argv, variables []string) (newArgv, newVariables []string) {
	if len(argv) > 0 {
		path, script := readScript(dir, argv[0], environ.List(variables).Get("PATH"))
		uses := bytes.Contains(script, []byte("module")) || bytes.Contains(script, []byte("\nml "))
		if uses && slices.Contains([]string{"dash", "zsh", "fish"}, readShebang(script).shell) {
			return r.Prepare(script, slices.Concat([]string{path}, argv[1:]), variables)
		}
	}
	return r.Prepare(nil, argv, variables)
}

// maxScript is how much of a task's script is searched.
const maxScript = 1 << 20

// readScript finds the program that a command stands for, and returns its text if it starts with #!.
func readScript(dir, command, searchPath string) (path string, script []byte) {
	places := []string{""}
	if !strings.Contains(command, "/") {
		places = append(filepath.SplitList(searchPath), ".")
	}
	for _, place := range places {
		if path = command; place != "" {
			path = place + "/" + command
		}
		full := path
		if !filepath.IsAbs(path) {
			full = dir + "/" + path
		}
		if info, err := os.Stat(full); err != nil || !info.Mode().IsRegular() || unix.Access(full, unix.X_OK) != nil {
			continue
		}
		file, err := os.Open(full)
		if err != nil {
			break
		}
		text := bufio.NewReader(io.LimitReader(file, maxScript))
		if start, _ := text.Peek(2); string(start) == "#!" {
			script, _ = io.ReadAll(text) // the shell will report what cannot be read
		}
		_ = file.Close()
		break
	}
	return path, script
}

// locate points the environment at this node's catalogue, in place of that of the node it came from.
func (r Root) locate(env *environ.List) {
	from := Root(env.Get(Variable))
	env.Set(Variable, string(r))
	if env.Get("MODULEPATH") == "" {
		// Environment Modules sets up the site's own directories only if it finds none.
		// Our modulecmd falls back on the catalogue.
		if _, err := os.Stat("/etc/profile.d/modules.sh"); err != nil {
			env.Set("MODULEPATH", r.Catalogue())
		}
		return
	}
	dirs := strings.Split(env.Get("MODULEPATH"), ":")
	if i := slices.Index(dirs, from.Catalogue()); from != "" && i >= 0 {
		dirs[i] = r.Catalogue()
	} else if !slices.Contains(dirs, r.Catalogue()) {
		dirs = append(dirs, r.Catalogue())
	}
	env.Set("MODULEPATH", strings.Join(dirs, ":"))
	if files := env.Get("_LMFILES_"); files != "" && from != "" {
		env.Set("_LMFILES_", strings.ReplaceAll(files, from.Catalogue()+"/", r.Catalogue()+"/"))
	}
}

// lend sets a variable that a start-up file gives back.
func lend(env *environ.List, name, value string) {
	if env.Has(name) {
		env.Set("SITEBOX_SAVED_"+name, env.Get(name))
	}
	env.Set(name, value)
}

// shebang is a script's first line.
type shebang struct {
	text    string
	program []string // the interpreter, after env if that finds it
	flags   []string
	shell   string // the interpreter's real name
}

// readShebang splits the line as the kernel and env would. It leaves shell empty where it cannot tell.
func readShebang(script []byte) shebang {
	first, _, _ := bytes.Cut(script[:min(len(script), 255)], []byte("\n"))
	text, ok := strings.CutPrefix(string(first), "#!")
	if !ok {
		return shebang{}
	}
	program, rest := strings.Trim(text, " \t"), ""
	if i := strings.IndexAny(program, " \t"); i >= 0 {
		program, rest = program[:i], strings.TrimLeft(program[i:], " \t")
	}
	var words []string
	if rest != "" {
		words = []string{rest}
	}
	if filepath.Base(program) != "env" {
		return shebang{string(first), []string{program}, words, realName(program)}
	}
	if split, ok := strings.CutPrefix(rest, "-S"); ok && !strings.ContainsAny(split, `'"\$#`) {
		words = strings.Fields(split)
	}
	if len(words) == 0 || strings.Contains(words[0], "=") {
		return shebang{}
	}
	return shebang{string(first), []string{program, words[0]}, words[1:], realName(words[0])}
}

// realName tells which shell sh or csh is. It follows only the system's links, never a user's.
func realName(program string) string {
	dir, name := filepath.Split(program)
	if (name == "sh" || name == "csh") && (dir == "" || dir == "/bin/" || dir == "/usr/bin/") {
		if target, err := filepath.EvalSymlinks("/bin/" + name); err == nil {
			return filepath.Base(target)
		}
	}
	return name
}

// has reports whether a one-letter flag is given.
func (s shebang) has(letter rune) bool {
	return slices.ContainsFunc(s.flags, func(flag string) bool {
		return strings.HasPrefix(flag, "-") && !strings.HasPrefix(flag, "--") && strings.ContainsRune(flag, letter)
	})
}
