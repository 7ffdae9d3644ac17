package stage

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"sitebox/internal/wire"
)

// receiver is that side of an exchange.
type receiver struct {
	shelf
	conn io.ReadWriter
	*meter

	entries  []entry
	receipts []receipt
	buffer   []byte
	// hashed has, by entry, how a file was when it was offered as being that entry already.
	hashed map[int]stamp
}

// receive takes the entries that it has been given, and returns once they are on disk and the sender knows.
func (r *receiver) receive() error {
	r.receipts, r.buffer, r.hashed = make([]receipt, len(r.entries)), make([]byte, pieceSize), map[int]stamp{}
	wants, err := r.prepare()
	if err != nil {
		refuse(r.conn, err)
		return failure{err}
	}
	if err := writeAll(r.conn, wants); err != nil {
		return err
	}
	for _, w := range wants {
		if err := r.receiveFile(w); err != nil {
			return err
		}
	}
	r.link()
	if err := r.finish(r.entries, r.receipts); err != nil {
		refuse(r.conn, err)
		return failure{err}
	}
	return writeAll(r.conn, r.receipts)
}

// prepare makes the directories and symbolic links, and lists the files to ask for.
func (r *receiver) prepare() (wants []want, err error) {
	var lacking int64
	for i := range r.entries {
		e := &r.entries[i]
		if !fs.ValidPath(string(bytes.ToValidUTF8([]byte(e.Path), []byte("?")))) || e.Path == "." {
			return nil, errProtocol
		}
		switch to, err := r.destination(e); {
		case err != nil:
			r.note(i, place{}, err)
		case e.Stamp.Mode.IsDir():
			at, err := r.putDir(e, to)
			r.note(i, at, err)
		case e.Stamp.Mode.Type() == fs.ModeSymlink:
			at, err := r.putLink(e, to, func(part string) error { return r.root.Symlink(e.Target, part) })
			r.note(i, at, err)
		case e.Target == "":
			w := r.want(i, to)
			wants, lacking = append(wants, w), lacking+e.Stamp.Size-w.Have
			r.total.Add(e.Stamp.Size)
		}
	}
	return wants, r.checkRoom(lacking)
}

func (r *receiver) note(i int, at place, err error) {
	if r.receipts[i].Place = at; err != nil {
		r.receipts[i] = receipt{Trouble: cause(err)}
	}
}

// want offers what an earlier exchange may have left: part of the file, or all of it.
func (r *receiver) want(i int, to string) want {
	w, e := want{Entry: i}, &r.entries[i]
	for _, name := range []string{r.partOf(to), to} {
		had := stampAt(r.root, name)
		if had.Size == 0 || !had.Mode.IsRegular() || name == to && had.Size != e.Stamp.Size {
			continue
		}
		if file, size, err := openFile(r.root, name); err == nil {
			w.Have, w.Sum = size, sum(file, size)
			if file.Close(); name == to {
				r.hashed[i] = had
			}
			break
		}
	}
	return w
}

// partOf returns the name under which a file arrives.
func (s *shelf) partOf(name string) string {
	hash := sha256.Sum256([]byte(s.tag + "/" + name))
	return path.Join(path.Dir(name), fmt.Sprintf("%s%x", partPrefix, hash[:10]))
}

// receiveFile takes the pieces of one file. Its error is the connection's, and leaves what has arrived for the next exchange.
func (r *receiver) receiveFile(w want) error {
	e := &r.entries[w.Entry]
	to, _ := r.destination(e) // it had one when it was asked for
	part := arrival{root: r.root, name: r.partOf(to), whole: to}
	defer part.close()
	for counted := int64(0); ; {
		var p piece
		if err := wire.ReadFrame(r.conn, 4096, &p); err != nil {
			return err
		} else if p.Size < 0 || p.Size > pieceSize {
			return errProtocol
		}
		if _, err := io.ReadFull(r.conn, r.buffer[:p.Size]); err != nil {
			return err
		}
		if p.Unread != "" {
			if _ = r.root.Remove(part.name); !p.Gone {
				r.receipts[w.Entry].Trouble = unreadPrefix + p.Unread
			}
			return nil
		}
		if had, offered := r.hashed[w.Entry]; offered && counted == 0 && p.At > 0 && had != stampAt(r.root, to) {
			part.err = errors.New("it was edited during the copy") // and the sender counts on what it held
		}
		end := p.At + int64(p.Size)
		r.done.Add(end - counted)
		if counted = end; p.Size > 0 {
			part.write(r.buffer[:p.Size], p.At)
			continue
		}
		at, err := r.complete(e, to, &part, end)
		r.note(w.Entry, at, err)
		return nil
	}
}

