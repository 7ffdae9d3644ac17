package home

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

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
	info, err := self.Stat()
	if err != nil {
		return false, err
	}
	whole, err := unix.Mmap(int(self.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return false, os.NewSyscallError("mmap", err)
	}
	defer func() { _ = unix.Munmap(whole) }() // it fails only for what is not mapped
	// The page cache keeps a file in pieces as large as it was written in, and a program in large ones starts a tenth faster.
	return true, atomicfile.Write(path, whole, 0o755)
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
