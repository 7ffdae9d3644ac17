// Package store keeps a replica's files: the Raft log and the history, each in
// SQLite, and the scripts and environments of the jobs in the queue.
//
// The log is the truth, and is synced at every write. The other two follow from
// it, and are synced or rebuilt only as far as a snapshot needs.
//
// SQLite notices little of what a failing disk does, so every row has a checksum. See [Damaged].
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// open opens a database, creating it from schema if it is new. A file's user_version is its format.
// The table gets its column of checksums here, so a row from before there was one has none.
func open(path, options string, version int, schema, table string) (*sql.DB, error) {
	db, err := connect(path, "_journal_mode=WAL&_txlock=immediate&"+options)
	if err != nil {
		return nil, err
	}
	err = transact(db, func(tx *sql.Tx) error {
		var found, summed int
		switch err := tx.QueryRow("PRAGMA user_version").Scan(&found); {
		case err != nil:
			return err
		case found > version:
			return fmt.Errorf("it is in format %d, and this sitebox reads only up to %d: install the newer release", found, version)
		case found < version:
			if _, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", schema, version)); err != nil {
				return err
			}
		}
		err := tx.QueryRow("SELECT count(*) FROM pragma_table_info(?) WHERE name = 'sum'", table).Scan(&summed)
		if err == nil && summed == 0 {
			_, err = tx.Exec("ALTER TABLE " + table + " ADD COLUMN sum INTEGER")
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return db, nil
}

func connect(path, options string) (*sql.DB, error) {
	return sql.Open("sqlite3", "file:"+(&url.URL{Path: path}).EscapedPath()+"?_busy_timeout=30000&"+options)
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
