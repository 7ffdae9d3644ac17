package home

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"sitebox/internal/atomicfile"
	"sitebox/internal/sitedir"
)

// FillBin puts the running binary in bin/, where every user's jobs can reach it, with a link for each command.
func (h Home) FillBin(commands []string) error {
	if err := sitedir.MakeOpenDir(h.Bin()); err != nil {
		return err
	}
	if _, err := CopySelf(h.Binary()); err != nil {
		return err
	}
	for _, name := range commands {
		if err := os.Symlink("sitebox", filepath.Join(h.Bin(), name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// CopySelf makes path a copy of the running binary, and reports whether it was not one already.
func CopySelf(path string) (changed bool, err error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return false, err
	}
	defer self.Close()
	if sameContent(self, path) {
		return false, nil
	}
	if _, err := self.Seek(0, io.SeekStart); err != nil {
		return false, err
	}
	return true, atomicfile.Copy(path, inPieces{self}, 0o755)
}

// inPieces copies a program a quarter of a megabyte at a time. The page cache keeps a file in pieces as large as it was written in:
// in much smaller ones each command takes a fifth longer to start, and in larger ones an agent at rest has most of it mapped.
type inPieces struct{ io.Reader }

func (p inPieces) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{p.Reader}, make([]byte, 256<<10))
}

func sameContent(a *os.File, path string) bool {
	b, err := os.Open(path)
	if err != nil {
		return false
	}
	defer b.Close()
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	if errA != nil || errB != nil || infoA.Size() != infoB.Size() {
		return false
	}
	chunkA, chunkB := make([]byte, 64<<10), make([]byte, 64<<10)
	for !os.SameFile(infoA, infoB) {
		nA, err := io.ReadFull(a, chunkA)
		nB, _ := io.ReadFull(b, chunkB)
		if same := bytes.Equal(chunkA[:nA], chunkB[:nB]); !same || err != nil {
			return same
		}
	}
	return true
}
