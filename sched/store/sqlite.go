// Package store keeps a replica's files: the Raft log and the history, each in
// SQLite, and the scripts and environments of the jobs in the queue.
//
// The log is the truth, and is synced at every write. The other two follow from
// it, and are synced or rebuilt only as far as a snapshot needs.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	"github.com/mattn/go-sqlite3"
)

// open opens a database, creating it from schema if it is new. A file's user_version is its format.
func open(path, options string, version int, schema string) (*sql.DB, error) {
	db, err := sql.Open("sqlite3", "file:"+(&url.URL{Path: path}).EscapedPath()+"?_journal_mode=WAL&_busy_timeout=30000&_txlock=immediate&"+options)
	if err != nil {
		return nil, err
	}
	err = transact(db, func(tx *sql.Tx) error {
		var found int
		if err := tx.QueryRow("PRAGMA user_version").Scan(&found); err != nil || found == version {
			return err
		}
		if found > version {
			return fmt.Errorf("it is in format %d, and this sitebox reads only up to %d: install the newer release", found, version)
		}
		_, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", schema, version))
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return db, nil
}

// Damaged reports whether an error comes from a file that is no longer a database.
func Damaged(err error) bool {
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && (e.Code == sqlite3.ErrNotADB || e.Code == sqlite3.ErrCorrupt)
}

func transact(db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // the first error is the cause
		return err
	}
	return tx.Commit()
}
