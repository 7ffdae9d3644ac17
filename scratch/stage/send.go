package stage

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"sitebox/internal/wire"
)

// opener opens the file of an entry, and returns its size.
type opener func(name string) (*os.File, int64, error)

func openerOf(root *os.Root) opener {
	return func(name string) (*os.File, int64, error) { return openFile(root, name) }
}

// send is the sender's side of an exchange. It returns a receipt for each entry.
func send(open opener, entries []entry, notes []string, conn io.ReadWriter, m *meter) ([]receipt, error) {
	if err := writeAll(conn, entries, notes...); err != nil {
		return nil, err
	}
	wants, _, err := readAll[want](conn)
	if err != nil {
		return nil, err
	}
	for _, w := range wants {
		if w.Entry < 0 || w.Entry >= len(entries) {
			return nil, errProtocol
		}
		m.total.Add(entries[w.Entry].Stamp.Size)
	}
	s := sender{open: open, out: bufio.NewWriterSize(conn, 64<<10), buffer: make([]byte, pieceSize), meter: m}
	for _, w := range wants {
		if err := s.sendFile(entries[w.Entry].Path, w); err != nil {
			return nil, err
		}
	}
	if err := s.out.Flush(); err != nil {
		return nil, err
	}
	receipts, _, err := readAll[receipt](conn)
	if err == nil && len(receipts) != len(entries) {
		err = errProtocol
	}
	return receipts, err
}

type sender struct {
	open   opener
	out    *bufio.Writer
	buffer []byte
	*meter
}

// sendFile sends what a file holds now, and no more than it held when it was opened. Its error is the connection's.
func (s *sender) sendFile(name string, w want) error {
	file, size, err := s.open(name)
	if err != nil {
		return wire.WriteFrame(s.out, piece{Unread: cause(err), Gone: errors.Is(err, fs.ErrNotExist)})
	}
	defer file.Close()
	var at int64
	if w.Have > 0 && bytes.Equal(sum(file, w.Have), w.Sum) {
		at = w.Have
		s.done.Add(at)
	}
	for at < size {
		n, err := file.ReadAt(s.buffer[:min(pieceSize, size-at)], at)
		if n == 0 && errors.Is(err, io.EOF) {
			break
		} else if n == 0 {
			return wire.WriteFrame(s.out, piece{Unread: cause(err)})
		}
		if err := wire.WriteFrame(s.out, piece{At: at, Size: n}); err != nil {
			return err
		}
		if _, err := s.out.Write(s.buffer[:n]); err != nil {
			return err
		}
		at += int64(n)
		s.done.Add(int64(n))
	}
	return wire.WriteFrame(s.out, piece{At: at})
}

// openFile opens a regular file for reading. A pipe that has taken its place does not hold it up.
func openFile(root *os.Root, name string) (*os.File, int64, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is no longer a file")
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}
