package state

import (
	"errors"
	"testing"

	"sitebox/internal/wire"
)

func TestACommandFromALaterReleaseIsRefused(t *testing.T) {
	for _, later := range []map[int]any{{1: Version + 1}, {1: Version, maxKind: true}, {1: Version, 500: true}} {
		if _, err := Decode(wire.Marshal(later)); !errors.Is(err, ErrTooNew) {
			t.Errorf("%v: %v", later, err)
		}
	}
	c, err := Decode(wire.Marshal(Command{Version: Version, Audit: true}))
	if want := (Kinds{1 << 1, 1 << (84 - 64)}); err != nil || c.Kinds() != want {
		t.Errorf("got %+v, %v", c, err)
	}
}
