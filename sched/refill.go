package sched

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"sitebox/internal/wire"
	"sitebox/sched/store"
)

const (
	fetchHistory wire.Method[store.Gap, store.Page] = "seat.history"
	// hopeLimit is how long all of the other replicas must lack a part of the history before it counts as lost.
	hopeLimit = 30 * time.Second
)

func (s *Seat) historyPage(ctx context.Context, _ wire.Request, gap store.Gap) (store.Page, error) {
	r := s.current()
	if r == nil {
		return store.Page{}, errors.New("this node has no replica running")
	}
	return r.history.Page(ctx, gap)
}

// fillHistory fetches from the other replicas the rows that a snapshot skipped, or that were damaged.
func (r *replica) fillHistory(ctx context.Context) {
	var lastFailure string
	for hoped := time.Now(); ; {
		gap, open := r.history.Gap()
		if !open {
			_ = moveDatabase(filepath.Join(r.Dir, damagedHistory), "") // it has been replaced; if it stays, it is in nobody's way
			select {
			case <-r.gapped:
				hoped = time.Now()
				continue
			case <-ctx.Done():
				return
			}
		}
		page, others, lacking := r.fetchPage(ctx, gap)
		if lacking < others {
			hoped = time.Now()
		}
		var err error
		switch {
		case page != nil:
			err = r.history.Fill(*page)
		case others == 0 || time.Since(hoped) > hopeLimit:
			err = r.salvageHistory(ctx, gap)
		}
		if err != nil && ctx.Err() == nil && err.Error() != lastFailure {
			r.Log.Error("cannot store the history", "error", err)
			lastFailure = err.Error()
		}
		if (page == nil || err != nil) && !pause(ctx, retryPause) {
			return
		}
	}
}

// fetchPage returns the start of a gap, if it can. Otherwise it counts the other replicas, and those that lack it too.
func (r *replica) fetchPage(ctx context.Context, gap store.Gap) (_ *store.Page, others, lacking int) {
	servers := r.servers()
	if len(servers) == 0 { // the snapshot is still being installed
		return nil, 1, 0
	}
	for _, server := range servers {
		if string(server.ID) == r.id {
			continue
		}
		others++
		if m, _ := r.Peers.Mesh.Member(NodeOf(server.ID)); !m.Alive {
			continue
		}
		call, cancel := context.WithTimeout(ctx, time.Minute)
		page, err := fetchHistory.Call(call, r.Peers.Client(NodeOf(server.ID)), gap)
		cancel()
		if err == nil {
			return &page, others, lacking
		} else if wire.Is(err, wire.NotFound) {
			lacking++
		}
	}
	return nil, others, lacking
}

// salvageHistory closes a gap that no replica can fill, with whatever can be read of the damaged file.
func (r *replica) salvageHistory(ctx context.Context, gap store.Gap) error {
	damaged, kept := filepath.Join(r.Dir, damagedHistory), filepath.Join(r.Dir, lostHistory)
	count, err := store.SalvageHistory(ctx, damaged, func(rows []store.Row) error { return r.history.Fill(store.Page{Rows: rows}) })
	if err != nil {
		return err
	}
	r.Log.Error("the older part of the history is lost, but for what could be salvaged, and no other replica has it", "salvaged", count)
	return errors.Join(r.history.Fill(store.Page{Through: gap.To}), moveDatabase(damaged, kept))
}
