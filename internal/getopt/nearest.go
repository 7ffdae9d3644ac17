package getopt

import (
	"slices"
	"strings"
)

// Nearest returns the candidate that word is most likely a slip for, or "" if none is close.
func Nearest(word string, candidates []string) string {
	bare := func(name string) string { return strings.ToLower(strings.TrimLeft(name, "-")) }
	tail := "-" + bare(word)
	ending := slices.DeleteFunc(slices.Clone(candidates), func(c string) bool { return !strings.HasSuffix(bare(c), tail) })
	if len(ending) == 1 { // as --name is for --job-name
		return ending[0]
	}
	best := mistyped(word, candidates)
	if best != "" {
		return best
	}
	for _, candidate := range candidates { // as --memory is for --mem, and --walltime for --time
		part := bare(candidate)
		if len(part) >= 3 && len(candidate) > len(best) && (strings.HasPrefix(bare(word), part) || strings.HasSuffix(bare(word), part)) {
			best = candidate
		}
	}
	return best
}

// mistyped returns the candidate that the fewest wrong keys would turn into word, if they are few for its length.
func mistyped(word string, candidates []string) string {
	best, least := "", min((len(strings.TrimLeft(word, "-"))+2)/3, 4)+1
	for _, candidate := range candidates {
		if len(word) >= len(candidate)+least {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the bytes to insert, delete, replace or swap with a neighbour to turn a into b.
func distance(a, b string) int {
	var older, old []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = old[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(old[j], row[j-1], older[j-2])
			default:
				row[j] = 1 + min(old[j], row[j-1], old[j-1])
			}
		}
		older, old = old, row
	}
	return old[len(b)]
}
