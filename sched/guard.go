package sched

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"sitebox/sched/store"
)

// guardedLog is the log as Raft has it. The first failure to read or write it fails the replica,
// and nothing is written after that: Raft would go on with a wrong idea of what its log holds.
type guardedLog struct {
	*store.Log
	replica *replica
	// running is set once the calls come from Raft's own goroutines.
	running atomic.Pointer[raft.Raft]
}

func (g *guardedLog) write(do func() error) error {
	if err := g.replica.overlap.settle(); err != nil {
		return err
	}
	return g.guard(do)
}

func (g *guardedLog) guard(do func() error) error {
	if g.replica.ctx.Err() != nil {
		return context.Cause(g.replica.ctx)
	}
	err := do()
	if err != nil {
		g.replica.fail(err)
	}
	return err
}

// halt ends a goroutine of Raft's that would panic at the error. The replica is about to be closed.
func (g *guardedLog) halt(err error) error {
	if err != nil && g.running.Load() != nil {
		g.replica.fail(err)
		runtime.Goexit()
	}
	return err
}

func (g *guardedLog) GetLog(index uint64, entry *raft.Log) error {
	err := g.replica.overlap.await(index)
	if err == nil {
		err = g.Log.GetLog(index, entry)
	}
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	return g.halt(err)
}

func (g *guardedLog) StoreLog(entry *raft.Log) error { return g.StoreLogs([]*raft.Log{entry}) }

func (g *guardedLog) StoreLogs(entries []*raft.Log) error {
	store := func() error { return g.Log.StoreLogs(entries) }
	if mayOverlap(g.running.Load(), entries) {
		return g.replica.overlap.begin(entries[0].Index, func() error { return g.guard(store) })
	}
	return g.write(store)
}

// DeleteRange first notes which snapshot the log now rests on, so that its loss would be noticed.
func (g *guardedLog) DeleteRange(first, last uint64) error {
	return g.write(func() error {
		if list, _ := g.replica.snapshots.List(); len(list) > 0 {
			if err := g.Log.SetUint64(snapshotKey, list[0].Index); err != nil {
				return err
			}
		}
		return g.Log.DeleteRange(first, last)
	})
}

func (g *guardedLog) Set(key, value []byte) error {
	return g.write(func() error { return g.Log.Set(key, value) })
}

// SetUint64 writes nothing if the value is there already, as the term is when Raft starts.
func (g *guardedLog) SetUint64(key []byte, value uint64) error {
	if stored, err := g.GetUint64(key); err == nil && stored == value {
		return nil
	}
	return g.halt(g.write(func() error { return g.Log.SetUint64(key, value) }))
}
