package hook

import (
	"os"
	"strings"

	"sitebox/modules/shell"
)

// mark ends each line that sitebox adds to a file that is not its own.
const mark = " # sitebox: the module command"

// Profile returns one line for sh, bash or zsh, after which module works there and in bash's children.
func (r Root) Profile() string {
	file := shell.Named("sh").Quote(r.path("init/profile.sh"))
	return "if [ -r " + file + " ]; then . " + file + "; fi"
}

// LoginFiles returns the system-wide files that give every shell the command.
// Their names sort after those of Lmod and Environment Modules, which so get to go first.
//
// Debian's bash and zsh have no directory for such files. Their own files,
// where they exist, are returned as they are with one more line.
func (r Root) LoginFiles() map[string][]byte {
	cshFile := shell.Named("csh").Quote(r.path("init/profile.csh"))
	fishFile := shell.Named("fish").Quote(r.path("init/profile.fish"))
	csh := "-r " + cshFile + ") source " + cshFile + "\n"
	files := map[string][]byte{
		"/etc/profile.d/zz-sitebox-modules.sh":     []byte(r.Profile() + "\n"),
		"/etc/profile.d/zz-sitebox-modules.csh":    []byte("if (" + csh),
		"/etc/csh/login.d/zz-sitebox-modules.csh":  []byte("if (" + csh),
		"/etc/csh/cshrc.d/zz-sitebox-modules.csh":  []byte("if (! $?loginsh && " + csh),
		"/etc/fish/conf.d/zz-sitebox-modules.fish": []byte("if test -r " + fishFile + "; source " + fishFile + "; end\n"),
	}
	for path, line := range map[string]string{
		"/etc/bash.bashrc":  "shopt -q login_shell || " + r.Profile(),
		"/etc/zsh/zprofile": r.Profile(),
		"/etc/zsh/zshrc":    r.Profile(),
	} {
		if old, err := os.ReadFile(path); err == nil {
			files[path] = []byte(withoutOurs(string(old)) + line + mark + "\n")
		}
	}
	return files
}

// UnhookedFiles undoes LoginFiles. It has nil for sitebox's own files, and for the system's what is left of those that have its line.
func (r Root) UnhookedFiles() map[string][]byte {
	files := r.LoginFiles()
	for path := range files {
		if strings.Contains(path, "sitebox") {
			files[path] = nil
		} else if old, _ := os.ReadFile(path); strings.Contains(string(old), mark) {
			files[path] = append([]byte{}, withoutOurs(string(old))...)
		} else {
			delete(files, path)
		}
	}
	return files
}

// withoutOurs returns the lines of text that sitebox did not add, each with its end.
func withoutOurs(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); !strings.HasSuffix(line, mark) {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String()
}
