package cbor

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// A Sequence decodes many structs that were encoded each by itself, and are much alike.
// A field whose bytes are as they were in the one before is not decoded again.
type Sequence[T any] struct {
	shape *shape
	value T
	// These have an entry for each field.
	encoded [][]byte
	ignored []bool
	present []bool
}

// NewSequence returns one that leaves the fields with some numbers zero.
func NewSequence[T any](ignored ...uint64) *Sequence[T] {
	s := shapeOf(reflect.TypeFor[T]())
	q := &Sequence[T]{shape: s, encoded: make([][]byte, len(s.fields)), present: make([]bool, len(s.fields))}
	for _, f := range s.fields {
		q.ignored = append(q.ignored, slices.ContainsFunc(ignored, func(n uint64) bool { return f.name == string(appendHead(nil, majorUnsigned, n)) }))
	}
	return q
}

// Decode is like the function of that name for a zero T. The value lasts until the next call, and what
// it points to may be shared with others, so none of it may be written to. After an error the Sequence is of no more use.
func (q *Sequence[T]) Decode(data []byte) (*T, error) {
	r, next := reader{data: data}, 0
	first, count := r.head()
	if r.err == nil && majorOf(first) != majorMap {
		return nil, fmt.Errorf("a value that begins with %#02x does not fit a %v", first, q.shape.Type)
	}
	clear(q.present)
	for r.enter(count); count > 0 && r.err == nil; count-- {
		i := q.shape.find(r.skip(), &next)
		if i < 0 || q.ignored[i] {
			r.skip()
			continue
		}
		rest := r.data
		if q.present[i] = true; len(q.encoded[i]) > 0 && bytes.HasPrefix(rest, q.encoded[i]) { // no encoding begins with another
			r.take(uint64(len(q.encoded[i])))
			continue
		}
		r.read(q.shape.fields[i].shape, q.forget(i))
		q.encoded[i] = append(q.encoded[i], rest[:len(rest)-len(r.data)]...)
	}
	for i, present := range q.present {
		if !present && len(q.encoded[i]) > 0 {
			q.forget(i)
		}
	}
	return &q.value, r.end()
}

// forget makes a field zero, and returns where it is.
func (q *Sequence[T]) forget(i int) unsafe.Pointer {
	f := &q.shape.fields[i]
	at := unsafe.Add(unsafe.Pointer(&q.value), f.offset)
	f.value(at).SetZero()
	q.encoded[i] = q.encoded[i][:0]
	return at
}