// unreadPrefix starts the trouble with a file that its sender could not read.
const unreadPrefix = "cannot be read: "

func (r *receiver) complete(e *entry, to string, part *arrival, size int64) (place, error) {
	if part.file == nil && part.err == nil && size > 0 && stampAt(r.root, part.name) == (stamp{}) { // it was here all along
		return r.keep(e, to)
	}
	part.write(nil, size)
	if part.err == nil {
		part.err = cmp.Or(part.file.Truncate(size), part.close(), r.dress(part.name, e))
	}
	if part.err != nil {
		_ = r.root.Remove(part.name) // as for a full disk, which it would only keep full
		return place{}, part.err
	}
	return r.put(e, part.name, to)
}

// link makes the entries that are further names of a file.
func (r *receiver) link() {
	names := map[string][]int{}
	for i := range r.entries {
		e := &r.entries[i]
		if !e.Stamp.Mode.IsRegular() {
			continue
		}
		first := cmp.Or(e.Target, e.Path)
		if names[first] = append(names[first], i); e.Target == "" || r.receipts[i].Trouble != "" {
			continue
		}
		original := r.receipts[names[first][0]]
		if r.receipts[i].Trouble = original.Trouble; original.Place.Path != "" {
			to, _ := r.destination(e) // or else it would have a trouble already
			at, err := r.putLink(e, to, func(part string) error { return r.duplicate(original.Place.Path, part, e) })
			r.note(i, at, err)
		}
	}
	for _, group := range names {
		for _, i := range group {
			if at := &r.receipts[i].Place; len(group) > 1 && at.Stamp != (stamp{}) {
				at.Stamp = stampAt(r.root, at.Path) // a new name changes a file's stamp
			}
		}
	}
}

// duplicate gives a file another name or, where the file system cannot, copies it.
func (r *receiver) duplicate(from, to string, e *entry) error {
	if r.root.Link(from, to) == nil {
		return nil
	}
	source, _, err := openFile(r.root, from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := r.root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return cmp.Or(err, file.Close(), r.dress(to, e))
}

// arrival is a file that is being written. It keeps its first error, so that the rest of its pieces can be read past.
type arrival struct {
	root *os.Root
	// whole is the file that has the beginning, if none has arrived under name.
	name, whole string
	file        *os.File
	err         error
}

// write leaves a hole for a piece that is all zeros.
func (a *arrival) write(data []byte, at int64) {
	if a.file == nil && a.err == nil {
		a.file, a.err = a.open(at)
	}
	if a.err == nil && len(data) > 0 && (data[0] != 0 || !bytes.Equal(data[1:], data[:len(data)-1])) {
		_, a.err = a.file.WriteAt(data, at)
	}
}

// open starts the file afresh, or goes on from an offset.
func (a *arrival) open(at int64) (*os.File, error) {
	if had := stampAt(a.root, a.name); at > 0 && had.Mode.IsRegular() && had.Size >= at {
		file, err := a.root.OpenFile(a.name, os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		return file, file.Truncate(at)
	}
	if err := a.root.Remove(a.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := a.root.OpenFile(a.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil || at == 0 {
		return file, err
	}
	beginning, _, err := openFile(a.root, a.whole) // it has grown at the sender since it was listed
	if err == nil {
		defer beginning.Close()
		_, err = io.CopyN(file, beginning, at)
	}
	return file, err
}

func (a *arrival) close() error {
	file := a.file
	if a.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
