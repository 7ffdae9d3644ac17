package stage

import (
	"io/fs"
	"os"
	"path"
	"strings"
)

// strays is what a job has put beside its copy, as by writing to ../results. It would
// go with the copy, so it is sent home as if it were in a directory within that.
type strays struct {
	top *os.Root
	Copy
}

// addTo puts them after the entries of the copy.
func (s strays) addTo(within *scanner) error {
	beside := scanner{root: s.top, unread: within.unread, skip: func(name string, _ fs.FileInfo) bool {
		return name == path.Base(s.Dir) || name == path.Base(s.Ledger)
	}}
	err := beside.scan()
	if within.unread = beside.unread; err != nil || len(beside.entries) == 0 {
		return err
	}
	within.entries = append(within.entries, entry{Path: s.Strays, Stamp: stampAt(s.top, ".")})
	for _, e := range beside.entries {
		if e.Path = path.Join(s.Strays, e.Path); e.Stamp.Mode.IsRegular() && e.Target != "" {
			e.Target = path.Join(s.Strays, e.Target)
		}
		within.entries = append(within.entries, e)
	}
	return nil
}

// or opens the strays, and leaves other entries to rest.
func (s strays) or(rest opener) opener {
	return func(name string) (*os.File, int64, error) {
		if real, isStray := strings.CutPrefix(name, s.Strays+"/"); isStray {
			return openFile(s.top, real)
		}
		return rest(name)
	}
}
