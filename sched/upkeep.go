package sched

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

const (
	// retryPause is the wait before trying again something that another node must allow.
	retryPause = 200 * time.Millisecond
	// tidyPause lets the rows for the history gather, since they cost far less in batches.
	tidyPause = 250 * time.Millisecond
	// scrubPause is the longest that an environment stays on disk once no job needs it.
	scrubPause = time.Minute
)

// pause sleeps, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// tidy writes the history and compacts the log. It sleeps while nothing happens.
func (r *replica) tidy(ctx context.Context) {
	var scrub <-chan time.Time
	var scrubAt time.Time
	var lastFailure string
	for {
		scrubbing := false
		select {
		case <-ctx.Done():
			return
		case <-scrub:
			scrub, scrubbing = nil, true
		case <-r.untidy:
			if !pause(ctx, tidyPause) {
				return
			}
		}
		var config settings.Settings
		r.read(func(s *state.State) { config = s.Config.Settings })
		err := errors.Join(r.history.Flush(), r.compact(ctx, uint64(config.LogEntries), scrubbing))
		if err != nil && ctx.Err() == nil && err.Error() != lastFailure {
			r.Log.Error("cannot keep up the replica's files", "error", err)
			lastFailure = err.Error()
		}
		due := time.Now().Add(min(scrubPause, max(time.Second, config.KeepEnded.Std())))
		if (!scrubbing || err != nil) && (scrub == nil || due.Before(scrubAt)) {
			scrub, scrubAt = time.After(time.Until(due)), due
		}
	}
}

// compact takes a snapshot if the log has grown past its limit or, when scrubbing,
// if it holds environments that no job needs. Those go from the whole log, whereas
// otherwise a tail stays, for a follower that is a little behind.
func (r *replica) compact(ctx context.Context, limit uint64, scrubbing bool) error {
	first, err := r.log.FirstIndex()
	if err != nil {
		return err
	}
	usual := r.raft.ReloadableConfig()
	config := usual
	if scrubbing {
		r.read(func(s *state.State) { scrubbing = r.leftovers.Load() || r.blobs.Surplus(s.Blobs()) })
	}
	switch {
	case scrubbing:
	case limit > 0 && first > 0 && r.raft.AppliedIndex() > first+limit:
		config.TrailingLogs = limit / 8
	default:
		return nil
	}
	if err := r.raft.ReloadConfig(config); err != nil {
		return err
	}
	err = wait(ctx, r.raft.Snapshot())
	r.leftovers.Store(err != nil || !scrubbing)
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		err = nil
	}
	return errors.Join(err, r.raft.ReloadConfig(usual))
}

const fetchHistory wire.Method[store.Gap, store.Page] = "seat.history"

func (s *Seat) historyPage(ctx context.Context, _ wire.Request, gap store.Gap) (store.Page, error) {
	r := s.current()
	if r == nil {
		return store.Page{}, wire.Errorf(wire.NotFound, "this node has no replica")
	}
	return r.history.Page(ctx, gap)
}

// fillHistory fetches from the other replicas the rows that a snapshot skipped.
func (r *replica) fillHistory(ctx context.Context) {
	for {
		gap, open := r.history.Gap()
		switch {
		case !open:
			select {
			case <-r.gapped:
			case <-ctx.Done():
				return
			}
		case !r.fetchPage(ctx, gap) && !pause(ctx, time.Second):
			return
		}
	}
}

func (r *replica) fetchPage(ctx context.Context, gap store.Gap) bool {
	if servers := r.servers(); len(servers) == 1 && string(servers[0].ID) == r.id {
		r.Log.Error("the older part of the history is lost, and there is no other replica to fetch it from")
		return r.history.Fill(store.Page{Through: gap.To}) == nil
	}
	for _, m := range r.Peers.Mesh.Members() {
		if !m.Alive || m.Name == r.Node || api.ReadBeacon(m.Meta).Replica == "" {
			continue
		}
		call, cancel := context.WithTimeout(ctx, time.Minute)
		page, err := fetchHistory.Call(call, r.Peers.Client(m.Name), gap)
		cancel()
		if err != nil {
			continue
		}
		if err := r.history.Fill(page); err != nil {
			r.Log.Error("cannot store the history", "error", err)
			return false
		}
		return true
	}
	return false
}
