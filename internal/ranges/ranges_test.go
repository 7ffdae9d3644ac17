package ranges

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"5": "5", "0-2": "0-2", "1-10:4": "1,5,9", "7,3,100": "3,7,100", "1,2,3-4,2-6": "1-6", "0-60:4": "0-60:4",
	} {
		if s, err := Parse(text, 100); err != nil || s.Stepped() != want {
			t.Errorf("Parse(%q) = %s, %v; want %s", text, s.Stepped(), err, want)
		}
	}
	for _, text := range []string{"", "5-1", "a", "1-5:0", "1:2", "101", "1,", "-1", "1--2", "+1", "0-99999999999"} {
		if s, err := Parse(text, 100); err == nil {
			t.Errorf("Parse(%q) = %s; want an error", text, s)
		}
	}
}

// Every operation must agree with a plain set, and give ranges that neither overlap nor touch.
func TestAgainstPlainSets(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	draw := func() (Set, map[int]bool) {
		plain := map[int]bool{}
		for range dice.IntN(40) {
			plain[dice.IntN(40)] = true
		}
		return Of(slices.Collect(maps.Keys(plain))...), plain
	}
	for range 2000 {
		a, inA := draw()
		b, inB := draw()
		check := func(name string, got Set, member func(int) bool) {
			var want []int
			for n := range 40 {
				if member(n) {
					want = append(want, n)
				}
				if got.Has(n) != member(n) {
					t.Fatalf("%s %s %s: Has(%d) = %v", a, name, b, n, got.Has(n))
				}
			}
			if !slices.Equal(got, Of(want...)) || !slices.Equal(slices.Collect(got.All()), want) || got.Len() != len(want) {
				t.Fatalf("%s %s %s = %s; want %v", a, name, b, got, want)
			}
		}
		check("union", a.Union(b), func(n int) bool { return inA[n] || inB[n] })
		check("minus", a.Minus(b), func(n int) bool { return inA[n] && !inB[n] })
		check("intersect", a.Intersect(b), func(n int) bool { return inA[n] && inB[n] })
		sorted := slices.Sorted(maps.Keys(inA))
		check("lowest", a.Lowest(5), func(n int) bool { return slices.Contains(sorted[:min(5, len(sorted))], n) })
		if again, err := Parse(a.Stepped(), 40); len(a) > 0 && (err != nil || !slices.Equal(again, a)) {
			t.Fatalf("%s reads back as %s, %v", a.Stepped(), again, err)
		}
	}
}
