package service

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sitebox/node/home"
)

// Withdraw undoes Install, but for the binary, and says what it changed. The agent must have stopped.
// Unhooks has what each login hook's file is to hold from now on, and nil for one that is all ours.
func Withdraw(h home.Home, unhooks map[string][]byte) ([]string, error) {
	if !machineWide(h) {
		return nil, nil
	}
	var c changes
	var errs []error
	if underSystemd(h) {
		errs = append(errs, systemctl("disable", unitName))
		_ = systemctl("disable", sleepUnitName)           // an earlier release may not have had it
		defer func() { _ = systemctl("daemon-reload") }() // it would find out by itself
	}
	var ours []string
	shared := map[string][]byte{}
	for path, rest := range unhooks {
		if rest == nil {
			ours = append(ours, path)
		} else {
			shared[path] = rest
		}
	}
	slices.Sort(ours)
	_, err := c.write("Took sitebox's line out of %s.", shared)
	errs = append(errs, err, c.remove("Removed %s.", append(ours, unitPath, unitDir+sleepUnitName)...), c.unlink())
	return c, errors.Join(errs...)
}

// unlink removes every link that any release has made.
func (c *changes) unlink() (err error) {
	entries, _ := os.ReadDir(systemBin) // without it, there are none
	var names []string
	for _, entry := range entries {
		if path := filepath.Join(systemBin, entry.Name()); isOurs(path) && path != copied {
			names, err = append(names, entry.Name()), errors.Join(err, os.Remove(path))
		}
	}
	c.note("Removed the links %s from "+systemBin+".", names...)
	return err
}

// RemoveBinary removes the copy that Install made, and says so. A package's is for its package manager to remove.
func RemoveBinary(h home.Home) ([]string, error) {
	if !machineWide(h) {
		return nil, nil
	}
	var c changes
	err := c.remove("Removed %s.", copied)
	if _, missing := os.Stat(packaged); missing == nil {
		c.note("Left %s, which is the package manager's to remove.", packaged)
	}
	return c, err
}

// remove removes those of the files that exist.
func (c *changes) remove(format string, paths ...string) (err error) {
	var removed []string
	for _, path := range paths {
		if failure := os.Remove(path); failure == nil {
			removed = append(removed, path)
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	c.note(format, removed...)
	return err
}
