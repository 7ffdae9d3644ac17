package sched

import (
	"context"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/daybook"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

const (
	// A search finds the jobs that ended within recently. Where SQLite cannot apply it, it looks through the newest searchDepth.
	recently    = 7 * 24 * time.Hour
	searchDepth = 5000
)

// handleOverview makes mux answer the summaries that the status page is made of.
func (s *Seat) handleOverview(mux *wire.Mux) {
	gate := make(chan struct{}, 1)
	lead(s, mux, api.ReadBoard, (*leader).board)
	lead(s, mux, api.SearchJobs, singly(gate, (*leader).search))
	lead(s, mux, api.ReadJob, singly(gate, (*leader).lookup))
	lead(s, mux, api.ReadDay, new(dayKeeper).read)
}

// singly answers one question at a time, and none whose asker has given up. Visitors choose these questions,
// so they share no answers, and any number of them at once could keep the planner from the state and the CPUs.
func singly[In, Out any](
	gate chan struct{}, answer func(*leader, context.Context, wire.Request, *In) (Out, error),
) func(*leader, context.Context, wire.Request, *In) (Out, error) {
	return func(l *leader, ctx context.Context, req wire.Request, in *In) (none Out, err error) {
		select {
		case gate <- struct{}{}:
			defer func() { <-gate }()
			return answer(l, ctx, req, in)
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

func (l *leader) board(ctx context.Context, req wire.Request, none *wire.None) (board api.Board, err error) {
	site, err := l.site(ctx, req, none)
	if err != nil {
		return board, err
	}
	l.read(func(s *state.State) {
		board = s.Board()
		board.Rooms = s.Rooms(site.Now, l.responding)
	})
	board.Site = &site
	return board, nil
}

func (l *leader) search(ctx context.Context, _ wire.Request, q *api.JobSearch) (found api.JobsFound, err error) {
	found.Now = now()
	err = l.verified(func(s *state.State) { found.Waiting, found.Running = s.Search(q, found.Now, *l.waits.Load()) })
	l.read(func(s *state.State) { s.Expect(found.Waiting.Jobs, found.Now, l.responding) })
	if err == nil && (q.Phase == "" || q.Phase == api.PhaseEnded) {
		found.Ended, err = l.searchHistory(ctx, q, found.Now.Add(-recently))
	}
	return found, err
}

func (l *leader) searchHistory(ctx context.Context, q *api.JobSearch, from api.Time) (page api.JobPage, err error) {
	start, count, skip := q.Skip, q.Limit+1, 0
	if q.Node != "" || q.Partition != "" || q.Text != "" {
		start, count, skip = 0, searchDepth, q.Skip
	}
	jobs, err := l.history.Latest(ctx, q.User, from, start, count)
	matches := state.Searcher(q)
	for i := range jobs {
		if !matches(&jobs[i]) {
			continue
		}
		if page.More = len(page.Jobs) == q.Limit; page.More {
			break
		}
		if skip--; skip < 0 {
			page.Jobs = append(page.Jobs, api.FoundJob{Job: jobs[i]})
		}
	}
	return page, err
}

func (l *leader) lookup(ctx context.Context, _ wire.Request, id *api.JobID) (found api.FoundJob, err error) {
	var live bool
	if err := l.verified(func(s *state.State) { found, live = s.Lookup(*id, now(), *l.waits.Load(), l.responding) }); err != nil || live {
		return found, err
	}
	job, err := l.history.Last(ctx, *id)
	if err != nil {
		return found, err
	} else if job == nil {
		return found, api.UnknownJob()
	}
	return api.FoundJob{Job: *job}, nil
}

// dayKeeper has the jobs that ended in the last day. It catches up with the history only when it is read.
type dayKeeper struct {
	mu    sync.Mutex
	ended daybook.Book
	// seq is the last log entry whose rows are in the book. Every replica has the same rows for it.
	seq uint64
}

func (k *dayKeeper) read(l *leader, ctx context.Context, _ wire.Request, _ *wire.None) (api.DayUse, error) { //nolint:revive // the shape that lead takes
	k.mu.Lock()
	defer k.mu.Unlock()
	now, seq := now(), k.seq
	// A caller that gives up leaves the book made, for the next.
	err := l.history.Since(context.WithoutCancel(ctx), seq, daybook.From(now), func(row store.Row) {
		k.ended.Enter(&row.Job, now)
		k.seq = max(k.seq, row.Seq)
	})
	ended := &k.ended
	if _, gap := l.history.Gap(); gap || err != nil { // rows are missing, so the next reading starts again
		ended, k.ended, k.seq = new(k.ended), daybook.Book{}, 0
	}
	var running daybook.Book
	l.read(func(s *state.State) { s.EachRunning(func(j *api.Job) { running.Enter(j, now) }) })
	return daybook.Sum(now, ended, &running), err
}
