package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const (
	historyVersion = 1
	// A job's family is its array's id, or its own. Seq is the log index that settled it.
	historySchema = `
		CREATE TABLE jobs (
			id INTEGER NOT NULL, restarts INTEGER NOT NULL, seq INTEGER NOT NULL, family INTEGER NOT NULL,
			user TEXT NOT NULL, submitted INTEGER NOT NULL, ended INTEGER NOT NULL, job BLOB NOT NULL,
			UNIQUE (id, restarts));
		CREATE INDEX by_family ON jobs (family);
		CREATE INDEX by_seq ON jobs (seq);
		CREATE INDEX by_ended ON jobs (ended);
		CREATE TABLE cursor (held INTEGER NOT NULL);
		INSERT INTO cursor VALUES (0)`

	// pageRows is about how many rows one replica sends another at a time.
	pageRows = 2000
)

// Row is one attempt of a job, with the index of the log entry that settled it.
type Row struct {
	Seq uint64
	Job api.Job
}

// History holds every attempt that has settled.
//
// A snapshot of the state names only a cursor into the history, so a replica
// that starts from one may lack the rows before it. It then has a gap, which it
// fills from another replica while later rows go on arriving through the log.
type History struct {
	// OnDamage, if set, is told when a query or a write finds the file damaged.
	OnDamage func(error)

	db   *sql.DB
	path string

	// mu is held through each write.
	mu sync.Mutex
	// Every row up to held is in the file. There is a gap if wanted is beyond that.
	held, wanted uint64

	queueMu sync.Mutex
	queue   []Row
}

// OpenHistory opens or creates the file at path.
func OpenHistory(path string) (*History, error) {
	db, err := open(path, "_synchronous=NORMAL", historyVersion, historySchema, "jobs")
	if err != nil {
		return nil, err
	}
	h := &History{db: db, path: path}
	if err := db.QueryRow("SELECT held FROM cursor").Scan(&h.held); err != nil {
		return nil, errors.Join(Damage("%s has lost its cursor: %v", path, err), db.Close())
	}
	return h, nil
}

// Close writes what is queued and closes the file.
func (h *History) Close() error { return errors.Join(h.Flush(), h.db.Close()) }

// Add queues the rows of one log entry. Entries come in order, and may come again after a restart.
func (h *History) Add(seq uint64, jobs []api.Job) {
	h.queueMu.Lock()
	defer h.queueMu.Unlock()
	for _, job := range jobs {
		h.queue = append(h.queue, Row{seq, job})
	}
}

// Flush writes the queued rows. If it fails, they stay queued.
func (h *History) Flush() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queueMu.Lock()
	rows := h.queue
	h.queueMu.Unlock()
	if len(rows) == 0 {
		return nil
	}
	held := h.held
	if h.wanted <= held {
		held = max(held, rows[len(rows)-1].Seq)
	}
	if err := h.write(rows, held); err != nil {
		return err
	}
	h.queueMu.Lock()
	h.queue = slices.Clone(h.queue[len(rows):])
	h.queueMu.Unlock()
	return nil
}

func (h *History) write(rows []Row, held uint64) error {
	err := transact(h.db, func(tx *sql.Tx) error {
		// A reinstated attempt settles twice, and the later row stands.
		insert, err := tx.Prepare(`INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id, restarts)
			DO UPDATE SET seq = excluded.seq, ended = excluded.ended, job = excluded.job, sum = excluded.sum WHERE excluded.seq > seq`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, row := range rows {
			if j := &row.Job; row.Seq > h.held {
				encoded := []byte(wire.Marshal(j))
				if _, err := insert.Exec(j.ID, j.Restarts, row.Seq, j.Ref().ID, j.User.Name, j.Submitted, j.Ended, encoded, checksum(encoded, row.Seq)); err != nil {
					return err
				}
			}
		}
		_, err = tx.Exec("UPDATE cursor SET held = ?", held)
		return err
	})
	if err == nil {
		h.held = held
	}
	return h.report(err)
}

func (h *History) report(err error) error {
	if h.OnDamage != nil && Damaged(err) {
		h.OnDamage(err)
	}
	return err
}

// Sync returns once every row that has been added is on disk.
func (h *History) Sync() error {
	if err := h.Flush(); err != nil {
		return err
	}
	var busy, frames, synced int
	if err := h.db.QueryRow("PRAGMA wal_checkpoint(FULL)").Scan(&busy, &frames, &synced); err != nil {
		return err
	}
	if busy != 0 {
		return errors.New("a long query keeps the history from being synced")
	}
	return nil
}

// Want notes that the state has jumped to a snapshot with that cursor.
func (h *History) Want(cursor uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wanted = max(h.wanted, cursor)
}

// Gap is the rows after From, up to and including To.
type Gap struct{ From, To uint64 }

// Gap returns the rows that are missing, if some are.
func (h *History) Gap() (Gap, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Gap{h.held, h.wanted}, h.wanted > h.held
}

// Page is every row of the start of a gap, up to and including Through.
type Page struct {
	Rows    []Row
	Through uint64
}

// Page reads the start of another replica's gap, as far as this history has it.
func (h *History) Page(ctx context.Context, gap Gap) (Page, error) {
	if err := h.Flush(); err != nil {
		return Page{}, err
	}
	own, _ := h.Gap()
	page := Page{Through: min(gap.To, own.From)}
	if page.Through <= gap.From {
		return Page{}, wire.Errorf(wire.NotFound, "this replica lacks that part of the history too")
	}
	err := h.db.QueryRowContext(ctx, "SELECT seq FROM jobs WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT 1 OFFSET ?",
		gap.From, page.Through, pageRows).Scan(&page.Through)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return Page{}, err
	}
	err = h.scan(ctx, func(row Row) { page.Rows = append(page.Rows, row) }, "seq > ? AND seq <= ?", gap.From, page.Through)
	return page, err
}

// Fill stores a page from another replica.
func (h *History) Fill(page Page) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := max(h.held, page.Through)
	if held >= h.wanted { // the gap has closed, and what follows it came through the log
		if err := h.db.QueryRow("SELECT max(?, coalesce(max(seq), 0)) FROM jobs", held).Scan(&held); err != nil {
			return err
		}
	}
	return h.write(page.Rows, held)
}

// Each calls use for every attempt that was in the system at some time in a period, without holding them all.
func (h *History) Each(ctx context.Context, from, to api.Time, use func(*api.Job)) error {
	if err := h.Flush(); err != nil {
		return err
	}
	return h.scan(ctx, func(row Row) { use(&row.Job) }, "ended >= ? AND submitted < ?", from, to)
}

func (h *History) scan(ctx context.Context, use func(Row), where string, args ...any) error {
	return h.report(readRows(ctx, h.db, func(stored *storedRow) error {
		row, err := stored.decode()
		if err == nil {
			use(row)
		}
		return err
	}, where, args...))
}
