package scratch

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
)

// aliases is a directory that every machine has, that every user can write to, and that is seldom tidied.
const aliases = "/var/tmp"

// SpotOf describes a node by the root of its area and its machine's boot id.
func SpotOf(root, boot string) api.Spot {
	var stat unix.Stat_t
	_ = unix.Stat(aliases, &stat) // without it, Alias fails
	return api.Spot{Root: digest(filepath.Clean(root)), Host: digest(fmt.Sprint(boot, " ", stat.Dev, " ", stat.Ino))}
}

func digest(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// NeedAlias reports whether a job on nodes with these spots needs an alias for one path to serve on all, and can have one.
func NeedAlias(spots []api.Spot) (differ bool) {
	hosts := map[uint64]bool{}
	for _, spot := range spots {
		if hosts[spot.Host] {
			return false
		}
		hosts[spot.Host], differ = true, differ || spot.Root != spots[0].Root
	}
	return differ
}

// Alias gives a job's directory a path that is the same on each of its nodes. The link
// is above it, so that the directory is a real one for find, du and rm.
func (a *Area) Alias(name string, started api.Time) (string, error) {
	RemoveAlias(name, started) // an earlier agent may have got this far
	link := aliasOf(name, started)
	return filepath.Join(link, name), os.Symlink(a.jobs, link)
}

// RemoveAlias removes what Alias made, if anything.
func RemoveAlias(name string, started api.Time) { _ = unix.Unlink(aliasOf(name, started)) }

// aliasOf holds the job's start, so that neither another cluster nor another user has the name first.
func aliasOf(name string, started api.Time) string {
	return filepath.Join(aliases, "sitebox-"+name+"-"+strconv.FormatInt(int64(started), 36))
}
