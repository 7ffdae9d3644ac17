package service

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/internal/atomicfile"
	"sitebox/internal/sitedir"
	"sitebox/node/home"
)

const (
	systemBin = "/usr/local/bin"
	// copied is where Install puts the binary, unless it is running from where a package puts it.
	copied   = systemBin + "/sitebox"
	packaged = "/usr/bin/sitebox"
)

// Advice says what is left to the user after Install.
func Advice(h home.Home, commands []string) (notes []string) {
	if machineWide(h) {
		var taken []string
		for _, name := range commands {
			if path := filepath.Join(systemBin, name); !isOurs(path) {
				taken = append(taken, cmp.Or(rival(name, path), path))
			}
		}
		if len(taken) > 0 {
			notes = append(notes, fmt.Sprintf("Left %s alone. To use ours: export PATH=%s:\"$PATH\"", strings.Join(taken, ", "), h.Bin()))
		}
		if !haveSystemd() {
			notes = append(notes, "There is no systemd here: after a reboot, start the agent with `sitebox start`.")
		}
		return notes
	}
	selection := "PATH=" + Quote(h.Bin()) + `:"$PATH"`
	if os.Getenv(sitedir.Variable) != "" {
		selection += " " + sitedir.Variable + "=" + Quote(string(h.Dir))
	}
	return []string{"To use its commands: export " + selection, "After a reboot, start its agent with `sitebox start`."}
}

// changes is an account of what has been done to the machine, in sentences.
type changes []string

// note adds a sentence about some things, if there are any.
func (c *changes) note(format string, things ...string) {
	if len(things) > 0 {
		*c = append(*c, fmt.Sprintf(format, strings.Join(things, ", ")))
	}
}

// Install makes the commands of the machine's own node available, and its agent start with
// the machine. It says what it changed. For any other node it does nothing.
func Install(h home.Home, commands []string, loginHooks map[string][]byte) ([]string, error) {
	if !machineWide(h) {
		return nil, nil
	}
	var c changes
	binary, err := c.placeBinary()
	if err == nil {
		err = c.link(commands, binary)
	}
	if err == nil {
		_, err = c.write("Gave login shells `module` and $SCRATCH, in %s.", loginHooks)
	}
	if err != nil || !haveSystemd() {
		return c, err
	}
	changed, err := c.write("Installed %s, so that the agent starts with the machine.", units(binary))
	if _, notEnabled := os.Lstat(unitDir + "multi-user.target.wants/" + unitName); err != nil || !changed && notEnabled == nil {
		return c, err
	}
	return c, errors.Join(systemctl("daemon-reload"), systemctl("enable", unitName), systemctl("enable", sleepUnitName))
}

func (c *changes) placeBinary() (string, error) {
	if err := sitedir.MakeOpenDir(systemBin); err != nil {
		return "", err
	}
	self, errSelf := os.Stat("/proc/self/exe")
	if fromPackage, err := os.Stat(packaged); errSelf == nil && err == nil && os.SameFile(self, fromPackage) {
		return packaged, c.remove("Removed %s, which would hide the package's.", copied)
	}
	changed, err := home.CopySelf(copied)
	if changed && err == nil {
		c.note("Installed %s.", copied)
	}
	return copied, err
}

// write replaces those of the files that differ. One that is there keeps its mode, and any link to it.
func (c *changes) write(format string, files map[string][]byte) (changed bool, err error) {
	var written []string
	defer func() { c.note(format, written...) }()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		target, mode := path, os.FileMode(0o644)
		if info, err := os.Stat(path); err == nil {
			if old, _ := os.ReadFile(path); bytes.Equal(old, files[path]) {
				continue
			}
			if target, err = filepath.EvalSymlinks(path); err != nil {
				return false, err
			}
			mode = info.Mode().Perm()
		}
		if err := errors.Join(sitedir.MakeOpenDir(filepath.Dir(target)), atomicfile.Write(target, files[path], mode)); err != nil {
			return false, err
		}
		written = append(written, path)
	}
	return len(written) > 0, nil
}

// link puts the commands on everyone's PATH, but for those that another program already answers to.
func (c *changes) link(commands []string, binary string) error {
	var linked []string
	defer func() { c.note("Linked %s in "+systemBin+".", linked...) }()
	target := strings.TrimPrefix(binary, systemBin+"/")
	for _, name := range commands {
		path := filepath.Join(systemBin, name)
		if now, _ := os.Readlink(path); now == target {
			continue
		} else if isOurs(path) {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
		if rival(name, path) != "" {
			continue
		}
		if err := os.Symlink(target, path); err != nil {
			return err
		}
		linked = append(linked, name)
	}
	return nil
}

// isOurs reports whether path is a link that Install made.
func isOurs(path string) bool {
	target, _ := os.Readlink(path)
	return target == filepath.Base(copied) || target == packaged
}

// rival returns another program of that name, which our link at path would replace or hide.
func rival(name, path string) string {
	if _, err := os.Lstat(path); err == nil { // even a link that leads nowhere now, as to a share that is not mounted
		return path
	}
	onPath, _ := exec.LookPath(name)
	for _, candidate := range []string{onPath, filepath.Join("/usr/bin", name)} {
		if real, err := filepath.EvalSymlinks(candidate); candidate != "" && err == nil && filepath.Base(real) != "sitebox" {
			return candidate
		}
	}
	return ""
}

// Quote makes text one word for a POSIX shell.
func Quote(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
