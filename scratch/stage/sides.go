package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"sitebox/internal/ignore"
)

// offer sends a directory from home.
func offer(dir, own string, conn io.ReadWriter) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		refuse(conn, err)
		return
	}
	defer root.Close()
	rules, err := ignore.Load(dir)
	ownInfo, _ := os.Stat(own)
	s := scanner{root: root, skip: func(name string, info fs.FileInfo) bool {
		return rules.Ignores(name, info.IsDir()) || os.SameFile(info, ownInfo)
	}}
	if err == nil {
		err = s.scan()
	}
	if err != nil {
		refuse(conn, err)
		return
	}
	notes := slices.Concat(s.odd.say("pipes, sockets and devices were not copied"), s.unread.say("these could not be read, and were not copied"))
	_, _ = send(openerOf(root), s.entries, notes, conn, &meter{}) // the node knows what arrived
}

// fetch receives a directory on the node, and starts its ledger.
func fetch(c Copy, conn io.ReadWriter, m *meter) (notes []string, err error) {
	if err := os.Mkdir(c.Dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, failure{err}
	}
	root, err := openCopy(c.Dir)
	if err != nil {
		return nil, failure{err}
	}
	defer root.Close()
	r := receiver{shelf: newShelf(root.Root, ""), conn: conn, meter: m}
	if r.entries, notes, err = readAll[entry](conn); err != nil {
		return nil, err
	}
	if err := r.receive(); err != nil {
		return nil, err
	}
	var unread, lost list
	atHome := map[string]place{}
	for i, got := range r.receipts {
		e := r.entries[i]
		if why, isUnread := strings.CutPrefix(got.Trouble, unreadPrefix); isUnread {
			unread.add(e.Path, errors.New(why))
		} else if got.Trouble != "" {
			lost.add(e.Path, errors.New(got.Trouble))
		} else if got.Place.Path != "" {
			atHome[e.Path] = place{Path: e.Path, Stamp: e.Stamp}
		}
	}
	if lost.count > 0 {
		return nil, failure{errors.New(lost.say("cannot write")[0])}
	}
	return append(notes, unread.say("these could not be read, and were not copied")...), startLedger(root.Root, c.Ledger, atHome)
}

// startLedger lists all that is in the copy, so that what an earlier try left is not taken for a result.
func startLedger(root *os.Root, file string, atHome map[string]place) error {
	s := scanner{root: root}
	if err := s.scan(); err != nil {
		return err
	}
	book := ledger{}
	for _, e := range s.entries {
		book[e.Path] = line{Path: e.Path, Here: e.Stamp, Home: atHome[e.Path]}
	}
	return book.save(file)
}

// giveBack sends home what differs from the ledger, and enters what arrives.
func giveBack(c Copy, conn io.ReadWriter, m *meter) (notes []string, err error) {
	_ = os.Mkdir(c.Dir, 0o700) // the job may have removed it, or given it another name
	root, err := openCopy(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, failure{err}
	}
	defer root.Close()
	book, err := loadLedger(c.Ledger)
	if err != nil {
		return nil, failure{err}
	}
	top, err := os.OpenRoot(path.Dir(c.Dir))
	if err != nil {
		return nil, failure{err}
	}
	defer top.Close()
	s, outside := scanner{root: root.Root}, strays{top, c}
	if err := cmp.Or(s.scan(), outside.addTo(&s)); err != nil {
		return nil, err
	}
	results := book.results(s.entries)
	receipts, err := send(outside.or(openerOf(root.Root)), results, nil, conn, m)
	if err != nil {
		return nil, err
	}
	return enter(c, book, results, receipts, s.unread)
}

// enter writes in the ledger what has arrived, and fails if anything is left.
func enter(c Copy, book ledger, results []entry, receipts []receipt, left list) (notes []string, err error) {
	var beside list
	for i, got := range receipts {
		e := results[i]
		if got.Trouble != "" {
			left.add(e.Path, errors.New(got.Trouble))
		} else if got.Place.Path != "" {
			book[e.Path] = line{Path: e.Path, Here: e.Stamp, Home: got.Place}
			if got.Place.Path != e.Was.Path && path.Base(got.Place.Path) != path.Base(e.Path) {
				beside.add(got.Place.Path, nil)
			}
			if e.Path == c.Strays && e.Was.Path == "" {
				notes = append(notes, fmt.Sprintf("the job wrote above its directory: those files are in %q", got.Place.Path))
			}
		}
	}
	notes = append(notes, beside.say("files at home had changed, were never copied, or are a later run's; the job's are beside them")...)
	if len(results) > 0 {
		err = book.save(c.Ledger)
	}
	if left.count > 0 {
		err = cmp.Or[error](err, failure{errors.New(left.say("cannot deliver")[0])})
	}
	return notes, err
}

// accept receives results at home.
func accept(to Homecoming, conn io.ReadWriter) {
	entries, _, err := readAll[entry](conn)
	if err != nil {
		return
	}
	root, err := os.OpenRoot(to.Dir)
	switch {
	case err == nil:
		defer root.Close()
		r := receiver{shelf: newShelf(root, to.Tag), conn: conn, meter: &meter{}, entries: entries}
		r.aside = to.Aside
		_ = r.receive() // the node knows what arrived
	case len(entries) == 0:
		_ = cmp.Or(writeAll[want](conn, nil), writeAll[receipt](conn, nil))
	default:
		refuse(conn, err)
	}
}

// lockedRoot is a copy that no other exchange is at work on, not even one of an earlier agent's.
type lockedRoot struct {
	*os.Root
	lock io.Closer
}

func openCopy(dir string) (lockedRoot, error) {
	lock, err := lockDir(path.Dir(dir))
	if err != nil {
		return lockedRoot{}, err
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		lock.Close()
		return lockedRoot{}, cmp.Or(err, fmt.Errorf("%s is no longer a directory", dir))
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		lock.Close()
	}
	return lockedRoot{root, lock}, err
}

func (l lockedRoot) Close() {
	l.Root.Close()
	l.lock.Close()
}
