package store

import (
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"sitebox/sched/state"
)

// Blobs holds scripts and environments, each once, in a file named by its hash.
// The snapshot and the log have them all, so it starts empty and is never synced.
type Blobs struct {
	// OnDamage, if set, is told of a damaged blob.
	OnDamage func(error)

	dir string

	mu sync.Mutex
	// held has nil for a blob in a file, and the bytes of one that the disk had no room for.
	held map[state.Hash][]byte
	// recent has the last few small ones that were asked for, since each task of an array needs the same.
	recent map[state.Hash][]byte
}

const mostRecent, largestRecent = 16, 64 << 10

// OpenBlobs empties or creates dir.
func OpenBlobs(dir string) (*Blobs, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return &Blobs{dir: dir, held: map[state.Hash][]byte{}, recent: map[state.Hash][]byte{}}, os.Mkdir(dir, 0o700)
}

func (b *Blobs) path(hash state.Hash) string {
	return filepath.Join(b.dir, hex.EncodeToString(hash[:]))
}

// Put stores a blob. It cannot fail, since the command that brings it has been committed.
func (b *Blobs) Put(blob []byte) {
	hash := state.HashOf(blob)
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.held[hash]; known || len(blob) == 0 {
		return
	}
	if os.WriteFile(b.path(hash), blob, 0o600) == nil {
		blob = nil
	}
	b.held[hash] = blob
}

// Get returns a blob, which may not be written to.
func (b *Blobs) Get(hash state.Hash) (blob []byte, err error) {
	b.mu.Lock()
	blob = b.recent[hash]
	b.mu.Unlock()
	if blob != nil {
		return blob, nil
	}
	blob, err = b.Read(hash)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.recent) == mostRecent {
		clear(b.recent)
	}
	if _, held := b.held[hash]; held && err == nil && len(blob) <= largestRecent {
		b.recent[hash] = blob
	}
	return blob, err
}

// Read is Get from the disk. A blob whose file has gone, or changed, is damage.
func (b *Blobs) Read(hash state.Hash) ([]byte, error) {
	b.mu.Lock()
	blob, known := b.held[hash]
	b.mu.Unlock()
	if blob != nil {
		return blob, nil
	}
	blob, err := os.ReadFile(b.path(hash))
	b.mu.Lock()
	_, still := b.held[hash]
	b.mu.Unlock()
	if known && still && (errors.Is(err, os.ErrNotExist) || err == nil && state.HashOf(blob) != hash) {
		blob, err = nil, Damage("%s is not what was stored", b.path(hash))
		if b.OnDamage != nil {
			b.OnDamage(err)
		}
	}
	return blob, err
}

// Surplus reports whether there are blobs beyond those needed.
func (b *Blobs) Surplus(needed map[state.Hash]bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.held) > len(needed)
}

// Keep erases all blobs but those needed.
func (b *Blobs) Keep(needed map[state.Hash]bool) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.recent)
	maps.DeleteFunc(b.held, func(hash state.Hash, _ []byte) bool {
		if needed[hash] {
			return false
		}
		if failure := os.Remove(b.path(hash)); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
		return true
	})
	return err
}
