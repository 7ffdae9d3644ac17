// Package catalogue keeps a node's copy of the cluster's modulefiles, and tells which of them the node can serve.
//
// The catalogue is a tree of ordinary modulefiles, which Lmod and Environment
// Modules can read too. Beside them, .needs/NAME lists the paths without which
// a module is of no use, one a line. It is worked out when the module is added,
// so that no agent ever runs a modulefile.
package catalogue

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sitebox/internal/sitedir"
)

// Files maps clean relative paths to contents.
type Files map[string][]byte

// Install makes the tree at dir equal to files. Dir is a link to one of the
// copies beside it, so a reader sees all of the old tree or all of the new.
// Nothing is synced: a copy that a crash damaged differs, and is replaced.
func Install(dir string, files Files) error {
	if old, err := read(dir); err == nil && maps.EqualFunc(old, files, bytes.Equal) {
		return nil
	}
	copies := dir + ".copies"
	fresh := filepath.Join(copies, rand.Text())
	previous, _ := os.Readlink(dir)
	err := errors.Join(sitedir.MakeOpenDir(copies), write(fresh, files))
	if err == nil {
		err = os.Symlink(filepath.Join(filepath.Base(copies), filepath.Base(fresh)), fresh+".link")
	}
	if err == nil {
		err = os.Rename(fresh+".link", dir)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("install the module catalogue: %w", err), os.RemoveAll(fresh))
	}
	// The previous copy stays, for whoever is in the middle of reading it.
	entries, err := os.ReadDir(copies)
	for _, entry := range entries {
		if name := entry.Name(); name != filepath.Base(fresh) && name != filepath.Base(previous) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(copies, name)))
		}
	}
	return err
}

func write(dir string, files Files) error {
	if err := sitedir.MakeOpenDir(dir); err != nil {
		return err
	}
	for name, content := range files {
		if !filepath.IsLocal(name) || path.Clean(name) != name {
			return fmt.Errorf("%q is not a clean relative path", name)
		}
		file := filepath.Join(dir, name)
		if err := sitedir.MakeOpenDir(filepath.Dir(file)); err != nil {
			return err
		}
		if err := errors.Join(os.WriteFile(file, content, 0o644), os.Chmod(file, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func read(dir string) (Files, error) {
	files, tree := Files{}, os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	})
	return files, err
}

// ModuleName returns the module that a file of the catalogue defines, or "" for any other file.
func ModuleName(file string) string {
	if strings.Contains("/"+file, "/.") {
		return ""
	}
	return strings.TrimSuffix(file, ".lua")
}
