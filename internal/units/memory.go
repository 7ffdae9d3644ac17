package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Prefixes are the letters of sizes, from 1024 bytes upwards.
const Prefixes = "KMGTP"

// mostMemory keeps sums over a cluster far from overflow.
const mostMemory = 1 << 40

// ParseMemory reads a size and returns MiB, rounded up. The unit is M unless
// the text ends in K, M, G or T, in either case and with or without B or iB.
func ParseMemory(text string) (int64, error) {
	upper := strings.ToUpper(strings.TrimSpace(text))
	unit := strings.TrimLeft(upper, "0123456789.")
	n, err := strconv.ParseFloat(upper[:len(upper)-len(unit)], 64)
	power := 1
	if unit != "" {
		power = strings.IndexByte(Prefixes, unit[0])
		if rest := unit[1:]; rest != "" && rest != "B" && rest != "IB" {
			power = -1
		}
	}
	if err != nil || power < 0 {
		return 0, fmt.Errorf("%.40q is not a size: write megabytes, or a number with K, M, G or T", text)
	}
	if n = math.Ceil(math.Ldexp(n, 10*(power-1))); n > mostMemory {
		return 0, fmt.Errorf("%.40q is more than any machine has", text)
	}
	return int64(n), nil
}

// FormatMemory writes MiB in the largest unit that loses nothing: 1500M, 2G, 1.50G, or 0.
func FormatMemory(mib int64) string { return largestUnit(mib, 1) }

// FormatBytes is FormatMemory for a measured size, to the nearest K below.
func FormatBytes(bytes int64) string { return largestUnit(bytes>>10, 0) }

func largestUnit(count int64, power int) string {
	if count == 0 {
		return "0"
	}
	n := float64(count)
	for ; n >= 1024 && math.Mod(n, 512) == 0 && power < len(Prefixes)-1; power++ {
		n /= 1024
	}
	return withPrefix(n, power)
}

// FormatBytesIn writes a size in the unit that one of Prefixes names.
func FormatBytesIn(bytes int64, prefix byte) string {
	if bytes == 0 {
		return "0"
	}
	power := strings.IndexByte(Prefixes, prefix)
	return withPrefix(math.Ldexp(float64(bytes), -10*(power+1)), power)
}

func withPrefix(n float64, power int) string {
	decimals := 2
	if n == math.Trunc(n) {
		decimals = 0
	}
	return strconv.FormatFloat(n, 'f', decimals, 64) + Prefixes[power:power+1]
}
