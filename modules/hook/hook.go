// Package hook makes `module` exist in login shells and in jobs, with no line in anyone's dotfiles.
//
// Every hook leaves a shell's own module command in charge, and only adds the
// catalogue to MODULEPATH. The functions name no path: they find their node
// through Variable, so they stay right when a job carries them to another.
package hook

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sitebox/internal/atomicfile"
	"sitebox/modules/shell"
)

// Variable names the environment variable that holds a Root.
const Variable = "SITEBOX_MODULES"

// Root is a node's directory for modules. It holds init/, the catalogue, and a link to modulecmd.
type Root string

// Catalogue returns the directory that goes on MODULEPATH.
func (r Root) Catalogue() string { return r.path("catalogue") }

func (r Root) path(name string) string { return filepath.Join(string(r), name) }

// moduleBody is the function for sh, bash and zsh. At a terminal it turns
// messages into output, so that `module avail | grep gcc` does what was meant.
// It turns set -x off until it returns, which zsh undoes by itself.
const moduleBody = `{ case $- in *x*) [ -z "${ZSH_VERSION-}" ] && ! local - || set +x ;; esac; } >/dev/null 2>&1; ` +
	`set -- "${SITEBOX_MODULES:+$SITEBOX_MODULES/}modulecmd" "${BASH_VERSION:+ba}${ZSH_VERSION:+z}sh" "$@"; ` +
	`if [ "${-#*i}" != "$-" ] && [ -t 2 ]; then { eval "$("$@" 2>&3 || echo false)"; } 3>&1; else eval "$("$@" || echo false)"; fi`

//go:embed init
var startup embed.FS

// Setup writes the start-up files, and links to the program modulecmd.
func (r Root) Setup(modulecmd string) error {
	err := fs.WalkDir(startup, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return errors.Join(os.MkdirAll(r.path(name), 0o755), os.Chmod(r.path(name), 0o755))
		}
		return r.write(name)
	})
	if err != nil {
		return err
	}
	link := r.path("modulecmd")
	if target, _ := os.Readlink(link); target == modulecmd {
		return nil
	}
	_ = os.Remove(link) // if it is in the way, Symlink says so
	return os.Symlink(modulecmd, link)
}

// write fills in one start-up file, and leaves it alone if it is already right.
func (r Root) write(name string) error {
	template, err := startup.ReadFile(name)
	if err != nil {
		return err
	}
	text := strings.ReplaceAll(string(template), "@MODULE@", moduleBody)
	if dialect := shell.Named(strings.TrimPrefix(path.Ext(name), ".")); dialect != nil {
		text = strings.ReplaceAll(text, "@ROOT@", dialect.Quote(string(r)))
	}
	target := r.path(strings.Replace(name, "zshenv", ".zshenv", 1))
	if old, _ := os.ReadFile(target); string(old) == text {
		return nil
	}
	return atomicfile.Write(target, []byte(text), 0o644)
}
