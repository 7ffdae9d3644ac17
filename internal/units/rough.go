package units

import "fmt"

// RoughBytes writes a measured size for a person: 0, 12K, 1.5M or 340G.
func RoughBytes(bytes int64) string {
	if bytes == 0 {
		return "0"
	}
	n, power := max(1, float64(bytes)/1024), 0
	for ; n >= 1024 && power < len(Prefixes)-1; power++ {
		n /= 1024
	}
	if n < 100 && power > 0 {
		return fmt.Sprintf("%.1f%c", n, Prefixes[power])
	}
	return fmt.Sprintf("%.0f%c", n, Prefixes[power])
}
