package web

import (
	"context"
	"sync"
	"time"
)

// memo lets those who ask the same question at about the same time share one answer. It is ready when zero.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]func() (V, error)
}

// get returns the answer that is being fetched, or that came within keep, or else fetches one.
// A failure is not kept. The fetch is nobody's own, so a viewer who leaves does not end it.
func (m *memo[K, V]) get(key K, keep time.Duration, fetch func(context.Context) (V, error)) (V, error) {
	m.mu.Lock()
	answer := m.answers[key]
	if answer == nil {
		answer = sync.OnceValues(func() (value V, err error) {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			kept := time.Duration(0)
			defer func() { m.forget(key, kept) }()
			if value, err = fetch(ctx); err == nil {
				kept = keep
			}
			return value, err
		})
		if m.answers == nil {
			m.answers = map[K]func() (V, error){}
		}
		m.answers[key] = answer
	}
	m.mu.Unlock()
	return answer()
}

func (m *memo[K, V]) forget(key K, after time.Duration) {
	time.AfterFunc(after, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.answers, key)
	})
}
