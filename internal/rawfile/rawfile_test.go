package rawfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestWhatIsWrittenIsRead(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path, long := filepath.Join(t.TempDir(), "file"), bytes.Repeat([]byte("0123456789"), 10_000)
	if err := Append(path, long); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("adding to no file: %v", err)
	}
	err := errors.Join(Write(path, bytes.Repeat(long, 3), 0o644), Write(path, long, 0o644), Append(path, []byte("end")))
	got, failure := Read(path)
	info, _ := os.Stat(path)
	if err != nil || failure != nil || !bytes.Equal(got, append(long, "end"...)) || info.Mode() != 0o644 {
		t.Errorf("%d bytes, with mode %v: %v, %v", len(got), info.Mode(), err, failure)
	}
	if err := Set("/dev/full", "x"); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("writing to a full disk: %v", err)
	}
}
