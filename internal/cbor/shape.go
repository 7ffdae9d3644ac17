// Package cbor encodes Go values as CBOR (RFC 8949), for the wire and for every stored format.
//
// A struct is a map from its exported fields' names. A field's tag, `cbor:"NAME,OPTION..."` or
// else its json tag, may rename it, leave it out with "-", or give these options:
//
//	keyasint   NAME is a number
//	omitempty  leave it out when it is zero, or has no elements
//	omitzero   leave it out when it is zero
//	series     write each element of a slice of structs as its difference from the one before
//	toarray    on a field named _: write the struct as an array, with no names
//
// Fields that a reader does not know are passed over. Maps are sorted, so equal values give equal bytes.
// Strings need not be UTF-8, since paths, names and environments are bytes to Unix.
//
// It is not a library's because every command and every job pays for it: a type is looked at once,
// and its values are then reached by offset. The tests hold it to what a library reads and writes.
package cbor

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

// Raw is a value that is already encoded, or not yet decoded.
type Raw []byte

// form is the way that a type is written.
type form uint8

const (
	boolean form = iota
	signed
	unsigned
	float
	text
	raw
	byteSlice
	byteArray
	slice // this and the rest hold other values
	series
	array
	mapping
	record
	tuple
	pointer
	dynamic // an interface, which can only be written
	binary  // an encoding.BinaryMarshaler
)

// shape is all that is needed of a type to read and write its values.
type shape struct {
	reflect.Type
	form      form
	size      uintptr
	key, elem *shape
	fields    []field
	zero      unsafe.Pointer
}

type field struct {
	*shape
	name                string // encoded
	offset              uintptr
	omitEmpty, omitZero bool
}

// zeros is the zero value of any type that fits.
var zeros [256]uintptr

var shapes struct {
	known     sync.Map // of reflect.Type to *shape
	compiling sync.Mutex
}

// shapeOf panics for a type that has no encoding, such as a channel.
func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.known.Load(t); ok {
		return s.(*shape)
	}
	shapes.compiling.Lock()
	defer shapes.compiling.Unlock()
	s := compiler{}.compile(t)
	shapes.known.Store(t, s)
	return s
}

// compiler has the shapes that are being made, since a type may hold itself.
type compiler map[reflect.Type]*shape

func (c compiler) compile(t reflect.Type) *shape {
	if s := c[t]; s != nil {
		return s
	}
	s := &shape{Type: t, form: formOf(t), size: t.Size(), zero: unsafe.Pointer(&zeros)}
	if s.size > unsafe.Sizeof(zeros) {
		s.zero = reflect.New(t).UnsafePointer()
	}
	c[t] = s
	switch s.form {
	case mapping:
		s.key, s.elem = c.compile(t.Key()), c.compile(t.Elem())
	case slice, array, pointer:
		s.elem = c.compile(t.Elem())
	case record:
		s.fields = make([]field, 0, t.NumField())
		c.addFields(s, t, 0)
	}
	return s
}

func formOf(t reflect.Type) form {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return boolean
	case kind >= reflect.Int && kind <= reflect.Int64:
		return signed
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		return unsigned
	case kind == reflect.Float64 || kind == reflect.Float32:
		return float
	case kind == reflect.String:
		return text
	case t == reflect.TypeFor[Raw]():
		return raw
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return byteSlice
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return byteArray
	case kind == reflect.Slice:
		return slice
	case kind == reflect.Array:
		return array
	case kind == reflect.Map:
		return mapping
	case kind == reflect.Pointer:
		return pointer
	case kind == reflect.Interface:
		return dynamic
	case kind != reflect.Struct:
		panic(fmt.Sprintf("a %v cannot be encoded", t))
	case t.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()):
		return binary
	}
	return record
}

// addFields gives s the fields of a struct that lies at an offset within it. Those of an embedded struct count as its own.
func (c compiler) addFields(s *shape, t reflect.Type, offset uintptr) {
	for i := range t.NumField() {
		declared := t.Field(i)
		tag, tagged := declared.Tag.Lookup("cbor")
		if !tagged {
			tag = declared.Tag.Get("json")
		}
		name, options, _ := strings.Cut(tag, ",")
		switch {
		case declared.Name == "_" && options == "toarray" && offset == 0 && t == s.Type:
			s.form = tuple
		case tag == "-":
		case declared.Anonymous && name == "" && declared.Type.Kind() == reflect.Struct:
			c.addFields(s, declared.Type, offset+declared.Offset)
		case declared.IsExported():
			if name == "" {
				name = declared.Name
			}
			f := c.field(declared.Type, name, options)
			if slices.ContainsFunc(s.fields, func(other field) bool { return other.name == f.name }) {
				panic(fmt.Sprintf("%v has two fields named %s", s.Type, name))
			}
			f.offset = offset + declared.Offset
			s.fields = append(s.fields, f)
		}
	}
}

func (c compiler) field(t reflect.Type, name, options string) field {
	f := field{shape: c.compile(t), name: string(append(appendHead(nil, majorText, uint64(len(name))), name...))}
	for option := range strings.SplitSeq(options, ",") {
		switch option {
		case "keyasint":
			number, err := strconv.ParseUint(name, 10, 64)
			if err != nil {
				panic(err)
			}
			f.name = string(appendHead(nil, majorUnsigned, number))
		case "omitempty":
			f.omitEmpty = true
		case "omitzero":
			f.omitZero = true
		case "series":
			f.shape = new(*f.shape)
			f.form = series
		}
	}
	return f
}

// value returns the value at p, which can be set.
func (s *shape) value(p unsafe.Pointer) reflect.Value { return reflect.NewAt(s.Type, p).Elem() }

// elements returns where those of a slice or an array begin, and how many there are. A nil slice begins nowhere.
func (s *shape) elements(p unsafe.Pointer) (first unsafe.Pointer, count int) {
	if s.form == array || s.form == byteArray {
		return p, s.Len()
	}
	header := *(*[]byte)(p)
	return unsafe.Pointer(unsafe.SliceData(header)), len(header)
}

// nth returns the place of one of a row of values.
func (s *shape) nth(first unsafe.Pointer, n int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(n)*s.size)
}

func bits(p unsafe.Pointer, size uintptr) string { return unsafe.String((*byte)(p), size) }

// identical spares the commonest size a call.
func identical(a, b unsafe.Pointer, size uintptr) bool {
	if size == 8 {
		return *(*[8]byte)(a) == *(*[8]byte)(b)
	}
	return bits(a, size) == bits(b, size)
}

// same reports whether two values are equal. It may miss that two maps are.
func (s *shape) same(a, b unsafe.Pointer) bool {
	if identical(a, b, s.size) {
		return true
	}
	switch s.form {
	case text:
		return *(*string)(a) == *(*string)(b)
	case slice, series, array:
		first, count := s.elements(a)
		otherFirst, otherCount := s.elements(b)
		equal := count == otherCount && (first == nil) == (otherFirst == nil)
		for i := 0; equal && i < count; i++ {
			equal = s.elem.same(s.elem.nth(first, i), s.elem.nth(otherFirst, i))
		}
		return equal
	case record, tuple:
		for i := range s.fields {
			if f := &s.fields[i]; !f.same(unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)) {
				return false
			}
		}
		return true
	}
	return false
}
