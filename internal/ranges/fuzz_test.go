package ranges

import (
	"slices"
	"testing"
)

// FuzzParse checks that a set reads back from both of the ways in which it is written.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1-5,7", "0-15:4", "9,3,3-4", "5-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const highest = 10_000
		set, err := Parse(text, highest)
		if err != nil {
			return
		}
		for _, written := range []string{set.String(), set.Stepped()} {
			if again, err := Parse(written, highest); err != nil || !slices.Equal(set, again) || set.Max() > highest {
				t.Errorf("%q is written %q, which is %v, %v", text, written, again, err)
			}
		}
	})
}
