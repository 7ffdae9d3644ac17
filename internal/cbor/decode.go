package cbor

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"syscall"
	"unsafe"
)

// trusted is the most memory that a slice gets on the word of its length alone.
const trusted = 64 << 10

// Decode reads one value, which must be all of data, into what v points to.
// A struct keeps the fields that data does not have. Nothing in v refers to data afterwards.
func Decode(data []byte, v any) error {
	place, r := reflect.ValueOf(v), reader{data: data}
	r.read(shapeOf(place.Type().Elem()), place.UnsafePointer())
	return r.end()
}

// read never writes through a pointer, slice or map that it finds at p: the elements of a series share those.
func (r *reader) read(s *shape, p unsafe.Pointer) {
	switch {
	case s.form == raw:
		*(*Raw)(p) = slices.Clone(r.skip())
	case len(r.data) > 0 && r.data[0] == encodedNull:
		r.take(1)
		s.value(p).SetZero()
	case s.form == pointer:
		fresh := reflect.New(s.elem.Type)
		if old := *(*unsafe.Pointer)(p); old != nil {
			fresh.Elem().Set(s.elem.value(old))
		}
		*(*unsafe.Pointer)(p) = fresh.UnsafePointer()
		r.read(s.elem, fresh.UnsafePointer())
	default:
		if first, n := r.head(); !r.readPlain(s, p, first, n) && !r.readNested(s, p, majorOf(first), n) {
			r.fail(fmt.Errorf("a value that begins with %#02x does not fit a %v", first, s.Type))
		}
	}
}

// readPlain reads the rest of a value that holds no others. It reports whether the value is such, and fits.
func (r *reader) readPlain(s *shape, p unsafe.Pointer, first byte, n uint64) bool {
	switch major := majorOf(first); {
	case s.form == unsigned && major == majorUnsigned && n>>(8*s.size-1)>>1 == 0:
		store(p, s.size, n)
	case s.form == signed && major == majorUnsigned && n>>(8*s.size-1) == 0:
		store(p, s.size, n)
	case s.form == signed && major == majorNegative && n>>(8*s.size-1) == 0:
		store(p, s.size, ^n)
	case s.form == text && major == majorText:
		*(*string)(p) = string(r.take(n))
	case s.form == boolean && (first == encodedTrue || first == encodedFalse):
		*(*bool)(p) = first == encodedTrue
	case s.form == float && first == encodedFloat64:
		s.value(p).SetFloat(math.Float64frombits(n))
	case s.form == float && first == encodedFloat32:
		s.value(p).SetFloat(float64(math.Float32frombits(uint32(n))))
	case s.form == byteSlice && major == majorBytes:
		*(*[]byte)(p) = append([]byte{}, r.take(n)...)
	case s.form == byteArray && major == majorBytes && n == uint64(s.size):
		copy(unsafe.Slice((*byte)(p), s.size), r.take(n))
	case s.form == binary && major == majorBytes:
		if err := s.value(p).Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(r.take(n)); err != nil {
			r.fail(err)
		}
	default:
		return false
	}
	return true
}

func store(p unsafe.Pointer, size uintptr, n uint64) {
	switch size {
	case 1:
		*(*uint8)(p) = uint8(n)
	case 2:
		*(*uint16)(p) = uint16(n)
	case 4:
		*(*uint32)(p) = uint32(n)
	default:
		*(*uint64)(p) = n
	}
}

// readNested is readPlain for arrays and maps.
func (r *reader) readNested(s *shape, p unsafe.Pointer, major byte, n uint64) bool {
	if major != majorArray && major != majorMap || !r.enter(n) {
		return false
	}
	defer r.leave()
	switch count := int(n); {
	case s.form == record && major == majorMap:
		r.readFields(s, p, count)
	case s.form == mapping && major == majorMap:
		r.readMap(s, p, count)
	case major == majorMap:
		return false
	case s.form == slice || s.form == series:
		r.readSlice(s, p, count)
	case s.form == array: // one that is stored may since have grown, or be from a release in which it has
		s.value(p).SetZero()
		r.readElements(s, p, min(count, s.Len()))
		r.skipWithin(uint64(max(0, count-s.Len())))
	case s.form == tuple && count == len(s.fields):
		s.value(p).SetZero()
		for _, f := range s.fields {
			r.read(f.shape, unsafe.Add(p, f.offset))
		}
	default:
		return false
	}
	return true
}

func (r *reader) readFields(s *shape, p unsafe.Pointer, count int) {
	for next := 0; count > 0 && r.err == nil; count-- {
		if i := s.find(r.skip(), &next); i >= 0 {
			r.read(s.fields[i].shape, unsafe.Add(p, s.fields[i].offset))
		} else {
			r.skip()
		}
	}
}

// find returns the index of the field with a name, or -1. It looks from next onwards and moves that on, since names come in order.
func (s *shape) find(name []byte, next *int) int {
	for range s.fields {
		i := *next
		if *next++; *next == len(s.fields) {
			*next = 0
		}
		if f := &s.fields[i]; len(f.name) == len(name) && f.name[0] == name[0] && f.name == string(name) {
			return i
		}
	}
	return -1
}

func (r *reader) readMap(s *shape, p unsafe.Pointer, count int) {
	m := reflect.MakeMap(s.Type)
	s.value(p).Set(m)
	for ; count > 0 && r.err == nil; count-- {
		key, elem := reflect.New(s.key.Type), reflect.New(s.elem.Type)
		r.read(s.key, key.UnsafePointer())
		r.read(s.elem, elem.UnsafePointer())
		m.SetMapIndex(key.Elem(), elem.Elem())
	}
}

const hugePage = 2 << 20

func (r *reader) readSlice(s *shape, p unsafe.Pointer, count int) {
	if uintptr(count)*s.elem.size > trusted {
		ahead := reader{data: r.data}
		if ahead.skipWithin(uint64(count)); ahead.err != nil {
			r.fail(ahead.err)
			return
		}
	}
	made := reflect.MakeSlice(s.Type, count, count).UnsafePointer()
	if size := uintptr(count) * s.elem.size; s.form == series && size > 2*hugePage { // a fault for every few jobs would be a sixth of squeue's time
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, uintptr(made), size, syscall.MADV_HUGEPAGE)
	}
	*(*sliceHeader)(p) = sliceHeader{made, count, count}
	r.readElements(s, made, count)
}

type sliceHeader struct {
	first            unsafe.Pointer
	length, capacity int
}

func (r *reader) readElements(s *shape, first unsafe.Pointer, count int) {
	for i := 0; i < count && r.err == nil; i++ {
		if s.form == series && i > 0 {
			s.elem.value(s.elem.nth(first, i)).Set(s.elem.value(s.elem.nth(first, i-1)))
		}
		r.read(s.elem, s.elem.nth(first, i))
	}
}
