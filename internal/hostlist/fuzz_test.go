package hostlist

import (
	"slices"
	"testing"
)

// FuzzExpand checks that whatever is a list folds into one that names the same hosts.
func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"n[1-3,07-10],gpu2", "r[1-2]n[1-2]x", "a b,c", "n[99999999999999999999]", "n[[1]]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil || len(names) > 1000 {
			return
		}
		if again, err := Expand(Fold(names)); err != nil || !slices.Equal(names, again) {
			t.Errorf("%q is %q, which folds into %q, which is %q, %v", list, names, Fold(names), again, err)
		}
	})
}
