package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
	"sitebox/internal/wire"
)

// storedRow is a row of the history as the file has it. It is good until the next is read.
type storedRow struct {
	number  int64
	seq     int64
	encoded sql.RawBytes
	sum     sql.NullInt64
}

func (s *storedRow) check() error {
	if s.sum.Valid && s.sum.Int64 != checksum(s.encoded, uint64(s.seq)) {
		return Damage("row %d of the history fails its checksum", s.number)
	}
	return nil
}

func (s *storedRow) decode() (row Row, err error) {
	if err := s.check(); err != nil {
		return row, err
	}
	if err := wire.Unmarshal(s.encoded, &row.Job); err != nil {
		return row, Damage("row %d of the history cannot be read: %v", s.number, err)
	}
	row.Seq = uint64(s.seq)
	return row, nil
}

// decodeNext is decode for one of many rows. The job is the sequence's.
func (s *storedRow) decodeNext(jobs *cbor.Sequence[api.Job]) (*api.Job, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	job, err := jobs.Decode(s.encoded)
	if err != nil {
		return nil, Damage("row %d of the history cannot be read: %v", s.number, err)
	}
	return job, nil
}

func readRows(ctx context.Context, db *sql.DB, visit func(*storedRow) error, where string, args ...any) error {
	// Given a context that can end, the driver would start a goroutine for each row.
	rows, err := db.QueryContext(context.WithoutCancel(ctx), "SELECT rowid, seq, job, sum FROM jobs WHERE "+where, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var s storedRow
	for columns := []any{&s.number, &s.seq, &s.encoded, &s.sum}; rows.Next(); {
		if err := rows.Scan(columns...); err != nil {
			return unreadable(err)
		}
		if err := cmp.Or(ctx.Err(), visit(&s)); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Verify reads the whole file from the disk.
func (h *History) Verify(ctx context.Context) error {
	return h.report(inspect(ctx, h.path, func(db *sql.DB) error { return readRows(ctx, db, (*storedRow).check, "true") }))
}

// Tally counts the rows up to an entry of the log, and sums all that they hold up in a word that is the same on every replica.
// Each is encoded afresh, since its stored bytes depend on the release that wrote them and on whether it came from another replica.
func (h *History) Tally(ctx context.Context, through uint64) (rows int, digest string, err error) {
	if err := h.Flush(); err != nil {
		return 0, "", err
	}
	var sum uint64 // of hashes, since replicas store their rows in different orders
	err = h.scan(ctx, func(row Row) {
		hash := sha256.Sum256(wire.Marshal(&row))
		rows, sum = rows+1, sum+binary.BigEndian.Uint64(hash[:])
	}, "seq <= ?", through)
	return rows, fmt.Sprintf("%x", sum), err
}
