package stage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"sitebox/internal/wire"
)

// Anywhere is the At of an addition that goes to the end of a file, wherever that is.
const Anywhere = -1

// Addition is the next part of a job's output.
//
// It is added only if the file ends At the offset that the sender names, and that the
// sender has written down. So a sender that never heard the answer knows where to look,
// and the part arrives once though other jobs add to the same file.
type Addition struct {
	Path string
	// Umask is for the file and its directories, which are made if need be.
	Umask uint32
	// Truncate empties the file first.
	Truncate bool
	At       int64
	Data     []byte
	// Again means that the part may be there already.
	Again bool
}

// Added answers an Addition.
type Added struct {
	// Done means that the part is on disk, and Found that all of it was there already. If not Done, send it At the Size.
	Done, Found bool
	// Size is where the next part goes.
	Size int64
}

// appender has the additions to one path take turns.
type appender struct{ turns sync.Map }

func (ap *appender) add(_ context.Context, _ wire.Request, a Addition) (Added, error) {
	turn, _ := ap.turns.LoadOrStore(a.Path, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	file, err := a.open()
	if err != nil {
		return Added{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Added{}, err
	}
	size, present := info.Size(), 0
	switch {
	case size == a.At || a.At == Anywhere || !info.Mode().IsRegular():
	case a.Again && size > a.At && a.isAt(file, size):
		if present = int(min(size-a.At, int64(len(a.Data)))); present == len(a.Data) {
			return Added{Done: true, Found: true, Size: a.At + int64(present)}, nil
		}
	default:
		return Added{Size: size}, nil
	}
	_, err = file.Write(a.Data[present:])
	if err == nil && len(a.Data) > 0 && info.Mode().IsRegular() {
		err = file.Sync()
	}
	return Added{Done: true, Size: size + int64(len(a.Data)-present)}, cmp.Or(err, file.Close())
}

func (a *Addition) open() (*os.File, error) {
	flags := os.O_RDWR | os.O_CREATE | os.O_APPEND | unix.O_NOCTTY
	if a.Truncate {
		flags |= os.O_TRUNC
	}
	mode := fs.FileMode(0o777 &^ a.Umask)
	file, err := os.OpenFile(a.Path, flags, mode&0o666)
	if dir, _ := filepath.Split(a.Path); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, mode); err != nil {
			return nil, err
		}
		return os.OpenFile(a.Path, flags, mode&0o666)
	}
	return file, err
}

// isAt reports whether the file has the part where it was sent, or ends in the midst of it.
func (a *Addition) isAt(file *os.File, size int64) bool {
	there, err := io.ReadAll(io.NewSectionReader(file, a.At, min(size-a.At, int64(len(a.Data)))))
	return err == nil && bytes.HasPrefix(a.Data, there)
}
