package stage

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"sitebox/internal/atomicfile"
	"sitebox/internal/wire"
)

// ledgerVersion is the first frame of a ledger's file. Its lines follow.
const ledgerVersion = 1

// ledger has a line for each path of a copy.
type ledger map[string]line

// line is how a file was here and at home, when the two last agreed.
type line struct {
	_    struct{} `cbor:",toarray"`
	Path string
	Here stamp
	Home place
}

// results picks the entries that are new or changed, with the directories above them.
func (l ledger) results(entries []entry) (picked []entry) {
	wanted := map[string]bool{}
	for _, e := range entries {
		was := l[e.Path].Here
		if e.Stamp == was || e.Stamp.Mode.IsDir() && was.Mode.IsDir() {
			continue
		}
		for name := e.Path; name != "." && !wanted[name]; name = path.Dir(name) {
			wanted[name] = true
		}
	}
	for _, e := range entries {
		if !wanted[e.Path] {
			continue
		}
		if e.Was = l[e.Path].Home; e.Stamp.Mode.IsRegular() && !wanted[e.Target] {
			e.Target = ""
		}
		picked = append(picked, e)
	}
	return picked
}

func (l ledger) save(name string) error {
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		to.CloseWithError(cmp.Or(wire.WriteFrame(to, ledgerVersion), writeAll(to, slices.Collect(maps.Values(l)))))
	}()
	if err := atomicfile.Copy(name, from, 0o600); err != nil {
		return failure{err}
	}
	return nil
}

// loadLedger takes one that the job has removed or damaged for empty: all goes home, and nothing there is replaced.
func loadLedger(name string) (ledger, error) {
	l := ledger{}
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return l, nil
	}
	defer file.Close()
	in := bufio.NewReader(file)
	var version int
	if wire.ReadFrame(in, 16, &version) == nil && version > ledgerVersion {
		return nil, fmt.Errorf("%s is from a later release of sitebox: run that one", name)
	}
	lines, _, _ := readAll[line](in)
	for _, entered := range lines {
		l[entered.Path] = entered
	}
	return l, nil
}

// lockDir waits for a directory's lock, and holds it until the result is closed.
func lockDir(dir string) (io.Closer, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err == nil {
		_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // some file systems have no locks, and one exchange at a time is the rule anyway
	}
	return file, err
}
