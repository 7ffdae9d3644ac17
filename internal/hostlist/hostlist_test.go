package hostlist

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                    "",
		"n[1-3]":              "n1 n2 n3",
		"speed-[08-11,36]":    "speed-08 speed-09 speed-10 speed-11 speed-36",
		"b2,a[9-10],b2":       "b2 a9 a10 b2",
		"r[1-2]n[01-02]":      "r1n01 r1n02 r2n01 r2n02",
		"n[1-2]-ib":           "n1-ib n2-ib",
		"\ufeffa\r\nb,\u00a0": "a b",
		"n[1\u20132, 5]":      "n1 n2 n5",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	for _, list := range []string{
		"n[", "n]", "n[1", "n[]", "n[a]", "n[3-1]", "n[[1]]", "n[1,]", "n[+1]",
		"n[0-999999999999]", "[0-999][0-999][0-999]", "a[1-200000],b[1-200000]", strings.Repeat("x", 256),
	} {
		if got, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) gave %d names, want an error", list, len(got))
		}
	}
}

func TestFold(t *testing.T) {
	for names, want := range map[string]string{
		"":            "",
		"n1":          "n1",
		"n3 n1 n2":    "n[3,1-2]",
		"n08 n09 n10": "n[08-10]",
		"n9 n10 n011": "n[9-10,011]",
		"login n1 n2": "login,n[1-2]",
		"a1 a2 a b1":  "a[1-2],a,b1",
	} {
		if got := Fold(strings.Fields(names)); got != want {
			t.Errorf("Fold(%s) = %s, want %s", names, got, want)
		}
	}
}

func TestExpandReversesFold(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var names []string
		for range dice.IntN(12) {
			prefix := []string{"n", "n", "n", "r1c", ""}[dice.IntN(5)]
			names = append(names, fmt.Sprintf("%s%0*d", prefix, dice.IntN(3), 7+dice.IntN(5)))
		}
		if got, err := Expand(Fold(names)); err != nil || !slices.Equal(got, names) {
			t.Fatalf("%q folds to %s, which expands to %q, %v", names, Fold(names), got, err)
		}
	}
}

func TestCompare(t *testing.T) {
	sorted := []string{"", "7", "a", "n", "n01", "n1", "n1a", "n2", "n10", "r2n9", "r2n10", "r10n1"}
	for i, a := range sorted {
		for j, b := range sorted {
			if got := Compare(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("Compare(%q, %q) = %d", a, b, got)
			}
		}
	}
}
