// Package trust decides whether the agent may run a program with its own rights.
package trust

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's own limit.
const maxLinks = 40

// Check refuses a program that anyone but root and the agent's owner could change, or put another in the place of.
// It goes the way that the kernel will, so every directory and link on that way counts.
func Check(program string) error {
	at, rest, links := "/", strings.Split(program, "/"), 0
	for len(rest) > 0 {
		path := filepath.Join(at, rest[0])
		rest = rest[1:]
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); err != nil {
			return fmt.Errorf("cannot run %s: %w", program, err)
		}
		if open(&stat) {
			return fmt.Errorf("%s is not run, since another user can change %s", program, path)
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFLNK {
			at = path
			continue
		}
		target, err := os.Readlink(path)
		if links++; err != nil || links > maxLinks {
			return fmt.Errorf("cannot run %s: %w", program, errors.Join(err, unix.ELOOP))
		}
		if rest = append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			at = "/"
		}
	}
	return nil
}

// open reports whether another user can change a file. In a sticky directory such as /tmp, they can change only their own.
func open(stat *unix.Stat_t) bool {
	if stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return true
	}
	if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFLNK || kind == unix.S_IFDIR && stat.Mode&unix.S_ISVTX != 0 {
		return false
	}
	return stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && int(stat.Gid) != os.Getegid()
}
