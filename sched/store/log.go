package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"
)

const (
	logVersion = 1
	logSchema  = `
		CREATE TABLE log (idx INTEGER PRIMARY KEY, term INTEGER NOT NULL, type INTEGER NOT NULL, data BLOB);
		CREATE TABLE stable (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID`
	// writesKey finds the number of writes that the file has seen.
	writesKey = "Writes"
)

// Log is Raft's log and stable store. A write has reached the disk when it returns.
type Log struct {
	db   *sql.DB
	path string
	// wal is SQLite's write-ahead log. SQLite would sync its times too, which takes a second trip to the disk.
	wal  *os.File
	mark *mark

	// mu is held through each use of the one connection, so that none comes amid a transaction.
	mu                                   sync.Mutex
	begin, insert, set, commit, rollback *sql.Stmt
}

// OpenLog opens or creates the file at path. It fails if the file has lost writes that it had confirmed.
func OpenLog(path string) (*Log, error) {
	// Entries hold environments, so deleted ones are overwritten.
	db, err := open(path, "_synchronous=FULL&_secure_delete=on&_cache_size=-512", logVersion, logSchema, "log")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	l := &Log{db: db, path: path}
	if err := l.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close(), l.wal.Close())
	}
	return l, nil
}

func (l *Log) prepare() (err error) {
	for statement, text := range map[**sql.Stmt]string{
		&l.begin: "BEGIN IMMEDIATE", &l.commit: "COMMIT", &l.rollback: "ROLLBACK",
		&l.insert: "INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?, ?)", &l.set: "INSERT OR REPLACE INTO stable VALUES (?, coalesce(?, x''))",
	} {
		if *statement, err = l.db.Prepare(text); err != nil {
			return err
		}
	}
	// A short write-ahead log is soon written over in place, and then its length need not be synced either.
	if _, err := l.db.Exec("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256"); err != nil {
		return err
	}
	writes, err := l.GetUint64([]byte(writesKey))
	if err != nil {
		return err
	}
	if l.wal, err = os.OpenFile(l.path+"-wal", os.O_WRONLY, 0); err != nil {
		return err
	}
	l.mark, err = openMark(l.path+".mark", writes)
	return err
}

// Close closes the file, once any write has ended.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.db.Close(), l.wal.Close(), l.mark.file.Close())
}

// write is a transaction that counts itself, in the file and then in the mark.
func (l *Log) write(work func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mark.advance(func(writes uint64) error {
		_, err := l.begin.Exec()
		if err != nil {
			return err
		}
		if err = work(); err == nil {
			_, err = l.set.Exec([]byte(writesKey), binary.BigEndian.AppendUint64(nil, writes))
		}
		if err == nil {
			_, err = l.commit.Exec()
		}
		if err != nil {
			_, _ = l.rollback.Exec() // the first error is the cause
			return err
		}
		return os.NewSyscallError("sync "+l.wal.Name(), unix.Fdatasync(int(l.wal.Fd())))
	})
}

// read is a query for one row.
func (l *Log) read(query string, args ...any) (scan func(...any) error) {
	return func(into ...any) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.db.QueryRow(query, args...).Scan(into...)
	}
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (index uint64, err error) {
	err = l.read("SELECT coalesce(min(idx), 0) FROM log")(&index)
	return index, err
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (index uint64, err error) {
	err = l.read("SELECT coalesce(max(idx), 0) FROM log")(&index)
	return index, err
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	err := scanEntry(l.read(selectEntries+"WHERE idx = ?", index), entry)
	if errors.Is(err, sql.ErrNoRows) {
		return raft.ErrLogNotFound
	}
	return err
}

const selectEntries = "SELECT idx, term, type, data, sum FROM log "

func scanEntry(scan func(...any) error, e *raft.Log) error {
	*e = raft.Log{}
	var sum sql.NullInt64
	if err := scan(&e.Index, &e.Term, &e.Type, &e.Data, &sum); err != nil {
		return unreadable(err)
	}
	if sum.Valid && sum.Int64 != entrySum(e) {
		return Damage("entry %d of the log fails its checksum", e.Index)
	}
	return nil
}

func entrySum(e *raft.Log) int64 { return checksum(e.Data, e.Index, e.Term, uint64(e.Type)) }

// Verify reads the whole file from the disk, and shows visit the entries that follow an index. None of those may be missing.
func (l *Log) Verify(ctx context.Context, after uint64, visit func(*raft.Log) error) error {
	return inspect(ctx, l.path, func(db *sql.DB) error { return readEntries(ctx, db, after, visit) })
}

func readEntries(ctx context.Context, db *sql.DB, after uint64, visit func(*raft.Log) error) error {
	rows, err := db.QueryContext(ctx, selectEntries+"WHERE idx > ? ORDER BY idx", after)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var entry raft.Log
		if err := scanEntry(rows.Scan, &entry); err != nil {
			return err
		}
		if after++; entry.Index != after {
			return Damage("entry %d of the log is missing", after)
		}
		if err := visit(&entry); err != nil {
			return err
		}
	}
	return rows.Err()
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	return l.write(func() error {
		for _, e := range entries {
			if _, err := l.insert.Exec(e.Index, e.Term, e.Type, e.Data, entrySum(e)); err != nil {
				return err
			}
		}
		return nil
	})
}

// DeleteRange implements raft.LogStore. It leaves no trace of the entries in the write-ahead log either.
func (l *Log) DeleteRange(first, last uint64) error {
	err := l.write(func() error {
		_, err := l.db.Exec("DELETE FROM log WHERE idx BETWEEN ? AND ?", first, last)
		return err
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err = l.db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	return l.write(func() error {
		_, err := l.set.Exec(key, value)
		return err
	})
}

// Get implements raft.StableStore. A missing key has an empty value.
func (l *Log) Get(key []byte) (value []byte, err error) {
	err = l.read("SELECT value FROM stable WHERE key = ?", key)(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// SetUint64 implements raft.StableStore.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if err != nil || len(value) != 8 {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
