package store

// These read what they can of a file that may be damaged, for when there is no other copy.

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"os"

	"github.com/hashicorp/raft"
)

// maxStumbles is how many failures in a row are taken for the end of a damaged history. Each skips a little further.
const maxStumbles = 2000

// openDamaged first restores the length that a file's header gives, since SQLite reads nothing of one that is shorter.
func openDamaged(path string) (*sql.DB, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	var header [32]byte
	if info, err := file.Stat(); err == nil {
		if _, err := file.ReadAt(header[:], 0); err == nil && string(header[:6]) == "SQLite" {
			size := int64(binary.BigEndian.Uint16(header[16:])) * int64(binary.BigEndian.Uint32(header[28:]))
			_ = file.Truncate(max(size, info.Size())) // if it fails, less is salvaged
		}
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	return connect(path, "mode=rw")
}

// SalvageLog shows visit the entries that follow an index, up to the first that is missing or damaged.
func SalvageLog(ctx context.Context, path string, after uint64, visit func(*raft.Log) error) error {
	db, err := openDamaged(path)
	if err != nil {
		return err
	}
	return errors.Join(readEntries(ctx, db, after, visit), db.Close())
}

// SalvageHistory gives use every sound row that it can reach, a page at a time, and returns how many there were.
func SalvageHistory(ctx context.Context, path string, use func([]Row) error) (count int, err error) {
	db, err := openDamaged(path)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer db.Close()
	var last int64
	for stumbles := int64(0); stumbles < maxStumbles; {
		var page []Row
		from := last
		err := readRows(ctx, db, func(stored *storedRow) error {
			last = max(last, stored.number)
			if row, err := stored.decode(); err == nil {
				page = append(page, row)
			}
			return nil
		}, "rowid > ? ORDER BY rowid LIMIT ?", from, pageRows)
		if len(page) > 0 {
			if err := use(page); err != nil {
				return count, err
			}
			count, stumbles = count+len(page), 0
		}
		switch {
		case err == nil && last == from:
			return count, nil
		case Damaged(err):
			stumbles++
			last += 1 + stumbles/64
		case err != nil:
			return count, err
		}
	}
	return count, nil
}
