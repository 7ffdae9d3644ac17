package cbor

import (
	"bytes"
	"encoding"
	endian "encoding/binary"
	"iter"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// The first byte of a value has its major type in the top three bits, and a small number or the width of a larger one in the rest.
const (
	majorUnsigned byte = iota << 5
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
	majorSimple

	firstWide, lastWide = 24, 27

	encodedFalse, encodedTrue, encodedNull = majorSimple | 20, majorSimple | 21, majorSimple | 22
	encodedFloat32, encodedFloat64         = majorSimple | 26, majorSimple | 27
)

// Append adds the encoding of v to out. It panics for a type that has none, such as a channel.
func Append(out []byte, v any) []byte {
	value := reflect.ValueOf(v)
	if v == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return append(out, encodedNull)
	}
	if value.Kind() != reflect.Pointer {
		value = addressOf(value)
	}
	return shapeOf(value.Type().Elem()).append(out, value.UnsafePointer())
}

// Series encodes some structs as a slice with the option series would be, without holding them all.
// Each needs to last only until the next is yielded, and what it points to until the one after that.
func Series[T any](items iter.Seq[*T]) Raw {
	const wideArray = majorArray | (firstWide + 2)
	s, out := shapeOf(reflect.TypeFor[T]()), append(make([]byte, 0, 1<<10), wideArray, 0, 0, 0, 0)
	var before *T
	var count uint32
	for item := range items {
		out, _ = s.appendFields(out, unsafe.Pointer(item), unsafe.Pointer(before))
		if count++; before == nil {
			before = new(T)
		}
		*before = *item
	}
	endian.BigEndian.PutUint32(out[1:], count)
	return out
}

// addressOf returns that of a copy.
func addressOf(v reflect.Value) reflect.Value {
	place := reflect.New(v.Type())
	place.Elem().Set(v)
	return place
}

func appendHead(out []byte, major byte, n uint64) []byte {
	switch {
	case n < firstWide:
		return append(out, major|byte(n))
	case n <= math.MaxUint8:
		return append(out, major|firstWide, byte(n))
	case n <= math.MaxUint16:
		return endian.BigEndian.AppendUint16(append(out, major|(firstWide+1)), uint16(n))
	case n <= math.MaxUint32:
		return endian.BigEndian.AppendUint32(append(out, major|(firstWide+2)), uint32(n))
	}
	return endian.BigEndian.AppendUint64(append(out, major|lastWide), n)
}

func appendString[S string | []byte](out []byte, major byte, s S) []byte {
	return append(appendHead(out, major, uint64(len(s))), s...)
}

func (s *shape) append(out []byte, p unsafe.Pointer) []byte {
	switch s.form {
	case boolean:
		if *(*bool)(p) {
			return append(out, encodedTrue)
		}
		return append(out, encodedFalse)
	case unsigned:
		return appendHead(out, majorUnsigned, load(p, s.size))
	case signed:
		spare := 64 - 8*s.size
		if n := int64(load(p, s.size)) << spare >> spare; n < 0 {
			return appendHead(out, majorNegative, uint64(^n))
		}
		return appendHead(out, majorUnsigned, load(p, s.size))
	case float:
		if s.size == 4 {
			return endian.BigEndian.AppendUint32(append(out, encodedFloat32), *(*uint32)(p))
		}
		return endian.BigEndian.AppendUint64(append(out, encodedFloat64), *(*uint64)(p))
	case text:
		return appendString(out, majorText, *(*string)(p))
	case record:
		out, _ = s.appendFields(out, p, nil)
		return out
	case tuple:
		out = appendHead(out, majorArray, uint64(len(s.fields)))
		for _, f := range s.fields {
			out = f.append(out, unsafe.Add(p, f.offset))
		}
		return out
	case byteArray:
		return appendString(out, majorBytes, bits(p, s.size))
	case array:
		return s.appendElements(out, p)
	case dynamic:
		return Append(out, s.value(p).Interface())
	case binary:
		data, err := s.value(p).Interface().(encoding.BinaryMarshaler).MarshalBinary()
		if err != nil {
			panic(err)
		}
		return appendString(out, majorBytes, data)
	}
	return s.appendReference(out, p)
}

