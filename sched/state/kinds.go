package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"sitebox/internal/cbor"
	"sitebox/internal/wire"
)

// ErrTooNew is in the error for a command from a later release.
var ErrTooNew = errors.New("install the newer release")

// Kinds is a set of the fields of [Command], by their numbers. A release that adds a
// kind of command adds a field, so replicas can tell each other what they understand.
type Kinds = [2]uint64

// maxKind is the highest number that a field of Command may have.
const maxKind = 127

// kindNumbers has the number of each field of Command.
var kindNumbers = sync.OnceValue(func() (numbers []int) {
	for field := range reflect.TypeFor[Command]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
		number, err := strconv.Atoi(name)
		if err != nil || number > maxKind {
			panic(fmt.Sprintf("Command.%s needs a number up to %d", field.Name, maxKind))
		}
		numbers = append(numbers, number)
	}
	return numbers
})

// Known returns the kinds that this release can apply.
func Known() (kinds Kinds) {
	for _, n := range kindNumbers() {
		kinds[n/64] |= 1 << (n % 64)
	}
	return kinds
}

// Kinds returns those that a replica must know in order to apply c.
func (c *Command) Kinds() (kinds Kinds) {
	fields := reflect.ValueOf(c).Elem()
	for i, n := range kindNumbers() {
		if !fields.Field(i).IsZero() {
			kinds[n/64] |= 1 << (n % 64)
		}
	}
	return kinds
}

// Decode reads a command, and refuses one that this release could apply only in part.
func Decode(data []byte) (*Command, error) {
	c := new(Command)
	err := wire.Unmarshal(data, c)
	if c.Version > Version {
		return nil, fmt.Errorf("the cluster's log is in format %d, and this sitebox reads only up to %d: %w", c.Version, Version, ErrTooNew)
	}
	fields, malformed := cbor.Numbers(data)
	if err := cmp.Or(err, malformed); err != nil {
		return nil, err
	}
	known := Known()
	for _, n := range fields {
		if n > maxKind || known[n/64]&(1<<(n%64)) == 0 {
			return nil, fmt.Errorf("the cluster's log has a kind of command that this sitebox does not know: %w", ErrTooNew)
		}
	}
	return c, nil
}
