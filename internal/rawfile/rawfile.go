// Package rawfile reads and writes small files with the fewest system calls.
//
// Package os offers every file that it opens to the poller, which costs more than the
// work itself. That matters for the dozens that each job's launch and end go through.
package rawfile

import (
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// Read is os.ReadFile.
func Read(path string) (data []byte, err error) {
	fd, err := persist(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	for {
		data = slices.Grow(data, 512)
		n, err := persist(func() (int, error) { return unix.Read(fd, data[len(data):cap(data)]) })
		if err != nil {
			return data, &fs.PathError{Op: "read", Path: path, Err: err}
		} else if n == 0 {
			return data, nil
		}
		data = data[:len(data)+n]
	}
}

// Write makes or replaces a file, with exactly that mode whatever the umask.
func Write(path string, data []byte, mode uint32) error {
	return write(path, data, unix.O_CREAT|unix.O_TRUNC, mode)
}

// Append adds to a file that is there.
func Append(path string, data []byte) error { return write(path, data, unix.O_APPEND, 0) }

// Set writes to one of the kernel's files.
func Set(path, value string) error { return write(path, []byte(value), 0, 0) }

func write(path string, data []byte, flags int, mode uint32) error {
	fd, err := persist(func() (int, error) { return unix.Open(path, flags|unix.O_WRONLY|unix.O_CLOEXEC, mode) })
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if mode&0o077 != 0 { // no umask hides a file from its owner
		err = unix.Fchmod(fd, mode)
	}
	for err == nil && len(data) > 0 {
		var n int
		n, err = persist(func() (int, error) { return unix.Write(fd, data) })
		data = data[max(0, n):]
	}
	if failure := unix.Close(fd); err == nil {
		err = failure
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

func persist(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
