package sched

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"sitebox/internal/settings"
	"sitebox/sched/state"
)

const (
	// retryPause is the wait before trying again something that another node must allow.
	retryPause = 200 * time.Millisecond
	// tidyPause lets the rows for the history gather, since they cost far less in batches.
	tidyPause = 250 * time.Millisecond
	// scrubPause is the longest that an environment stays on disk once no job needs it.
	scrubPause = time.Minute
	// largeState is the number of jobs beyond which the log may grow with them, so that snapshots cost each entry no more.
	largeState = 20_000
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
		var size int
		r.read(func(s *state.State) { config, size = s.Config.Settings, s.Size() })
		err := errors.Join(r.history.Flush(), r.compact(ctx, uint64(config.LogEntries+max(0, size-largeState)/4), scrubbing))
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
	var tail uint64
	if scrubbing {
		r.read(func(s *state.State) { scrubbing = r.leftovers.Load() || r.blobs.Surplus(s.Blobs()) })
	}
	switch {
	case scrubbing:
	case limit > 0 && first > 0 && r.raft.AppliedIndex() > first+limit:
		tail = limit / 8
	default:
		return nil
	}
	return r.takeSnapshot(ctx, tail)
}

// takeSnapshot replaces the snapshot, and deletes the log up to it but for a tail.
func (r *replica) takeSnapshot(ctx context.Context, tail uint64) error {
	r.compacting.Lock()
	defer r.compacting.Unlock()
	if err := r.tune(func(c *raft.ReloadableConfig) { c.TrailingLogs = tail }); err != nil {
		return err
	}
	err := wait(ctx, r.raft.Snapshot())
	r.leftovers.Store(err != nil || tail > 0)
	if errors.Is(err, raft.ErrNothingNewToSnapshot) {
		err = nil
	}
	return errors.Join(err, r.tune(func(c *raft.ReloadableConfig) { c.TrailingLogs = 0 }))
}
