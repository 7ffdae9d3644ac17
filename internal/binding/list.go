// Package binding reads --cpu-bind, --gpu-bind and --cpu-freq, and works out what the first two give each task.
//
// Commands use it to refuse a bad value, and pass the text on. A step's host reads it again, since only it knows the hardware.
package binding

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"sitebox/internal/ranges"
)

// mostListed bounds both the length of a list and the numbers in it.
const mostListed = 1 << 16

// parseList reads the numbers of a map, or else hexadecimal masks. Each may be repeated, as in 0*4,1*4.
func parseList(text string, masks bool) (sets []ranges.Set, err error) {
	for item := range strings.SplitSeq(text, ",") {
		value, times, repeated := strings.Cut(item, "*")
		count := 1
		if repeated {
			if count, err = strconv.Atoi(times); err != nil || count < 1 {
				return nil, fmt.Errorf("%.40q needs a count after the *", item)
			}
		}
		if count > mostListed-len(sets) {
			return nil, fmt.Errorf("a list may have %d entries", mostListed)
		}
		set, err := parseEntry(value, masks)
		if err != nil {
			return nil, err
		}
		for range count {
			sets = append(sets, set)
		}
	}
	return sets, nil
}

func parseEntry(text string, mask bool) (ranges.Set, error) {
	digits, hex := strings.CutPrefix(text, "0x")
	base := 10
	if hex || mask {
		base = 16
	}
	if !mask {
		n, err := strconv.ParseUint(digits, base, 16)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a number below %d", text, mostListed)
		}
		return ranges.Of(int(n)), nil
	}
	bits, ok := new(big.Int).SetString(digits, base)
	if !ok || bits.Sign() <= 0 || bits.BitLen() > mostListed {
		return nil, fmt.Errorf("%.40q is not a hexadecimal mask with a bit set", text)
	}
	var members []int
	for i := range bits.BitLen() {
		if bits.Bit(i) == 1 {
			members = append(members, i)
		}
	}
	return ranges.Of(members...), nil
}

// Mask writes a set in hexadecimal.
func Mask(set ranges.Set) string {
	var bits big.Int
	for n := range set.All() {
		bits.SetBit(&bits, n, 1)
	}
	return fmt.Sprintf("0x%X", &bits)
}

// cutVerbosity takes the words verbose and quiet out of a list, and says whether the last of them was verbose.
func cutVerbosity(text string) (rest string, verbose bool) {
	var kept []string
	for word := range strings.SplitSeq(strings.ToLower(strings.TrimSpace(text)), ",") {
		switch word {
		case "v", "verbose":
			verbose = true
		case "q", "quiet":
			verbose = false
		default:
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, ","), verbose
}

// pick returns the members of a list at some places. It wraps around at the end.
func pick(list []int, places ranges.Set) ranges.Set {
	var picked []int
	for place := range places.All() {
		picked = append(picked, list[place%len(list)])
	}
	return ranges.Of(picked...)
}

// span returns count numbers from first on.
func span(first, count int) ranges.Set { return ranges.Set{{First: first, Last: first + count - 1}} }
