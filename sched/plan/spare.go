package plan

import (
	"sync"

	"sitebox/internal/api"
)

// spare is the bulk of a pass's memory, which the next pass uses again. As garbage, it would
// have the collector go through the whole queue every few hundred passes.
type spare struct {
	diaries slab[diary]
	entries slab[entry]
	times   slab[api.Time]
	turns   slab[turn]
	lanes   slab[lane]
	numbers slab[int]
	// tried is how many classes waited after the last pass, as a guess for the next.
	tried  int
	laneOf map[laneKey]*lane
}

var spares sync.Pool

func newSpare() *spare {
	if s, ok := spares.Get().(*spare); ok {
		return s
	}
	return &spare{laneOf: map[laneKey]*lane{}}
}

// release ends the use of a calendar, and of its pass but for the Result. It need not be called.
func (c *calendar) release() {
	s := c.spare
	s.diaries.reset()
	s.entries.reset()
	s.times.reset()
	s.turns.reset()
	s.numbers.reset()
	s.lanes.reset()
	clear(s.laneOf)
	spares.Put(s)
}

// slab hands out parts of one array, and goes on to a larger when that runs out.
type slab[T any] []T

// take returns so many zeroed items.
func (s *slab[T]) take(count int) []T {
	if len(*s)+count > cap(*s) {
		*s = make([]T, 0, 2*cap(*s)+count)
	}
	from := len(*s)
	*s = (*s)[:from+count]
	return (*s)[from : from+count : from+count]
}

func (s *slab[T]) reset() {
	clear(*s)
	*s = (*s)[:0]
}
