package store

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
)

// oneSecond widens the bounds of a query, which are whole seconds.
const oneSecond = 1000

// The numbers of the fields of api.Job that go with its steps.
const stepsField, traceField = 25, 27

// Find shows keep the attempts that a query may be about, one at a time and in no order.
// Keep applies the rest of the query, and reports whether it has kept the job. Jobs share what they point to, which may not be written to.
func (h *History) Find(ctx context.Context, q *api.HistoryQuery, caller api.User, keep func(*api.Job) bool) error {
	if err := h.Flush(); err != nil {
		return err
	}
	if len(q.Jobs) > 0 {
		ids := make([]api.JobID, len(q.Jobs))
		for i, ref := range q.Jobs {
			ids[i] = ref.ID
		}
		list, _ := json.Marshal(ids) // numbers cannot fail
		return h.findWhere(ctx, q, keep, "id IN (SELECT value FROM json_each(?1)) OR family IN (SELECT value FROM json_each(?1))", string(list))
	}
	where, args := "ended >= ? AND submitted < ?", []any{q.From - oneSecond, cmp.Or(q.To, math.MaxInt64-oneSecond) + oneSecond}
	if q.Mine {
		where, args = where+" AND user = ?", append(args, caller.Name)
	}
	// A period may have many rows, so two readers take runs of them by turns.
	var keeping sync.Mutex
	var readers sync.WaitGroup
	var failures [2]error
	for turn := range failures {
		readers.Go(func() {
			failures[turn] = h.findWhere(ctx, q, func(j *api.Job) bool {
				keeping.Lock()
				defer keeping.Unlock()
				return keep(j)
			}, "rowid / 256 % 2 = ? AND "+where, slices.Concat([]any{turn}, args)...)
		})
	}
	readers.Wait()
	return cmp.Or(failures[:]...)
}

func (h *History) findWhere(ctx context.Context, q *api.HistoryQuery, keep func(*api.Job) bool, where string, args ...any) error {
	var unwanted []uint64
	if !q.Steps {
		unwanted = []uint64{stepsField, traceField}
	}
	jobs, spare := cbor.NewSequence[api.Job](unwanted...), new(api.Job)
	return h.report(readRows(ctx, h.db, func(stored *storedRow) error {
		job, err := stored.decodeNext(jobs)
		if err != nil {
			return err
		}
		if *spare = *job; keep(spare) {
			spare = new(api.Job)
		}
		return nil
	}, where, args...))
}
