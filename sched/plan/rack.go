package plan

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
)

// shelfSize is the most classes on one shelf.
const shelfSize = 256

// rack holds those of a family's classes whose time limits earn the same points. Time does not change their order.
type rack struct {
	shelves []*shelf
	// head is the first class, and first its place.
	head  *Class
	first place
	floor size
}

// shelf is a run of a rack's classes, with a floor of its own.
type shelf struct {
	classes []*Class
	floor   size
}

// place is where a class stands, by its first job. The limit is rounded, and id is an array's where record is not.
type place struct {
	limit      time.Duration
	priority   int
	eligible   api.Time
	id, record api.JobID
}

func (a place) compare(b place) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.eligible, b.eligible), cmp.Compare(a.id, b.id), cmp.Compare(a.record, b.record))
}

func (r *rack) add(c *Class) {
	if len(r.shelves) == 0 {
		r.shelves, r.floor = []*shelf{{floor: c.size}}, c.size
	}
	i, at := r.find(c)
	s := r.shelves[i]
	s.classes, s.floor, r.floor = slices.Insert(s.classes, at, c), s.floor.least(c.size), r.floor.least(c.size)
	if r.lead(); len(s.classes) > shelfSize {
		upper := &shelf{classes: slices.Clone(s.classes[shelfSize/2:])}
		s.classes = slices.Clone(s.classes[:shelfSize/2])
		s.measure()
		upper.measure()
		r.shelves = slices.Insert(r.shelves, i+1, upper)
	}
}

func (r *rack) remove(c *Class) {
	i, at := r.find(c)
	s := r.shelves[i]
	old := s.floor
	s.classes = slices.Delete(s.classes, at, at+1)
	if s.measure(); len(s.classes) == 0 {
		r.shelves = slices.Delete(r.shelves, i, i+1)
	}
	if s.floor != old {
		r.floor = floorOf(r.shelves, func(s *shelf) size { return s.floor })
	}
	if len(r.shelves) > 0 {
		r.lead()
	}
}

func (r *rack) lead() {
	r.head = r.shelves[0].classes[0]
	r.first = r.head.place
}

// find returns where a class is, or belongs.
func (r *rack) find(c *Class) (i, at int) {
	i, _ = slices.BinarySearchFunc(r.shelves[:len(r.shelves)-1], c.place, func(s *shelf, p place) int {
		return s.classes[len(s.classes)-1].place.compare(p)
	})
	at, _ = slices.BinarySearchFunc(r.shelves[i].classes, c.place, func(c *Class, p place) int { return c.place.compare(p) })
	return i, at
}

func (s *shelf) measure() { s.floor = floorOf(s.classes, func(c *Class) size { return c.size }) }

func floorOf[T any](items []T, sizeOf func(T) size) (floor size) {
	for i, item := range items {
		if i == 0 {
			floor = sizeOf(item)
		}
		floor = floor.least(sizeOf(item))
	}
	return floor
}

// cursor is a place in a rack.
type cursor struct {
	rack      *rack
	shelf, at int
}

// class returns nil beyond the last, and for the zero cursor.
func (c cursor) class() *Class {
	if c.rack == nil || c.shelf == len(c.rack.shelves) {
		return nil
	}
	if c.shelf+c.at == 0 {
		return c.rack.head
	}
	return c.rack.shelves[c.shelf].classes[c.at]
}

func (c cursor) next() cursor {
	if c.at++; c.at == len(c.rack.shelves[c.shelf].classes) {
		c.shelf, c.at = c.shelf+1, 0
	}
	return c
}

// seek goes to the first class from here on whose size is worth a try. If one size is not, no larger one may be.
func (c cursor) seek(worth func(*size) bool) cursor {
	if !worth(&c.rack.floor) {
		return cursor{}
	}
	for ; c.shelf < len(c.rack.shelves); c.shelf, c.at = c.shelf+1, 0 {
		s := c.rack.shelves[c.shelf]
		if !worth(&s.floor) {
			continue
		}
		for ; c.at < len(s.classes); c.at++ {
			if worth(&s.classes[c.at].size) {
				return c
			}
		}
	}
	return c
}
