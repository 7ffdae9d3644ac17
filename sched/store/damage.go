package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/mattn/go-sqlite3"
)

type damage struct{ error }

// Damage makes an error of which [Damaged] is true.
func Damage(format string, args ...any) error { return damage{fmt.Errorf(format, args...)} }

// Damaged reports whether an error comes from a file that does not hold what was written to it.
func Damaged(err error) bool {
	if _, ours := errors.AsType[damage](err); ours {
		return true
	}
	e, ok := errors.AsType[sqlite3.Error](err)
	// The statements are fixed, so one that does not fit its table shows that the table is not what it was.
	misfit := func(words string) bool { return strings.Contains(e.Error(), words) }
	return ok && (e.Code == sqlite3.ErrNotADB || e.Code == sqlite3.ErrCorrupt ||
		slices.ContainsFunc([]string{"no such table", "no such column", "already exists", "unsupported file format"}, misfit))
}

// DiskFault reports whether an error comes from a disk that is full, or otherwise takes no writes for now.
func DiskFault(err error) bool {
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		return e.Code == sqlite3.ErrFull || e.Code == sqlite3.ErrIoErr || e.Code == sqlite3.ErrCantOpen || e.Code == sqlite3.ErrReadonly
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EIO)
}

// unreadable takes a row whose values are not of their columns' types for damage.
func unreadable(err error) error {
	if _, driver := errors.AsType[sqlite3.Error](err); driver || errors.Is(err, sql.ErrNoRows) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return Damage("a row cannot be read: %v", err)
}

func checksum(data []byte, numbers ...uint64) int64 {
	head := make([]byte, 0, 3*8)
	for _, n := range numbers {
		head = binary.BigEndian.AppendUint64(head, n)
	}
	return int64(crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, data))
}

// inspect checks the structure of a file, and then has its rows read. It does so on a connection of its own, which has nothing cached.
func inspect(ctx context.Context, path string, read func(*sql.DB) error) error {
	db, err := connect(path, "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	var verdict string
	if err = db.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&verdict); err == nil && verdict != "ok" {
		err = Damage("%s", verdict)
	}
	if err == nil {
		err = read(db)
	}
	if err != nil {
		return fmt.Errorf("check %s: %w", path, err)
	}
	return nil
}

// A mark counts a log's writes, in a file beside it. SQLite takes a write-ahead log that has
// been cut short for one that a crash interrupted, and silently goes back to an earlier state;
// the mark shows that those writes had been confirmed. It may lag, so it is never synced.
type mark struct {
	file   *os.File
	writes uint64
}

// openMark fails if the mark is ahead of the count that the log itself has.
func openMark(path string, writes uint64) (*mark, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	var record [16]byte
	_, _ = file.ReadAt(record[:], 0) // one that is empty or torn fails its checksum, and proves nothing
	marked := binary.BigEndian.Uint64(record[:])
	if int64(binary.BigEndian.Uint64(record[8:])) == checksum(nil, marked) && marked > writes {
		return nil, errors.Join(Damage("its last %d writes are gone", marked-writes), file.Close())
	}
	return &mark{file: file, writes: writes}, nil
}

// advance has the log store the next count, and then notes it.
func (m *mark) advance(store func(writes uint64) error) error {
	if err := store(m.writes + 1); err != nil {
		return err
	}
	m.writes++
	record := binary.BigEndian.AppendUint64(nil, m.writes)
	_, _ = m.file.WriteAt(binary.BigEndian.AppendUint64(record, uint64(checksum(nil, m.writes))), 0) // it may lag
	return nil
}
