// Package ranges holds sets of whole numbers, such as an array's tasks, as sorted ranges.
package ranges

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Range is First to Last, both included.
type Range struct {
	_           struct{} `cbor:",toarray"`
	First, Last int
}

// Set is sorted ranges that neither overlap nor touch. No method changes its receiver.
type Set []Range

// Of returns the set of the given numbers.
func Of(numbers ...int) Set {
	rs := make([]Range, len(numbers))
	for i, n := range numbers {
		rs[i] = Range{First: n, Last: n}
	}
	return normalize(rs)
}

// Parse reads a list such as "1,4-7,10-20:2". No number may exceed limit.
func Parse(text string, limit int) (Set, error) {
	var rs []Range
	for part := range strings.SplitSeq(text, ",") {
		span, stepText, stepped := strings.Cut(part, ":")
		firstText, lastText, ranged := strings.Cut(span, "-")
		if !ranged {
			lastText = firstText
		}
		if !stepped {
			stepText = "1"
		}
		first, last, step := number(firstText), number(lastText), number(stepText)
		switch {
		case first < 0 || last < 0 || step < 1 || stepped && !ranged:
			return nil, fmt.Errorf("%q is not N, N-M or N-M:STEP", part)
		case last < first:
			return nil, fmt.Errorf("%q runs backwards", part)
		case last > limit:
			return nil, fmt.Errorf("%d is over the highest allowed, %d", last, limit)
		case step == 1:
			rs = append(rs, Range{First: first, Last: last})
		case len(rs)+(last-first)/step > min(limit, maxRanges):
			return nil, fmt.Errorf("%q makes the list too long", part)
		default:
			for n := first; n <= last; n += step {
				rs = append(rs, Range{First: n, Last: n})
			}
		}
	}
	return normalize(rs), nil
}

// maxRanges bounds the memory that a few characters can ask for.
const maxRanges = 1 << 21

// number returns -1 for anything but digits.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}

func normalize(rs []Range) Set {
	slices.SortFunc(rs, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	var s Set
	for _, r := range rs {
		if last := len(s) - 1; last >= 0 && r.First <= s[last].Last+1 {
			s[last].Last = max(s[last].Last, r.Last)
		} else {
			s = append(s, r)
		}
	}
	return s
}

// Len counts the numbers.
func (s Set) Len() int {
	n := 0
	for _, r := range s {
		n += r.Last - r.First + 1
	}
	return n
}

// Min returns the lowest number of a set that is not empty.
func (s Set) Min() int { return s[0].First }

// Max returns the highest number of a set that is not empty.
func (s Set) Max() int { return s[len(s)-1].Last }

// Has reports whether n is in the set.
func (s Set) Has(n int) bool {
	i, _ := slices.BinarySearchFunc(s, n, func(r Range, n int) int { return cmp.Compare(r.Last, n) })
	return i < len(s) && s[i].First <= n
}

// All yields the numbers in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s {
			for n := r.First; n <= r.Last; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Lowest returns the n lowest numbers, or all if there are fewer.
func (s Set) Lowest(n int) Set {
	var lowest Set
	for _, r := range s {
		if n <= 0 {
			break
		}
		r.Last = min(r.Last, r.First+n-1)
		lowest, n = append(lowest, r), n-(r.Last-r.First+1)
	}
	return lowest
}

// Union returns the numbers that are in either set.
func (s Set) Union(other Set) Set { return normalize(slices.Concat(s, other)) }

// Intersect returns the numbers that are in both sets.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }

// Minus returns the numbers that are not in other.
func (s Set) Minus(other Set) Set {
	var rest Set
	for _, r := range s {
		for len(other) > 0 && other[0].First <= r.Last {
			cut := other[0]
			if cut.First > r.First {
				rest = append(rest, Range{First: r.First, Last: cut.First - 1})
			}
			r.First = max(r.First, cut.Last+1)
			if cut.Last > r.Last {
				break // it may reach into the next range too
			}
			other = other[1:]
		}
		if r.First <= r.Last {
			rest = append(rest, r)
		}
	}
	return rest
}

// Step returns the distance between neighbours if it is always the same, and 1 otherwise.
func (s Set) Step() int {
	if len(s) < 2 || s.Len() != len(s) {
		return 1
	}
	step := s[1].First - s[0].First
	for i := 2; i < len(s); i++ {
		if s[i].First-s[i-1].First != step {
			return 1
		}
	}
	return step
}

// String returns the set as "1-3,7".
func (s Set) String() string {
	parts := make([]string, len(s))
	for i, r := range s {
		parts[i] = strconv.Itoa(r.First)
		if r.Last > r.First {
			parts[i] += "-" + strconv.Itoa(r.Last)
		}
	}
	return strings.Join(parts, ",")
}

// Stepped is String, but writes a long, evenly spaced set as "0-60:4", as Slurm does for arrays.
func (s Set) Stepped() string {
	if step := s.Step(); step > 1 && len(s) > 5 && s.Max()-s.Min() > 10 {
		return fmt.Sprintf("%d-%d:%d", s.Min(), s.Max(), step)
	}
	return s.String()
}
