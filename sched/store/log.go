package store

import (
	"database/sql"
	"encoding/binary"
	"errors"

	"github.com/hashicorp/raft"
)

const (
	logVersion = 1
	logSchema  = `
		CREATE TABLE log (idx INTEGER PRIMARY KEY, term INTEGER NOT NULL, type INTEGER NOT NULL, data BLOB);
		CREATE TABLE stable (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID`
)

// Log is Raft's log and stable store. A write has reached the disk when it returns.
type Log struct {
	db     *sql.DB
	insert *sql.Stmt
}

// OpenLog opens or creates the file at path.
func OpenLog(path string) (*Log, error) {
	// Entries hold environments, so deleted ones are overwritten.
	db, err := open(path, "_synchronous=FULL&_secure_delete=on", logVersion, logSchema)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	insert, err := db.Prepare("INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?)")
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Log{db, insert}, nil
}

// Close closes the file.
func (l *Log) Close() error { return l.db.Close() }

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (index uint64, err error) {
	err = l.db.QueryRow("SELECT coalesce(min(idx), 0) FROM log").Scan(&index)
	return index, err
}

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (index uint64, err error) {
	err = l.db.QueryRow("SELECT coalesce(max(idx), 0) FROM log").Scan(&index)
	return index, err
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	*entry = raft.Log{Index: index}
	err := l.db.QueryRow("SELECT term, type, data FROM log WHERE idx = ?", index).Scan(&entry.Term, &entry.Type, &entry.Data)
	if errors.Is(err, sql.ErrNoRows) {
		return raft.ErrLogNotFound
	}
	return err
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	return transact(l.db, func(tx *sql.Tx) error {
		insert := tx.Stmt(l.insert)
		for _, e := range entries {
			if _, err := insert.Exec(e.Index, e.Term, e.Type, e.Data); err != nil {
				return err
			}
		}
		return nil
	})
}

// DeleteRange implements raft.LogStore. It leaves no trace of the entries in the write-ahead log either.
func (l *Log) DeleteRange(first, last uint64) error {
	if _, err := l.db.Exec("DELETE FROM log WHERE idx BETWEEN ? AND ?", first, last); err != nil {
		return err
	}
	_, err := l.db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

// Set implements raft.StableStore.
func (l *Log) Set(key, value []byte) error {
	_, err := l.db.Exec("INSERT OR REPLACE INTO stable VALUES (?, coalesce(?, x''))", key, value)
	return err
}

// Get implements raft.StableStore. A missing key has an empty value.
func (l *Log) Get(key []byte) (value []byte, err error) {
	err = l.db.QueryRow("SELECT value FROM stable WHERE key = ?", key).Scan(&value)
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
