package cbor

import (
	"errors"
	"fmt"
	"io"
)

// maxDepth bounds the nesting of what is read.
const maxDepth = 32

// reader takes encoded values apart. After its first error it is empty, and reads zeros.
type reader struct {
	data  []byte
	depth int
	err   error
}

func (r *reader) fail(err error) {
	if r.data = nil; r.err == nil {
		r.err = err
	}
}

// end returns the first error, or one if anything is left.
func (r *reader) end() error {
	if len(r.data) > 0 {
		return fmt.Errorf("%d bytes follow the value", len(r.data))
	}
	return r.err
}

func (r *reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.data)) {
		r.fail(io.ErrUnexpectedEOF)
		return nil
	}
	taken, r.data = r.data[:n], r.data[n:]
	return taken
}

// head reads the start of a value: its first byte, and the number that comes with it.
func (r *reader) head() (first byte, n uint64) {
	if len(r.data) == 0 {
		r.fail(io.ErrUnexpectedEOF)
		return 0, 0
	}
	first, r.data = r.data[0], r.data[1:]
	small := first & 31
	switch {
	case small > lastWide || majorOf(first) == majorTag:
		r.fail(errors.New("a value has a tag, or no length"))
	case small < firstWide:
		return first, uint64(small)
	default:
		for _, b := range r.take(1 << (small - firstWide)) {
			n = n<<8 | uint64(b)
		}
	}
	return first, n
}

func majorOf(first byte) byte { return first &^ 31 }

// enter reports whether an array or a map of some values can be read. If so, leave must follow.
func (r *reader) enter(count uint64) bool {
	switch {
	case count > uint64(len(r.data)):
		r.fail(io.ErrUnexpectedEOF)
	case r.depth == maxDepth:
		r.fail(fmt.Errorf("values are nested more than %d deep", maxDepth))
	default:
		r.depth++
	}
	return r.err == nil
}

func (r *reader) leave() { r.depth-- }

// skip passes over a value, and returns its encoding.
func (r *reader) skip() []byte {
	start := r.data
	switch first, n := r.head(); majorOf(first) {
	case majorBytes, majorText:
		r.take(n)
	case majorMap:
		r.skipWithin(2 * min(n, 1<<62))
	case majorArray:
		r.skipWithin(n)
	}
	return start[:len(start)-len(r.data)]
}

func (r *reader) skipWithin(count uint64) {
	if r.enter(count) {
		for ; count > 0 && r.err == nil; count-- {
			r.skip()
		}
		r.leave()
	}
}

// Last returns the last whole value of some that follow each other, or nothing.
func Last(data []byte) (last []byte) {
	for r := (reader{data: data}); len(r.data) > 0; {
		if value := r.skip(); r.err == nil {
			last = value
		}
	}
	return last
}

// Count returns about how many values there are in data, at any depth, without decoding them.
func Count(data []byte) (count int) {
	for r := (reader{data: data}); len(r.data) > 0; count++ {
		if first, n := r.head(); majorOf(first) == majorBytes || majorOf(first) == majorText {
			r.take(n)
		}
	}
	return count
}

// Numbers returns the keys of a map whose keys are numbers.
func Numbers(data []byte) (keys []uint64, err error) {
	r := reader{data: data}
	first, count := r.head()
	for ; count > 0 && r.err == nil; count-- {
		kind, key := r.head()
		if keys = append(keys, key); majorOf(first) != majorMap || majorOf(kind) != majorUnsigned {
			r.fail(errors.New("it is not a map of numbers"))
		}
		r.skip()
	}
	return keys, r.end()
}
