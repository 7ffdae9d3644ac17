// Package tether ties things to the life of a process, so that what a command
// held is given back when it dies, even if the agent is away at the time.
package tether

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"sitebox/internal/wire"
	"sitebox/node/proc"
)

const version = 1

// Set is the ties of one node. Each holds a T.
type Set[T any] struct {
	dir, boot string
	release   func(context.Context, T)
	ctx       context.Context
	stop      context.CancelFunc
	watchers  sync.WaitGroup

	mu   sync.Mutex
	ties map[string]*watch // by file name
}

type watch struct {
	holder proc.ID
	cancel context.CancelFunc
}

type stored[T any] struct {
	Version int
	Boot    string
	Holder  proc.ID
	Held    T
}

// Open takes up the ties kept in dir. Release is called for each when its process has
// exited. It should return only once it has succeeded, or its context has ended.
func Open[T any](dir, boot string, release func(context.Context, T)) (*Set[T], error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Set[T]{dir: dir, boot: boot, release: release, ties: map[string]*watch{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		var tie stored[T]
		data, err := os.ReadFile(path)
		switch damage := wire.Unmarshal(data, &tie); {
		case err != nil:
		case tie.Version > version:
			err = fmt.Errorf("%s is from a later release of sitebox", path)
		case damage != nil: // it was being written
			err = os.Remove(path)
		default:
			s.watch(entry.Name(), tie)
		}
		if err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func fileName(holder proc.ID, key string) string {
	return fmt.Sprintf("%d-%.8x", holder.PID, sha256.Sum256(fmt.Append(nil, holder, key)))
}

// Tie has held released when the holder exits. A key that the holder has used already changes
// nothing. If the tie cannot be saved, it holds all the same for as long as this agent runs.
func (s *Set[T]) Tie(holder proc.ID, key string, held T) error {
	name, tie := fileName(holder, key), stored[T]{Version: version, Boot: s.boot, Holder: holder, Held: held}
	defer s.watch(name, tie)
	return os.WriteFile(filepath.Join(s.dir, name), wire.Marshal(tie), 0o600)
}

func (s *Set[T]) watch(name string, tie stored[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ties[name] != nil || s.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.ties[name] = &watch{holder: tie.Holder, cancel: cancel}
	s.watchers.Go(func() {
		if tie.Boot == s.boot {
			tie.Holder.Wait(ctx)
		}
		if ctx.Err() == nil {
			s.release(ctx, tie.Held)
		}
		if ctx.Err() == nil {
			s.cut(func(other string, _ *watch) bool { return other == name })
		}
	})
}

// Count returns how many ties a process has.
func (s *Set[T]) Count(holder proc.ID) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.ties {
		if w.holder == holder {
			count++
		}
	}
	return count
}

// Untie forgets one tie.
func (s *Set[T]) Untie(holder proc.ID, key string) {
	wanted := fileName(holder, key)
	s.cut(func(name string, _ *watch) bool { return name == wanted })
}

// UntieAll forgets all the ties of a process.
func (s *Set[T]) UntieAll(holder proc.ID) {
	s.cut(func(_ string, w *watch) bool { return w.holder == holder })
}

func (s *Set[T]) cut(match func(name string, w *watch) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, w := range s.ties {
		if match(name, w) {
			w.cancel()
			delete(s.ties, name)
			_ = os.Remove(filepath.Join(s.dir, name)) // if it stays, it is released once more
		}
	}
}

// Close stops watching, and keeps the ties for the next Open.
func (s *Set[T]) Close() {
	s.stop()
	s.watchers.Wait()
}
