package book

import (
	"reflect"
	"slices"
	"strings"
)

// Entry is a line of the book.
type Entry interface{ Key() string }

// Key implements Entry.
func (a Account) Key() string { return a.Name }

// Key implements Entry. A user's memberships sort together.
func (m Member) Key() string { return m.User + "\x00" + m.Account }

// Key implements Entry.
func (u User) Key() string { return u.Name }

// Key implements Entry.
func (q QOS) Key() string { return q.Name }

// List is entries in the order of their keys.
type List[E Entry] []E

func (l List[E]) find(key string) (int, bool) {
	return slices.BinarySearchFunc(l, key, func(e E, key string) int { return strings.Compare(e.Key(), key) })
}

// Get returns the entry with that key, or nil.
func (l List[E]) Get(key string) *E {
	if at, found := l.find(key); found {
		return &l[at]
	}
	return nil
}

// Put adds an entry, or replaces the one with its key.
func (l *List[E]) Put(e E) {
	if at, found := l.find(e.Key()); found {
		(*l)[at] = e
	} else {
		*l = slices.Insert(*l, at, e)
	}
}

// Remove takes out the entries that match, and returns them.
func (l *List[E]) Remove(match func(E) bool) (removed []E) {
	*l = slices.DeleteFunc(*l, func(e E) bool {
		gone := match(e)
		if gone {
			removed = append(removed, e)
		}
		return gone
	})
	return removed
}

// Keys returns the keys, in order.
func (l List[E]) Keys() []string {
	keys := make([]string, len(l))
	for i, e := range l {
		keys[i] = e.Key()
	}
	return keys
}

func (l List[E]) ordered() bool {
	keys := l.Keys()
	return slices.IsSorted(keys) && len(slices.Compact(keys)) == len(l)
}

// differing returns the entries of each list that the other lacks, or has in another form.
func differing[E Entry](a, b List[E]) (entries []E) {
	for _, pair := range [][2]List[E]{{a, b}, {b, a}} {
		for _, e := range pair[0] {
			if !reflect.DeepEqual(pair[1].Get(e.Key()), &e) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}