// appendReference is append for the forms that can be nil. Each of those begins with a pointer.
func (s *shape) appendReference(out []byte, p unsafe.Pointer) []byte {
	target := *(*unsafe.Pointer)(p)
	switch {
	case target == nil || s.form == raw && len(*(*Raw)(p)) == 0:
		return append(out, encodedNull)
	case s.form == pointer:
		return s.elem.append(out, target)
	case s.form == raw:
		return append(out, *(*Raw)(p)...)
	case s.form == byteSlice:
		return appendString(out, majorBytes, *(*[]byte)(p))
	case s.form == mapping:
		return s.appendMap(out, s.value(p))
	}
	return s.appendElements(out, p)
}

func load(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	}
	return *(*uint64)(p)
}

func (s *shape) appendElements(out []byte, p unsafe.Pointer) []byte {
	first, count := s.elements(p)
	out = appendHead(out, majorArray, uint64(count))
	for i := range count {
		if s.form == series && i > 0 {
			out, _ = s.elem.appendFields(out, s.elem.nth(first, i), s.elem.nth(first, i-1))
		} else {
			out = s.elem.append(out, s.elem.nth(first, i))
		}
	}
	return out
}

// appendMap sorts whole entries. No encoding begins with another, so that sorts them by key.
func (s *shape) appendMap(out []byte, m reflect.Value) []byte {
	key, elem := reflect.New(s.key.Type), reflect.New(s.elem.Type)
	entries := make([][]byte, 0, m.Len())
	for each := m.MapRange(); each.Next(); {
		key.Elem().SetIterKey(each)
		elem.Elem().SetIterValue(each)
		entries = append(entries, s.elem.append(s.key.append(nil, key.UnsafePointer()), elem.UnsafePointer()))
	}
	slices.SortFunc(entries, bytes.Compare)
	out = appendHead(out, majorMap, uint64(len(entries)))
	for _, entry := range entries {
		out = append(out, entry...)
	}
	return out
}

// appendFields writes a record or, if there is one before it, the fields that differ from that. It reports whether it wrote any.
func (s *shape) appendFields(out []byte, p, before unsafe.Pointer) (_ []byte, wrote bool) {
	start, count := len(out), uint64(0)
	out = append(out, majorMap)
	for i := range s.fields {
		f := &s.fields[i]
		at, wrote := unsafe.Add(p, f.offset), false
		if before != nil {
			if was := unsafe.Add(before, f.offset); !identical(at, was, f.size) {
				out, wrote = f.appendChange(out, at, was)
			}
		} else if wrote = !f.omitted(at); wrote {
			out = f.append(append(out, f.name...), at)
		}
		if wrote {
			count++
		}
	}
	if count < firstWide {
		out[start] |= byte(count)
		return out, count > 0
	}
	return slices.Replace(out, start, start+1, appendHead(make([]byte, 0, 9), majorMap, count)...), true
}

func (f *field) omitted(p unsafe.Pointer) bool {
	switch {
	case !f.omitEmpty:
		return f.omitZero && f.same(p, f.zero)
	case f.form == mapping:
		return f.value(p).Len() == 0
	case f.form == slice || f.form == series || f.form == byteSlice || f.form == raw:
		return len(*(*[]byte)(p)) == 0
	}
	return f.same(p, f.zero)
}

// appendChange writes a field, unless it is as it was. Of a record, or one that is pointed to, it writes only what has changed.
func (f *field) appendChange(out []byte, p, before unsafe.Pointer) (_ []byte, wrote bool) {
	s := f.shape
	if s.form == pointer && *(*unsafe.Pointer)(p) != nil && *(*unsafe.Pointer)(before) != nil {
		s, p, before = s.elem, *(*unsafe.Pointer)(p), *(*unsafe.Pointer)(before)
	}
	switch {
	case identical(p, before, s.size):
	case s.form == record:
		if longer, wrote := s.appendFields(append(out, f.name...), p, before); wrote {
			return longer, true
		}
	case !s.same(p, before):
		return s.append(append(out, f.name...), p), true
	}
	return out, false
}
