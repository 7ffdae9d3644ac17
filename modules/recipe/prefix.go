package recipe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/shell"
)

// FromPrefix returns the actions that put to use the software installed under an absolute path.
func FromPrefix(name, prefix string) ([]mf.Action, error) {
	if strings.ContainsAny(prefix, ":\n") {
		return nil, fmt.Errorf("%q has a colon or a line end in it, so it cannot go on PATH", prefix)
	}
	if _, err := os.ReadDir(prefix); err != nil {
		return nil, fmt.Errorf("%w: add the module on a node that has the software", err)
	}
	var actions []mf.Action
	set := func(variable, value string) { actions = append(actions, mf.Act(mf.SetEnv, variable, value)) }
	prepend := func(variable string, dirs []string) {
		if len(dirs) > 0 {
			actions = append(actions, mf.Act(mf.PrependPath, append([]string{variable}, dirs...)...))
		}
	}
	has := func(pattern string) bool { return len(under(prefix, pattern)) > 0 }

	prepend("PATH", under(prefix, "bin", "sbin", "condabin"))
	// An environment's programs find their own libraries, which would break every other program.
	switch {
	case has("conda-meta"):
		set("CONDA_PREFIX", prefix)
		set("CONDA_DEFAULT_ENV", filepath.Base(prefix))
	case has("pyvenv.cfg"):
		set("VIRTUAL_ENV", prefix)
		actions = append(actions, mf.Act(mf.UnsetEnv, "PYTHONHOME"))
	default:
		libraries := under(prefix, "lib64", "lib", "lib/*-linux-gnu")
		prepend("LD_LIBRARY_PATH", libraries)
		prepend("LIBRARY_PATH", libraries)
		prepend("CPATH", under(prefix, "include"))
		prepend("PKG_CONFIG_PATH", under(prefix, "lib64/pkgconfig", "lib/pkgconfig", "lib/*-linux-gnu/pkgconfig", "share/pkgconfig"))
		if len(libraries) > 0 || has("include") {
			prepend("CMAKE_PREFIX_PATH", []string{prefix})
		}
		if !has("bin/python*") {
			prepend("PYTHONPATH", under(prefix, "lib64/python*/site-packages", "lib/python*/site-packages", "lib/python*/dist-packages"))
		}
	}
	if pages := under(prefix, "share/man", "man"); len(pages) > 0 {
		prepend("MANPATH", pages)
		actions = append(actions, mf.Act(mf.AppendPath, "MANPATH", "")) // keeps the system's own pages
	}
	if len(actions) == 0 && slices.ContainsFunc(under(prefix, "*"), isProgram) {
		prepend("PATH", []string{prefix})
	}
	if len(actions) == 0 {
		return nil, fmt.Errorf("%s has no programs, and no bin, lib, include or man: give the directory above those", prefix)
	}
	if has("bin/nvcc") {
		set("CUDA_HOME", prefix)
		set("CUDA_PATH", prefix)
	}
	short, _, _ := strings.Cut(name, "/")
	if variable := strings.ToUpper(strings.NewReplacer("-", "_", ".", "_", "+", "X").Replace(short)) + "_ROOT"; shell.IsVariable(variable) {
		set(variable, prefix)
	}
	return actions, nil
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
