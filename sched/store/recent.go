package store

import (
	"context"

	"sitebox/internal/api"
)

// Since passes on the rows that follow the log entry seq and ended no earlier than from, in no order.
func (h *History) Since(ctx context.Context, seq uint64, from api.Time, use func(Row)) error {
	if err := h.Flush(); err != nil {
		return err
	}
	if seq == 0 {
		return h.scan(ctx, use, "ended >= ?", from)
	}
	return h.scan(ctx, use, "seq > ? AND +ended >= ?", seq, from) // the plus keeps SQLite to the index on seq
}

// Latest returns a page of the attempts that ended no earlier than from, newest first: one user's, or with no name everyone's.
func (h *History) Latest(ctx context.Context, user string, from api.Time, skip, limit int) (jobs []api.Job, err error) {
	if err := h.Flush(); err != nil {
		return nil, err
	}
	err = h.scan(ctx, func(row Row) { jobs = append(jobs, row.Job) },
		"ended >= ?1 AND ?2 IN ('', user) ORDER BY ended DESC LIMIT ?3 OFFSET ?4", from, user, limit, skip)
	return jobs, err
}

// Last returns the latest attempt of the job with that id, or nil.
func (h *History) Last(ctx context.Context, id api.JobID) (job *api.Job, err error) {
	if err := h.Flush(); err != nil {
		return nil, err
	}
	err = h.scan(ctx, func(row Row) { job = &row.Job }, "id = ? ORDER BY restarts DESC LIMIT 1", id)
	return job, err
}
